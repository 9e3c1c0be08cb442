/* call.h: what a file tool is made of, and works with. Only the tools and the toolbox include this.
 */
#ifndef ENGINE_TOOLS_CALL_H
#define ENGINE_TOOLS_CALL_H

#include "engine/tools/arguments.h"
#include "engine/tools/seen.h"
#include "engine/tools/tool.h"
#include "journal/interface/transaction.h"

enum {
    /* What a tool may fill with a file's lines or names. The rest is for a path and notices. */
    TOOL_BODY_BYTES = TOOL_RESULT_LIMIT_BYTES - TOOL_RESULT_SPARE_BYTES - 2048,
};

/* One call that is under way. */
struct tool_call {
    const struct toolbox_options *options;
    struct subtx_transaction *transaction;
    struct seen *seen;
    struct arguments arguments;
    struct arena arena;
    struct buffer result;
    int64_t next_poll_ms;
};

struct tool {
    struct tool_info info;
    const struct parameter *parameters;
    enum tool_need need;
    /* What the parameters' types cannot tell. May be NULL. */
    enum subtx_status (*check)(const struct arguments *arguments, struct subtx_error *err);
    enum subtx_status (*perform)(struct tool_call *call, struct subtx_error *err);
};

/* SUBTX_CANCELLED once the caller asks to stop. Cheap enough for an inner loop. */
MUST_CHECK enum subtx_status call_poll(struct tool_call *call, struct subtx_error *err);
/* A path fit for one line of a result. Never NULL. */
const char *call_show(struct tool_call *call, const char *path);
/* The clean path that `path` stands for, in the call's arena. */
MUST_CHECK enum subtx_status call_resolve(struct tool_call *call, const char *path,
                                          enum follow follow, const char **resolved,
                                          struct subtx_error *err);
/* Makes the change or queues it, as the toolbox's mode says. Write the result beforehand. */
MUST_CHECK enum subtx_status call_change(struct tool_call *call, struct subtx_change change,
                                         struct subtx_error *err);
/* Puts the file's name before the message of a failure that concerns its text. */
MUST_CHECK enum subtx_status call_blame(struct tool_call *call, const char *path,
                                        enum subtx_status status, struct subtx_error *err);

#endif
