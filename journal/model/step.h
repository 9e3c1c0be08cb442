/* step.h: the unit of a transaction, which reaches the disk with one atomic call. */
#ifndef JOURNAL_MODEL_STEP_H
#define JOURNAL_MODEL_STEP_H

#include "journal/base/arena.h"
#include "journal/model/state.h"

/* These values are stored. */
enum step_status {
    STEP_PENDING = 0,   /* recorded; the tree may show either side */
    STEP_RESOLVED = 1,  /* published, durably, and still in force */
    STEP_ABANDONED = 2, /* never published */
    STEP_UNDONE = 3,    /* taken back by the rollback */
    STEP_RETRACTED = 4, /* taken back while the transaction was open: no part of its work */
    STEP_KEPT = 5,      /* held, and then answered with "keep" */
    STEP_MERGED = 6,    /* held, and then answered with "merge" */
};

/* The held steps of another transaction that one step of an answer takes back. */
struct answered {
    uint64_t transaction;
    enum step_status status; /* theirs, if this step stands although the answer was cut short */
    const uint64_t *indexes;
    size_t count;
};

/*
 * Without a destination, a step replaces `before` with `after` at `path`. A folder only ever
 * replaces nothing, is replaced by nothing, or changes its mode. A move has the moved thing on
 * both sides.
 */
struct step {
    size_t index; /* in its transaction */
    enum step_status status;
    const char *path;
    const char *destination;
    struct version before;
    struct version after; /* a new file's identity is known once it is staged */
    struct hash manifest; /* what was in a moved folder (manifest.h) */
    bool implied;         /* a missing parent, which nobody asked for by name */
    bool undo;            /* part of taking this same transaction back */
    bool inferred;        /* of recorded work: it may be somebody else's doing */

    /* Of an undo: the steps that it takes back, and the file that its new one stands for. */
    struct list undoes;
    struct identity stands_for;

    struct answered answers; /* empty, too, once it is in doubt whether the step is in the tree */
    bool taken_out;          /* by an answer that was cut short, so no merge may do that again */

    /* When its new contents were written. Steps `by_command` land with their times in that order.
     */
    int64_t modified_ns;
    bool by_command;
    /* Of a draft's steps. */
    bool base_unknown; /* `before` is what was there afterwards, so it can never be merged */
    uint64_t conflict; /* if not 0, it is set aside with the others of that number (draft.h) */

    /* Not stored. */
    struct step *earlier; /* in a draft: the path's previous write, if this can take its place */
    bool in_store;        /* likewise */
    bool marked_here;     /* this process gave it its status */
    bool unsaved;
    struct step *next_unsaved;
};

enum step_action {
    STEP_CREATE,  /* a file, link or folder where there was nothing */
    STEP_REPLACE, /* a file or link with another */
    STEP_DELETE,  /* a file or link */
    STEP_REMOVE_FOLDER,
    STEP_CHANGE_MODE, /* of a folder */
    STEP_MOVE,
};

enum step_action step_action(const struct step *step);
bool step_makes_folder(const struct step *step);
/* Whether it is a move or concerns a folder, so that paths below it are affected. */
bool step_is_structural(const struct step *step);
/* Whether it counts as what the transaction did, whatever the outcome. */
bool step_is_work(const struct step *step);
/* Whether a rollback still has to take it back. */
bool step_is_in_force(const struct step *step);

enum {
    STEP_BLOBS = 5,
};

/* The hashes of all that it refers to in the store, some of which may be unset. */
struct step_blobs {
    const struct hash *hashes[STEP_BLOBS];
};

struct step_blobs step_blobs(const struct step *step);

/* Adds steps in force whose undoing does `work`: its mirror image. False when the arena fails. */
MUST_CHECK bool steps_mirror(const struct list *work, struct arena *arena, struct list *mirrored);

#endif
