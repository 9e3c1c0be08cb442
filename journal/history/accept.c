/* Accepting or rejecting some of a waiting draft; see interface/parts.h. */
#include "journal/interface/parts.h"
#include "journal/plan/split.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/successor.h"

#define REJECTED "rejected"

struct division {
    struct arena arena;
    struct things things;
    struct split split;
};

static void division_release(struct division *division)
{
    arena_release(&division->arena);
}

static enum subtx_status collect(const struct subtx_transaction *draft, struct arena *arena,
                                 struct things *things, struct subtx_error *err)
{
    struct list work = {0};
    if (!transaction_work(draft, arena, &work))
        return error_memory(err);
    return things_collect(&draft->journal->store, &work, arena, things, err);
}

/* Before anything begins, so that a refusal leaves nothing in history. */
static enum subtx_status divide(struct subtx_journal *journal, uint64_t number,
                                const struct selection *selection, struct division *division,
                                struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *held = NULL;
    TRY(waiting_hold(journal, number, &held, err));
    TRY(collect(held, &division->arena, &division->things, err));
    return split_make(&division->things, selection, &division->arena, &division->split, err);
}

static enum subtx_status add_contents(const struct split *split, const struct list *steps,
                                      struct new_blobs *blobs, struct subtx_error *err)
{
    for (size_t i = 0; i < steps->count; i++) {
        struct step_blobs used = step_blobs(steps->items[i]);
        for (size_t j = 0; j < STEP_BLOBS; j++) {
            const struct bytes *made = map_get(&split->contents, BYTES_OF_VALUE(*used.hashes[j]));
            if (made)
                TRY(new_blobs_add(blobs, *made, &(struct hash){{0}}, err));
        }
    }
    return SUBTX_OK;
}

static enum subtx_status hand_out(struct division *division, struct subtx_transaction *successor,
                                  struct subtx_error *err)
{
    const struct split *split = &division->split;
    struct subtx_transaction *draft = successor->predecessor;
    struct things now = {0};
    TRY(collect(draft, &division->arena, &now, err));
    TRY(choice_check_digest(&now, &division->things.digest, err));
    if (split->rest.count > 0)
        transaction_note(successor, "this is a part of the draft %s, which keeps the rest",
                         draft->header.id);
    TRY(add_contents(split, &split->part, &successor->blobs, err));
    TRY(successor_add(successor, &split->part, err));
    TRY(add_contents(split, &split->rest, &draft->blobs, err));
    return successor_leave_rest(successor, &split->rest, err);
}

enum subtx_status parts_accept(struct subtx_journal *journal, uint64_t number,
                               const struct selection *selection,
                               const struct subtx_transaction_options *options,
                               struct subtx_transaction **successor, struct subtx_error *err)
{
    AUTO(division_release) struct division division = {0};
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *begun = NULL;
    TRY(divide(journal, number, selection, &division, err));
    if (options->ceiling)
        TRY(waiting_check_ceiling(&division.split.part, options->ceiling, err));
    TRY(successor_begin(journal, number, options, "accepted", &begun, err));
    if (options->ceiling)
        TRY(transaction_push_level(begun, options->ceiling, err));
    TRY(hand_out(&division, begun, err));
    if (selection->rejects_rest)
        successor_reject_rest(begun, REJECTED);
    *successor = take_pointer(&begun);
    return SUBTX_OK;
}

enum subtx_status parts_set_aside(struct subtx_journal *journal, uint64_t number,
                                  const struct selection *within, struct arena *arena,
                                  const char **id, struct subtx_error *err)
{
    AUTO(division_release) struct division division = {0};
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *aside = NULL;
    const struct split *split = &division.split;
    TRY(successor_begin_unlocked(journal, number, &aside, err));
    TRY(collect(aside->predecessor, &division.arena, &division.things, err));
    TRY(split_make(&division.things, within, &division.arena, &division.split, err));
    transaction_note(aside, "this is what was rejected of the draft %s",
                     aside->predecessor->header.id);
    TRY(add_contents(split, &split->rest, &aside->blobs, err));
    TRY(successor_add(aside, &split->rest, err));
    TRY(subtx_transaction_rollback(aside, REJECTED, err));
    *id = arena_text(arena, aside->header.id);
    return *id ? SUBTX_OK : error_memory(err);
}

enum subtx_status parts_reject(struct subtx_journal *journal, uint64_t number,
                               const struct hash *digest, struct subtx_report **report,
                               struct subtx_error *err)
{
    AUTO(division_release) struct division division = {0};
    AUTO(transaction_free_pointer) struct subtx_transaction *held = NULL;
    TRY(waiting_hold(journal, number, &held, err));
    TRY(collect(held, &division.arena, &division.things, err));
    TRY(choice_check_digest(&division.things, digest, err));
    return waiting_reject_held(held, REJECTED, report, err);
}
