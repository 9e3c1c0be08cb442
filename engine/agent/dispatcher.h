/* dispatcher.h: the file tools over a transaction, with any others that the engine adds. */
#ifndef ENGINE_AGENT_DISPATCHER_H
#define ENGINE_AGENT_DISPATCHER_H

#include "engine/tools/toolbox.h"

#include <subtx/engine.h>

struct extra_tool {
    struct subtx_tool tool;
    /*
     * As toolbox_call(), with queued changes flushed first. What it appends to `result` before it
     * fails is shown after the error. `toolbox` is the calling child's.
     */
    enum subtx_status (*call)(void *context, struct toolbox *toolbox, const cJSON *arguments,
                              struct buffer *result, struct subtx_error *err);
    void *context;
    bool withheld; /* not offered to the model; a call still reaches `call`, which says why */
};

struct dispatcher_options {
    struct toolbox_options toolbox;
    const struct extra_tool *extras; /* borrowed */
    size_t extra_count;
    const char *guidance;   /* joins that of the file tools; may be NULL */
    const char *scope_note; /* for the report, if a call is out of scope; may be NULL */
};

/* Close it with subtx_dispatcher_close(). Once the transaction cannot commit, it denies for good.
 */
MUST_CHECK enum subtx_status dispatcher_open(struct subtx_transaction *transaction,
                                             const struct dispatcher_options *options,
                                             struct subtx_dispatcher **dispatcher,
                                             struct subtx_error *err);

/* One call with parsed arguments, for callers that are no model. */
MUST_CHECK enum subtx_status dispatcher_call(const struct subtx_dispatcher *dispatcher,
                                             const char *name, const cJSON *arguments,
                                             struct buffer *result, struct subtx_error *err);

/* From now on the child counts as having read nothing. */
void dispatcher_forget(const struct subtx_dispatcher *dispatcher);

DEFINE_CLEANUP(struct subtx_dispatcher, subtx_dispatcher_close)

#endif
