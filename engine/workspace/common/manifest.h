/*
 * manifest.h: what a mirror was copied from, and what each copy looked like once it was made.
 *
 * It vouches for nothing by itself: a copy counts only while its inode and ctime are those noted
 * here, and no command can set either. Nothing is synced, so it serves a refresh only until the
 * machine is next started.
 */
#ifndef ENGINE_WORKSPACE_COMMON_MANIFEST_H
#define ENGINE_WORKSPACE_COMMON_MANIFEST_H

#include "journal/interface/view.h"

enum {
    MANIFEST_DEPTH_LIMIT = 256, /* of folders, for each of which a walk holds descriptors */
};

struct manifest_entry {
    const char *name;
    uint64_t original; /* from manifest_stamp() */
    bool is_doubtful;  /* the original could change again and keep that stamp */

    /* Of the copy. The mode is 0 if the original was left out. */
    uint32_t mode;
    uint64_t inode;
    int64_t changed_ns;     /* of a folder: 0 unless it held only what is in `inside` */
    uint64_t size_or_birth; /* the second, of a folder, outlives reuse of its inode's number */
    struct list inside;     /* struct manifest_entry, sorted by name */
};

/* Zero is empty. */
struct manifest {
    struct arena arena;
    const char *conditions; /* under which the copies were made, for the caller to compare */
    struct manifest_entry top;
};

void manifest_release(struct manifest *manifest);

/* These give 0 or a negative errno value. After a failure to read, the manifest is empty. */
MUST_CHECK int manifest_read(int folder_fd, struct manifest *manifest);
MUST_CHECK int manifest_write(int folder_fd, const struct manifest *manifest);

/* Tells one version of a file or a link from another. All folders have the same. Never 0. */
uint64_t manifest_stamp(const struct view_entry *original);
/* NULL if the project had nothing at the clean `path`. */
const struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);
/* Whether `info` is of that very copy, untouched. */
bool manifest_is_intact(const struct manifest_entry *entry, const struct os_info *info);

#endif
