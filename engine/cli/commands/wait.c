#include "engine/cli/print.h"
#include "engine/runs/runs.h"
#include "journal/os/clock.h"

enum {
    EXIT_STILL_RUNNING = 124,
};

struct wait_flags {
    const char *timeout; /* text, since 0 is not the same as none */
    bool ended;
};

static const struct flag flags[] = {
    {FLAG("timeout", FLAG_TEXT, struct wait_flags, timeout, "S",
          "give up after this long, with exit status 124; the run goes on")},
    {FLAG("ended", FLAG_SWITCH, struct wait_flags, ended, NULL,
          "wait for a teammate to end, and not just to go idle")},
    {0},
};

static enum subtx_status read_deadline(const char *given, int64_t *deadline_ms,
                                       struct subtx_error *err)
{
    static const struct flag seconds = {"timeout", FLAG_SECONDS, .value = "S", .allows_zero = true};
    uint64_t timeout_ms = 0;
    if (given)
        TRY(flag_set(&seconds, &given, &(struct flag_context){0}, &timeout_ms, err));
    *deadline_ms = given ? clock_monotonic_ms() + (int64_t)timeout_ms : INT64_MAX;
    return SUBTX_OK;
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const struct wait_flags *given = invocation->flags;
    int64_t deadline_ms = 0;
    TRY(read_deadline(given->timeout, &deadline_ms, err));
    struct request *project = &invocation->request;
    const char *id = NULL;
    TRY(runs_identify(project, invocation_argument(invocation, 0), &project->arena, &id, err));
    bool reached = false;
    AUTO(result_release) struct result result = {0};
    enum run_goal goal = given->ended ? RUN_ENDED : RUN_AT_REST;
    TRY(runs_wait(project, id, goal, deadline_ms, &reached, &result, err));
    if (reached) {
        print_result(invocation, &result);
        return SUBTX_OK;
    }
    error_fill(err, SUBTX_TIMEOUT, "timeout", NULL,
               "the run %s is still going; wait again, or end it with `subtx stop %s`", id, id);
    print_refusal(invocation, err);
    invocation->exit_status = EXIT_STILL_RUNNING;
    return SUBTX_OK;
}

const struct command command_wait = {
    .name = "wait",
    .group = GROUP_BACKGROUND,
    .order = 20,
    .synopsis = "ID [--timeout S]",
    .summary = "wait for a background run, and print its result",
    .description =
        "Waits for the run, prints its result and exits as the run would have. If its process "
        "died, its transaction is recovered first. For a teammate it waits until that is idle "
        "with no message left, and prints the result of its last turn.",
    .examples = {"subtx wait last", "subtx wait 3f9a --timeout 60 --json"},
    .flags = flags,
    .flags_size = sizeof(struct wait_flags),
    .min_arguments = 1,
    .max_arguments = 1,
    .skips_config = true,
    .run = run,
};
