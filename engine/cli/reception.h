/*
 * reception.h: one event of another vendor's agent, taken to each project that it concerns.
 *
 * The agent waits for its hook, and must be neither held up for long nor told of a failure. So the
 * work is done in processes of its own, whose crash or hang is noted like any other failure: for
 * `doctor` in hooks/health.h, and for `log` in hooks/missed.h.
 */
#ifndef ENGINE_CLI_RECEPTION_H
#define ENGINE_CLI_RECEPTION_H

#include "engine/hooks/agents.h"
#include "journal/base/buffer.h"

/*
 * Reads the event from `fd`, and appends to `context` what the model is to be told, if anything.
 * The current folder serves for an event that names none.
 */
void reception_take(const struct hooked_agent *agent, int fd, struct buffer *context);

#endif
