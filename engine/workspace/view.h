/* view.h: the folder that a workspace has made ready for one command, as plain data. */
#ifndef ENGINE_WORKSPACE_VIEW_H
#define ENGINE_WORKSPACE_VIEW_H

#include "journal/base/arena.h"

enum {
    OVERLAY_LOWERS_MAX = 2,
};

/* Paths of folders, as the command's mount namespace sees them. */
struct overlay {
    const char *lowers[OVERLAY_LOWERS_MAX]; /* topmost first; NULL ones are skipped */
    const char *upper;                      /* NULL makes it read-only */
    const char *work;                       /* empty, and on the same file system */
};

struct folder_handle {
    int fd;
    const char *path;
};

struct project_view {
    int root_fd;                 /* the project itself */
    struct overlay overlay;      /* what the command is to see in its place */
    struct list absent;          /* clean paths of the project that this hides */
    struct folder_handle layers; /* holds `overlay.work`, and has space for other private folders */
};

#endif
