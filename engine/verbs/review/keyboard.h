/*
 * keyboard.h: single key presses from the terminal on standard input.
 *
 * While it is open the terminal neither echoes nor waits for a whole line. Its settings are put
 * back by keyboard_close(), and before Ctrl-Z or Ctrl-\ takes effect.
 */
#ifndef ENGINE_VERBS_REVIEW_KEYBOARD_H
#define ENGINE_VERBS_REVIEW_KEYBOARD_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

#include <signal.h>
#include <termios.h>

/* Any other key is its byte. */
enum {
    KEY_END = -1,     /* Ctrl-D, the end of input, or a cancellation */
    KEY_RESUMED = -2, /* the process was stopped, and the screen may hold anything */
    KEY_UP = -3,
    KEY_DOWN = -4,
    KEY_LEFT = -5,
    KEY_RIGHT = -6,
    KEY_OTHER = -7, /* such as a function key */
};

/* Zero is closed. */
struct keyboard {
    bool open;
    int cancel_fd;
    int signal_fd;
    sigset_t mask_before;
    struct termios settings_before;
};

/* Whether both standard input and output are a terminal, and this job is in its foreground. */
bool keyboard_is_there(void);

/* Drops what was typed ahead. Reading ends once `cancel_fd` is readable. */
MUST_CHECK enum subtx_status keyboard_open(struct keyboard *keyboard, int cancel_fd,
                                           struct subtx_error *err);
void keyboard_close(struct keyboard *keyboard);

int keyboard_key(struct keyboard *keyboard);
/* Forgets the keys that have not been read yet. */
void keyboard_drop_typed(void);
/*
 * Shows `prompt` and appends a line, with the terminal's own echo and editing; a paste may have
 * several. False in place of KEY_END.
 */
bool keyboard_line(struct keyboard *keyboard, struct bytes prompt, struct buffer *line);

#endif
