/*
 * toml.h: adding a table to TOML, and taking it out again, with every other byte kept.
 *
 * Reading checks the syntax and finds where each statement lies. It builds no values, and so does
 * not notice a key that is set twice. Errors quote nothing from the text, which may hold keys.
 */
#ifndef ENGINE_SETUP_TOML_H
#define ENGINE_SETUP_TOML_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* A table's header, or a key with its value: also one inside an inline table. */
struct toml_statement {
    const char *path;  /* from the top, with dots between the parts and no quotes */
    const char *value; /* as it is written; NULL for a header */
    size_t start;
    size_t end; /* of its line; for a header, of the line of the table's last key */
};

/* Adds a struct toml_statement for each. SUBTX_INVALID, with the line, if it is malformed. */
MUST_CHECK enum subtx_status toml_read(const struct buffer *text, struct arena *arena,
                                       struct list *statements, struct subtx_error *err);
/* NULL if there is none with just that path. */
const struct toml_statement *toml_find(const struct list *statements, const char *path);

/* `table` is lines with "\n" between them, which becomes the text's own line ending. */
void toml_append(struct buffer *text, const char *table);
void toml_replace(struct buffer *text, const struct toml_statement *header, const char *table);
/* Undoes toml_append(). */
void toml_remove(struct buffer *text, const struct toml_statement *header);

#endif
