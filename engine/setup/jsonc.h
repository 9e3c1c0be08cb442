/*
 * jsonc.h: editing JSON as a person saved it, with comments, trailing commas, either line ending
 * and a byte-order mark. An edit keeps every other byte, and jsonc_remove() undoes jsonc_add().
 *
 * Each edit reads the text anew, and so ends the life of every node. Errors quote nothing from the
 * text, which may hold keys.
 */
#ifndef ENGINE_SETUP_JSONC_H
#define ENGINE_SETUP_JSONC_H

#include "engine/json/value.h"

struct jsonc_node {
    const cJSON *value;
    size_t start; /* of its key, if it has one */
    size_t open;  /* of the value */
    size_t end;
    struct jsonc_node *parent, *first, *last, *previous, *next;
};

/* Zero is empty. Fill `text`, and call jsonc_read(). */
struct jsonc {
    struct buffer text;
    struct jsonc_node *root; /* NULL if there is only space and comments */
    struct arena arena;
    const char *plain; /* the text, with a filler for each byte of a comment */
    cJSON *tree;
};

void jsonc_release(struct jsonc *document);
/* SUBTX_INVALID, with the line and the cause, if it is malformed. */
MUST_CHECK enum subtx_status jsonc_read(struct jsonc *document, struct subtx_error *err);

/* The last of that name, as the agents take it. NULL if there is none, or `object` is NULL. */
const struct jsonc_node *jsonc_member(const struct jsonc_node *object, const char *key);
bool jsonc_has_comment(const struct jsonc *document, const struct jsonc_node *node);
/* Whether it is `{}` or `[]`, to the byte. jsonc_add() may spread those over lines. */
bool jsonc_is_shut(const struct jsonc_node *node);

/* Makes the last item of `container`, in the text's own layout; or, if that is NULL, the root. */
MUST_CHECK enum subtx_status jsonc_add(struct jsonc *document, const struct jsonc_node *container,
                                       const char *key, const cJSON *value,
                                       struct subtx_error *err);
MUST_CHECK enum subtx_status jsonc_replace(struct jsonc *document, const struct jsonc_node *node,
                                           const cJSON *value, struct subtx_error *err);
/* Comments around it stay. */
MUST_CHECK enum subtx_status jsonc_remove(struct jsonc *document, const struct jsonc_node *node,
                                          struct subtx_error *err);

#endif
