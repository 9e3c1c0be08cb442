/*
 * arena.h: many allocations with one lifetime.
 *
 * Zero is an empty arena. Every function returns NULL or false when memory runs out, and also sets
 * `failed`, so that code which only collects things can check once at the end.
 */
#ifndef JOURNAL_BASE_ARENA_H
#define JOURNAL_BASE_ARENA_H

#include "journal/base/buffer.h"

struct arena {
    struct arena_block *blocks;
    bool failed;
};

void arena_release(struct arena *arena);
/* Zeroed, and aligned for any ordinary type. */
void *arena_alloc(struct arena *arena, size_t size);
/* Copies with a NUL after them. */
char *arena_bytes(struct arena *arena, struct bytes bytes);
char *arena_text(struct arena *arena, const char *text);
/* A buffer that has failed counts as a failed allocation. */
char *arena_buffer(struct arena *arena, const struct buffer *buffer);
PRINTF_LIKE(2, 3) char *arena_format(struct arena *arena, const char *format, ...);

/* A growing list of pointers, whose memory is an arena's. Zero is empty. */
struct list {
    void **items;
    size_t count;
    size_t capacity;
};

/* A NULL `item` is taken as a failed allocation, so `list_add(l, a, arena_text(a, t))` is safe. */
bool list_add(struct list *list, struct arena *arena, const void *item);
/* Adds the items of a struct list or a struct subtx_list. */
#define list_add_all(list, arena, more) list_add_items(list, arena, (more).items, (more).count)
void list_add_items(struct list *list, struct arena *arena, const void *items, size_t count);
/* For a list of strings. */
bool list_has(const struct list *list, const char *text);
/* `compare` is as for qsort(), and so gets pointers to the items. */
void list_sort(struct list *list, int (*compare)(const void *, const void *));
/* Sorts a list of strings bytewise and drops repeats. */
void list_sort_unique(struct list *list);

#endif
