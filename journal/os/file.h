/* file.h: reading small files, such as settings, any of which may be missing. */
#ifndef JOURNAL_OS_FILE_H
#define JOURNAL_OS_FILE_H

#include "journal/base/arena.h"

/*
 * The contents, with a NUL after them, in the arena's memory. `data` is NULL if `path` is NULL or
 * is not a regular file that can be read. `flags` adds to those for open(2).
 */
struct bytes file_read(struct arena *arena, const char *path, int flags);
/* Where an open file or folder is now, even if it was moved. NULL on failure. */
const char *file_path_of(struct arena *arena, int fd);

#endif
