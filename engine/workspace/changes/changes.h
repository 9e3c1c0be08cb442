/*
 * changes.h: a command's upper layer, read as changes to the project as the transaction has it.
 *
 *     changes_read -> changes_pair -> changes_add
 *
 * A mirror is read as such a layer too (differences.h).
 * Whiteouts and opaque folders are expanded, and what was copied up but not changed is dropped.
 */
#ifndef ENGINE_WORKSPACE_CHANGES_CHANGES_H
#define ENGINE_WORKSPACE_CHANGES_CHANGES_H

#include "engine/workspace/changes/originals.h"
#include "engine/workspace/common/source.h"

/* A file, link or folder: in the project if it is to go, else in the upper layer. */
struct item {
    const char *path;
    uint32_t mode; /* with its type */
    uint64_t size;
    int64_t modified_ns;
    struct item *parent; /* NULL unless that goes or comes with it */
    struct list children;
    enum base base;
    bool replaces;          /* the project has something there now */
    bool hard_linked;       /* that has other names, so our own changes can alter its ctime */
    bool was_ignored;       /* of one that is to go */
    bool lost_its_original; /* it was copied up, perhaps from this path, where nothing is now */

    /* For pairing. */
    struct hash digest; /* of all but its own name; unset until needed */
    const struct item *moved_from;
    bool moved;      /* or in a folder that is */
    bool part_moved; /* something in it is */
};

struct mode_change {
    const char *path;
    uint32_t before;
    uint32_t after;
};

/* Set the first group and zero the rest. The arena is the caller's to release. */
struct changes {
    struct subtx_transaction *transaction;
    struct source project;
    struct source upper;
    struct originals *originals;
    struct scratch_rules *rules;

    struct arena arena;
    struct list gone;    /* struct item: topmost ones, with all that is in them */
    struct list made;    /* likewise */
    struct list modes;   /* struct mode_change, of folders that stay, outermost first */
    struct list scratch; /* topmost paths */
    struct list named;   /* topmost ignored paths with changes that the scope asked for */
    struct map refused;  /* each path whose change cannot even be kept for history */
    struct map carried;  /* these two are for changes_is_carried() */
    struct map traces;
    struct subtx_error fault; /* the first reason why the changes cannot stand, if any */
};

/* Reads all of the layer even if there is a fault, so that its scratch can be kept. */
MUST_CHECK enum subtx_status changes_read(struct changes *changes, struct subtx_error *err);
/* Turns a removal and a creation of the same thing into a move, where the scope allows that. */
MUST_CHECK enum subtx_status changes_pair(struct changes *changes, struct subtx_error *err);
/* Adds all to the transaction, or nothing. */
MUST_CHECK enum subtx_status changes_add(struct changes *changes, struct subtx_error *err);
/*
 * Adds as much as it can to a transaction that has stopped publishing, conflicts included, and the
 * paths of the rest to `dropped`.
 */
MUST_CHECK enum subtx_status changes_add_allowed(struct changes *changes, struct list *dropped,
                                                 struct subtx_error *err);

/* For the changes_*.c files. */

void changes_refuse(struct changes *changes, const char *path);
/* Adds each file in the scratch that is a removed one, moved there, and the folders above it. */
MUST_CHECK enum subtx_status
changes_find_in_scratch(struct changes *changes, struct map *in_scratch, struct subtx_error *err);
/* Notes something in a removed folder that could pass for scratch where it arrives. */
void changes_note_carried(struct changes *changes, const struct item *item);
/* Whether `path`, in the new `folder`, is such a thing. It may have been changed since. */
bool changes_is_carried(struct changes *changes, const char *path, const struct item *folder);

#endif
