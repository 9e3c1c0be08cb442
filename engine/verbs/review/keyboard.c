#include "engine/verbs/review/keyboard.h"

#include "engine/verbs/common/terminal.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>

enum {
    ESCAPE = 0x1b,
    SEQUENCE_GAP_MS = 100, /* the bytes of one key, or of one paste, are closer than this */
    NO_BYTE = -100,
};

bool keyboard_is_there(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           (foreground <= 0 || foreground == getpgrp());
}

static int take_single_keys(const struct keyboard *keyboard, int when)
{
    struct termios settings = keyboard->settings_before;
    settings.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    return tcsetattr(STDIN_FILENO, when, &settings);
}

static void take_lines(const struct keyboard *keyboard)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &keyboard->settings_before);
}

enum subtx_status keyboard_open(struct keyboard *keyboard, int cancel_fd, struct subtx_error *err)
{
    if (tcgetattr(STDIN_FILENO, &keyboard->settings_before) < 0)
        return error_io(err, -errno, "read the settings of", "the terminal");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGCONT);
    sigaddset(&signals, SIGQUIT);
    keyboard->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (keyboard->signal_fd < 0)
        return error_io(err, -errno, "watch the signals of", "the terminal");
    sigprocmask(SIG_BLOCK, &signals, &keyboard->mask_before);
    keyboard->cancel_fd = cancel_fd;
    keyboard->open = true;
    if (take_single_keys(keyboard, TCSAFLUSH) < 0)
        return error_io(err, -errno, "change the settings of", "the terminal");
    return SUBTX_OK;
}

void keyboard_close(struct keyboard *keyboard)
{
    if (!keyboard->open)
        return;
    take_lines(keyboard);
    close(keyboard->signal_fd);
    sigprocmask(SIG_SETMASK, &keyboard->mask_before, NULL);
    keyboard->open = false;
}

/* Lets a signal have its usual effect, on a terminal that is as it was found. */
static void pass_signal_on(const struct keyboard *keyboard)
{
    struct signalfd_siginfo caught;
    if (read(keyboard->signal_fd, &caught, sizeof caught) != sizeof caught)
        return;
    take_lines(keyboard);
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, &keyboard->mask_before, &blocked);
    (void)raise((int)caught.ssi_signo);
    /* After `bg`, this stops the job until `fg`. */
    take_single_keys(keyboard, TCSANOW);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* A byte, KEY_END, KEY_RESUMED, or NO_BYTE after `wait_ms`. */
static int next_byte(const struct keyboard *keyboard, int wait_ms)
{
    for (;;) {
        struct pollfd ready[] = {{keyboard->cancel_fd, POLLIN, 0},
                                 {keyboard->signal_fd, POLLIN, 0},
                                 {STDIN_FILENO, POLLIN, 0}};
        int count = poll(ready, COUNT_OF(ready), wait_ms);
        if (count == 0)
            return NO_BYTE;
        if (ready[0].revents)
            return KEY_END;
        if (ready[1].revents) {
            pass_signal_on(keyboard);
            return KEY_RESUMED;
        }
        unsigned char byte = 0;
        ssize_t got = count < 0 ? -1 : read(STDIN_FILENO, &byte, 1);
        if (got > 0)
            return byte;
        if (got == 0 || (errno != EINTR && errno != EAGAIN))
            return KEY_END;
    }
}

/* The up arrow is ESC [ A, and its "A" must not pass for a key of its own. */
static int rest_of_sequence(const struct keyboard *keyboard)
{
    int byte = ESCAPE;
    while (byte == ESCAPE)
        byte = next_byte(keyboard, SEQUENCE_GAP_MS);
    if (byte != '[' && byte != 'O')
        return byte == KEY_END || byte == KEY_RESUMED ? byte : KEY_OTHER;
    do
        byte = next_byte(keyboard, SEQUENCE_GAP_MS);
    while (byte >= ' ' && byte < '@');
    if (byte == '[') { /* F1 to F5 on Linux's console are ESC [ [ A to E */
        next_byte(keyboard, SEQUENCE_GAP_MS);
        return KEY_OTHER;
    }
    static const int arrows[] = {KEY_UP, KEY_DOWN, KEY_RIGHT, KEY_LEFT};
    return byte >= 'A' && byte <= 'D' ? arrows[byte - 'A'] : KEY_OTHER;
}

int keyboard_key(struct keyboard *keyboard)
{
    int byte = next_byte(keyboard, -1);
    if (byte == keyboard->settings_before.c_cc[VEOF])
        return KEY_END;
    return byte == ESCAPE ? rest_of_sequence(keyboard) : byte;
}

void keyboard_drop_typed(void)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
}

bool keyboard_line(struct keyboard *keyboard, struct bytes prompt, struct buffer *line)
{
    int byte = KEY_RESUMED;
    while (byte != KEY_END && byte != '\n') {
        if (byte == KEY_RESUMED) {
            take_lines(keyboard);
            print_raw(STDOUT_FILENO, prompt);
        } else {
            buffer_append_byte(line, byte);
        }
        byte = next_byte(keyboard, -1);
    }
    buffer_append_byte(line, '\n');
    /* The other lines of a paste must not be taken for keys. */
    take_single_keys(keyboard, TCSANOW);
    while (byte != KEY_END && (byte = next_byte(keyboard, 0)) != NO_BYTE)
        if (byte >= 0)
            buffer_append_byte(line, byte);
    return byte != KEY_END;
}
