#include "journal/model/trie.h"

#include "journal/base/path.h"

#include <limits.h>
#include <string.h>

struct child_key {
    const struct node *parent;
    char name[NAME_MAX + 1];
};

static struct bytes child_key(struct child_key *key, const struct node *parent, struct bytes name)
{
    size_t size = name.size < sizeof key->name ? name.size : sizeof key->name;
    key->parent = parent;
    memcpy(key->name, name.data, size);
    return (struct bytes){(const char *)key, offsetof(struct child_key, name) + size};
}

void *trie_child(const struct trie *trie, const struct node *parent, struct bytes name)
{
    struct child_key key;
    return map_get(&trie->children, child_key(&key, parent, name));
}

static bool attach(struct trie *trie, struct node *node, struct node *parent, const char *name)
{
    struct child_key key;
    node->parent = parent;
    node->name = name;
    if (!trie_child(trie, parent, bytes_of(name)) && !list_add(&parent->names, trie->arena, name))
        return false;
    return map_put(&trie->children, trie->arena, child_key(&key, parent, bytes_of(name)), node);
}

static struct node *add_node(struct trie *trie, struct node *parent, const char *name)
{
    struct node *node = name ? arena_alloc(trie->arena, trie->node_size) : NULL;
    if (!node || (parent && !attach(trie, node, parent, name)))
        return NULL;
    return list_add(&trie->nodes, trie->arena, node) ? node : NULL;
}

void *trie_reach(struct trie *trie, struct bytes path)
{
    if (!trie->root && (trie->root = add_node(trie, NULL, "")))
        trie->root->origin = "";
    struct node *node = trie->root;
    while (node && path.size > 0) {
        struct bytes name = bytes_take_until(&path, '/');
        struct node *parent = node;
        node = trie_child(trie, parent, name);
        if (node)
            continue;
        node = add_node(trie, parent, arena_bytes(trie->arena, name));
        if (node && parent->origin)
            node->origin = path_join(trie->arena, parent->origin, node->name);
    }
    return trie->arena->failed ? NULL : node;
}

void *trie_find(const struct trie *trie, struct bytes path)
{
    struct node *node = trie->root;
    while (node && path.size > 0)
        node = trie_child(trie, node, bytes_take_until(&path, '/'));
    return node;
}

void *trie_move(struct trie *trie, struct node *moved, struct node *target)
{
    struct node *vacated = add_node(trie, moved->parent, moved->name);
    target->displaced = true;
    return vacated && attach(trie, moved, target->parent, target->name) ? vacated : NULL;
}

bool trie_path(const struct node *node, struct buffer *path)
{
    if (!node->parent) {
        buffer_resize(path, 0);
        return true;
    }
    if (node->displaced || !trie_path(node->parent, path))
        return false;
    if (path->size > 0)
        buffer_append_byte(path, '/');
    buffer_append_text(path, node->name);
    return true;
}
