/*
 * rebuild.h: renaming a folder of an overlay's lower layer, which the kernel refuses with EXDEV.
 *
 * First its files are copied up where they are. That takes the time and the space, and changes
 * nothing that can be seen. Then they are renamed one by one into new folders, so each is always
 * in exactly one place, and stays the same file for whoever is writing to it.
 */
#ifndef ENGINE_CONFINE_OVERLAY_REBUILD_H
#define ENGINE_CONFINE_OVERLAY_REBUILD_H

#include "journal/base/cleanup.h"

#include <errno.h>
#include <stdbool.h>

/* The failure after which some files could not be put back. */
#define REBUILD_HALF_DONE (-ENOTRECOVERABLE)

struct rebuild_name {
    int folder_fd;
    const char *name; /* one component */
};

struct rebuild {
    struct rebuild_name from;
    struct rebuild_name to;
    unsigned flags;
    bool (*is_wanted)(const void *context); /* asked while copying */
    const void *context;
};

/*
 * As renameat2(), with a negative errno value. EXDEV remains for a folder that holds a mount point,
 * or something that we may not copy up.
 */
MUST_CHECK int rebuild_rename(const struct rebuild *rebuild);

#endif
