/* diff.h: the differences between two contents, in git's notation. */
#ifndef JOURNAL_GIT_DIFF_H
#define JOURNAL_GIT_DIFF_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* Whether it has a NUL in it. */
bool diff_is_binary(struct bytes content);

/*
 * Appends unified hunks, or a "GIT binary patch" if either side is binary, with no file header.
 * Equal contents append nothing. No git setting or attribute has any effect.
 */
MUST_CHECK enum subtx_status diff_append(struct buffer *patch, struct bytes before,
                                         struct bytes after, struct subtx_error *err);

/* Lines that were replaced, with no context. A start is the number of lines before them. */
struct diff_run {
    size_t old_start;
    size_t old_lines;
    size_t new_start;
    size_t new_lines;
};

/* Adds a struct diff_run for each, in order, as diff_append() finds them in text. */
MUST_CHECK enum subtx_status diff_runs(struct bytes before, struct bytes after, struct arena *arena,
                                       struct list *runs, struct subtx_error *err);

#endif
