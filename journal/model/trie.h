/*
 * trie.h: an imagined tree, in which folders can move with all that is under them.
 *
 * Nodes appear when they are first reached, and remember where they were before any move.
 */
#ifndef JOURNAL_MODEL_TRIE_H
#define JOURNAL_MODEL_TRIE_H

#include "journal/base/map.h"

/* A user's node starts with this. */
struct node {
    struct node *parent;
    const char *name;
    const char *origin; /* its path before any move; NULL in a place that a move vacated */
    struct list names;  /* of its children */
    bool displaced;     /* a move took its place */
};

/* Set the first two fields and zero the rest. Functions give NULL when the arena fails. */
struct trie {
    struct arena *arena;
    size_t node_size;
    struct node *root;
    struct map children;
    struct list nodes; /* parents before their first children */
};

void *trie_reach(struct trie *trie, struct bytes path);
/* Both give NULL if it was never reached. */
void *trie_child(const struct trie *trie, const struct node *parent, struct bytes name);
void *trie_find(const struct trie *trie, struct bytes path);
/* Puts `moved` in the place of `target`, and returns the new node in the place that it left. */
void *trie_move(struct trie *trie, struct node *moved, struct node *target);
/* Sets `path` to where the node is now. False if it or a folder above it was displaced. */
bool trie_path(const struct node *node, struct buffer *path);

#endif
