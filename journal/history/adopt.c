#include "journal/history/adopt.h"

#include "journal/os/clock.h"
#include "journal/plan/observed.h"
#include "journal/store/path_index.h"
#include "journal/store/report.h"
#include "journal/transaction/begin.h"
#include "journal/transaction/end.h"
#include "journal/transaction/report.h"

#include <string.h>

enum {
    GAPS_MAX = 32,
};

struct dropped {
    uint64_t user;
    struct hash hash;
};

static enum subtx_status load(struct records *records, uint64_t number,
                              struct subtx_transaction *recorded, struct subtx_error *err)
{
    struct arena *arena = &recorded->arena;
    const struct subtx_report *report = NULL;
    TRY(header_get(records, number, arena, &recorded->header, err));
    TRY(steps_get(records, &recorded->header, arena, &recorded->steps, err));
    TRY(report_get(records, number, arena, &report, NULL, err));
    list_add_all(&recorded->remarks.gaps, arena, report->gaps);
    return SUBTX_OK;
}

static enum subtx_status begin(struct records *records, const struct recorded_work *work,
                               struct subtx_transaction *recorded, struct subtx_error *err)
{
    /* It ran under no guard of ours, so whatever it wrote may hold a secret. */
    struct header *header = &recorded->header;
    *header = (struct header){.nonce = "",
                              .description = "",
                              .reason = "completed",
                              .phase = PHASE_COMMITTED,
                              .started_ms = clock_wall_ms(),
                              .by_model = true,
                              .agent = work->agent,
                              .key = work->key};
    struct key id;
    for (uint64_t taken = 1; taken != 0;) {
        if (!(header->id = transaction_random_id(&recorded->arena)))
            return error_memory(err);
        id = key_named(TABLE_IDS, header->id);
        TRY(records_get_number(records, &id, &taken, err));
    }
    TRY(counter_add(records, COUNTER_NUMBER, 1, &header->number, err));
    struct key stored = key_numbered(TABLE_HEADERS, header->number);
    struct bytes found;
    TRY(records_get(records, &stored, &found, err));
    if (found.data)
        return records_damaged(records, "a counter is missing", err);
    struct key growing = growing_key(work->key);
    TRY(records_put_number(records, &growing, header->number, err));
    return records_put_number(records, &id, header->number, err);
}

static void add_gap(struct subtx_transaction *recorded, const char *gap)
{
    struct list *gaps = &recorded->remarks.gaps;
    if (gap && gaps->count <= GAPS_MAX && !list_has(gaps, gap))
        list_add(gaps, &recorded->arena, gaps->count < GAPS_MAX ? gap : "there were more gaps");
}

/* Those whose contents can be stored. Each of the others is a gap. */
static enum subtx_status sift(struct records *records, const struct new_blobs *blobs,
                              const struct list *changes, struct subtx_transaction *recorded,
                              struct list *whole, struct subtx_error *err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct recorded_change *change = changes->items[i];
        struct step step = {.before = change->before, .after = change->after};
        struct step_blobs used = step_blobs(&step);
        bool at_hand = true;
        for (size_t j = 0; at_hand && j < STEP_BLOBS; j++)
            TRY(blob_is_at_hand(records, blobs, used.hashes[j], &at_hand, err));
        if (at_hand)
            list_add(whole, &recorded->arena, change);
        else
            add_gap(recorded, arena_format(&recorded->arena,
                                           "%s changed, and no copy of it was kept", change->path));
    }
    return SUBTX_OK;
}

/* Adds a struct dropped for each use that the steps make. */
static void list_uses(const struct subtx_transaction *recorded, struct arena *arena,
                      struct list *uses)
{
    for (size_t i = 0; i < recorded->steps.count; i++) {
        struct step_blobs used = step_blobs(recorded->steps.items[i]);
        for (size_t j = 0; j < STEP_BLOBS; j++) {
            struct dropped *use =
                hash_is_set(used.hashes[j]) ? arena_alloc(arena, sizeof *use) : NULL;
            if (use && list_add(uses, arena, use))
                *use = (struct dropped){recorded->header.number, *used.hashes[j]};
        }
    }
}

/* Gives up the `earlier` uses that are over, and takes back the giving up of any that is not. */
static void settle_uses(struct adopting *adopting, const struct subtx_transaction *recorded,
                        const struct list *earlier)
{
    struct list uses = {0};
    struct map in_use = {0};
    list_uses(recorded, adopting->arena, &uses);
    for (size_t i = 0; i < uses.count; i++)
        map_put(&in_use, adopting->arena, (struct bytes){uses.items[i], sizeof(struct dropped)},
                uses.items[i]);
    struct list *dropped = &adopting->dropped;
    list_add_all(dropped, adopting->arena, *earlier);
    size_t kept = 0;
    for (size_t i = 0; i < dropped->count; i++)
        if (!map_get(&in_use, (struct bytes){dropped->items[i], sizeof(struct dropped)}))
            dropped->items[kept++] = dropped->items[i];
    dropped->count = kept;
}

static enum subtx_status put_steps(struct records *records, struct new_blobs *blobs,
                                   struct subtx_transaction *recorded, struct subtx_error *err)
{
    struct header *header = &recorded->header;
    for (size_t i = 0; i < recorded->steps.count; i++) {
        const struct step *step = recorded->steps.items[i];
        if (!step->unsaved)
            continue;
        struct step_blobs used = step_blobs(step);
        for (size_t j = 0; j < STEP_BLOBS; j++)
            TRY(blob_use_as(records, blobs, header->number, used.hashes[j], err));
        TRY(step_put(records, header->number, step, err));
    }
    for (size_t i = recorded->steps.count; i < header->step_count; i++)
        TRY(step_delete(records, header->number, i, err));
    header->step_count = recorded->steps.count;
    header->has_work = header->step_count > 0;
    return SUBTX_OK;
}

static enum subtx_status put_header_and_report(struct records *records,
                                               struct subtx_transaction *recorded,
                                               struct subtx_error *err)
{
    TRY(header_put(records, &recorded->header, err));
    AUTO(buffer_release) struct buffer report = {0};
    struct key key = key_numbered(TABLE_REPORTS, recorded->header.number);
    report_encode_transaction(recorded, &report);
    return records_put_buffer(records, &key, &report, err);
}

/* It becomes the newest in history. Unless it was that, or has lost a path, the index only grows.
 */
static enum subtx_status put_outcome(struct records *records, struct subtx_transaction *recorded,
                                     bool shrank, struct subtx_error *err)
{
    struct header *header = &recorded->header;
    struct key place = key_numbered(TABLE_ENDED, header->end_order);
    uint64_t newest = 0;
    TRY(counter_add(records, COUNTER_ENDED, 0, &newest, err));
    bool moves = header->end_order == 0 || header->end_order != newest;
    if (header->end_order > 0 && (moves || shrank))
        TRY(path_index_remove(records, header->number, header->end_order, err));
    if (moves) {
        TRY(records_delete(records, &place, err));
        TRY(counter_add(records, COUNTER_ENDED, 1, &header->end_order, err));
    }
    TRY(ended_put_place(records, header, err));
    TRY(put_header_and_report(records, recorded, err));
    return path_index_add(records, header->number, header->end_order, err);
}

static void stamp(struct subtx_transaction *recorded, const char *description)
{
    struct header *header = &recorded->header;
    const struct tree *tree = &recorded->journal->tree;
    if (*description)
        header->description = description_shorten(&recorded->arena, description);
    header->updated_ms = clock_wall_ms();
    header->revision++;
    header->root = tree->identity;
    header->checkout = checkout_read(&recorded->arena, tree->path, NULL);
}

/* Whether one of the steps has left the report, where it stood if it was not `implied`. */
static bool any_left_report(const struct list *listed)
{
    for (size_t i = 0; i < listed->count; i++) {
        const struct step *step = listed->items[i];
        if (step->status == STEP_RETRACTED || step->implied)
            return true;
    }
    return false;
}

static enum subtx_status annotate(struct records *records, uint64_t number,
                                  const struct adoption *adoption,
                                  struct subtx_transaction *recorded, struct subtx_error *err)
{
    const struct store *store = &recorded->journal->store;
    AUTO(trail_release) struct trail trail = {.unread = true};
    TRY(trail_read(&trail, records, store, number, err));
    for (size_t i = 0; i < adoption->texts.count; i++)
        trail_add(&trail, bytes_of(adoption->texts.items[i]));
    if (trail.entries.failed)
        return error_memory(err);
    TRY(trail_put(&trail, records, store, number, err));

    struct header *header = &recorded->header;
    TRY(header_get(records, number, &recorded->arena, header, err));
    const char *description = description_shorten(&recorded->arena, adoption->work.description);
    if (!description)
        return error_memory(err);
    if (!*description || strcmp(description, header->description) == 0)
        return SUBTX_OK;
    TRY(load(records, number, recorded, err));
    header->description = description;
    return put_header_and_report(records, recorded, err);
}

enum subtx_status adoption_write(struct records *records, struct adopting *adopting,
                                 const struct adoption *adoption, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *recorded = NULL;
    TRY(transaction_new(adopting->journal, &recorded, err));
    struct arena *arena = &recorded->arena;
    struct key growing = growing_key(adoption->work.key);
    uint64_t number = 0;
    TRY(records_get_number(records, &growing, &number, err));
    if (adoption_only_annotates(adoption))
        return number ? annotate(records, number, adoption, recorded, err) : SUBTX_OK;
    TRY(number ? load(records, number, recorded, err)
               : begin(records, &adoption->work, recorded, err));
    adopting->began |= number == 0;

    struct list changes = {0};
    size_t known_gaps = recorded->remarks.gaps.count;
    TRY(sift(records, adopting->blobs, &adoption->changes, recorded, &changes, err));
    for (size_t i = 0; i < adoption->gaps.count; i++)
        add_gap(recorded, adoption->gaps.items[i]);
    if (number != 0 && changes.count == 0 && recorded->remarks.gaps.count == known_gaps)
        return arena->failed ? error_memory(err) : SUBTX_OK;

    struct list uses = {0};
    struct list listed = {0};
    struct list later = {0};
    list_uses(recorded, adopting->arena, &uses);
    for (size_t i = 0; i < recorded->steps.count; i++)
        if (!((const struct step *)recorded->steps.items[i])->implied)
            list_add(&listed, arena, recorded->steps.items[i]);
    observed_steps(&changes, adoption->evidence, arena, &later);
    observed_join(&recorded->steps, &later, arena);
    settle_uses(adopting, recorded, &uses);
    stamp(recorded, adoption->work.description);
    if (arena->failed || adopting->arena->failed)
        return error_memory(err);
    TRY(put_steps(records, adopting->blobs, recorded, err));
    return put_outcome(records, recorded, any_left_report(&listed), err);
}

enum subtx_status adopting_finish(struct records *records, struct adopting *adopting,
                                  struct subtx_error *err)
{
    for (size_t i = 0; i < adopting->dropped.count; i++) {
        const struct dropped *use = adopting->dropped.items[i];
        TRY(blob_release(records, use->user, &use->hash, adopting->arena, &adopting->files, err));
    }
    return SUBTX_OK;
}
