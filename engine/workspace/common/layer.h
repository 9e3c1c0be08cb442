/* layer.h: overlayfs's conventions in a layer, and reaching into one. Paths are clean. */
#ifndef ENGINE_WORKSPACE_COMMON_LAYER_H
#define ENGINE_WORKSPACE_COMMON_LAYER_H

#include "journal/interface/view.h"

/* Functions that give an int return a negative errno value on failure. */

/* A whiteout hides what lower layers have at its name; an opaque folder, what they have in it. */
#define LAYER_WHITEOUT ((struct os_info){.mode = S_IFCHR})
bool layer_is_whiteout(const struct os_info *info);
MUST_CHECK int layer_make_whiteout(int folder_fd, const char *name);
bool layer_is_opaque(int fd);
MUST_CHECK int layer_make_opaque(int folder_fd, const char *name);
void layer_clear_opaque(int fd);
/* Whether the file began as a copy of a lower layer's. */
bool layer_is_copied_up(int fd);
/* Whether an upper layer can be in this folder. */
bool layer_fits(int fd);

/* These work on the project too, and follow no link. */
MUST_CHECK int layer_open_parent(int layer_fd, const char *path);
MUST_CHECK int layer_stat(int layer_fd, const char *path, struct os_info *info);

/* Opens a file or a folder of a layer for reading, first lifting a mode that forbids it. */
MUST_CHECK int layer_open(int folder_fd, const char *name, const struct os_info *info);
/* Whether a folder's mode keeps this process from looking in. The second lifts only such a mode. */
bool layer_is_shut(const struct os_info *info);
MUST_CHECK int layer_open_folder(int parent_fd, const char *name, const struct os_info *info);
/* Gives a descriptor of a new file with the same bytes, which share their blocks if they can. */
MUST_CHECK int layer_copy(int from_fd, int folder_fd, const char *name);
/* Its two ways. The second gives the number of bytes, which is 0 at the end. */
bool layer_clone(int from_fd, int to_fd);
MUST_CHECK ssize_t layer_copy_more(int from_fd, int to_fd, off_t *offset);
/* Absence is success. */
MUST_CHECK int layer_remove(int layer_fd, const char *path);
/* An empty folder in place of whatever had that name. */
MUST_CHECK int layer_renew(int folder_fd, const char *name);
/* The same, and gives its descriptor. */
MUST_CHECK int layer_open_new(int folder_fd, const char *name);
/* Removes the extended attributes that it can, such as a default ACL. */
void layer_strip(int fd);
/* Gives it that mode, and that owner if this process may. */
MUST_CHECK int layer_dress(int fd, uint32_t mode, uid_t owner, gid_t group);
/*
 * Gives the draft's own files new times in their order of age, as landing would. Otherwise what
 * somebody has built in the tree since they were drafted would pass for up to date.
 */
MUST_CHECK int layer_renew_times(int layer_fd, const struct draft_view *view, int64_t now_ns);

#endif
