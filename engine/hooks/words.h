/* words.h: an agent's prompts and commands as they are stored: short, and with keys blanked. */
#ifndef ENGINE_HOOKS_WORDS_H
#define ENGINE_HOOKS_WORDS_H

#include "engine/secrets/redactor.h"

/*
 * Blanks what `redactor` knows, and words that look like keys or are given to a name that sounds
 * secret. Then cuts it to about `limit` bytes. "" without memory.
 */
const char *words_blank(const struct redactor *redactor, struct arena *arena, const char *text,
                        size_t limit);
/* The start of the first line of such a text. */
const char *words_headline(struct arena *arena, const char *text);

/* Adds the secret variables of this process, and the values in the `.env` of `root`. */
void words_learn_secrets(struct redactor *redactor, const char *root);

#endif
