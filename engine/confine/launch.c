#include "engine/confine/launch.h"

#include "engine/confine/hints.h"
#include "engine/confine/system.h"
#include "engine/workspace/layer.h"
#include "journal/base/path.h"
#include "journal/os/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    TICK_MS = 50,
    ATTEMPTS = 5,
    COMPLAINT_BYTES = 512,
    WATCH_REPORT = RELAY_WATCHES,
    WATCH_STARTED,
    WATCH_CANCEL,
    WATCH_COUNT,
};

/* One attempt. */
struct run {
    const struct launch *launch;
    struct relay *relay;
    int started[2]; /* pipes: the end for reading, then that for writing */
    int report[2];
    int leash[2];
    bool ran;
    char complaint[COMPLAINT_BYTES]; /* the first that bubblewrap said */
    bool cancelled;
    struct keeper_report outcome;
};

void ending_release(struct ending *ending)
{
    transcript_release(&ending->transcript);
    buffer_release(&ending->hints);
}

static void run_release(struct run *run)
{
    for (int end = 0; end < 2; end++) {
        drop_fd(&run->started[end]);
        drop_fd(&run->report[end]);
        drop_fd(&run->leash[end]);
    }
}

static void hear_bubblewrap(struct run *run)
{
    char said[COMPLAINT_BYTES];
    ssize_t size = read(run->started[0], said, sizeof said - 1);
    if (size == 0 || (size < 0 && errno != EINTR))
        drop_fd(&run->started[0]);
    if (size <= 0)
        return;
    size_t used = strlen(run->complaint);
    snprintf(run->complaint + used, sizeof run->complaint - used, "%.*s", (int)size, said);
    run->ran |= memchr(said, '\0', (size_t)size) != NULL;
}

/* Until the keeper reports or is gone, or the command must be stopped. */
static void attend(struct run *run)
{
    const struct launch *launch = run->launch;
    struct pollfd watches[WATCH_COUNT] = {0};
    while (!watches[WATCH_REPORT].revents && !run->cancelled) {
        relay_watch(run->relay, watches);
        watches[WATCH_STARTED] = (struct pollfd){run->started[0], POLLIN, 0};
        watches[WATCH_REPORT] = (struct pollfd){run->report[0], POLLIN, 0};
        watches[WATCH_CANCEL] = (struct pollfd){subtx_cancel_fd(launch->cancel), POLLIN, 0};
        int ready = poll(watches, WATCH_COUNT, TICK_MS);
        if (launch->meanwhile && !watches[WATCH_REPORT].revents)
            launch->meanwhile(launch->context);
        if (ready > 0)
            relay_serve(run->relay, watches);
        if (ready > 0 && watches[WATCH_STARTED].revents)
            hear_bubblewrap(run);
        run->cancelled = subtx_cancel_requested(launch->cancel) || run->relay->interrupted;
    }
}

static int start_and_attend(struct run *run, struct keeper_orders *orders)
{
    if (pipe2(run->started, O_CLOEXEC) != 0 || pipe2(run->report, O_CLOEXEC) != 0 ||
        pipe2(run->leash, O_CLOEXEC) != 0 ||
        fstat(run->launch->root_fd, &orders->root_identity) != 0)
        return -errno;
    const int *streams = run->relay->command_fds;
    const int kept[KEEPER_FD_COUNT] = {
        streams[0],
        streams[1],
        [KEEPER_STARTED_FD] = run->started[1],
        [KEEPER_ERROR_FD] = streams[2],
        [KEEPER_REPORT_FD] = run->report[1],
        [KEEPER_LEASH_FD] = run->leash[0],
        [KEEPER_USER_FD] = run->launch->room->user_fd,
        [KEEPER_MOUNT_FD] = run->launch->room->mount_fd,
    };
    pid_t keeper = process_fork(kept, KEEPER_FD_COUNT);
    if (keeper == 0)
        keeper_main(orders);
    if (keeper < 0)
        return keeper;
    drop_fd(&run->started[1]);
    drop_fd(&run->report[1]);

    attend(run);
    drop_fd(&run->leash[1]);
    process_wait(keeper);
    if (read(run->report[0], &run->outcome, sizeof run->outcome) != sizeof run->outcome)
        run->outcome = (struct keeper_report){KEEPER_EXITED, 128 + SIGKILL};
    while (!run->ran && run->started[0] >= 0)
        hear_bubblewrap(run);
    return 0;
}

static enum subtx_status judge(const struct run *run, struct ending *ending,
                               struct subtx_error *err)
{
    struct keeper_report outcome = run->outcome;
    switch (outcome.event) {
    case KEEPER_NO_NAMESPACE:
        return system_refused(NEED_NAMESPACE, strerror(outcome.value), err);
    case KEEPER_NO_OVERLAY:
        return system_refused(NEED_OVERLAY, strerror(outcome.value), err);
    case KEEPER_NO_PROC:
        return system_refused(NEED_PROC, strerror(outcome.value), err);
    case KEEPER_NO_BUBBLEWRAP:
        return outcome.value == E2BIG
                   ? error_set(err, SUBTX_LIMIT, "command_too_long",
                               "the command is too long for the system; put it in a script")
                   : system_refused(NEED_BUBBLEWRAP, strerror(outcome.value), err);
    case KEEPER_ROOT_MOVED:
        return error_set(err, SUBTX_CONFLICT, "conflict",
                         "%s is no longer the project's folder; start again where that is now",
                         run->launch->fence.policy.root);
    case KEEPER_NO_FOLDER:
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "a command cannot start in %s, which is hidden or has been removed; run "
                         "subtx from another folder, or give -C",
                         run->launch->fence.folder);
    default:
        break;
    }
    ending->ran = run->ran;
    ending->typed_into = run->relay->typed;
    ending->exit_code = outcome.value;
    if (run->cancelled)
        return error_set(err, SUBTX_CANCELLED, "cancelled", "the command was cancelled");
    if (outcome.event == KEEPER_TIMED_OUT)
        return error_set(err, SUBTX_TIMEOUT, "command_timeout",
                         "the command ran out of time and was killed, and its changes were "
                         "discarded; do less at once, or raise --command-timeout");
    const char *said = run->complaint;
    return ending->ran ? SUBTX_OK
                       : system_refused(NEED_BUBBLEWRAP, *said ? said : "it said nothing", err);
}

/* `fell_over` is set if bubblewrap gave up before the command began. */
static enum subtx_status attempt(const struct launch *launch, struct relay *relay,
                                 struct ending *ending, bool *fell_over, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct fence fence = {0};
    struct reach reach = {.arena = &arena};
    TRY(policy_apply(&launch->fence.policy, &reach, err));
    TRY(fence_plan(&launch->fence, &reach, launch->room->stage, relay->terminal_fd, &fence, err));
    struct keeper_orders orders = {
        .stage = launch->room->stage,
        .root = launch->fence.policy.root,
        .project = launch->project,
        .fence = &fence,
        .deadline_ms = launch->deadline_ms,
    };
    AUTO(run_release)
    struct run run = {launch, relay, .started = {-1, -1}, .report = {-1, -1}, .leash = {-1, -1}};
    int rc = layer_renew(launch->layers_fd, path_name(launch->project.work));
    if (rc == 0)
        rc = start_and_attend(&run, &orders);
    if (rc < 0)
        return error_io(err, rc, "start", "the command");
    *fell_over = run.outcome.event == KEEPER_EXITED && !run.ran && !run.cancelled;
    TRY(judge(&run, ending, err));
    AUTO(buffer_release) struct buffer output = {0};
    transcript_render(&ending->transcript, &output);
    hints_find(&launch->fence, &reach, buffer_text(&output), ending->exit_code != 0,
               &ending->hints);
    return SUBTX_OK;
}

enum subtx_status launch_run(const struct launch *launch, struct ending *ending,
                             struct subtx_error *err)
{
    AUTO(relay_close) struct relay relay;
    int rc = relay_open(&relay, &launch->streams, &ending->transcript);
    if (rc < 0)
        return error_io(err, rc, "start", "the command");
    /* Bubblewrap fails if any mount of the system, or a file to mask, goes away as it starts. */
    for (int count = 1;; count++) {
        bool fell_over = false;
        enum subtx_status status = attempt(launch, &relay, ending, &fell_over, err);
        if (!fell_over || count == ATTEMPTS)
            return status;
    }
}
