/* copying.h: keeping the copying of a project within a command's limits, and showing it. */
#ifndef ENGINE_REQUEST_COPYING_H
#define ENGINE_REQUEST_COPYING_H

#include "engine/confine/process/command.h"
#include "engine/workspace/workspace.h"

/*
 * As workspace_prepare(), which fills the command's view. SUBTX_CANCELLED or SUBTX_TIMEOUT as for
 * the command itself. If it takes long, an attached command's terminal shows how far it has come.
 */
MUST_CHECK enum subtx_status copying_prepare(struct workspace *workspace, enum workspace_use use,
                                             enum ignored_paths ignored, const struct list *scratch,
                                             struct confined_command *command,
                                             struct subtx_error *err);

#endif
