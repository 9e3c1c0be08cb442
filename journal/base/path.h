/*
 * path.h: project paths as text.
 *
 * A clean path is relative to the root and has no empty, "." or ".." component. The root is "".
 */
#ifndef JOURNAL_BASE_PATH_H
#define JOURNAL_BASE_PATH_H

#include "journal/base/arena.h"
#include "journal/base/buffer.h"
#include "journal/base/error.h"

/* Temporaries beside their targets start with this. */
#define PATH_TEMPORARY_PREFIX ".subtx-tmp-"

/*
 * Cleans `path` without looking at the disk; the caller frees the result. `root` is absolute; if it
 * is NULL, absolute paths are refused. SUBTX_DENIED ("outside_project") if the path leaves the
 * root, SUBTX_INVALID if it is empty, SUBTX_LIMIT if it or a component is too long.
 */
MUST_CHECK enum subtx_status path_clean(const char *root, const char *path, char **clean,
                                        struct subtx_error *err);

/* Whether `path` is `folder` or lies under it. Both are clean, or both absolute. */
bool path_within(const char *path, const char *folder);
/* The last component. */
const char *path_name(const char *path);
/* All before the last component: empty at the top. Applied repeatedly, it visits each ancestor. */
struct bytes path_parent(struct bytes path);

/* Whether a component is `.git`, in any letter case. */
bool path_in_git(const char *path);
bool path_is_temporary(const char *path);

/* Room for a path in Unicode's composed form, which can be three times as long. */
struct path_composed {
    char text[3 * SUBTX_PATH_MAX + 1];
};

/*
 * The form in which paths are compared (NFC): `path` itself, or text in `room`. Bytes that are not
 * UTF-8 stay as they are.
 */
const char *path_compose(const char *path, struct path_composed *room);

/* `folder/name`, or `name` alone at the root. */
char *path_join(struct arena *arena, const char *folder, const char *name);
/* The same, or SUBTX_LIMIT if that would be too long for a path. */
MUST_CHECK enum subtx_status path_join_bounded(struct arena *arena, const char *folder,
                                               const char *name, const char **path,
                                               struct subtx_error *err);

enum follow {
    FOLLOW_ALL,
    FOLLOW_PARENTS, /* a link as the last component is itself the answer */
};

#endif
