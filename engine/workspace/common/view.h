/* view.h: the folder that a workspace has made ready for one command, as plain data. */
#ifndef ENGINE_WORKSPACE_COMMON_VIEW_H
#define ENGINE_WORKSPACE_COMMON_VIEW_H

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

enum view_kind {
    VIEW_OVERLAY, /* mounted in the project's place */
    VIEW_MIRROR,  /* a copy, at a path of its own */
};

struct project_view {
    int root_fd;                 /* the project itself */
    struct overlay overlay;      /* what the command is to see in its place */
    struct list absent;          /* clean paths of the project that this hides */
    struct folder_handle layers; /* has space for private folders, and holds `overlay.work` */
    enum view_kind kind;
    const char *mirror; /* absolute */
    struct list lent;   /* clean paths of the project itself that may be read beside a mirror */
    struct list repositories; /* clean paths of each `.git`, which a mirror lacks */
    int64_t copied_ns; /* all in a mirror has a ctime before this, and the command's work has not */
    int64_t since_ns;  /* call file_time_reach() before the command starts */
};

#endif
