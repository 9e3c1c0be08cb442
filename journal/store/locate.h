/*
 * locate.h: which store is a project's, also after the project has been renamed.
 *
 * A store never moves, so a rename cannot disturb a process that has it open. A small file and two
 * symbolic links tie it to its project:
 *
 *     STORE/project       its tag: the identity and the path of the folder that it belongs to
 *     HOME/.folder-HASH   the store of the folder with that identity
 *     HOME/.path-HASH     the store at that path, unless it has the name that the path gives
 *
 * A link is only believed if the tag agrees. Each is replaced in one step, and every opening mends
 * what is missing, so neither a crash nor a second process needs a lock. A new store's links become
 * durable with its database. Nothing else is synced: a lost tag is made again from the records, and
 * after a lost change the next opening comes to the same answer.
 *
 * A folder gets the first of these:
 *
 *  1. The store that belongs to its identity, wherever the folder was before.
 *  2. The store of a folder that was at its path and cannot be found, as after a fresh clone, or
 *     on a file system whose identities do not last. It takes that over only under STORE_CREATE.
 *  3. A new store.
 */
#ifndef JOURNAL_STORE_LOCATE_H
#define JOURNAL_STORE_LOCATE_H

#include "journal/store/store.h"
#include "journal/tree/tree.h"

/*
 * The store's path, for the caller to free. Under STORE_CREATE its folder exists afterwards; else
 * the path may be where it would be. SUBTX_INVALID ("store_in_project") if it is in the project.
 */
MUST_CHECK enum subtx_status store_locate(const char *home_folder, const struct tree *project,
                                          enum store_mode mode, char **path,
                                          struct subtx_error *err);

struct store_entry {
    const char *path;
    const char *root; /* where its project was last seen; "" if that is unknown */
};

/* Adds a struct store_entry for each folder in the home that has the name of a store. */
MUST_CHECK enum subtx_status store_list(const char *home_folder, struct arena *arena,
                                        struct list *stores, struct subtx_error *err);

#endif
