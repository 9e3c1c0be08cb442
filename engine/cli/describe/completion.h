/* completion.h: completion scripts for three shells, made from the command table. */
#ifndef ENGINE_CLI_DESCRIBE_COMPLETION_H
#define ENGINE_CLI_DESCRIBE_COMPLETION_H

#include "engine/cli/describe/outline.h"

/* Each appends a whole script, which can be installed or sourced. */
void completion_write_bash(struct buffer *out);
void completion_write_zsh(struct buffer *out);
void completion_write_fish(struct buffer *out);

/* What the three share. */

enum offer_kind {
    OFFER_NOTHING,
    OFFER_WORDS,
    OFFER_FILES,
    OFFER_FOLDERS,
    OFFER_VARIABLES,
    OFFER_PROGRAMS, /* and then that program's arguments */
};

/* What to offer in one place of a command line. */
struct offer {
    enum offer_kind kind;
    char words[256]; /* with spaces between */
};

/* Judged from the flag's type and placeholder, and from the command's synopsis. */
struct offer offer_for_value(const struct flag *flag);
struct offer offer_for_argument(const struct verb *command);

/* Visits each flag that the command's help shows. */
void completion_each_flag(struct buffer *out, const char *path, const struct verb *command,
                          void (*visit)(struct buffer *out, const char *path,
                                        const struct flag *flag));

/*
 * Appends `text` for use inside single quotes, as all three shells read them. Those of its
 * characters that are in `special` get a backslash that outlives the quotes.
 */
void completion_append_quoted(struct buffer *out, const char *text, const char *special);

#endif
