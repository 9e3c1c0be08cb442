/* recorder.h: a worker keeping its own run's record, output and messages. See registry.h. */
#ifndef ENGINE_RUNS_RECORDER_H
#define ENGINE_RUNS_RECORDER_H

#include "engine/request/request.h"
#include "engine/request/result.h"

#include <subtx/engine.h>

struct recorder;

/*
 * Adds a pending run, whose id becomes the request's `invocation`. From then on a `stop` raises
 * SIGTERM in this process. The request and `cancel` are borrowed until the recorder is closed.
 */
MUST_CHECK enum subtx_status recorder_open(struct request *request,
                                           const struct subtx_cancel *cancel,
                                           struct recorder **recorder, struct subtx_error *err);
/* A run whose first transaction never opened is removed. */
void recorder_close(struct recorder *recorder);
bool recorder_has_started(const struct recorder *recorder);

/* After a failure the work must not go on, since its outcome might not be found again. */
MUST_CHECK enum subtx_status recorder_opened(struct recorder *recorder, const char *transaction,
                                             struct subtx_error *err);
void recorder_event(struct recorder *recorder, struct bytes json);
void recorder_output(struct recorder *recorder, struct bytes text);
/* As `inbox` in subtx_task. */
const char *recorder_inbox(struct recorder *recorder, bool finishing);

/*
 * A transaction has ended, or a teammate's was refused. A teammate goes idle unless `stopping`,
 * and any other run ends. Appends the notification, and returns whether the run has ended.
 */
bool recorder_report(struct recorder *recorder, const struct result *result, bool stopping,
                     struct buffer *notification);

/*
 * For an idle teammate: waits for a message, which is valid until the next wait. NULL if none came
 * before the timeout or `cancel`; then the run has ended, and its notification is appended.
 */
const char *recorder_await(struct recorder *recorder, const struct subtx_cancel *cancel,
                           struct buffer *notification);

DEFINE_CLEANUP(struct recorder, recorder_close)

#endif
