/* contents.h: whether a file's bytes have changed, and where the new ones are to be kept. */
#ifndef JOURNAL_BASELINE_CONTENTS_H
#define JOURNAL_BASELINE_CONTENTS_H

#include "journal/baseline/sources.h"
#include "journal/baseline/tables.h"
#include "journal/tree/tree.h"

struct comparison {
    const struct tree *tree;
    struct sources sources;
    struct update update;
    int64_t since_ns; /* what changes once it has been listed gets this ctime or a later one */
};

/* Whether it could change again and keep its stamp. */
bool comparison_doubts(const struct comparison *comparison, const struct os_info *info);

/* Sets the attributes of the entry at `path`, which is in `dir_fd`. Check the update's arena. */
void comparison_read_attributes(struct comparison *comparison, int dir_fd, const char *path,
                                struct entry *entry);

/* A file or a link whose stamp, or whose standing with git, may have changed. */
struct unsettled {
    const char *path;
    const struct entry *old; /* of any kind */
    struct entry *entry;
    struct source *source;
    struct os_info info;
    bool is_silent; /* no change is to be reported */
    bool is_last;   /* its listing is not kept */

    bool is_committed;
    struct object_id committed;
};

/* Completes the entry of each, and adds the changes to the update. Not during a read. */
MUST_CHECK enum subtx_status contents_settle(struct comparison *comparison,
                                             const struct list *files,
                                             const struct baseline_limits *limits,
                                             struct subtx_error *err);

#endif
