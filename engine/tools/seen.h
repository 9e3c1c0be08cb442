/*
 * seen.h: the hash of each file as one child last read or wrote it, and how much of it it knows.
 *
 * It is a tree of names, so that moving or forgetting a folder costs no more than a file. Paths are
 * clean. When memory runs out, `arena.failed` is set and the record is incomplete.
 */
#ifndef ENGINE_TOOLS_SEEN_H
#define ENGINE_TOOLS_SEEN_H

#include "journal/base/hash.h"
#include "journal/base/map.h"

/* From 1, and inclusive. */
struct seen_lines {
    uint64_t first;
    uint64_t last;
};

struct seen_node {
    struct hash hash;  /* zero unless it is a file that was seen */
    bool whole;        /* all of the contents with that hash were shown or given */
    bool refused;      /* a write was refused because they were not */
    struct list pages; /* struct seen_lines: what was shown of them */
    struct map nodes;  /* by name */
    struct list names; /* the keys of `nodes` */
};

/* Zero is empty. */
struct seen {
    struct arena arena;
    struct seen_node root;
};

void seen_release(struct seen *seen);
/* Zero if the file was not seen. */
struct hash seen_hash(struct seen *seen, const char *path);
bool seen_is_whole(struct seen *seen, const char *path);
/* Other contents than the recorded ones start as not whole, with no lines shown. */
void seen_record(struct seen *seen, const char *path, struct hash hash);
/* These concern the recorded contents. The first says whether all `total` lines are now shown. */
bool seen_add_lines(struct seen *seen, const char *path, struct seen_lines lines, uint64_t total);
void seen_mark_whole(struct seen *seen, const char *path);
uint64_t seen_first_unread_line(struct seen *seen, const char *path);
/* The mark lasts until the file is whole. */
void seen_mark_refused(struct seen *seen, const char *path);
bool seen_is_refused(struct seen *seen, const char *path);
/* These three cover all that is under the path too. */
void seen_forget(struct seen *seen, const char *path);
void seen_move(struct seen *seen, const char *source, const char *destination);
/* Adds the paths of the files that were seen or refused, in `arena`. */
void seen_list(struct seen *seen, const char *path, struct arena *arena, struct list *paths);

#endif
