/*
 * scope.h: deciding what a scope allows.
 *
 * Pure: paths are clean, and the disk is never consulted. A NULL scope is an empty one. Checking a
 * path costs one lookup for each of its components, and one match for each rule with a wildcard.
 */
#ifndef JOURNAL_SCOPE_SCOPE_H
#define JOURNAL_SCOPE_SCOPE_H

#include "journal/scope/describe.h"
#include "journal/scope/rules.h"

enum access {
    ACCESS_READ,      /* not hidden */
    ACCESS_UNGUARDED, /* nor protected, in `.git`, the root or a temporary's name */
    ACCESS_WRITE,     /* and a rule allows writing */
    ACCESS_DELETE,    /* and a rule allows deleting */
};

/*
 * SUBTX_DENIED, with code "hidden", "protected" or "out_of_scope", and a message that says what is
 * allowed instead. A glob that allows something matches whole paths only; one that protects or
 * hides also covers all that is under a match. Braces only abbreviate: `{a,b}` is two paths.
 */
MUST_CHECK enum subtx_status scope_check(const struct subtx_scope *scope, enum access access,
                                         const char *path, struct subtx_error *err);
/* The same verdict without the cost of a message. */
bool scope_allows(const struct subtx_scope *scope, enum access access, const char *path);

/* For one path. A move rule also covers `source/x` going to `destination/x`. */
MUST_CHECK enum subtx_status scope_check_move(const struct subtx_scope *scope, const char *source,
                                              const char *destination, struct subtx_error *err);

/*
 * Refuses early, with SUBTX_DENIED ("scope_too_wide"), an `inner` scope that asks for something
 * that `outer` does not grant. In doubt, as between two unlike globs, it refuses. What `outer`
 * protects or hides inside a granted folder need not be repeated, so this is no substitute for
 * checking each operation against both scopes.
 */
MUST_CHECK enum subtx_status scope_check_within(const struct subtx_scope *inner,
                                                const struct subtx_scope *outer,
                                                struct subtx_error *err);

#endif
