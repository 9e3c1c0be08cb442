/*
 * database.h: checksummed records in an LMDB environment. No other module sees LMDB.
 *
 * The environment is `data.mdb`, `lock.mdb`, `locks` and `receipt` in a private folder. A process
 * shares one handle per folder, which any thread may use. Never open LMDB's files by other means:
 * closing one would drop this process's locks. After fork(), the child may only exec or _exit.
 *
 * A read sees one commit, and waits for no writer. Writes take turns, and opening does too; both
 * give up as lock.h says. Keep the work short, since Ctrl-Z waits for it, and never nest it.
 */
#ifndef JOURNAL_RECORDS_DATABASE_H
#define JOURNAL_RECORDS_DATABASE_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"
#include "journal/records/lock.h"

struct database;
struct records; /* a database during one read or write */

struct database_options {
    const char *path; /* of the folder, for messages */
    uint64_t format;  /* of the caller's records; a store with a higher one is refused */
    bool create;      /* otherwise SUBTX_NOT_FOUND ("no_store") if there is none yet */
    /* Appends what a writer's tag stands for, such as "job 7", for those who give up on it. */
    void (*describe_tag)(struct records *records, uint64_t tag, struct buffer *text);
};

/* Creation is atomic and durable, the folder and its ancestors included. `dir_fd` is borrowed. */
MUST_CHECK enum subtx_status database_open(int dir_fd, const struct database_options *options,
                                           struct database **database, struct subtx_error *err);
void database_close(struct database *database);

typedef enum subtx_status database_work(struct records *records, void *context,
                                        struct subtx_error *err);

/*
 * `work` must change nothing. While another process is beginning a write, a read can miss the
 * commit of one that died before it could report it. A write, even an empty one, never does.
 */
MUST_CHECK enum subtx_status database_read(struct database *database, database_work *work,
                                           void *context, struct subtx_error *err);
/* Durable on success. If the map has to grow, `work` is abandoned and runs again from the start. */
MUST_CHECK enum subtx_status database_write(struct database *database, database_work *work,
                                            void *context, struct subtx_error *err);
/* The same, waiting for its turn as `waiter` says. */
MUST_CHECK enum subtx_status database_write_as(struct database *database, struct waiter *waiter,
                                               database_work *work, void *context,
                                               struct subtx_error *err);

/* Checks every page and every record. Opening checks only a bounded part; see pages.h. */
MUST_CHECK enum subtx_status database_check(struct database *database, struct subtx_error *err);

/* For a program's crash handler: the folder's path if this thread is inside LMDB, else NULL. */
const char *database_in_use(void);

enum {
    KEY_MAX_BYTES = 511,
};

/* Keys sort bytewise, and numbers in them by value. Table 0 is the database's own. */
struct key {
    size_t size;
    char data[KEY_MAX_BYTES];
};

struct key key_of(char table);
struct key key_numbered(char table, uint64_t number);
struct key key_named(char table, const char *name);
void key_add(struct key *key, struct bytes bytes);
void key_add_number(struct key *key, uint64_t number);
/* The number that ends the key. */
uint64_t key_last_number(const struct key *key);
/* As memcmp(). */
int key_compare(struct bytes found, const struct key *key);

/* `value->data` is NULL if there is no such record. It lasts until the next put or delete. */
MUST_CHECK enum subtx_status records_get(struct records *records, const struct key *key,
                                         struct bytes *value, struct subtx_error *err);
MUST_CHECK enum subtx_status records_put(struct records *records, const struct key *key,
                                         struct bytes value, struct subtx_error *err);
/* As records_put(), but fails if the buffer has. */
MUST_CHECK enum subtx_status records_put_buffer(struct records *records, const struct key *key,
                                                const struct buffer *value,
                                                struct subtx_error *err);
/* A record that is one number. An absent one reads as 0. */
MUST_CHECK enum subtx_status records_get_number(struct records *records, const struct key *key,
                                                uint64_t *number, struct subtx_error *err);
MUST_CHECK enum subtx_status records_put_number(struct records *records, const struct key *key,
                                                uint64_t number, struct subtx_error *err);
/* An absent record is no error. */
MUST_CHECK enum subtx_status records_delete(struct records *records, const struct key *key,
                                            struct subtx_error *err);
MUST_CHECK enum subtx_status records_delete_all(struct records *records, const struct key *prefix,
                                                struct subtx_error *err);

/*
 * Whether the record has a live owner: a process that holds byte `offset` of `fd`, and that changes
 * the record before it lets go. One that has done both since this read began still counts as live,
 * so that the answer fits the record as it was read.
 */
MUST_CHECK enum subtx_status records_owner_lives(struct records *records, const struct key *key,
                                                 int fd, uint64_t offset, bool *lives,
                                                 struct subtx_error *err);

/*
 * A walk over the keys with a prefix. It holds only its last key, so it survives puts and deletes,
 * and can go on in a later read:
 *
 *     struct scan scan = {.prefix = key_of('T')};
 *     while (records_next(records, &scan, err))
 *         use(&scan.key, scan.value);
 *     return scan.status;
 */
struct scan {
    struct key prefix;
    bool backwards;
    bool keys_only; /* leave values unread and unchecked */
    struct key key;
    struct bytes value;
    enum subtx_status status;
};

bool records_next(struct records *records, struct scan *scan, struct subtx_error *err);

#define database_damaged(path, what, err)                                                     \
    error_condition(err, SUBTX_DAMAGED, "damaged_store", NULL, CONDITION_STORE_DAMAGED, NULL, \
                    "the store %s is damaged (%s)", path, what)
#define records_damaged(records, what, err) database_damaged(records_path(records), what, err)
const char *records_path(const struct records *records);

DEFINE_CLEANUP(struct database, database_close)

#endif
