/*
 * dotfile.h: replacing a file that another program may be writing too.
 *
 * The new contents appear whole and durably, behind any symbolic link, with the file's mode, owner
 * and extended attributes. They are exchanged with the old, which are then looked at: so a write
 * that came after our reading, however late, is noticed and put back. A crash leaves the old
 * contents or the new, and at worst a temporary file beside them.
 */
#ifndef ENGINE_SETUP_DOTFILE_H
#define ENGINE_SETUP_DOTFILE_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

struct dotfile {
    const char *path; /* absolute; the file's own, if a link was given */
    bool exists;
    bool is_linked;
    struct bytes contents; /* with a NUL after them */
};

/* A missing file is no error. All is in the arena's memory. */
MUST_CHECK enum subtx_status dotfile_read(const char *path, struct arena *arena,
                                          struct dotfile *file, struct subtx_error *err);
/* Refuses one that is read-only, has hard links, or could not keep its owner. */
MUST_CHECK enum subtx_status dotfile_check(const struct dotfile *file, struct subtx_error *err);
/*
 * Gives it these contents, or removes it if they are NULL. A new one is private; its folder must
 * exist. SUBTX_CONFLICT, with nothing changed, if it is no longer as it was read.
 */
MUST_CHECK enum subtx_status dotfile_write(const struct dotfile *file, const struct bytes *contents,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status dotfile_make_folder(const char *path, struct subtx_error *err);
/* All before the last slash of an absolute path; "" if there is no more. */
const char *dotfile_folder(struct arena *arena, const char *path);

#endif
