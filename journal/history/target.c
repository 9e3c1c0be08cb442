#include "journal/history/target.h"

#include "journal/git/git.h"
#include "journal/history/find.h"

#include <string.h>

bool target_inferred_paths(struct subtx_transaction *transaction, struct map *paths)
{
    struct arena *arena = &transaction->arena;
    for (size_t i = 0; i < transaction->steps.count; i++) {
        const struct step *step = transaction->steps.items[i];
        if (step->inferred)
            map_put(paths, arena, bytes_of(step->path), step);
        if (step->inferred && step->destination)
            map_put(paths, arena, bytes_of(step->destination), step);
    }
    return !arena->failed;
}

static void drop_inferred(struct list *steps)
{
    size_t kept = 0;
    for (size_t i = 0; i < steps->count; i++)
        if (!((const struct step *)steps->items[i])->inferred)
            steps->items[kept++] = steps->items[i];
    steps->count = kept;
}

/* The work as steps in force: as it was for an undo, and mirrored for a redo. */
static bool gather(struct subtx_transaction *target, enum purpose purpose, struct list *steps)
{
    struct list work = {0};
    if (!transaction_work(target, &target->arena, &work))
        return false;
    if (target->header.agent && target->header.leaves_inferred)
        drop_inferred(&work);
    if (purpose == PURPOSE_REDO)
        return steps_mirror(&work, &target->arena, steps);
    for (size_t i = 0; i < work.count; i++) {
        struct step *step = work.items[i];
        step->status = STEP_RESOLVED;
        step->modified_ns = 0;
        step->by_command = false;
    }
    *steps = work;
    return true;
}

bool target_is_reached(const struct header *header, enum purpose purpose)
{
    bool stands = header->standing == STANDING_AS_ENDED && header->phase == PHASE_COMMITTED;
    if (purpose == PURPOSE_REDO)
        return stands || header->standing == STANDING_REDONE;
    return header->standing == STANDING_UNDONE ||
           (header->standing == STANDING_REDONE && header->purpose == PURPOSE_UNDO);
}

/* Where the records of earlier parts go. */
struct earlier {
    struct subtx_transaction *transaction;
    enum purpose purpose;
    struct list steps;
    struct map inferred; /* its paths that have such steps */
};

/* Mirrors the steps of the partial undos or redos of it since the last whole one, if they stand. */
static enum subtx_status read_earlier(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct earlier *earlier = context;
    const struct header *target = &earlier->transaction->header;
    struct arena *lasting = &earlier->transaction->arena;
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .backwards = true};
    while (records_next(records, &scan, err)) {
        AUTO(arena_release) struct arena arena = {0};
        struct header header;
        TRY(header_get_ended(records, &scan, &arena, &header, err));
        if (header.number == target->number)
            break;
        if (header.target != target->number || header.phase != PHASE_COMMITTED)
            continue;
        if (!header.is_partial)
            break;
        struct list steps = {0};
        struct list work = {0};
        if (header.standing == STANDING_AS_ENDED && !header.in_parts)
            TRY(steps_get(records, &header, lasting, &steps, err));
        for (size_t i = 0; i < steps.count; i++) {
            struct step *step = steps.items[i];
            step->taken_out = header.purpose == earlier->purpose;
            /* There, such a part did something else than all of the work would: go by the tree. */
            bool differs = (header.leaves_inferred || target->leaves_inferred) &&
                           map_get(&earlier->inferred, bytes_of(step->path));
            if (step_is_work(step) && !differs)
                list_add(&work, lasting, step);
        }
        if (lasting->failed || !steps_mirror(&work, lasting, &earlier->steps))
            return error_memory(err);
    }
    return scan.status;
}

/*
 * What is left to do, as things: the way back from the earlier parts, and then all of it. Going by
 * the tree alone would not do, since two files that were swapped back look fit to be swapped again.
 * `whole` gets the steps to take back for all of it, unless there were such parts.
 */
static enum subtx_status collect(struct subtx_transaction *transaction, enum purpose purpose,
                                 struct list *whole, struct things *things, struct subtx_error *err)
{
    const struct store *store = &transaction->journal->store;
    /* The undo of an undo is recorded as a redo. */
    bool flipped = transaction->header.purpose == PURPOSE_UNDO && purpose == PURPOSE_UNDO;
    struct earlier earlier = {transaction, flipped ? PURPOSE_REDO : purpose, {0}, {0}};
    if (!target_inferred_paths(transaction, &earlier.inferred))
        return error_memory(err);
    if (transaction->header.in_parts)
        TRY(database_read(store->database, read_earlier, &earlier, err));
    struct arena *arena = &transaction->arena;
    struct list work = {0};
    struct list wanted = {0};
    if (earlier.steps.count > 0 && target_is_reached(&transaction->header, purpose))
        return things_collect(store, &earlier.steps, arena, things, err);
    if (!gather(transaction, purpose, &work) || !steps_mirror(&work, arena, &wanted))
        return error_memory(err);
    for (size_t i = 0; i < wanted.count; i++)
        ((struct step *)wanted.items[i])->taken_out = false;
    TRY(things_collect(store, &wanted, arena, things, err));
    if (earlier.steps.count == 0) {
        *whole = work;
        return SUBTX_OK;
    }

    /* Net steps, since a folder that the work only passed through would be taken for a part's. */
    struct split net;
    TRY(split_make(things, &(struct selection){0}, arena, &net, err));
    list_add_all(&earlier.steps, arena, net.part);
    *things = (struct things){.manifests = net.contents};
    return things_collect(store, &earlier.steps, arena, things, err);
}

enum subtx_status target_steps(struct subtx_transaction *transaction, enum purpose purpose,
                               struct subtx_list paths, struct split *steps,
                               struct subtx_error *err)
{
    struct arena *arena = &transaction->arena;
    struct things things = {0};
    struct split split;
    *steps = (struct split){0};
    if (paths.count == 0 && !transaction->header.in_parts)
        return gather(transaction, purpose, &steps->part) ? SUBTX_OK : error_memory(err);
    TRY(collect(transaction, purpose, &steps->part, &things, err));
    TRY(split_make(&things, &(struct selection){.paths = paths}, arena, &split, err));
    if (split.rest.count == 0 && steps->part.count > 0)
        return SUBTX_OK;
    *steps = (struct split){.contents = split.contents};
    return steps_mirror(&split.part, arena, &steps->part) &&
                   steps_mirror(&split.rest, arena, &steps->rest)
               ? SUBTX_OK
               : error_memory(err);
}

/* The work that a bare undo or redo could take. */
struct search {
    enum purpose purpose;
    bool wants_all; /* and not only the newest */
    struct arena arena;
    struct list found; /* struct target, newest first */
};

static void search_release(struct search *search)
{
    arena_release(&search->arena);
}

/* Sets the number if that header leads to something to take. */
static enum subtx_status consider(struct records *records, const struct header *header,
                                  struct target *choice, struct subtx_error *err)
{
    if (header->standing != STANDING_AS_ENDED || !header_is_final(header))
        return SUBTX_OK;
    bool committed = header->phase == PHASE_COMMITTED;
    if (choice->purpose == PURPOSE_UNDO ? committed && header->purpose != PURPOSE_UNDO
                                        : !committed && header->purpose == PURPOSE_WORK) {
        choice->number = header->has_work ? header->number : 0;
        return SUBTX_OK;
    }
    if (choice->purpose == PURPOSE_UNDO || !committed || header->purpose != PURPOSE_UNDO)
        return SUBTX_OK;

    AUTO(arena_release) struct arena arena = {0};
    struct header undone;
    enum subtx_status status = header_get(records, header->target, &arena, &undone, err);
    if (status == SUBTX_OK && undone.standing == STANDING_UNDONE) {
        choice->number = undone.number;
        choice->undone_by = header->has_work ? header->number : 0;
    } else if (status == SUBTX_OK && header->is_partial && undone.in_parts && header->has_work) {
        *choice = (struct target){.purpose = PURPOSE_UNDO, .number = header->number};
    }
    return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
}

static enum subtx_status search_history(struct records *records, void *context,
                                        struct subtx_error *err)
{
    struct search *search = context;
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .backwards = true};
    for (bool newest = true;
         (search->wants_all || search->found.count == 0) && records_next(records, &scan, err);
         newest = false) {
        AUTO(arena_release) struct arena arena = {0};
        struct header header;
        struct target choice = {.purpose = search->purpose};
        TRY(header_get_ended(records, &scan, &arena, &header, err));
        TRY(consider(records, &header, &choice, err));
        /* Straight after a dry run, redo applies it, even if it was that of an undo. */
        if (newest && search->purpose == PURPOSE_REDO && header.has_work &&
            header.phase == PHASE_ROLLED_BACK && strcmp(header.reason, "dry_run") == 0)
            choice.number = header.number;
        struct target *copy = choice.number ? arena_alloc(&search->arena, sizeof *copy) : NULL;
        if (copy && list_add(&search->found, &search->arena, copy))
            *copy = choice;
    }
    return search->arena.failed ? error_memory(err) : scan.status;
}

static enum subtx_status has_work_left(struct subtx_journal *journal, const struct target *choice,
                                       struct subtx_list paths, bool *left, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
    struct things things = {0};
    TRY(transaction_load(journal, choice->number, &loaded, err));
    TRY(collect(loaded, choice->purpose, &(struct list){0}, &things, err));
    *left = choice_touches(&things, paths);
    return SUBTX_OK;
}

static enum subtx_status find_newest(struct subtx_journal *journal, struct subtx_list paths,
                                     struct target *target, struct subtx_error *err)
{
    AUTO(search_release) struct search search = {target->purpose, .wants_all = paths.count > 0};
    TRY(database_read(journal->store.database, search_history, &search, err));
    for (size_t i = 0; i < search.found.count; i++) {
        const struct target *choice = search.found.items[i];
        bool left = true;
        if (paths.count > 0)
            TRY(has_work_left(journal, choice, paths, &left, err));
        if (left) {
            *target = *choice;
            return SUBTX_OK;
        }
    }
    bool undo = target->purpose == PURPOSE_UNDO;
    const char *path = paths.count > 0 && paths.items[0][0] ? paths.items[0] : NULL;
    return error_condition(
        err, SUBTX_NOT_FOUND, undo ? "nothing_to_undo" : "nothing_to_redo", path,
        CONDITION_NOT_IN_HISTORY, NULL, "there is no %s%s%.1500s%s",
        undo ? "committed work left to undo" : "rolled-back or undone work to redo",
        path ? " at " : "", path ? path : "", path && paths.count > 1 ? " or the other paths" : "");
}

struct bare_choice {
    const struct target *choice;
    const char *root;
};

/* Without an id, nobody has said that they mean work from another branch. */
static enum subtx_status check_branch(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct bare_choice *bare = context;
    const struct target *choice = bare->choice;
    AUTO(arena_release) struct arena arena = {0};
    struct header chosen;
    TRY(header_get(records, choice->number, &arena, &chosen, err));
    struct header latest = chosen;
    if (choice->undone_by != 0)
        TRY(header_get(records, choice->undone_by, &arena, &latest, err));
    struct checkout now = checkout_read(&arena, bare->root, &latest.checkout);
    if (!checkout_is_elsewhere(&arena, &latest.checkout, &now))
        return arena.failed ? error_memory(err) : SUBTX_OK;
    return error_set(err, SUBTX_CONFLICT, "other_branch",
                     "transaction %s was %s on %s, and git is now on %s, so nothing was changed; "
                     "switch back, or give its id to %s it here",
                     chosen.id, choice->undone_by != 0 ? "undone" : "made",
                     checkout_describe(&arena, &latest.checkout), checkout_describe(&arena, &now),
                     choice->purpose == PURPOSE_UNDO ? "undo" : "redo");
}

/* Redoing an undo or a redo that was rolled back, such as a dry run, is trying it again. */
static enum subtx_status follow_attempt(struct records *records, void *context,
                                        struct subtx_error *err)
{
    struct target *choice = context;
    AUTO(arena_release) struct arena arena = {0};
    struct header attempt;
    struct header aim;
    TRY(header_get(records, choice->number, &arena, &attempt, err));
    if (attempt.phase != PHASE_ROLLED_BACK || attempt.is_partial ||
        (attempt.purpose != PURPOSE_UNDO && attempt.purpose != PURPOSE_REDO))
        return SUBTX_OK;
    enum subtx_status status = header_get(records, attempt.target, &arena, &aim, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    /* The undo of a standing undo is recorded as a redo. */
    bool flipped = aim.purpose == PURPOSE_UNDO && aim.standing == STANDING_AS_ENDED;
    *choice =
        (struct target){.purpose = flipped ? PURPOSE_UNDO : attempt.purpose, .number = aim.number};
    choice->inferred = attempt.leaves_inferred ? SUBTX_INFERRED_LEAVE : SUBTX_INFERRED_TAKE;
    return SUBTX_OK;
}

enum subtx_status target_find(struct subtx_journal *journal, const char *id,
                              struct subtx_list paths, struct target *target,
                              struct subtx_error *err)
{
    struct database *database = journal->store.database;
    struct bare_choice bare = {target, journal->tree.path};
    TRY(id ? history_number(journal, id, &target->number, err)
           : find_newest(journal, paths, target, err));
    if (!id)
        TRY(database_read(database, check_branch, &bare, err));
    return target->purpose == PURPOSE_REDO ? database_read(database, follow_attempt, target, err)
                                           : SUBTX_OK;
}
