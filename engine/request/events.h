/*
 * events.h: telling what happens as it happens, one JSON object each.
 *
 * Every event has `event`, `invocation`, `parent`, `depth` and `time`.
 *
 *   started   kind, description
 *   calls     step, text, tool_names, calls: [{tool, summary}], usage
 *   retrying  summary
 *   ended     reason, usage; at depth 1 also outcome, and in a background run notification
 *   warning   summary             these three go to the hook only, and not to the --events file
 *   calling   tool, summary
 *   answered  tool, ok, message (the first line of a refusal, else null)
 */
#ifndef ENGINE_REQUEST_EVENTS_H
#define ENGINE_REQUEST_EVENTS_H

#include "engine/request/work.h"

/* Opens the --events file, if there is one. */
MUST_CHECK enum subtx_status events_open(struct work *work, struct subtx_error *err);

void events_started(struct work *work, const char *description);
void events_warning(struct work *work, const char *summary);
/* Only once the outcome is durable. */
void events_ended(struct work *work, const struct subtx_report *report);
/* Writes the `ended` of a background run, and says whether it could. `result` may be NULL. */
bool events_write_notification(int fd, const char *invocation, const cJSON *result,
                               const struct buffer *notification);
/* The `calls` of an apply, and the `calling` of one of them. */
void events_changes(struct work *work);
void events_change(struct work *work, const cJSON *change);
/* A child's event. The first child's start and end are left to the functions above. */
void events_activity(struct work *work, const struct subtx_event *event);

#endif
