#include "engine/cli/parse.h"
#include "engine/runs/worker_process.h"
#include "engine/worker/wire.h"

#include <sys/prctl.h>

static struct worker_signals signals;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    worker_take_signal(&signals, info);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    (void)call;
    (void)result;
    prctl(PR_SET_NAME, "subtx"); /* it was started as /proc/self/exe */
    TRY(subtx_cancel_new(&signals.cancel, err));
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, CANCEL_CALL_SIGNAL};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i], &action, NULL);
    return worker_serve(&signals, err);
}

const struct verb verb_worker = {
    .name = "worker",
    .group = GROUP_HIDDEN,
    .synopsis = "",
    .summary = "run a request for another subtx process",
    .skips_config = true,
    .handle = handle,
};
