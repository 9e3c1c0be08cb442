#include "journal/plan/changes.h"

#include "journal/base/path.h"
#include "journal/model/ledger.h"
#include "journal/model/manifest.h"
#include "journal/store/blob.h"

#include <string.h>

static const struct version carried_versions[] = {
    [KIND_FILE] = {.state.kind = KIND_FILE},
    [KIND_LINK] = {.state.kind = KIND_LINK},
    [KIND_DIRECTORY] = {.state.kind = KIND_DIRECTORY},
    [KIND_OPAQUE] = {.state.kind = KIND_OPAQUE},
};

static enum subtx_status add_carried(const struct store *store, const struct step *move,
                                     struct trie *ledger, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer manifest = {0};
    TRY(blob_read(store, &move->manifest, move->path, &manifest, err));
    struct decoder decoder = {.rest = buffer_bytes(&manifest)};
    for (struct manifest_entry entry; manifest_next(&decoder, ledger->arena, &entry);) {
        const char *path = path_join(ledger->arena, move->path, entry.path);
        struct slot *slot = path ? trie_reach(ledger, bytes_of(path)) : NULL;
        if (slot && !slot->snapshot)
            slot->snapshot = slot->current = &carried_versions[entry.kind];
    }
    return SUBTX_OK;
}

static bool continues(const struct state *left, const struct state *found)
{
    bool exact = left->metadata == METADATA_EXACT && found->metadata == METADATA_EXACT;
    return state_same_content(left, found) && (!exact || left->mode == found->mode);
}

/* A move counts as a write that changes nothing, since it too shows what was there. */
static void add_write(struct list *writes, struct arena *arena, const struct step *step)
{
    struct step *last = writes->count > 0 ? writes->items[writes->count - 1] : NULL;
    if (!last || !continues(&last->after.state, &step->before.state)) {
        if (!list_add(writes, arena, last = arena_alloc(arena, sizeof *last)))
            return;
        last->before = step->before;
    }
    last->after = step->after;
}

static void add_change(const struct slot *slot, const struct list *writes, struct buffer *path,
                       struct arena *arena, struct list *changes)
{
    struct net_change change = {
        .before = &slot->snapshot->state, .after = &slot->current->state, .carried = !slot->first};
    if (slot->node.origin && change.before->kind != KIND_ABSENT)
        change.old_path = slot->node.origin;
    if (change.after->kind != KIND_ABSENT && trie_path(&slot->node, path))
        change.new_path = buffer_text(path);
    if (!change.old_path)
        change.before = &version_absent.state;
    if (!change.new_path)
        change.after = &version_absent.state;
    if (writes && (change.old_path || change.new_path))
        change.writes = *writes;
    if (change.writes.count < 2 && state_equal(change.before, change.after) &&
        (!change.old_path || !change.new_path || strcmp(change.old_path, change.new_path) == 0))
        return;

    struct net_change *copy = arena_alloc(arena, sizeof *copy);
    if (!list_add(changes, arena, copy))
        return;
    *copy = change;
    copy->old_path = change.old_path ? arena_text(arena, change.old_path) : NULL;
    copy->new_path = change.new_path ? arena_text(arena, change.new_path) : NULL;
}

enum subtx_status changes_collect(const struct store *store, const struct list *steps,
                                  struct arena *arena, struct list *changes,
                                  struct subtx_error *err)
{
    AUTO(arena_release) struct arena scratch = {0};
    struct trie ledger = ledger_new(&scratch);
    struct map writes = {0}; /* by slot */
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        if (step->destination)
            TRY(add_carried(store, step, &ledger, err));
        const void *slot = trie_reach(&ledger, bytes_of(step->path));
        struct list *own = map_ensure(&writes, &scratch, BYTES_OF_VALUE(slot), sizeof *own);
        if (own && (step->destination ? hash_is_set(&step->before.state.content)
                                      : !step_is_structural(step)))
            add_write(own, arena, step);
        if (!ledger_apply(&ledger, step))
            return error_memory(err);
    }
    AUTO(buffer_release) struct buffer path = {0};
    for (size_t i = 0; i < ledger.nodes.count; i++)
        if (((const struct slot *)ledger.nodes.items[i])->snapshot)
            add_change(ledger.nodes.items[i],
                       map_get(&writes, BYTES_OF_VALUE(ledger.nodes.items[i])), &path, arena,
                       changes);
    return path.failed || scratch.failed || arena->failed ? error_memory(err) : SUBTX_OK;
}
