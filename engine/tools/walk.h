/*
 * walk.h: going through the folders under a call's `path`, for `list` and `search`.
 *
 * Links are not followed, and `.git` and hidden paths are left out. If the starting folder is
 * itself ignored then it was asked for by name, and nothing in it counts as ignored.
 */
#ifndef ENGINE_TOOLS_WALK_H
#define ENGINE_TOOLS_WALK_H

#include "engine/tools/call.h"
#include "journal/base/glob.h"

#define GLOB_PARAMETER              \
    PARAMETER(glob, WORD, OPTIONAL, \
              "Only paths that match, such as *.c (a name, at any depth), src/**/*.{c,h}")

struct walk_entry {
    const char *path; /* clean */
    mode_t type;
    bool ignored;
    bool matches; /* the call's `glob`, if it has one */
};

/* Zero is closed. */
struct walk {
    struct tool_call *call;
    const char *start; /* clean */
    struct ignore *ignore;
    struct glob glob;
    bool by_name;      /* the glob has no slash */
    size_t unreadable; /* folders that had to be left out */
};

/* SUBTX_INVALID ("not_directory") if the path is no folder. */
MUST_CHECK enum subtx_status walk_open(struct walk *walk, struct tool_call *call,
                                       struct subtx_error *err);
void walk_close(struct walk *walk);

/* Adds a struct walk_entry for each name in one folder, in order. */
MUST_CHECK enum subtx_status walk_folder(struct walk *walk, const char *folder, struct arena *arena,
                                         struct list *entries, struct subtx_error *err);

/* Sets `done` to end the walk. */
typedef enum subtx_status walk_visit(void *context, const struct walk_entry *entry, bool *done,
                                     struct subtx_error *err);

/* Visits all that matches, in order of path, and enters no ignored folder. */
MUST_CHECK enum subtx_status walk_project(struct walk *walk, walk_visit *visit, void *context,
                                          struct subtx_error *err);

/* Whether a failure to open a path met on a walk concerns only that path. */
bool walk_may_skip(const struct subtx_error *err);

#endif
