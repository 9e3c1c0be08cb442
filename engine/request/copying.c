#include "engine/request/copying.h"

#include "engine/confine/policy/settings.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#define ERASE_LINE "\r\033[K"

enum {
    QUIET_MS = 500,
    INTERVAL_MS = 100,
};

struct copying {
    const struct confined_command *command;
    int64_t due_ms; /* of the next line */
    bool has_shown;
};

static bool has_terminal(const struct confined_command *command)
{
    const char *kind = os_variable("TERM");
    return command->streams.attachment != DETACHED && isatty(STDERR_FILENO) &&
           !(kind && strcmp(kind, "dumb") == 0);
}

/* A terminal that has been stopped holds nothing up. */
static bool show(const char *text)
{
    struct pollfd room = {STDERR_FILENO, POLLOUT, 0};
    return poll(&room, 1, 0) == 1 && os_write_all(STDERR_FILENO, bytes_of(text)) == 0;
}

static enum subtx_status step(void *context, struct copy_progress done, struct subtx_error *err)
{
    struct copying *copying = context;
    int64_t now_ms = clock_monotonic_ms();
    if (subtx_cancel_requested(copying->command->cancel))
        return error_set(err, SUBTX_CANCELLED, "cancelled", "the command was cancelled");
    if (now_ms >= copying->command->deadline_ms)
        return error_set(err, SUBTX_TIMEOUT, "command_timeout",
                         "time ran out while the project was being copied for the command; raise "
                         "--command-timeout");
    if (now_ms < copying->due_ms || done.files + done.bytes == 0)
        return SUBTX_OK;
    char line[100];
    snprintf(line, sizeof line,
             ERASE_LINE "  copying the project: %" PRIu64 " files, %" PRIu64 " MiB", done.files,
             done.bytes >> 20);
    copying->has_shown |= show(line);
    copying->due_ms = now_ms + INTERVAL_MS;
    return SUBTX_OK;
}

static void clean(void *context, const char *settings, struct buffer *cleaned)
{
    const struct copying *copying = context;
    settings_clean(&copying->command->policy, settings, cleaned);
}

enum subtx_status copying_prepare(struct workspace *workspace, enum workspace_use use,
                                  enum ignored_paths ignored, const struct list *scratch,
                                  struct confined_command *command, struct subtx_error *err)
{
    struct copying copying = {
        command, .due_ms = has_terminal(command) ? clock_monotonic_ms() + QUIET_MS : INT64_MAX};
    enum subtx_status status =
        workspace_prepare(workspace, use, ignored, scratch,
                          (struct copy_hooks){step, clean, &copying}, &command->view, err);
    if (copying.has_shown)
        show(ERASE_LINE);
    return status;
}
