/* copier.h: copying one file or link of the project into a mirror, with its mode and its mtime. */
#ifndef ENGINE_WORKSPACE_COMMON_COPIER_H
#define ENGINE_WORKSPACE_COMMON_COPIER_H

#include "engine/workspace/common/links.h"
#include "journal/interface/view.h"

struct copy_progress {
    uint64_t files;
    uint64_t bytes;
};

/* Either function may be NULL. */
struct copy_hooks {
    /* Called often. Its failure ends the copying. */
    enum subtx_status (*step)(void *context, struct copy_progress done, struct subtx_error *err);
    /* Appends a secret file's settings without its credentials. Otherwise it is left out. */
    void (*clean)(void *context, const char *settings, struct buffer *cleaned);
    void *context;
};

struct copier {
    const struct draft_view *view;
    struct link_ends ends;
    struct copy_hooks hooks;
    struct copy_progress done;
    bool had_writer; /* the latest original was open for writing, so its ctime proves nothing */
};

struct copy_order {
    const char *path; /* clean */
    const struct view_entry *original;
    int from_fd; /* the folder that has the original under that name; if negative, ask the view */
    int to_fd;   /* the folder for the copy, in which the name is free */
    bool is_cleaned;
};

MUST_CHECK enum subtx_status copier_step(struct copier *copier, struct subtx_error *err);
/* Makes nothing if the original has just gone, or cannot be read. */
MUST_CHECK enum subtx_status copier_copy(struct copier *copier, struct copy_order order,
                                         struct subtx_error *err);
/* The error for a negative errno value, or else SUBTX_OK. */
MUST_CHECK enum subtx_status copier_judge(int rc, const char *path, struct subtx_error *err);

#endif
