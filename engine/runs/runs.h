/*
 * runs.h: background runs, as any process sees them. worker.h starts them.
 *
 * `project` gives the root and the history settings. An `id` may also be a unique prefix, a
 * teammate's `name` or `name@team`, or "last" for the newest run; an unknown one is
 * SUBTX_NOT_FOUND. Each function fills an empty result.
 *
 * A notification is {id, type, status, idle, identity, summary, exit_code, error, result, usage,
 * output_file}. A run has one when it ends, and a teammate also after each turn. It goes to an
 * attached parent as a message, and to the --events file as part of the `ended` event.
 */
#ifndef ENGINE_RUNS_RUNS_H
#define ENGINE_RUNS_RUNS_H

#include "engine/request/request.h"
#include "engine/request/result.h"

enum {
    RUNS_QUEUE_LIMIT = 64,                /* messages that wait for one child */
    RUNS_MESSAGE_LIMIT_BYTES = 256 << 10, /* of one of them */
    RUNS_POLL_MS = 50,                    /* the longest pause between looks at a run */
};

/* The array of `ps`, newest first. */
MUST_CHECK enum subtx_status runs_list(const struct request *project, struct result *list,
                                       struct subtx_error *err);
/* One element of it. */
MUST_CHECK enum subtx_status runs_get(const struct request *project, const char *id,
                                      struct result *run, struct subtx_error *err);

enum run_goal {
    RUN_AT_REST, /* ended, or an idle teammate that no message waits for */
    RUN_ENDED,
};

/*
 * Waits until the run has got that far, or the monotonic clock is at `deadline_ms`. If `reached`,
 * `result` is that of its last transaction, or a refusal's document if a teammate could not open
 * one. If its process died, this recovers first. The `id` must be whole.
 */
MUST_CHECK enum subtx_status runs_wait(const struct request *project, const char *id,
                                       enum run_goal goal, int64_t deadline_ms, bool *reached,
                                       struct result *result, struct subtx_error *err);

/*
 * The same after runs_stop(), giving the document of `stop`: the run's `id` and `status`, then its
 * last result, whose own id is `transaction`. The exit status is EXIT_DONE or EXIT_UNRECOVERED. A
 * pending run leaves no trace when it is stopped, so an unknown one is "killed".
 */
MUST_CHECK enum subtx_status runs_wait_stopped(const struct request *project, const char *id,
                                               int64_t deadline_ms, bool *reached,
                                               struct result *document, struct subtx_error *err);

/* Zero is empty. */
struct run_output {
    struct buffer text; /* any bytes, but never cut inside a UTF-8 character by the limit */
    uint64_t next_offset;
    uint64_t size;      /* of the whole output so far */
    const char *status; /* as in `ps` */
    bool from_command;  /* otherwise a model has had a hand in it */
    bool complete;      /* the run has ended, and nothing is left past `next_offset` */
};

void run_output_release(struct run_output *output);
MUST_CHECK enum subtx_status runs_output(const struct request *project, const char *id,
                                         uint64_t offset, size_t limit, struct run_output *output,
                                         struct subtx_error *err);
/* {id, status, size, next_offset, output}, where `next_offset` is null if it is complete. */
cJSON *run_output_json(const char *id, const struct run_output *output);

/*
 * Gives {"status":"ok"|"not_found"|"terminal"}, with EXIT_REFUSED unless "ok". A child that will
 * make no further request counts as terminal. A full queue and a running command are refusals.
 */
MUST_CHECK enum subtx_status runs_send(const struct request *project, const char *id,
                                       const char *message, struct result *answer,
                                       struct subtx_error *err);

/* Asks the run to roll back and end. It does not wait. One that has ended is no error. */
MUST_CHECK enum subtx_status runs_stop(const struct request *project, const char *id,
                                       struct subtx_error *err);

/* The whole id of the run, in `arena`. "last" or a name may not mean the same run for long. */
MUST_CHECK enum subtx_status runs_identify(const struct request *project, const char *id,
                                           struct arena *arena, const char **whole,
                                           struct subtx_error *err);
/* Adds the ids of all that live or have yet to be recovered. */
MUST_CHECK enum subtx_status runs_list_unended(const struct request *project, struct arena *arena,
                                               struct list *ids, struct subtx_error *err);

/* Appends the notification of a run as it stands. */
MUST_CHECK enum subtx_status runs_notification(const struct request *project, const char *id,
                                               struct buffer *notification,
                                               struct subtx_error *err);

#endif
