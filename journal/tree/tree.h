/* tree.h: the project, reached from a descriptor of its root and never through a link. */
#ifndef JOURNAL_TREE_TREE_H
#define JOURNAL_TREE_TREE_H

#include "journal/base/error.h"
#include "journal/model/state.h"
#include "journal/os/os.h"

struct tree {
    char *path; /* absolute, without links */
    int fd;
    uint64_t device;
    struct os_volume volume; /* of the root, when it was opened */
    struct identity identity;
    struct spellings *spellings; /* a cache, which even a const tree may fill */
};

#define TREE_CLOSED \
    {               \
        .fd = -1    \
    }

/* Close the tree even after a failure. */
MUST_CHECK enum subtx_status tree_open(struct tree *tree, const char *path,
                                       struct subtx_error *err);
void tree_close(struct tree *tree);

/* A descriptor of the folder at a clean path, or a negative errno value. */
MUST_CHECK int tree_open_folder(const struct tree *tree, struct bytes path);
MUST_CHECK int tree_open_parent(const struct tree *tree, const char *path);

/* As os_stat() and os_list(), for a clean path. */
MUST_CHECK int tree_stat(const struct tree *tree, const char *path, struct os_info *info);
MUST_CHECK int tree_list(const struct tree *tree, const char *path, struct arena *arena,
                         struct list *entries);

/* `info` is what os_stat() said of the same name. */
MUST_CHECK int tree_identify(const struct tree *tree, int dir_fd, const char *name,
                             const struct os_info *info, struct identity *identity);

#endif
