#include "engine/confine/launch.h"

#include "engine/confine/hints.h"
#include "engine/confine/landlock/fence_plan.h"
#include "engine/confine/landlock/fence_supervisor.h"
#include "engine/confine/overlay/supervisor.h"
#include "engine/confine/policy/policy.h"
#include "engine/confine/process/relay.h"
#include "engine/confine/process/system.h"
#include "engine/workspace/common/file_time.h"
#include "engine/workspace/common/layer.h"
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
    HELPER_PROCESSES = 3, /* the renamer, bubblewrap, and the first in its namespace */
    WATCH_REPORT = RELAY_WATCHES,
    WATCH_STARTED,
    WATCH_CANCEL,
    WATCH_COUNT,
};

struct attempt {
    struct namespace *namespace;
    const struct confined_command *command;
    struct relay *relay;
    int started[2]; /* pipes: the end for reading, then that for writing */
    int report[2];
    int stop[2];
    bool ran;
    char complaint[COMPLAINT_BYTES]; /* the first that bubblewrap said */
    bool cancelled;
    bool has_report;
    struct caps_watch caps;
    struct supervisor_report outcome;
};

static void attempt_release(struct attempt *attempt)
{
    for (int end = 0; end < 2; end++) {
        drop_fd(&attempt->started[end]);
        drop_fd(&attempt->report[end]);
        drop_fd(&attempt->stop[end]);
    }
}

static void hear_bubblewrap(struct attempt *attempt)
{
    char said[COMPLAINT_BYTES];
    ssize_t size = read(attempt->started[0], said, sizeof said - 1);
    if (size == 0 || (size < 0 && errno != EINTR))
        drop_fd(&attempt->started[0]);
    if (size <= 0)
        return;
    size_t used = strlen(attempt->complaint);
    snprintf(attempt->complaint + used, sizeof attempt->complaint - used, "%.*s", (int)size, said);
    attempt->ran |= memchr(said, '\0', (size_t)size) != NULL;
}

/* Until the supervisor reports or is gone, or the command must be stopped. */
static void attend(struct attempt *attempt)
{
    const struct confined_command *command = attempt->command;
    struct pollfd watches[WATCH_COUNT] = {0};
    while (!watches[WATCH_REPORT].revents && !attempt->cancelled) {
        attempt->relay->has_started = attempt->ran;
        relay_watch(attempt->relay, watches);
        watches[WATCH_STARTED] = (struct pollfd){attempt->started[0], POLLIN, 0};
        watches[WATCH_REPORT] = (struct pollfd){attempt->report[0], POLLIN, 0};
        watches[WATCH_CANCEL] = (struct pollfd){subtx_cancel_fd(command->cancel), POLLIN, 0};
        int ready = poll(watches, WATCH_COUNT, TICK_MS);
        caps_check(&attempt->caps);
        if (command->meanwhile && !watches[WATCH_REPORT].revents)
            command->meanwhile(command->context);
        if (ready > 0)
            relay_serve(attempt->relay, watches);
        if (ready > 0 && watches[WATCH_STARTED].revents)
            hear_bubblewrap(attempt);
        attempt->cancelled = subtx_cancel_requested(command->cancel) || attempt->relay->interrupted;
    }
}

static int start_and_attend(struct attempt *attempt, struct supervisor_orders *orders)
{
    if (pipe2(attempt->started, O_CLOEXEC) != 0 || pipe2(attempt->report, O_CLOEXEC) != 0 ||
        pipe2(attempt->stop, O_CLOEXEC) != 0 ||
        fstat(attempt->command->view.root_fd, &orders->root_identity) != 0)
        return -errno;
    const int *streams = attempt->relay->command_fds;
    const int kept[SUPERVISOR_FD_COUNT] = {
        streams[0],
        streams[1],
        [SUPERVISOR_STARTED_FD] = attempt->started[1],
        [SUPERVISOR_ERROR_FD] = streams[2],
        [SUPERVISOR_REPORT_FD] = attempt->report[1],
        [SUPERVISOR_STOP_FD] = attempt->stop[0],
        [SUPERVISOR_USER_FD] = attempt->namespace->user_fd,
        [SUPERVISOR_MOUNT_FD] = attempt->namespace->mount_fd,
        [SUPERVISOR_LAYERS_FD] = attempt->command->view.layers.fd,
        [SUPERVISOR_DOOR_FD] =
            attempt->command->policy.hosts.count > 0 ? attempt->command->door_fd : -1,
    };
    file_time_reach(&attempt->command->view);
    pid_t supervisor = process_fork(kept, SUPERVISOR_FD_COUNT);
    if (supervisor == 0 && orders->fence)
        fence_supervisor_main(orders->fence, orders->deadline_ms);
    if (supervisor == 0)
        supervisor_main(orders);
    if (supervisor < 0)
        return supervisor;
    drop_fd(&attempt->started[1]);
    drop_fd(&attempt->report[1]);

    caps_start(&attempt->caps,
               &(struct capped){attempt->command->caps, supervisor,
                                orders->fence ? 0 : HELPER_PROCESSES, attempt->stop[1]});
    attend(attempt);
    caps_stop(&attempt->caps);
    drop_fd(&attempt->stop[1]);
    attempt->has_report =
        TEMP_FAILURE_RETRY(read(attempt->report[0], &attempt->outcome, sizeof attempt->outcome)) ==
        sizeof attempt->outcome;
    /* All that could write has ended by that report. What is left is to unmount, which is slow. */
    if (!orders->fence && attempt->ran && attempt->has_report &&
        attempt->outcome.event == SUPERVISOR_EXITED)
        attempt->namespace->unmounting = supervisor;
    else
        process_wait(supervisor);
    if (!attempt->has_report)
        attempt->outcome = (struct supervisor_report){SUPERVISOR_EXITED, 128 + SIGKILL};
    while (!attempt->ran && attempt->started[0] >= 0)
        hear_bubblewrap(attempt);
    return 0;
}

static enum subtx_status judge(const struct attempt *attempt, struct command_result *result,
                               struct subtx_error *err)
{
    struct supervisor_report outcome = attempt->outcome;
    switch (outcome.event) {
    case SUPERVISOR_NO_NAMESPACE:
        return system_refused(NEED_NAMESPACE, strerror(outcome.value), err);
    case SUPERVISOR_NO_OVERLAY:
        return system_refused(NEED_OVERLAY, strerror(outcome.value), err);
    case SUPERVISOR_NO_PROC:
        return system_refused(NEED_PROC, strerror(outcome.value), err);
    case SUPERVISOR_NO_BUBBLEWRAP:
    case SUPERVISOR_NO_FENCE:
        if (outcome.value == E2BIG)
            return error_set(err, SUBTX_LIMIT, "command_too_long",
                             "the command is too long for the system; put it in a script");
        return outcome.event == SUPERVISOR_NO_FENCE
                   ? error_io(err, -outcome.value, "confine", "the command")
                   : system_refused(NEED_BUBBLEWRAP, strerror(outcome.value), err);
    case SUPERVISOR_ROOT_MOVED:
        return error_set(err, SUBTX_CONFLICT, "conflict",
                         "%s is no longer the project's folder; start again where that is now",
                         attempt->command->policy.root);
    case SUPERVISOR_NO_FOLDER:
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "a command cannot start in %s, which is hidden or has been removed; run "
                         "subtx from another folder, or give -C",
                         attempt->command->folder);
    case SUPERVISOR_RENAME_CUT_SHORT:
        return error_set(err, SUBTX_IO, "io",
                         "the command was stopped, because the process that renames its folders "
                         "was killed, or could not finish a rename; check the free memory and disk "
                         "space, and run it again");
    default:
        break;
    }
    result->ran = attempt->ran;
    result->exit_code = outcome.value;
    if (attempt->cancelled)
        return error_set(err, SUBTX_CANCELLED, "cancelled", "the command was cancelled");
    TRY(caps_judge(&attempt->caps, err));
    if (outcome.event == SUPERVISOR_TIMED_OUT)
        return error_set(err, SUBTX_TIMEOUT, "command_timeout",
                         "the command ran out of time and was killed; do less at once, or raise "
                         "--command-timeout");
    if (!attempt->has_report)
        return error_set(err, SUBTX_IO, "io",
                         "the process that supervises the command was killed; check the free "
                         "memory, and run it again");
    const char *said = attempt->complaint;
    return result->ran ? SUBTX_OK
                       : system_refused(NEED_BUBBLEWRAP, *said ? said : "it said nothing", err);
}

/* `gave_up` is set if bubblewrap gave up before the command began. */
static enum subtx_status try_once(struct namespace *namespace,
                                  const struct confined_command *command, struct relay *relay,
                                  struct command_result *result, bool *gave_up,
                                  struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct bubblewrap_call call = {0};
    struct reach reach = {.arena = &arena};
    TRY(policy_apply(&command->policy, &reach, err));
    AUTO(fence_release) struct fence fence = {0};
    bool is_mirror = command->view.kind == VIEW_MIRROR;
    TRY(is_mirror
            ? fence_plan(command, &reach, relay->terminal_fd, &fence, err)
            : bubblewrap_plan(command, &reach, namespace->memory, relay->terminal_fd, &call, err));
    struct supervisor_orders orders = {
        .memory = namespace->memory,
        .root = command->policy.root,
        .project = command->view.overlay,
        .call = &call,
        .fence = is_mirror ? &fence : NULL,
        .has_proxy = reach.has_proxy,
        .deadline_ms = command->deadline_ms,
    };
    AUTO(attempt_release)
    struct attempt attempt = {namespace,          command,         relay, .started = {-1, -1},
                              .report = {-1, -1}, .stop = {-1, -1}};
    namespace_await_unmount(namespace);
    int rc =
        is_mirror ? 0 : layer_renew(command->view.layers.fd, path_name(command->view.overlay.work));
    if (rc == 0)
        rc = start_and_attend(&attempt, &orders);
    result->all_ended = rc < 0 || attempt.has_report;
    if (is_mirror && result->all_ended)
        fence_clear(&command->view);
    if (rc < 0)
        return error_io(err, rc, "start", "the command");
    *gave_up = !is_mirror && attempt.outcome.event == SUPERVISOR_EXITED && !attempt.ran &&
               !attempt.cancelled && !attempt.caps.verdict;
    TRY(judge(&attempt, result, err));
    AUTO(buffer_release) struct buffer output = {0};
    transcript_render(&result->transcript, &output);
    hints_find(command, &reach, buffer_text(&output), result->exit_code, &result->hints);
    return SUBTX_OK;
}

enum subtx_status launch_run(struct namespace *namespace, const struct confined_command *command,
                             struct command_result *result, struct subtx_error *err)
{
    AUTO(relay_close) struct relay relay;
    int rc = relay_open(&relay, &command->streams, &result->transcript);
    if (rc < 0)
        return error_io(err, rc, "start", "the command");
    /* Bubblewrap fails if any mount of the system, or a file to mask, goes away as it starts. */
    for (int count = 1;; count++) {
        bool gave_up = false;
        enum subtx_status status = try_once(namespace, command, &relay, result, &gave_up, err);
        if (!gave_up || count == ATTEMPTS)
            return status;
    }
}
