/* layer.h: overlayfs's conventions in a layer, and reaching into one. Paths are clean. */
#ifndef ENGINE_WORKSPACE_LAYER_H
#define ENGINE_WORKSPACE_LAYER_H

#include "journal/os/os.h"

/* Functions that give an int return a negative errno value on failure. */

/* A whiteout hides what lower layers have at its name; an opaque folder, what they have in it. */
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
/* Gives a descriptor of a new file with the same bytes, which share their blocks if they can. */
MUST_CHECK int layer_copy(int from_fd, int folder_fd, const char *name);
/* Absence is success. */
MUST_CHECK int layer_remove(int layer_fd, const char *path);
/* An empty folder in place of whatever had that name. */
MUST_CHECK int layer_renew(int folder_fd, const char *name);
/* Gives it that mode, and that owner if this process may. */
MUST_CHECK int layer_dress(int fd, uint32_t mode, uid_t owner, gid_t group);

#endif
