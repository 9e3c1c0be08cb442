/*
 * health.h: when each agent's last event came, and what last failed, whatever the project.
 *
 * They are small files beside the projects' stores, so that a damaged store cannot hide them.
 * Noting is done as well as it can be, and never fails.
 */
#ifndef ENGINE_HOOKS_HEALTH_H
#define ENGINE_HOOKS_HEALTH_H

#include "journal/base/arena.h"

#include <stdint.h>

/* Times are since the epoch, and 0 for never. */
struct hook_health {
    int64_t last_event_ms;
    int64_t last_failure_ms;
    const char *failure; /* its project and cause; NULL if there was none */
};

/* `agent` is a name from agents.h. */
struct hook_health hook_health_read(struct arena *arena, const char *agent);
void hook_health_note_event(const char *agent);
void hook_health_note_failure(const char *agent, const char *failure);

#endif
