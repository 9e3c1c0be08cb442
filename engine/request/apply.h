/* apply.h: a list of tool calls as one batch, with no model. */
#ifndef ENGINE_REQUEST_APPLY_H
#define ENGINE_REQUEST_APPLY_H

#include "engine/agent/dispatcher.h"
#include "engine/request/work.h"

/* Refuses a malformed change list, without looking at the disk. */
MUST_CHECK enum subtx_status apply_check(const struct request *request, struct subtx_error *err);
/* Whether a change is a `command`. */
bool apply_has_command(const struct request *request);
/* The request's scope, plus exactly the paths that its changes name. The caller frees it. */
MUST_CHECK enum subtx_status apply_implicit_scope(const struct request *request,
                                                  const struct subtx_journal *journal,
                                                  struct subtx_scope **scope,
                                                  struct subtx_error *err);
MUST_CHECK enum subtx_status apply_work(struct work *work, struct extra_tool command,
                                        struct subtx_error *err);

#endif
