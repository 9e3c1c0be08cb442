/* temporaries.h: the names that pending steps use beside their targets. */
#ifndef JOURNAL_PUBLISH_TEMPORARIES_H
#define JOURNAL_PUBLISH_TEMPORARIES_H

#include "journal/base/map.h"
#include "journal/tree/tree.h"

struct temporary {
    char name[80];
};

struct temporary temporary_of(const char *nonce, size_t step_index);
/* A further name for the same step. A search finds it under the name of the first. */
struct temporary temporary_beside(const struct temporary *temporary, const char *suffix);

/*
 * For when somebody has moved their folder. Walks the whole tree, but for `.git` and folders that
 * cannot be read, and maps the name of each temporary that has `nonce` in it to its path.
 */
MUST_CHECK enum subtx_status temporaries_search(const struct tree *tree, const char *nonce,
                                                struct arena *arena, struct map *paths,
                                                struct subtx_error *err);

#endif
