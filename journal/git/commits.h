/* commits.h: which of a project's paths differ between the commits of two checkouts. */
#ifndef JOURNAL_GIT_COMMITS_H
#define JOURNAL_GIT_COMMITS_H

#include "journal/git/checkout.h"
#include "journal/model/state.h"

struct commits;

/* Gives NULL if both have the same commit, or `then` is not known. It borrows `now`. */
MUST_CHECK enum subtx_status commits_open(const struct checkout *then, const struct checkout *now,
                                          struct commits **commits, struct subtx_error *err);
void commits_close(struct commits *commits);
DEFINE_CLEANUP(struct commits, commits_close)

/* Not if they are SHA-256 objects, which libgit2 cannot read, or git has pruned one. */
bool commits_are_readable(const struct commits *commits);

/*
 * Whether the later commit has something else at `path` than the earlier, and that is not `except`
 * (may be NULL). In doubt it has.
 */
bool commits_changed(const struct commits *commits, const char *path, const struct state *except);

/* Appends at most `limit` bytes of the later commit's file at `path`. False if it has none there.
 */
MUST_CHECK bool commits_read(const struct commits *commits, const char *path, size_t limit,
                             struct buffer *content);

#endif
