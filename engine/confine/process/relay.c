#include "engine/confine/process/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
    WATCH_OUTPUT = 0, /* and the next, as `output_fds` */
    WATCH_READER = 2, /* and the next: whoever reads what we show of those */
    WATCH_INPUT = 4,
    CHUNK_BYTES = 64 << 10,
};

/* Our own descriptor on which the command's `fd` is shown, or -1. */
static int shown_on(const struct relay *relay, int fd)
{
    if (relay->options.attachment == DETACHED)
        return -1;
    return relay->options.attachment == ATTACHED ? fd : STDERR_FILENO;
}

static int copy_of(int fd, int *copy)
{
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *copy < 0 ? -errno : 0;
}

static int open_pipe(int *read_fd, int *write_fd, const int *our_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    *read_fd = ends[0];
    *write_fd = ends[1];
    return fcntl(*our_end, F_SETFL, O_NONBLOCK) == 0 ? 0 : -errno;
}

static int use_terminal(struct relay *relay, int fd, int *our_end)
{
    int rc = copy_of(relay->terminal.inner_fd, &relay->command_fds[fd]);
    relay->terminal_fd = fd;
    return rc < 0 ? rc : copy_of(relay->terminal.outer_fd, our_end);
}

static bool is_one_place(int a, int b)
{
    struct stat first;
    struct stat second;
    return a == b || (fstat(a, &first) == 0 && fstat(b, &second) == 0 &&
                      first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static int open_output(struct relay *relay, int fd)
{
    int *our_end = &relay->output_fds[fd - 1];
    int shown = shown_on(relay, fd);
    /* What is shown in one place travels together, and so stays in order. */
    if (fd == STDERR_FILENO && is_one_place(shown, shown_on(relay, STDOUT_FILENO)))
        return copy_of(relay->command_fds[STDOUT_FILENO], &relay->command_fds[fd]);
    if (!isatty(shown) || relay->terminal.real_fd >= 0)
        return open_pipe(our_end, &relay->command_fds[fd], our_end);

    /* In a pipeline the keys may be another program's, so the terminal is not made raw. */
    bool keys = isatty(STDOUT_FILENO) && is_one_place(STDIN_FILENO, shown) &&
                !terminal_is_in_background(STDIN_FILENO);
    int rc = terminal_open(&relay->terminal, shown, keys ? TERMINAL_KEYS_TOO : TERMINAL_OUTPUT);
    return rc < 0 ? rc : use_terminal(relay, fd, our_end);
}

static int open_input(struct relay *relay)
{
    bool attached = relay->options.attachment != DETACHED;
    struct stat info;
    if (relay->terminal.raw)
        return use_terminal(relay, STDIN_FILENO, &relay->input_fd);
    /* A pipe gives nothing away, and passing it on takes no more from it than the command reads. */
    if (attached && fstat(STDIN_FILENO, &info) == 0 && S_ISFIFO(info.st_mode))
        return copy_of(STDIN_FILENO, &relay->command_fds[STDIN_FILENO]);
    int rc = open_pipe(&relay->command_fds[STDIN_FILENO], &relay->input_fd, &relay->input_fd);
    if (!attached)
        drop_fd(&relay->input_fd);
    return rc;
}

int relay_open(struct relay *relay, const struct streams *options, struct transcript *transcript)
{
    *relay = (struct relay){*options, transcript, TERMINAL_CLOSED, {-1, -1, -1},
                            -1,       {-1, -1},   .input_fd = -1};
    int rc = open_output(relay, STDOUT_FILENO);
    if (rc == 0)
        rc = open_output(relay, STDERR_FILENO);
    return rc < 0 ? rc : open_input(relay);
}

/* The keys may be the shell's, or those of a pager further down the pipeline. */
static bool may_read_input(const struct relay *relay)
{
    return relay->has_started && relay->input_fd >= 0 && !terminal_is_in_background(STDIN_FILENO) &&
           (relay->terminal.raw || !terminal_is_taken(STDIN_FILENO));
}

void relay_watch(struct relay *relay, struct pollfd *watches)
{
    terminal_follow_size(&relay->terminal);
    for (int i = 0; i < 2; i++) {
        int fd = relay->output_fds[i];
        watches[WATCH_OUTPUT + i] = (struct pollfd){fd, POLLIN, 0};
        watches[WATCH_READER + i] = (struct pollfd){fd < 0 ? -1 : shown_on(relay, i + 1), 0, 0};
    }
    bool reads = may_read_input(relay);
    watches[WATCH_INPUT] = relay->input_size > 0
                               ? (struct pollfd){relay->input_fd, POLLOUT, 0}
                               : (struct pollfd){reads ? STDIN_FILENO : -1, POLLIN, 0};
}

/* False when there is nothing to read now. */
static bool pass_output(struct relay *relay, int index)
{
    char chunk[CHUNK_BYTES];
    ssize_t size = read(relay->output_fds[index], chunk, sizeof chunk);
    if (size <= 0) {
        if (size == 0 || (errno != EAGAIN && errno != EINTR))
            drop_fd(&relay->output_fds[index]);
        return false;
    }
    struct bytes output = {chunk, (size_t)size};
    transcript_add(relay->transcript, output);
    if (relay->options.output)
        relay->options.output(relay->options.context, index + 1, output);
    return true;
}

/* The command's end stays open here too, so writing never raises SIGPIPE. */
static void pass_input(struct relay *relay)
{
    bool reading = relay->input_size == 0;
    ssize_t size = reading ? read(STDIN_FILENO, relay->input, sizeof relay->input)
                           : write(relay->input_fd, relay->input, relay->input_size);
    if (size > 0 && reading) {
        relay->input_size = (size_t)size;
        relay->interrupted |=
            terminal_interrupts(&relay->terminal, (struct bytes){relay->input, relay->input_size});
    } else if (size > 0) {
        relay->input_size -= (size_t)size;
        memmove(relay->input, relay->input + size, relay->input_size);
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
        drop_fd(&relay->input_fd);
    }
}

void relay_serve(struct relay *relay, const struct pollfd *watches)
{
    for (int i = 0; i < 2; i++) {
        if (watches[WATCH_OUTPUT + i].revents)
            pass_output(relay, i);
        /* With our reader gone, the command gets SIGPIPE, as it would in the same pipeline. */
        if (watches[WATCH_READER + i].revents)
            drop_fd(&relay->output_fds[i]);
    }
    if (watches[WATCH_INPUT].revents && (relay->input_size > 0 || may_read_input(relay)))
        pass_input(relay);
}

/* So that the next reader of a file finds what the command did not read. */
static void give_back_input(const struct relay *relay)
{
    int unread = 0;
    if (relay->options.attachment != DETACHED &&
        ioctl(relay->command_fds[STDIN_FILENO], FIONREAD, &unread) == 0)
        lseek(STDIN_FILENO, -(off_t)((size_t)unread + relay->input_size), SEEK_CUR);
}

void relay_close(struct relay *relay)
{
    for (int i = 0; i < 2; i++) {
        while (relay->output_fds[i] >= 0 && pass_output(relay, i))
            continue;
        drop_fd(&relay->output_fds[i]);
    }
    give_back_input(relay);
    drop_fd(&relay->input_fd);
    for (size_t i = 0; i < COUNT_OF(relay->command_fds); i++)
        drop_fd(&relay->command_fds[i]);
    terminal_close(&relay->terminal);
}
