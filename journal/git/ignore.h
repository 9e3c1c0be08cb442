/*
 * ignore.h: what git's ignore rules ignore in a project, with or without a repository.
 *
 * The rules are those of gitignore(5): the `.gitignore` files from the repository's top (or the
 * project's root) down to the path, then `info/exclude`, then the user's global excludes. A tracked
 * file, or a folder that holds one, is never ignored. Nothing is ever written.
 *
 * Opening reads no more than a few settings. Each rule file is read when a path first needs it,
 * the index when a rule first matches, and neither again: open anew to see later changes. As in
 * git, a rule file that cannot be read counts as empty.
 */
#ifndef JOURNAL_GIT_IGNORE_H
#define JOURNAL_GIT_IGNORE_H

#include "journal/git/ignore_rules.h"
#include "journal/git/repository.h"

struct ignore;

/* `root` is absolute. */
MUST_CHECK enum subtx_status ignore_open(const char *root, struct ignore **ignore,
                                         struct subtx_error *err);
void ignore_close(struct ignore *ignore);

/*
 * `path` is clean (base/path.h) and need not exist. Everything under an ignored folder is ignored,
 * so a walk can skip it. `.git` itself is the caller's business.
 */
MUST_CHECK enum subtx_status ignore_check(struct ignore *ignore, const char *path,
                                          enum ignore_kind kind, bool *ignored,
                                          struct subtx_error *err);

/* Whether the repository that holds `path` tracks it. Where its index cannot be read, it does not.
 */
MUST_CHECK enum subtx_status ignore_is_tracked(struct ignore *ignore, const char *path,
                                               bool *tracked, struct subtx_error *err);
/* The repository that the project's root is in, with its settings. */
const struct repository *ignore_repository(const struct ignore *ignore);

DEFINE_CLEANUP(struct ignore, ignore_close)

#endif
