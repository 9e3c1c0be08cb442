/* session.h: asking a person about each hunk, until they say what is to be done. */
#ifndef ENGINE_VERBS_REVIEW_SESSION_H
#define ENGINE_VERBS_REVIEW_SESSION_H

#include "engine/verbs/review/screen.h"

enum session_start {
    START_AT_OVERVIEW,
    START_AFTER_FAILURE, /* with no more than a prompt, so that its cause stays in sight */
};

enum verdict {
    VERDICT_QUIT,
    VERDICT_CONFIRMED, /* some are accepted, or all are rejected */
    VERDICT_SEND_BACK,
};

/*
 * Changes nothing but `sheet`, and `message` for VERDICT_SEND_BACK. The terminal is as it was on
 * return. Once `cancel_fd` is readable, the verdict is to quit.
 */
MUST_CHECK enum subtx_status session_run(struct sheet *sheet, const struct subject *subject,
                                         enum session_start start, int cancel_fd,
                                         enum verdict *verdict, struct buffer *message,
                                         struct subtx_error *err);

#endif
