/*
 * spellings.h: finding a name that exists in another Unicode composition.
 *
 * That takes a listing of the folder. The last one is kept until its folder changes, so that many
 * new names in one large folder do not each cost a listing.
 */
#ifndef JOURNAL_TREE_SPELLINGS_H
#define JOURNAL_TREE_SPELLINGS_H

#include "journal/base/map.h"
#include "journal/os/os.h"

/* Zero is empty. */
struct spellings {
    struct arena arena;
    struct map by_composed; /* the names that are not ASCII */
    struct os_info folder;  /* as it was before the listing */
    bool reusable;
};

void spellings_release(struct spellings *spellings);

/* Sets `found`, until the next call, to the folder's spelling of `name`; or gives -ENOENT. */
MUST_CHECK int spellings_find(struct spellings *spellings, int folder_fd, const char *name,
                              const char **found);

#endif
