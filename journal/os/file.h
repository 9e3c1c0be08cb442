/* file.h: reading and writing small files whole, such as settings. */
#ifndef JOURNAL_OS_FILE_H
#define JOURNAL_OS_FILE_H

#include "journal/base/arena.h"

/*
 * The contents, with a NUL after them, in the arena's memory. `data` is NULL if `path` is NULL or
 * is not a regular file that can be read. If that is for a failing disk, or a lack of memory or of
 * descriptors, the arena has failed too. `flags` adds to those for open(2).
 */
struct bytes file_read(struct arena *arena, const char *path, int flags);
/*
 * Writes a file that is not synced, and is made with mode 0600 if it is missing. `flags`, such as
 * O_EXCL or O_TRUNC, adds to those for os_open(). Gives 0 or a negative errno value.
 */
MUST_CHECK int file_write(int dir_fd, const char *name, int flags, struct bytes content);
/* Where an open file or folder is now, even if it was moved. NULL on failure. */
const char *file_path_of(struct arena *arena, int fd);

#endif
