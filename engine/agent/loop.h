/* loop.h: the bounded loop. Request a turn, make its calls in order, repeat until it has none. */
#ifndef ENGINE_AGENT_LOOP_H
#define ENGINE_AGENT_LOOP_H

#include "engine/agent/child.h"

/* As subtx_child_run(), but `budget` takes the place of the task's time and token caps. */
const struct subtx_result *loop_until_done(struct subtx_child *child, const struct subtx_task *task,
                                           struct budget *budget);

#endif
