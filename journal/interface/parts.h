/*
 * parts.h: a transaction's work as items, and choosing some of them.
 *
 * An item is the net change to one file, link or folder. A moved folder is one item, and what was
 * changed inside it are others. A folder that was made or removed is an item only if it is empty:
 * otherwise it comes with the first thing in it, and goes with the last.
 */
#ifndef JOURNAL_INTERFACE_PARTS_H
#define JOURNAL_INTERFACE_PARTS_H

#include "journal/base/arena.h"
#include "journal/base/error.h"
#include "journal/base/hash.h"

struct item_side {
    const char *path; /* clean; NULL if there is nothing on this side */
    uint32_t mode;    /* as st_mode, with the kind */
    uint64_t size;
};

struct item {
    struct item_side before;
    struct item_side after;
    bool moved;        /* itself. Its paths also differ if a folder above it was moved. */
    bool edited;       /* it has other bytes or is of another kind; also a made or deleted file */
    bool mode_changed; /* of a file that stays a file, or a folder that stays a folder */
};

struct parts;

/* Of work that is open, waiting or ended; `id` is as for history_number(). It locks nothing. */
MUST_CHECK enum subtx_status parts_open(struct subtx_journal *journal, const char *id,
                                        struct parts **parts, struct subtx_error *err);
void parts_close(struct parts *parts);

/* Items are sorted by path, and last as long as `parts`. */
size_t parts_count(const struct parts *parts);
const struct item *parts_item(const struct parts *parts, size_t index);
/* Changes whenever the work does. */
struct hash parts_digest(const struct parts *parts);

/*
 * Appends the bytes of both sides of an item that is `edited`, and nothing for any other. A link's
 * are its text. SUBTX_LIMIT ("file_too_large") if a side is larger than 64 MiB.
 */
MUST_CHECK enum subtx_status parts_read(const struct parts *parts, size_t index,
                                        struct buffer *before, struct buffer *after,
                                        struct subtx_error *err);

/* Comparing */

/* Whole lines of one side, with their ends. If there are none, it is the place between two. */
struct line_range {
    size_t offset;
    size_t size;
    size_t first_line; /* how many lines come before it */
    size_t lines;
};

/* Neighbouring lines that were replaced, with no context. */
struct hunk {
    struct line_range before;
    struct line_range after;
};

struct comparison {
    bool binary; /* a side has a NUL in it; there are then no hunks and no counts */
    struct list
        hunks;    /* struct hunk, in order; the bytes between them are the same on both sides */
    size_t added; /* lines */
    size_t removed;
};

MUST_CHECK enum subtx_status parts_compare(struct bytes before, struct bytes after,
                                           struct arena *arena, struct comparison *comparison,
                                           struct subtx_error *err);

/* Choosing */

/* An item, or some of it. With only `item` set, it is all of it. */
struct pick {
    size_t item; /* its index */
    /*
     * The bytes that it is to have, such as its old ones with some hunks. Only for a file that is
     * `edited` and stays a file.
     */
    bool has_content;
    struct bytes content;
    bool without_edit; /* it keeps its bytes and its kind; a file is then not made or deleted */
    bool without_mode;
    bool without_move;
};

/*
 * Some of the work, by paths or by picks. With neither, it is all of it.
 *
 * A path chooses each item that has a name at or under it; either name of a moved folder also
 * chooses all that is in it. What these need goes with them: new folders, the deletion of a file
 * that was in the way, and the move of a folder that holds nothing else. An item in a moved folder
 * that is chosen by its old name is changed where it is.
 *
 * Picks take only new folders with them. If the move of a folder is not picked, what is picked
 * inside it is changed where the folder is.
 *
 * Wherever a selection is used, these are SUBTX_INVALID, and change nothing:
 *   "not_in_work"   a path chooses nothing
 *   "inseparable"   it needs more than that, and the message names what
 *   "work_changed"  `digest` is not that of the work
 */
struct selection {
    struct subtx_list paths; /* clean; "" is the root */
    const struct pick *picks;
    size_t pick_count;
    struct hash digest; /* needed with picks; otherwise it may be unset */

    /* For parts_accept(). By default all that is not chosen goes on waiting. */
    bool rejects_rest;              /* none of it does: the commit rejects the draft */
    const struct selection *within; /* only what this larger selection has; see parts_set_aside() */
};

/* Whether the selection can be taken. Sets `whole`, unless it is NULL, if it leaves nothing. */
MUST_CHECK enum subtx_status parts_check(const struct parts *parts,
                                         const struct selection *selection, bool *whole,
                                         struct subtx_error *err);

/*
 * Begins a successor (waiting.h) of the waiting draft of that number, whose work is the selection.
 * Its commit leaves the rest waiting, or ends the draft if there is none.
 */
MUST_CHECK enum subtx_status parts_accept(struct subtx_journal *journal, uint64_t number,
                                          const struct selection *selection,
                                          const struct subtx_transaction_options *options,
                                          struct subtx_transaction **successor,
                                          struct subtx_error *err);

/*
 * Stores what `within` leaves out of that draft as new work, rolled back for the reason "rejected",
 * and gives its id. The draft stays as it is. Call it before a commit that drops that from the
 * draft.
 */
MUST_CHECK enum subtx_status parts_set_aside(struct subtx_journal *journal, uint64_t number,
                                             const struct selection *within, struct arena *arena,
                                             const char **id, struct subtx_error *err);

/* As waiting_reject(), but "work_changed" unless `digest` is the draft's once its lock is held. */
MUST_CHECK enum subtx_status parts_reject(struct subtx_journal *journal, uint64_t number,
                                          const struct hash *digest, struct subtx_report **report,
                                          struct subtx_error *err);

/*
 * As subtx_history_undo() and subtx_history_redo(), for a selection by `paths`; an undo takes the
 * work backwards, so its old names are those after the work. The work counts as undone or redone
 * once nothing of it is left. Without an `id`, it is the newest that has something left there.
 */
MUST_CHECK enum subtx_status parts_undo(struct subtx_journal *journal, const char *id,
                                        struct subtx_list paths,
                                        const struct subtx_transaction_options *options,
                                        struct subtx_transaction **transaction,
                                        struct subtx_error *err);
MUST_CHECK enum subtx_status parts_redo(struct subtx_journal *journal, const char *id,
                                        struct subtx_list paths,
                                        const struct subtx_transaction_options *options,
                                        struct subtx_transaction **transaction,
                                        struct subtx_error *err);

/* Showing */

/* Which changes to show. `id` and `visible` are as for history_diff() (project.h). */
struct showing {
    const char *id;
    struct subtx_list paths; /* clean; none is all. One that names no change is "not_in_work". */
    const struct subtx_scope *visible;
};

/* As history_diff(), for the files that have a name at or under one of the paths. */
MUST_CHECK enum subtx_status parts_diff(struct subtx_journal *journal,
                                        const struct showing *showing, const struct sink *sink,
                                        struct subtx_error *err);

enum counting {
    COUNTED,
    UNCOUNTED_BINARY,
    UNCOUNTED_LARGE,
    UNCOUNTED_SECRET,
};

struct item_count {
    struct item item;
    enum counting counting;
    size_t added; /* lines */
    size_t removed;
};

/* Adds a struct item_count for each such item, and for a moved folder that holds such a path. */
MUST_CHECK enum subtx_status parts_count_lines(struct subtx_journal *journal,
                                               const struct showing *showing, struct arena *arena,
                                               struct list *counts, struct subtx_error *err);

DEFINE_CLEANUP(struct parts, parts_close)

#endif
