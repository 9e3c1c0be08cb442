#include "engine/tools/seen.h"

#include "journal/base/path.h"

#include <string.h>

enum absent {
    ABSENT_IS_NULL,
    ABSENT_IS_MADE,
};

static struct seen_node *find(struct seen *seen, const char *path, enum absent absent)
{
    struct seen_node *node = &seen->root;
    while (node && *path) {
        struct bytes name = {path, strcspn(path, "/")};
        struct seen_node *next = map_get(&node->nodes, name);
        if (!next && absent == ABSENT_IS_MADE &&
            list_add(&node->names, &seen->arena, arena_bytes(&seen->arena, name)))
            next = map_ensure(&node->nodes, &seen->arena, name, sizeof *next);
        node = next;
        path += name.size + (path[name.size] == '/');
    }
    return node;
}

void seen_release(struct seen *seen)
{
    arena_release(&seen->arena);
    *seen = (struct seen){0};
}

struct hash seen_hash(struct seen *seen, const char *path)
{
    const struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    return node ? node->hash : (struct hash){0};
}

void seen_record(struct seen *seen, const char *path, struct hash hash)
{
    struct seen_node *node = find(seen, path, ABSENT_IS_MADE);
    if (node && !hash_equal(&node->hash, &hash))
        *node = (struct seen_node){.hash = hash, .refused = node->refused};
}

bool seen_is_whole(struct seen *seen, const char *path)
{
    const struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    return node && node->whole;
}

void seen_mark_whole(struct seen *seen, const char *path)
{
    struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    if (node)
        *node = (struct seen_node){.hash = node->hash, .whole = true};
}

uint64_t seen_first_unread_line(struct seen *seen, const char *path)
{
    const struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    uint64_t line = 1;
    for (uint64_t before = 0; node && before < line;) { /* pages come in any order */
        before = line;
        for (size_t i = 0; i < node->pages.count; i++) {
            const struct seen_lines *page = node->pages.items[i];
            if (page->first <= line && line <= page->last)
                line = page->last + 1;
        }
    }
    return line;
}

bool seen_add_lines(struct seen *seen, const char *path, struct seen_lines lines, uint64_t total)
{
    struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    if (!node || node->whole)
        return node != NULL;
    struct seen_lines *page = arena_alloc(&seen->arena, sizeof *page);
    if (!page)
        return false;
    *page = lines;
    list_add(&node->pages, &seen->arena, page);
    if (seen_first_unread_line(seen, path) > total)
        seen_mark_whole(seen, path);
    return node->whole;
}

void seen_mark_refused(struct seen *seen, const char *path)
{
    struct seen_node *node = find(seen, path, ABSENT_IS_MADE);
    if (node)
        node->refused = true;
}

bool seen_is_refused(struct seen *seen, const char *path)
{
    const struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    return node && node->refused;
}

void seen_forget(struct seen *seen, const char *path)
{
    struct seen_node *node = find(seen, path, ABSENT_IS_NULL);
    if (node)
        *node = (struct seen_node){0};
}

void seen_move(struct seen *seen, const char *source, const char *destination)
{
    const struct seen_node *from = find(seen, source, ABSENT_IS_NULL);
    struct seen_node moved = from ? *from : (struct seen_node){0};
    seen_forget(seen, source);
    struct seen_node *to = find(seen, destination, from ? ABSENT_IS_MADE : ABSENT_IS_NULL);
    if (to)
        *to = moved;
}

void seen_list(struct seen *seen, const char *path, struct arena *arena, struct list *paths)
{
    struct list queue = {0};
    list_add(&queue, arena, path);
    for (size_t i = 0; i < queue.count; i++) {
        const char *at = queue.items[i];
        const struct seen_node *node = find(seen, at, ABSENT_IS_NULL);
        if (node && (hash_is_set(&node->hash) || node->refused))
            list_add(paths, arena, at);
        for (size_t j = 0; node && j < node->names.count; j++)
            list_add(&queue, arena, path_join(arena, at, node->names.items[j]));
    }
}
