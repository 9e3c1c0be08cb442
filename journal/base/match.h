/*
 * match.h: matching one pattern that has no braces, for glob.h and scopes.
 *
 * Patterns and paths are clean. Nothing is allocated or composed here.
 */
#ifndef JOURNAL_BASE_MATCH_H
#define JOURNAL_BASE_MATCH_H

#include "journal/base/buffer.h"

enum match_extent {
    MATCH_WHOLE,    /* the path itself matches */
    MATCH_OR_ABOVE, /* it or a folder above it does */
    MATCH_BELOW,    /* something under it could */
};

/* The wildcards are those of glob.h. */
bool match_path(const char *pattern, const char *path, enum match_extent extent);

/*
 * Whether every path that `inner` matches is certain to match `outer` to that extent. Both escape
 * the same characters, as glob_compile() leaves them.
 */
bool match_contains(const char *outer, const char *inner, enum match_extent extent);

#endif
