/*
 * committed.h: the files that git can be trusted to give back: those of the current commit.
 *
 * What is only staged does not count, since `git reset` leaves it to be pruned. Paths are relative
 * to the folder that the checkout was read for. In doubt, as without memory, the answer is no.
 */
#ifndef JOURNAL_GIT_COMMITTED_H
#define JOURNAL_GIT_COMMITTED_H

#include "journal/git/checkout.h"
#include "journal/git/objects.h"
#include "journal/os/os.h"

struct committed;

/* Borrows all three. NULL if there is no commit that can be read. */
struct committed *committed_open(const struct checkout *checkout,
                                 const struct repository_settings *settings,
                                 struct objects *objects);
void committed_close(struct committed *committed);

/* The blob at `path`; in a partial clone, only if it has been fetched. */
bool committed_find(struct committed *committed, const char *path, struct object_id *id);

/* Whether the index shows, without the file being read, that it has exactly that blob's bytes. */
bool committed_is_checked_out(struct committed *committed, const char *path,
                              const struct os_info *info, const struct object_id *id);

#endif
