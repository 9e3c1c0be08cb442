/*
 * family.h: a child and the children that it delegates to.
 *
 * They share one transaction, provider and budget. A nested child is a nested level of the
 * transaction: absorbed if it completes, and otherwise taken back without its parent's work. Its
 * invocation is its parent's with a number added, such as "3f9c/1".
 */
#ifndef ENGINE_AGENT_FAMILY_H
#define ENGINE_AGENT_FAMILY_H

#include "engine/agent/dispatcher.h"
#include "engine/agent/loop.h"

enum {
    FAMILY_DEFAULT_DEPTH = 2,
    FAMILY_MAX_DEPTH = 5,
};

struct family {
    struct subtx_transaction *transaction;
    struct budget *budget;
    uint64_t max_depth; /* the first child is at depth 1; 0 is the default */
    struct toolbox_options toolbox;
    struct extra_tool command;
    const char *guidance;   /* for the first child alone; may be NULL */
    const char *scope_note; /* as in dispatcher_options */
    struct restart restart; /* for each of them */
};

/*
 * Runs `task` with the family's tools in place of its dispatcher, and otherwise as
 * loop_until_done(). Nested children report to the task's activity sink, and have neither its inbox
 * nor its verify.
 */
MUST_CHECK enum subtx_status family_run(const struct family *family, struct subtx_child *child,
                                        const struct subtx_task *task,
                                        const struct subtx_result **result,
                                        struct subtx_error *err);

#endif
