#include "engine/confine/process/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

int terminal_open(struct terminal *terminal, int real_fd, enum terminal_use use)
{
    terminal->real_fd = real_fd;
    terminal->outer_fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (terminal->outer_fd < 0 || unlockpt(terminal->outer_fd) != 0 ||
        tcgetattr(real_fd, &terminal->settings) != 0)
        return -errno;
    terminal->inner_fd = ioctl(terminal->outer_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

    /* Line ends are translated once, by whichever of the two is not raw. */
    struct termios inner = terminal->settings;
    if (use == TERMINAL_OUTPUT)
        inner.c_oflag &= ~(tcflag_t)OPOST;
    if (terminal->inner_fd < 0 || tcsetattr(terminal->inner_fd, TCSANOW, &inner) != 0)
        return -errno;
    terminal_follow_size(terminal);
    struct termios raw = terminal->settings;
    cfmakeraw(&raw);
    terminal->raw = use == TERMINAL_KEYS_TOO && tcsetattr(real_fd, TCSANOW, &raw) == 0;
    return 0;
}

void terminal_close(struct terminal *terminal)
{
    /* Unread input goes: it may be the terminal's answer to something that the command printed. */
    if (terminal->raw)
        tcsetattr(terminal->real_fd, TCSAFLUSH, &terminal->settings);
    drop_fd(&terminal->inner_fd);
    drop_fd(&terminal->outer_fd);
    *terminal = (struct terminal)TERMINAL_CLOSED;
}

void terminal_follow_size(const struct terminal *terminal)
{
    struct winsize size;
    if (terminal->real_fd >= 0 && ioctl(terminal->real_fd, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->outer_fd, TIOCSWINSZ, &size);
}

bool terminal_is_taken(int fd)
{
    struct termios settings;
    return tcgetattr(fd, &settings) == 0 && !(settings.c_lflag & ICANON);
}

bool terminal_interrupts(struct terminal *terminal, struct bytes keys)
{
    if (!terminal->raw)
        return false;
    pid_t foreground = tcgetpgrp(terminal->outer_fd);
    terminal->interactive |= terminal_is_taken(terminal->inner_fd) ||
                             (foreground > 0 && foreground != tcgetsid(terminal->outer_fd));
    cc_t key = terminal->settings.c_cc[VINTR];
    return !terminal->interactive && key != _POSIX_VDISABLE && memchr(keys.data, key, keys.size);
}

bool terminal_is_in_background(int fd)
{
    pid_t foreground = tcgetpgrp(fd);
    return foreground > 0 && foreground != getpgrp();
}
