/* reversal.h: taking back one move or one run of writes in the planner's view, by each policy. */
#ifndef JOURNAL_PLAN_REVERSAL_H
#define JOURNAL_PLAN_REVERSAL_H

#include "journal/model/view.h"
#include "journal/plan/unit.h"

enum policy {
    POLICY_OURS,  /* touch only the very files that the steps published */
    POLICY_MERGE, /* go by contents, and merge around later edits */
    POLICY_FORCE, /* put the snapshots back over whatever is there */
};

/* One step, or consecutive writes of one path folded into one. */
struct run {
    struct list steps;
    const struct step *last;
    const struct version *before;
    struct unit *unit;
};

struct reverser {
    struct view view;
    enum policy policy;
    struct map stand_ins; /* inode -> the undo step that published it in another's place */
};

/* Whether the two are one file, or one was restored to stand for the other. */
bool reverser_same_file(const struct reverser *reverser, const struct identity *a,
                        const struct identity *b);

/* Whether `now` is what a step published: by identity too, if the policy asks for that. */
bool reverser_is_ours(const struct reverser *reverser, const struct version *now,
                      const struct version *published);

struct verdict {
    const char *hold; /* why it cannot go back, or NULL */
    bool merged;      /* somebody else had changed the file, and their change stays */
    bool stays;       /* it made a folder that now holds other things */
};

/* Adds the actions, if any are needed, to the view. */
struct verdict reverse_run(struct reverser *reverser, const struct run *run);

#endif
