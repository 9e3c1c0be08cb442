/*
 * draft.h: steps that have not been published, and the project as seen through them.
 *
 * Live work is drafted too, but only until the end of its batch. A draft that is `kept` copies what
 * it replaces, so that it can be merged later, and is stored by draft_write().
 *
 * Writes of one path fold into one step, so only its first and last version stay in the store. They
 * do not fold across the savepoint, to which the draft may yet go back.
 *
 * The steps of a conflict can be set aside. They are then out of the view, which shows the other
 * writer's version, and still count as work until later steps have come to each of their files.
 * One is not enough: a moved folder is set aside with all the edits in it, and those would be lost.
 */
#ifndef JOURNAL_DRAFT_DRAFT_H
#define JOURNAL_DRAFT_DRAFT_H

#include "journal/draft/places.h"
#include "journal/store/schema.h"

/* Set the view's first two fields, and zero the rest. */
struct draft {
    struct draft_view view;
    bool kept;
    struct arena arena;
    struct list steps; /* oldest first; those that are not STEP_PENDING have been dropped */
    size_t next_index; /* which is a savepoint too */
    size_t savepoint;  /* the latest */
    uint64_t revision; /* goes up with each change */

    /* What the store has yet to be told. */
    uint64_t stored_count;
    struct list unsaved;
    struct map uses; /* by hash */
    struct list all_uses;
    struct list unsaved_uses;
    struct list spent_files;
};

/* Leaves it empty, and fit to be used again. */
void draft_clear(struct draft *draft);

/* As draft_view_observe(), keeping what it reads, so that draft_add() need not read it again. */
MUST_CHECK enum subtx_status draft_observe_before(struct draft *draft, const char *path,
                                                  struct observation *seen,
                                                  struct subtx_error *err);
/* Copies a step that fits the view. Its new contents are in the store or among the view's blobs. */
MUST_CHECK enum subtx_status draft_add(struct draft *draft, const struct step *step,
                                       struct subtx_error *err);
/* The same for one whose old contents are there too, so that the project is not read. */
MUST_CHECK enum subtx_status draft_add_stored(struct draft *draft, const struct step *step,
                                              struct subtx_error *err);

/* Makes `savepoint` the latest, giving up any later one. Check `draft->arena` for failure. */
void draft_set_savepoint(struct draft *draft, size_t savepoint);
/* Drops the steps since a savepoint. */
MUST_CHECK enum subtx_status draft_retract(struct draft *draft, size_t savepoint,
                                           struct subtx_error *err);

/* Sets aside each of `conflicts`, which are lists of steps that have the indexes of the draft's. */
MUST_CHECK enum subtx_status draft_set_aside(struct draft *draft, const struct list *conflicts,
                                             struct subtx_error *err);
/* Adds stored steps, which need not fit the view, as one conflict that is set aside. */
MUST_CHECK enum subtx_status draft_add_aside(struct draft *draft, const struct list *steps,
                                             struct subtx_error *err);
/* Adds the steps that count. False when the arena fails. */
MUST_CHECK bool draft_work(const struct draft *draft, struct arena *arena, struct list *work);
/* The same, and gives one that is set aside and waits to be mended, or NULL. */
MUST_CHECK bool draft_work_to_land(const struct draft *draft, struct arena *arena,
                                   struct list *work, const struct step **unmended);

/* Whether a step has these contents, so that they are stored with the draft. */
bool draft_uses(const struct draft *draft, const struct hash *hash);
bool draft_is_unsaved(const struct draft *draft);

/*
 * Puts what has changed, and sets the header's count. Contents that only `published` steps still
 * use stay. Call draft_written() once the write is durable.
 */
MUST_CHECK enum subtx_status draft_write(struct draft *draft, struct records *records,
                                         struct header *header, const struct list *published,
                                         struct subtx_error *err);
void draft_written(struct draft *draft);
/* Deletes all its records, once it has landed. Then it is fit only for draft_written(). */
MUST_CHECK enum subtx_status draft_erase(struct draft *draft, struct records *records,
                                         struct header *header, const struct list *published,
                                         struct subtx_error *err);

/* Fills an empty draft. */
MUST_CHECK enum subtx_status draft_read(struct draft *draft, struct records *records,
                                        const struct header *header, struct subtx_error *err);

#endif
