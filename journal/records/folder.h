/*
 * folder.h: a private folder with a database and a table of live owners.
 *
 * The table is an empty file. A process owns a number while it holds that byte locked, so
 * no death can leave a wrong entry. What a number stands for is up to the folder's user.
 *
 * Everything is reached through `fd`, so a folder swapped in at `path` redirects nothing.
 */
#ifndef JOURNAL_RECORDS_FOLDER_H
#define JOURNAL_RECORDS_FOLDER_H

#include "journal/records/database.h"

struct store {
    char *path;
    int fd;
    const char *owners_name; /* of the table; NULL for "owners". Set it before opening */
    int owners_fd;           /* holds no lock, so that it can probe them all */
    struct database *database;
};

#define STORE_CLOSED              \
    {                             \
        .fd = -1, .owners_fd = -1 \
    }

enum store_mode {
    STORE_EXISTING, /* SUBTX_NOT_FOUND ("no_store") if there is none */
    STORE_CREATE,
};

/* Both give a descriptor of a folder, made at need; or a negative errno value. */
MUST_CHECK int folder_make(int dir_fd, const char *name);
MUST_CHECK int folder_make_with_parents(const char *path);

/* Takes over `fd`, which may be a negative errno value. Close the store even after a failure. */
MUST_CHECK enum subtx_status folder_open(struct store *store, int fd,
                                         const struct database_options *options,
                                         struct subtx_error *err);
void store_close(struct store *store);

/* A new descriptor of the table, whose locks end when it is closed; or a negative errno value. */
MUST_CHECK int store_open_owners(const struct store *store);
/* The same, already owning `number`. -EAGAIN if another does. */
MUST_CHECK int store_own(const struct store *store, uint64_t number);

/*
 * Whether `number` has a live owner, who changes the record at `key` before letting go. One that
 * has done both since this read began still counts as live, so that the answer fits the record as
 * it was read.
 */
MUST_CHECK enum subtx_status store_is_owned(const struct store *store, struct records *records,
                                            struct key key, uint64_t number, bool *lives,
                                            struct subtx_error *err);

/* The name of the folder that holds a number's own files. */
struct number_name {
    char text[24];
};

struct number_name number_name(uint64_t number);

#endif
