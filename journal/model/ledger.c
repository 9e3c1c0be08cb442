#include "journal/model/ledger.h"

struct trie ledger_new(struct arena *arena)
{
    return (struct trie){.arena = arena, .node_size = sizeof(struct slot)};
}

bool ledger_declare(struct trie *ledger, const char *path, const struct version *seen)
{
    struct slot *slot = trie_reach(ledger, bytes_of(path));
    if (slot)
        slot->snapshot = slot->current = seen;
    return slot != NULL;
}

static struct slot *touch(struct slot *slot, const struct step *step, const struct version *before,
                          const struct version *after)
{
    if (!slot)
        return NULL;
    if (!slot->first) {
        slot->first = step;
        slot->snapshot = before;
    }
    slot->current = after;
    return slot;
}

bool ledger_apply(struct trie *ledger, const struct step *step)
{
    struct slot *slot =
        touch(trie_reach(ledger, bytes_of(step->path)), step, &step->before, &step->after);
    if (!slot || !step->destination)
        return slot != NULL;

    const struct version *absent = &version_absent;
    struct slot *target =
        touch(trie_reach(ledger, bytes_of(step->destination)), step, absent, absent);
    slot->moved = true;
    return target && touch(trie_move(ledger, &slot->node, &target->node), step, absent, absent);
}
