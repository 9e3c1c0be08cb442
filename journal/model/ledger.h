/* ledger.h: for each path that some steps touched, how they found it and how they left it. */
#ifndef JOURNAL_MODEL_LEDGER_H
#define JOURNAL_MODEL_LEDGER_H

#include "journal/model/step.h"
#include "journal/model/trie.h"

/* A slot travels with moves: `node.origin` is where it started, and trie_path() where it is. */
struct slot {
    struct node node;
    const struct version *snapshot; /* NULL for a folder that was only passed through */
    const struct version *current;
    const struct step *first; /* NULL if it was only declared */
    bool moved;
};

/* A ledger is a trie of slots. It borrows the steps and versions that it is given. */
struct trie ledger_new(struct arena *arena);

/* Both are false when the arena fails. */
MUST_CHECK bool ledger_declare(struct trie *ledger, const char *path, const struct version *seen);
MUST_CHECK bool ledger_apply(struct trie *ledger, const struct step *step);

#endif
