/*
 * secrets.h: the guard, which is what is refused beyond the scope once what is read can leave
 * the machine.
 *
 * With SUBTX_GUARD_SECRETS these are hidden:
 *   - a file that base/sensitive.h takes for secret, unless it is exposed, a trusted scope names
 *     it, the transaction itself made it, or git's current commit has all that may be secret in it;
 *   - the untracked file that a link of such a name leads to;
 *   - the repository, whose settings hold credentials and whose objects hold hidden files.
 * With SUBTX_GUARD_MODEL, startup files (base/sensitive.h), git's hook folder and what links among
 * those lead to are protected too, unless a trusted scope names them.
 *
 * The tree is walked at the first question, and again by each guard_find_secrets(). Paths are
 * clean. A NULL guard refuses nothing.
 */
#ifndef JOURNAL_INTERFACE_SECRETS_H
#define JOURNAL_INTERFACE_SECRETS_H

#include "journal/base/arena.h"
#include "journal/scope/scope.h"

struct guard;

/* `exposed` are files or folders, and those outside the project are passed over. */
MUST_CHECK enum subtx_status guard_open(const struct subtx_journal *journal, enum subtx_guard level,
                                        struct subtx_list exposed, struct guard **guard,
                                        struct subtx_error *err);
void guard_close(struct guard *guard);

/* Lets through what `scope` names. It is borrowed, and must not be one that a model wrote. */
MUST_CHECK enum subtx_status guard_trust(struct guard *guard, const struct subtx_scope *scope,
                                         struct subtx_error *err);

/* SUBTX_DENIED, with code "hidden" or "protected". */
MUST_CHECK enum subtx_status guard_check(struct guard *guard, enum access access, const char *path,
                                         struct subtx_error *err);
/* Whether a stored version of `path` may be secret, whatever is there now and whoever names it. */
MUST_CHECK enum subtx_status guard_hides_stored(struct guard *guard, const char *path, bool *hides,
                                                struct subtx_error *err);

/* Adds the path of each hidden secret file, and of each folder that could hold one unseen. */
MUST_CHECK enum subtx_status guard_find_secrets(struct guard *guard, struct arena *arena,
                                                struct list *paths, struct subtx_error *err);
/* The paths that the last such search found. */
struct list guard_last_found(const struct guard *guard);
/* The `.git` folders that it passed, other than the root's. */
struct list guard_inner_repositories(const struct guard *guard);

/*
 * The contents (struct bytes) of each version of a secret file that was let through so far, oldest
 * first. Call guard_look() first to have those that are there already.
 */
struct list guard_exposed_contents(const struct guard *guard);
MUST_CHECK enum subtx_status guard_look(struct guard *guard, struct subtx_error *err);

/* The contents of the file at an absolute `path`, if it would count as secret in a project. */
struct bytes guard_read_secret(struct arena *arena, const char *path);

/* Of a transaction, and of the work that it undoes or redoes, whose bytes it has too. */
struct exposure {
    bool is_unguarded;    /* some of it could read every secret file */
    struct list contents; /* struct bytes: the versions of those that it then changed or deleted */
};

/* `id` is as for subtx_history_find(). */
MUST_CHECK enum subtx_status history_exposure(struct subtx_journal *journal, const char *id,
                                              struct arena *arena, struct exposure *exposure,
                                              struct subtx_error *err);

DEFINE_CLEANUP(struct guard, guard_close)

#endif
