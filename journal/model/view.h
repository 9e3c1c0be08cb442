/*
 * view.h: the tree as it would be after the actions planned so far.
 *
 * A failure of the oracle or of memory is kept in `status`. From then on every place reads as
 * opaque and no action is added, so callers check once, at the end.
 */
#ifndef JOURNAL_MODEL_VIEW_H
#define JOURNAL_MODEL_VIEW_H

#include "journal/model/oracle.h"
#include "journal/model/trie.h"

struct view {
    const struct oracle *oracle;
    struct arena *arena; /* for actions and observations */
    struct map observations;
    struct arena scratch; /* for one play */
    struct trie places;
    struct list actions;
    enum subtx_status status;
    struct subtx_error *err;
};

/* Forgets every action, but not what the oracle said. */
void view_restart(struct view *view);
void view_release(struct view *view);
/* Keeps the first failure, and says whether there has been none. */
bool view_check(struct view *view, enum subtx_status status);

const struct version *view_at(struct view *view, struct bytes path);
/* Where the thing now at `path` is in the real tree, or NULL if an action made it. */
const char *view_real_path(struct view *view, const char *path);
bool view_is_busy(struct view *view, const char *path);
bool view_is_empty(struct view *view, const char *path);
/* The real entries of the folder now at `path`, some of which may have gone since. */
struct list view_real_entries(struct view *view, const char *path);

/*
 * Each adds an action and returns it, or NULL after a failure. A new file has no identity yet, so
 * the view gives it that of `after`, which it stands for.
 */
struct step *view_replace(struct view *view, const char *path, const struct version *after);
struct step *view_move(struct view *view, const char *source, const char *destination);

#endif
