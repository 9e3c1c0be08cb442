/* answer.h: text on its way to a model, which must be valid and bounded whoever wrote it. */
#ifndef ENGINE_AGENT_ANSWER_H
#define ENGINE_AGENT_ANSWER_H

#include "journal/base/utf8.h"

#include <subtx/engine.h>

enum {
    ANSWER_LIMIT_BYTES = 64 << 10,
};

/* Zero is empty. */
struct subtx_answer {
    struct buffer text; /* as given, but not much past the limit */
    size_t given_bytes;
    bool for_script; /* the call that it answers was prepared by a person, not made by a model */
};

void answer_release(struct subtx_answer *answer);
void answer_add_text(struct subtx_answer *answer, const char *text);
/* Appends the answer and then `footer`, within the limit together. A cut is announced. */
void answer_render(const struct subtx_answer *answer, const char *footer, struct buffer *out);

#endif
