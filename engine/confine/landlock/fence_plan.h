/* fence_plan.h: getting ready to run a command in a mirror. */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_PLAN_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_PLAN_H

#include "engine/confine/landlock/fence.h"
#include "journal/base/error.h"

/* SUBTX_UNSUPPORTED ("no_sandbox"), if the kernel lacks anything: "LEAD, because CAUSE: CURE". */
MUST_CHECK enum subtx_status fence_probe(const char *lead, struct subtx_error *err);

/*
 * Fills the fence, and makes its private folder anew. The command's folder, and the variables and
 * arguments that are paths of the project, lead into the mirror. Shell text stays as it is.
 */
MUST_CHECK enum subtx_status fence_plan(const struct confined_command *command, struct reach *reach,
                                        int terminal_fd, struct fence *fence,
                                        struct subtx_error *err);
/* Even after a failure. Zero is empty. */
void fence_release(struct fence *fence);
/* Removes the private folder, if it can, once all that the command started has ended. */
void fence_clear(const struct project_view *view);

#endif
