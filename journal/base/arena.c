#include "journal/base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

enum {
    FIRST_BLOCK_BYTES = 1024,
    LARGEST_BLOCK_BYTES = 256 * 1024,
};

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) char data[];
};

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->failed = false;
}

static struct arena_block *add_block(struct arena *arena, size_t needed)
{
    struct arena_block *current = arena->blocks;
    size_t usual = current ? current->size * 2 : FIRST_BLOCK_BYTES;
    if (usual > LARGEST_BLOCK_BYTES)
        usual = LARGEST_BLOCK_BYTES;
    size_t size = needed > usual / 2 ? needed : usual;

    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    /* A block that one allocation fills goes behind the current one, which still has room. */
    struct arena_block **link = current && size == needed ? &current->next : &arena->blocks;
    *block = (struct arena_block){.next = *link, .size = size};
    *link = block;
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    struct arena_block *block = NULL;
    if (size < SIZE_MAX / 4) {
        size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
        block = arena->blocks;
        if (!block || block->size - block->used < size)
            block = add_block(arena, size);
    }
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    void *memory = block->data + block->used;
    block->used += size;
    return memset(memory, 0, size);
}

char *arena_bytes(struct arena *arena, struct bytes bytes)
{
    char *copy = arena_alloc(arena, bytes.size + 1);
    if (copy && bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_bytes(arena, bytes_of(text));
}

char *arena_buffer(struct arena *arena, const struct buffer *buffer)
{
    arena->failed |= buffer->failed;
    return buffer->failed ? NULL : arena_bytes(arena, buffer_bytes(buffer));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    AUTO(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_buffer(arena, &text);
}

bool list_add(struct list *list, struct arena *arena, const void *item)
{
    if (!item) {
        arena->failed = true;
        return false;
    }
    if (list->count == list->capacity) {
        size_t capacity = list->capacity * 2 + 4;
        void **items = arena_alloc(arena, capacity * sizeof *items);
        if (!items)
            return false;
        if (list->count > 0)
            memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = (void *)item;
    return true;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(void *const *)a, *(void *const *)b);
}

void list_add_items(struct list *list, struct arena *arena, const void *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        list_add(list, arena, ((const void *const *)items)[i]);
}

bool list_has(const struct list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void list_sort(struct list *list, int (*compare)(const void *, const void *))
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare);
}

void list_sort_unique(struct list *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_texts);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (strcmp(list->items[i], list->items[kept - 1]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}
