/* index.h: what git's index remembers of the files that it last compared. Names are in git.h. */
#ifndef JOURNAL_GIT_INDEX_H
#define JOURNAL_GIT_INDEX_H

#include "journal/base/map.h"
#include "journal/os/os.h"

struct index_stats {
    struct map entries;
    int64_t written_ns;
};

/* Empty unless it is a sound SHA-1 index. The shared half of a split one is not read. */
struct index_stats index_stats_read(struct arena *arena, const char *git_folder);

/*
 * Whether git found the file at `path` to be the blob `id`, after any conversion, and `info` shows
 * that nothing has touched it since. Unlike git, this always asks for the same ctime.
 */
bool index_stats_match(const struct index_stats *stats, const char *path,
                       const struct os_info *info, struct bytes id);

#endif
