/*
 * registry.h: where a project's background runs are kept, in `runs/` of its store.
 *
 *     data.mdb   each run's record, its latest result, and the messages that wait for it
 *     alive      the process of run N owns N (folder.h)
 *     N/output   what it has printed
 *     N/stop     a FIFO: a byte in it cancels the run
 *     N/wake     a FIFO: a byte in it tells an idle teammate to look for messages
 *
 *  1. A run's process takes its lock before its record is committed, and keeps it until its end
 *     is. So within one read, a record that has not ended and whose lock is free has died.
 *  2. Only that process writes the record; after its death, only whoever settles it.
 *  3. A message is queued only while the record says `listening`, and the process clears that only
 *     in a write that found the queue empty, or at its end.
 *  4. No process id is ever signalled, so none can be mistaken.
 */
#ifndef ENGINE_RUNS_REGISTRY_H
#define ENGINE_RUNS_REGISTRY_H

#include "engine/request/side_store.h"
#include "engine/runs/run.h"

struct registry {
    struct store store;
    struct subtx_journal *journal;
    struct arena arena; /* for the strings of the runs that are read */
};

#define REGISTRY_CLOSED       \
    {                         \
        .store = STORE_CLOSED \
    }

/* Close the registry even after a failure. */
MUST_CHECK enum subtx_status registry_open(struct registry *registry, const struct request *project,
                                           enum store_mode mode, struct subtx_error *err);
void registry_close(struct registry *registry);

/* One of a run's files, opened without blocking; or a negative errno value. */
MUST_CHECK int registry_open_file(const struct registry *registry, const struct run *run,
                                  const char *name, int flags);
/* Puts a byte in a run's FIFO. That nobody listens any more is no error. */
MUST_CHECK enum subtx_status registry_ring(const struct registry *registry, const struct run *run,
                                           const char *name, struct subtx_error *err);

/* The rest is for use inside a read or a write of the registry's database. */

/* Adds a struct run for each, newest first. */
MUST_CHECK enum subtx_status registry_all(struct registry *registry, struct records *records,
                                          struct list *runs, struct subtx_error *err);
/* `id` is as in runs.h. */
MUST_CHECK enum subtx_status registry_find(struct registry *registry, struct records *records,
                                           const char *id, struct run *run,
                                           struct subtx_error *err);

/*
 * Prunes old runs, then numbers and stores a new one, and makes its files. It lives until
 * `lock_fd` is closed. An id that is in use is refused, and so is the identity of a live teammate.
 */
MUST_CHECK enum subtx_status registry_add(struct registry *registry, struct records *records,
                                          struct run *run, int *lock_fd, struct subtx_error *err);
MUST_CHECK enum subtx_status registry_save(struct records *records, const struct run *run,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status registry_remove(const struct registry *registry,
                                             struct records *records, const struct run *run,
                                             struct subtx_error *err);

/* The key of a run's latest result. */
struct key registry_result_key(const struct run *run);

/* A NULL `message` only counts. `waiting` is how many were there before. */
MUST_CHECK enum subtx_status registry_enqueue(struct records *records, const struct run *run,
                                              const char *message, size_t *waiting,
                                              struct subtx_error *err);
/* Replaces `message` with the oldest, or empties it if there is none. */
MUST_CHECK enum subtx_status registry_dequeue(struct records *records, const struct run *run,
                                              struct buffer *message, struct subtx_error *err);
/* Empties the queue, and replaces `unread` with a line for each message, for the run's output. */
MUST_CHECK enum subtx_status registry_drop_messages(struct records *records, const struct run *run,
                                                    struct buffer *unread, struct subtx_error *err);

#endif
