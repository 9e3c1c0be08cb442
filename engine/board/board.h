/*
 * board.h: the task board, durable and safe between processes.
 *
 * `project` gives the root, and a NULL `session` is "default". Ids are "1", "2" and so on in each
 * session, and are never reused; an unknown one is SUBTX_NOT_FOUND. Each function is one atomic
 * change, and fills an empty result.
 *
 * `fields` is an object with any of these, and no other:
 *
 *     subject, description, active_form   text; a subject must not be blank
 *     status                              pending, in_progress, completed or deleted
 *     owner                               text; "" gives the task up
 *     position                            an integer; by default the task goes last
 *     blocks, blocked_by                  arrays of ids to link
 *     unlink                              an array of ids whose links with this task go
 *     metadata                            an object to merge in, where null removes a key
 *
 * Refusals have the codes "cycle", "blocked" (it cannot start yet) and "owned" (another has it).
 */
#ifndef ENGINE_BOARD_BOARD_H
#define ENGINE_BOARD_BOARD_H

#include "engine/request/request.h"
#include "engine/request/result.h"

/* Whether `id` has the form of a board task's, which no run's random id has. */
bool board_is_id(const char *id);

/* These give the task. */
MUST_CHECK enum subtx_status board_create(const struct request *project, const char *session,
                                          const cJSON *fields, struct result *task,
                                          struct subtx_error *err);
MUST_CHECK enum subtx_status board_get(const struct request *project, const char *session,
                                       const char *id, struct result *task,
                                       struct subtx_error *err);
MUST_CHECK enum subtx_status board_update(const struct request *project, const char *session,
                                          const char *id, const cJSON *fields, struct result *task,
                                          struct subtx_error *err);
/* Deletes the task, and gives it with the status "deleted" and a `previous_status`. */
MUST_CHECK enum subtx_status board_stop(const struct request *project, const char *session,
                                        const char *id, struct result *task,
                                        struct subtx_error *err);

/* An array, by position. */
MUST_CHECK enum subtx_status board_list(const struct request *project, const char *session,
                                        struct result *list, struct subtx_error *err);

#endif
