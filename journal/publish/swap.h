/*
 * swap.h: the renames that publish a step, on any file system.
 *
 * Each is one call where the kernel takes RENAME_NOREPLACE and RENAME_EXCHANGE. Where it refuses
 * them, as on FUSE, a plain rename only ever leads to a name of our own, and a name that others
 * may use is only ever filled by link(), which fails if it is taken:
 *
 *     exchange   name -> aside; link temporary as name; sync; aside -> temporary
 *     place      link temporary as name; sync; unlink temporary
 *     move       name -> temporary; sync; link temporary as destination; sync; unlink temporary
 *
 * Linking the new file over a second name of the old one would leave no moment without the name,
 * but would destroy a save that came between the two calls.
 *
 * Functions return 0 or a negative errno value: -EOPNOTSUPP, with nothing changed, if the file
 * can have no second name either.
 */
#ifndef JOURNAL_PUBLISH_SWAP_H
#define JOURNAL_PUBLISH_SWAP_H

#include "journal/model/step.h"
#include "journal/publish/temporaries.h"

struct swap {
    const struct tree *tree;
    int folder_fd;
    const char *name;
    struct temporary temporary;
    /* Where a file goes that is placed or moved. Unless it is moved, the same as the above. */
    int destination_fd;
    const char *destination;

    bool torn;       /* it failed between two of its calls, so swap_mend() must follow */
    bool unsynced;   /* and what failed was a sync (invariant 9) */
    bool renumbered; /* the file system gave the file another inode number with its new name */
};

MUST_CHECK int swap_exchange(struct swap *swap);
/* From the temporary to the destination, if that is vacant. */
MUST_CHECK int swap_place(struct swap *swap);
/* From the name to the temporary. */
MUST_CHECK int swap_take_out(struct swap *swap);
/* From the name to the destination, if that is vacant. -ETXTBSY if that would hide a writer. */
MUST_CHECK int swap_move(struct swap *swap);
/* Between two names in one folder that nobody else would choose. */
MUST_CHECK int swap_rename_own(int folder_fd, const char *from, const char *to);

/*
 * Finds out by looking whether one of these was cut short, and finishes it or takes it back. If
 * somebody has taken the name meanwhile, it stays theirs: files that equal a side of `step` are
 * removed, and `*stranded` names one that the caller must rescue, or is empty.
 */
MUST_CHECK int swap_mend(struct swap *swap, const struct step *step, struct temporary *stranded);

#endif
