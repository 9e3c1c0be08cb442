/* search_path.h: finding programs in the folders that PATH lists. */
#ifndef ENGINE_CONFINE_PROCESS_SEARCH_PATH_H
#define ENGINE_CONFINE_PROCESS_SEARCH_PATH_H

#include "journal/base/arena.h"

struct found_program {
    const char *path; /* in the folder as PATH spells it */
    const char *real; /* without links */
};

/*
 * Finds the next file called `name` that can be run, and moves `*folders`, which may be NULL, past
 * its folder. Relative folders are passed over, since they could lead into the project. False at
 * the end, or if the arena has failed.
 */
MUST_CHECK bool search_path_next(struct arena *arena, const char **folders, const char *name,
                                 struct found_program *found);

#endif
