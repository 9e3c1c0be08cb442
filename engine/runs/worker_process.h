/* worker_process.h: what a worker process does. Its parent's end is worker.h. */
#ifndef ENGINE_RUNS_WORKER_PROCESS_H
#define ENGINE_RUNS_WORKER_PROCESS_H

#include "journal/base/error.h"

#include <subtx/engine.h>

#include <signal.h>

/* Shared with the program's signal handlers. */
struct worker_signals {
    struct subtx_cancel *cancel;
    volatile sig_atomic_t stopping;
    volatile sig_atomic_t current_call;
    volatile sig_atomic_t cancelled_call;
};

/* For the handler of SIGTERM, SIGINT, SIGHUP and CANCEL_CALL_SIGNAL. */
void worker_take_signal(struct worker_signals *signals, const siginfo_t *info);

/* Serves the parent at WIRE_FD to the end. It fails only if there is no parent to tell. */
MUST_CHECK enum subtx_status worker_serve(struct worker_signals *signals, struct subtx_error *err);

#endif
