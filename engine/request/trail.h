/*
 * trail.h: what `show` tells of the work, as JSON objects in its transaction's trail.
 *
 * Every entry has `kind` and `depth`, which is 1 but for nested children. Texts are blanked, and
 * long ones lose their middle.
 *
 *   task    text: a child's instruction
 *   text    text: what a child said beside its calls
 *   call    tool, summary, ok, exit_code, output
 *   verify  summary (the command), ok, exit_code, output
 *
 * What may take long is also entered as it starts, with a null `ok`.
 */
#ifndef ENGINE_REQUEST_TRAIL_H
#define ENGINE_REQUEST_TRAIL_H

#include "engine/request/work.h"

/* A child's event. */
void trail_activity(struct work *work, const struct subtx_event *event);

/* A call of an apply. `failure` is NULL if it succeeded. */
void trail_change_started(struct work *work, const cJSON *change);
void trail_change(struct work *work, const cJSON *change, const char *output,
                  const struct subtx_error *failure);

enum trail_command {
    TRAIL_EXEC,
    TRAIL_VERIFY,
};

/* `text` is NULL for an exec. The exit status is that of `work->last_command`. */
void trail_command_started(struct work *work, enum trail_command command, const char *text);
void trail_command(struct work *work, enum trail_command command, const char *text,
                   const char *output, bool ok);

/*
 * Adds `task` and `trail` to a transaction's result. An entry of a start is replaced by that of its
 * end, and {"kind": "left_out", "count"} stands for those that were dropped.
 */
MUST_CHECK enum subtx_status trail_add_to_result(struct subtx_journal *journal, cJSON *result,
                                                 struct subtx_error *err);

#endif
