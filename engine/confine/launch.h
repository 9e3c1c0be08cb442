/* launch.h: running one command under its supervisor, until all of it has ended. */
#ifndef ENGINE_CONFINE_LAUNCH_H
#define ENGINE_CONFINE_LAUNCH_H

#include "engine/confine/overlay/namespace.h"
#include "engine/confine/process/command.h"

/* As confine_run(), with the policy complete. A mirror needs no open namespace. */
MUST_CHECK enum subtx_status launch_run(struct namespace *namespace,
                                        const struct confined_command *command,
                                        struct command_result *result, struct subtx_error *err);

#endif
