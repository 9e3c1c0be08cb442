/* choice.h: what a selection (interface/parts.h) comes to, thing by thing. */
#ifndef JOURNAL_PLAN_CHOICE_H
#define JOURNAL_PLAN_CHOICE_H

#include "journal/interface/parts.h"
#include "journal/plan/things.h"

/* How far a thing comes with the chosen part. */
struct share {
    bool placed;                   /* to its second spot, which may be its making or its deletion */
    bool changed;                  /* to its second version */
    const struct version *between; /* or else to this one, unless it is NULL */
    const struct bytes *content;   /* of that one, if it is neither side's; the selection's own */
};

/*
 * Gives a share for each thing, by its index, such that the things form a tree afterwards. It fails
 * as a selection does.
 */
MUST_CHECK enum subtx_status choice_make(const struct things *things,
                                         const struct selection *selection, struct arena *arena,
                                         const struct share **shares, struct subtx_error *err);

/* Whether some item has a name at or under one of the paths, or carries something that has. */
bool choice_touches(const struct things *things, struct subtx_list paths);

/* Whether `name`, which may be NULL, is at or under `path`, however either is composed. */
bool choice_covers(const char *path, const char *name);

/* Two of a selection's refusals: "work_changed" and "not_in_work". */
MUST_CHECK enum subtx_status choice_check_digest(const struct things *things,
                                                 const struct hash *digest,
                                                 struct subtx_error *err);
enum subtx_status choice_refuse_path(const char *path, struct subtx_error *err);

#endif
