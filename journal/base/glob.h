/*
 * glob.h: matching paths against patterns.
 *
 *   *      any characters within one component, a leading dot too
 *   ?      one character: a UTF-8 sequence, or a byte that is not part of one
 *   **     as a whole component, any number of components; at the end, at least one
 *   {a,b}  either; they nest, and may hold slashes. Braces with no comma are literal.
 *   \x     x itself
 *
 * Brackets are literal. Composed and decomposed Unicode compare equal. A pattern matches whole
 * paths, so `*.c` does not match `src/a.c`. Matching takes polynomial time and cannot fail.
 */
#ifndef JOURNAL_BASE_GLOB_H
#define JOURNAL_BASE_GLOB_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

enum {
    GLOB_ALTERNATIVES_MAX = 1024,
};

struct glob_alternative {
    const char *text;     /* clean, with only the special characters escaped */
    const char *composed; /* `text` in the form in which it is matched */
    const char *path;     /* what it names exactly, or NULL if it has a wildcard */
};

/* A pattern with its braces expanded. Its memory is an arena's. */
struct glob {
    struct list alternatives; /* of struct glob_alternative */
};

/*
 * Drops `./` and repeated or trailing slashes. SUBTX_INVALID ("bad_pattern") if the pattern is
 * malformed, SUBTX_LIMIT if it is too long or has too many alternatives, and SUBTX_DENIED
 * ("outside_project") if it is absolute or leaves the root.
 */
MUST_CHECK enum subtx_status glob_compile(struct arena *arena, const char *pattern,
                                          struct glob *glob, struct subtx_error *err);

/* `path` is clean (path.h). */
bool glob_match(const struct glob *glob, const char *path);
/* Whether `path` or a folder above it matches. */
bool glob_covers(const struct glob *glob, const char *path);
/* Whether anything under `folder` could match: if not, a walk can skip it. */
bool glob_reaches_under(const struct glob *glob, const char *folder);

/* Appends the pattern that matches exactly `path`. */
void glob_escape(struct buffer *pattern, const char *path);

#endif
