/*
 * redactor.h: blanking the secrets that were let through, in what is stored or shown to a model.
 *
 * A variable's value becomes `[$NAME]`, and a file's `[secret:NAME]`. This stops accidents, such as
 * a test that prints its settings: a command that can read a secret can also disguise it.
 */
#ifndef ENGINE_SECRETS_REDACTOR_H
#define ENGINE_SECRETS_REDACTOR_H

#include "journal/base/map.h"
#include "journal/interface/secrets.h"

/* Zero blanks nothing. Once memory has run out, it fails every buffer that it is given. */
struct redactor {
    struct arena arena;
    struct list secrets;
    struct map known;
    size_t files_learnt;
};

void redactor_release(struct redactor *redactor);

void redactor_add_variable(struct redactor *redactor, const char *name, const char *value);
void redactor_add_file(struct redactor *redactor, struct bytes contents);
/* Adds the files that `guard`, always the same one or NULL, has let through since the last call. */
void redactor_learn(struct redactor *redactor, const struct guard *guard);

/* Appends `text`, blanked. Of a long value that was cut, either end is blanked too. */
void redactor_blank(const struct redactor *redactor, struct bytes text, struct buffer *out);
/* The same for a stream: what may be the start of a secret stays in `pending` for the next call. */
void redactor_blank_pending(const struct redactor *redactor, struct buffer *pending,
                            struct buffer *out);
void redactor_blank_error(const struct redactor *redactor, struct subtx_error *err);

/* SUBTX_INVALID ("blanked_secret") if `text`, which a model wrote, has a file's blanked value. */
MUST_CHECK enum subtx_status redactor_check_written(const struct redactor *redactor,
                                                    const char *text, struct subtx_error *err);

#endif
