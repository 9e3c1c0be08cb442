/* reftable.h: one reference from git's reftable format, which libgit2 cannot read. */
#ifndef JOURNAL_GIT_REFTABLE_H
#define JOURNAL_GIT_REFTABLE_H

#include "journal/base/arena.h"

/*
 * What the file of a loose reference would say: an object's id in hex, or "ref: " and a name. NULL
 * if there is none in `git_folder`/reftable, or a table is damaged.
 */
const char *reftable_find(struct arena *arena, const char *git_folder, const char *name);

#endif
