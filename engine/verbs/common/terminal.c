#include "engine/verbs/common/terminal.h"

#include "engine/json/print.h"
#include "engine/request/summary.h"
#include "engine/verbs/common/pager.h"
#include "journal/os/clock.h"
#include "recover/display.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum {
    PROGRESS_INTERVAL_MS = 100,
    PROGRESS_LEAST_TOTAL = 100, /* less is over too soon to be read */
};

#define ERASE_LINE "\r\033[K"

static int output_error;
static bool progress_shown;
static int64_t progress_due_ms;

static bool is_capable_terminal(int fd)
{
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* False if the cancellation or the deadline comes while `fd` has no room. */
static bool wait_for_room(int fd, const struct subtx_cancel *cancel, int64_t deadline_ms)
{
    for (;;) {
        struct pollfd ready[] = {{fd, POLLOUT, 0}, {subtx_cancel_fd(cancel), POLLIN, 0}};
        int wait_ms = clock_left_ms(deadline_ms);
        int count = poll(ready, COUNT_OF(ready), wait_ms);
        if (ready[0].revents || (count < 0 && errno != EINTR))
            return true;
        if (count >= 0 && (wait_ms == 0 || subtx_cancel_requested(cancel)))
            return false;
    }
}

/*
 * A parent may hand us a non-blocking pipe, which is full and not broken when it says EAGAIN. With
 * a `cancel`, each write is one that a pipe with room takes without blocking.
 */
static void write_out(int fd, struct bytes bytes, const struct subtx_cancel *cancel,
                      int64_t deadline_ms)
{
    size_t most = cancel ? PIPE_BUF : SIZE_MAX;
    int to_fd = fd == STDOUT_FILENO && bytes.size > 0 ? pager_output_fd() : fd;
    for (bool waits = cancel != NULL; bytes.size > 0;) {
        if (fd == STDOUT_FILENO && pager_was_interrupted()) {
            output_error = EPIPE;
            return;
        }
        if (waits && !wait_for_room(to_fd, cancel, deadline_ms))
            return;
        ssize_t written = write(to_fd, bytes.data, bytes.size < most ? bytes.size : most);
        if (written >= 0) {
            bytes = (struct bytes){bytes.data + written, bytes.size - (size_t)written};
        } else if (errno == EAGAIN) {
            waits = true;
        } else if (errno != EINTR) {
            if (fd == STDOUT_FILENO && !output_error)
                output_error = errno;
            return;
        }
    }
}

void print_until(int fd, struct bytes bytes, const struct subtx_cancel *cancel, int64_t deadline_ms)
{
    if (progress_shown)
        write_out(STDERR_FILENO, bytes_of(ERASE_LINE), NULL, INT64_MAX);
    progress_shown = false;
    write_out(fd, bytes, cancel, deadline_ms);
}

void print_raw(int fd, struct bytes bytes)
{
    print_until(fd, bytes, NULL, INT64_MAX);
}

void print_note_no_memory(void)
{
    if (!output_error)
        output_error = ENOMEM;
}

static void note_loss(int fd, const struct buffer *text)
{
    if (text->failed && fd == STDOUT_FILENO)
        print_note_no_memory();
}

void print_raw_buffer(int fd, const struct buffer *bytes)
{
    print_raw(fd, buffer_bytes(bytes));
    note_loss(fd, bytes);
}

int print_output_error(void)
{
    return output_error;
}

bool print_output_is_lost(void)
{
    return output_error && output_error != EPIPE;
}

void print_progress(const char *doing, size_t done, size_t total)
{
    static const char *doing_before;
    if (done == total) { /* what follows, such as a question, may not be printed through here */
        if (progress_shown && wait_for_room(STDERR_FILENO, NULL, 0))
            print_raw(STDERR_FILENO, (struct bytes){0});
        return;
    }
    int64_t now_ms = clock_monotonic_ms();
    if (total < PROGRESS_LEAST_TOTAL || (doing == doing_before && now_ms < progress_due_ms))
        return;
    doing_before = doing;
    progress_due_ms = now_ms + PROGRESS_INTERVAL_MS;
    /* A recovery that waited for its terminal would keep other recoveries waiting. */
    if (!is_capable_terminal(STDERR_FILENO) || !wait_for_room(STDERR_FILENO, NULL, 0))
        return;
    char line[80];
    snprintf(line, sizeof line, ERASE_LINE "  %s: %zu of %zu", doing, done, total);
    write_out(STDERR_FILENO, bytes_of(line), NULL, INT64_MAX);
    progress_shown = true;
}

void print_erase_line(void)
{
    print_raw(STDOUT_FILENO, bytes_of(is_capable_terminal(STDOUT_FILENO) ? ERASE_LINE : "\n"));
}

enum style style_named(const char *colour)
{
    static const char *const names[] = {"green", "yellow", "red", "blue", "magenta", "cyan"};
    for (size_t i = 0; colour && i < COUNT_OF(names); i++)
        if (strcmp(colour, names[i]) == 0)
            return (enum style)(STYLE_GOOD + i);
    return STYLE_PLAIN;
}

const char *style_sequence(enum style style)
{
    static const char *const sequences[] = {"\033[0m",  "\033[2m",  "\033[1m",
                                            "\033[32m", "\033[33m", "\033[31m",
                                            "\033[34m", "\033[35m", "\033[36m"};
    return sequences[style];
}

void print_text(int fd, enum style style, const char *text)
{
    bool styled = style != STYLE_PLAIN && *text && display_has_colour(fd);
    AUTO(buffer_release) struct buffer out = {0};
    if (styled)
        buffer_append_text(&out, style_sequence(style));
    display_text(&out, bytes_of(text));
    if (styled)
        buffer_append_text(&out, style_sequence(STYLE_PLAIN));
    print_raw_buffer(fd, &out);
}

void print_buffer(int fd, enum style style, const struct buffer *text)
{
    print_text(fd, style, buffer_text(text));
    note_loss(fd, text);
}

void print_format(int fd, enum style style, const char *format, ...)
{
    AUTO(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    print_buffer(fd, style, &text);
}

void print_json(const cJSON *value)
{
    static const char no_memory[] =
        "{\"error\":{\"code\":\"out_of_memory\",\"message\":\"out of memory while printing; the "
        "exit status is right, and `subtx log` has the rest\"}}";
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, value);
    print_raw(STDOUT_FILENO, text.failed ? bytes_of(no_memory) : buffer_bytes(&text));
    print_raw(STDOUT_FILENO, bytes_of("\n"));
    note_loss(STDOUT_FILENO, &text);
}

void print_problem(const char *message)
{
    print_text(STDERR_FILENO, STYLE_BAD, "subtx: ");
    print_format(STDERR_FILENO, STYLE_PLAIN, "%s\n", message);
}

void print_summary(int fd, enum style style, void (*summarise)(const cJSON *, struct buffer *),
                   const cJSON *value)
{
    AUTO(buffer_release) struct buffer text = {0};
    summarise(value, &text);
    print_buffer(fd, style, &text);
}

void print_result(const struct call *call, const cJSON *result)
{
    if (!cJSON_IsObject(result) || !json_is_whole(result)) {
        print_problem("the result cannot be summarised; the exit status is right");
        return;
    }
    /* The standard output of an `exec` is its command's. */
    int fd = call->project->kind == REQUEST_EXEC ? STDERR_FILENO : STDOUT_FILENO;
    print_summary(fd, STYLE_PLAIN, summary_reply, result);
    const char *problem = json_string(json_member(result, "error"), "message");
    if (problem)
        print_problem(problem);
    if (!json_string(result, "id")) /* a background run can end without a transaction */
        return;

    enum style style = json_string_is(result, "outcome", "unrecovered") ? STYLE_BAD : STYLE_WARNING;
    print_summary(fd, json_string_is(result, "outcome", "committed") ? STYLE_GOOD : style,
                  summary_outcome, result);
    print_format(fd, STYLE_PLAIN, " %s: ", json_string(result, "id"));
    print_summary(fd, STYLE_PLAIN, summary_counts, result);
    print_summary(fd, STYLE_DIM, summary_cost, result);
    print_text(fd, STYLE_PLAIN, "\n");
    print_summary(fd, STYLE_PLAIN, summary_details, result);
}

static void on_recovery_progress(void *context, size_t done, size_t total)
{
    (void)context;
    print_progress("recovering", done, total);
}

static bool is_requested(void *cancel)
{
    return subtx_cancel_requested(cancel);
}

enum subtx_status terminal_recover_options(const struct call *call, struct dialogue *dialogue,
                                           struct subtx_recover_options *options,
                                           struct subtx_error *err)
{
    options->progress = call->quiet ? NULL : on_recovery_progress;
    int output_fd = isatty(STDERR_FILENO) || !call->in_words ? STDERR_FILENO : STDOUT_FILENO;
    /* A job in the background would be stopped by its first read. */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (!dialogue || !isatty(STDIN_FILENO) || !isatty(output_fd) ||
        (foreground > 0 && foreground != getpgrp()))
        return SUBTX_OK;
    struct subtx_cancel *cancel = NULL;
    TRY(call->catch_signals(&cancel, err));
    *dialogue = (struct dialogue){
        .input_fd = STDIN_FILENO, .output_fd = output_fd, .cancel_fd = subtx_cancel_fd(cancel)};
    options->ask = dialogue_ask;
    options->context = dialogue;
    options->cancelled = is_requested;
    options->cancel_context = cancel;
    return SUBTX_OK;
}
