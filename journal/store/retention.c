#include "journal/store/retention.h"

#include "journal/base/codec.h"
#include "journal/os/clock.h"
#include "journal/store/blob.h"
#include "journal/store/memo.h"
#include "journal/store/path_index.h"

#include <string.h>

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
    DEFAULT_DAYS = 30,
    TRIM_AT_ONCE = 16,
    PRUNE_AT_ONCE = 256,
};

struct pass {
    const struct subtx_journal *journal;
    bool everything;
    bool unasked; /* no limit was set, and nobody asked for pruning */
    uint64_t limit;
    uint64_t removed;
    struct arena arena;
    struct list files; /* the hashes of large blobs that went */
};

static void pass_release(struct pass *pass)
{
    arena_release(&pass->arena);
}

static enum subtx_status release_blobs(struct records *records, struct pass *pass,
                                       const struct header *header, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list steps = {0};
    struct list drafted = {0};
    TRY(steps_get(records, header, &arena, &steps, err));
    TRY(drafted_get(records, header, &arena, &drafted, err));
    for (size_t i = 0; i < steps.count + drafted.count; i++) {
        struct step_blobs used =
            step_blobs(i < steps.count ? steps.items[i] : drafted.items[i - steps.count]);
        for (size_t j = 0; j < STEP_BLOBS; j++)
            TRY(blob_release(records, header->number, used.hashes[j], &pass->arena, &pass->files,
                             err));
    }
    return SUBTX_OK;
}

static enum subtx_status forget(struct records *records, struct pass *pass,
                                const struct header *header, struct subtx_error *err)
{
    TRY(release_blobs(records, pass, header, err));
    TRY(header_stop_growing(records, header, err));
    TRY(path_index_remove(records, header->number, header->end_order, err));
    struct key steps = key_numbered(TABLE_STEPS, header->number);
    struct key drafted = key_numbered(TABLE_DRAFTED, header->number);
    TRY(records_delete_all(records, &steps, err));
    TRY(records_delete_all(records, &drafted, err));
    const struct key keys[] = {
        key_numbered(TABLE_REPORTS, header->number),  key_numbered(TABLE_HEADERS, header->number),
        key_numbered(TABLE_TERMS, header->number),    key_numbered(TABLE_TRAILS, header->number),
        key_numbered(TABLE_ENDED, header->end_order), key_named(TABLE_IDS, header->id),
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        TRY(records_delete(records, &keys[i], err));
    return SUBTX_OK;
}

/* Age counts from the final outcome, which after a crash can come long after the last record. */
static int64_t settled_ms(const struct scan *ended, const struct header *header)
{
    struct decoder decoder = {.rest = ended->value};
    decode_number(&decoder);
    return decoder.rest.size > 0 ? (int64_t)decode_at_most(&decoder, INT64_MAX)
                                 : header->updated_ms;
}

/* An undo or a redo reads its target's contents for as long as it is publishing. */
static enum subtx_status is_being_reversed(struct records *records, uint64_t number, bool *reversed,
                                           struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list active = {0};
    TRY(headers_get_active(records, &arena, &active, err));
    for (size_t i = 0; i < active.count; i++) {
        const struct header *header = active.items[i];
        *reversed |= header->phase == PHASE_OPEN && header->target == number;
    }
    return SUBTX_OK;
}

/* Whether it may be all that is left of a file that was deleted, or of work that never landed. */
static enum subtx_status holds_only_copy(struct records *records, const struct header *header,
                                         bool *holds, struct subtx_error *err)
{
    if (header->phase == PHASE_ROLLED_BACK) {
        *holds = header->purpose == PURPOSE_WORK && header->has_work &&
                 header->standing != STANDING_REDONE;
        return SUBTX_OK;
    }
    AUTO(arena_release) struct arena arena = {0};
    struct list steps = {0};
    if (header->standing != STANDING_UNDONE || header->leaves_inferred)
        TRY(steps_get(records, header, &arena, &steps, err));
    for (size_t i = 0; i < steps.count; i++)
        *holds |= step_is_work(steps.items[i]) && step_action(steps.items[i]) == STEP_DELETE;
    return SUBTX_OK;
}

static bool is_due(const struct subtx_journal *journal, int64_t age_ms, uint64_t stored_bytes)
{
    uint64_t days = journal->history_days > 0 ? journal->history_days : DEFAULT_DAYS;
    return (age_ms > 0 && (uint64_t)(age_ms / DAY_MS) >= days) ||
           (journal->history_bytes > 0 && stored_bytes > journal->history_bytes);
}

static enum subtx_status forget_due(struct records *records, void *context, struct subtx_error *err)
{
    struct pass *pass = context;
    pass->removed = 0;
    uint64_t last = 0;
    uint64_t spared = 0;
    TRY(counter_add(records, COUNTER_ENDED, 0, &last, err));
    /* What was spared is not looked at again, so that the cost does not grow with it. */
    if (pass->unasked)
        TRY(counter_add(records, COUNTER_SPARED, 0, &spared, err));
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .key = key_numbered(TABLE_ENDED, spared)};
    for (uint64_t kept = 0;
         pass->removed + kept < pass->limit && records_next(records, &scan, err);) {
        struct header header;
        uint64_t bytes = 0;
        TRY(header_get_ended(records, &scan, &pass->arena, &header, err));
        if (!header_is_final(&header))
            continue;
        TRY(counter_add(records, COUNTER_BYTES, 0, &bytes, err));
        bool due = is_due(pass->journal, clock_wall_ms() - settled_ms(&scan, &header), bytes);
        if (!pass->everything && (!due || header.end_order == last))
            break;
        bool only_copy = false;
        if (pass->unasked)
            TRY(holds_only_copy(records, &header, &only_copy, err));
        if (only_copy) {
            TRY(counter_add(records, COUNTER_SPARED, (int64_t)(header.end_order - spared), &spared,
                            err));
            kept++;
            continue;
        }
        bool reversed = false;
        TRY(is_being_reversed(records, header.number, &reversed, err));
        if (reversed)
            continue;
        TRY(forget(records, pass, &header, err));
        pass->removed++;
    }
    return scan.status;
}

static enum subtx_status run_pass(struct pass *pass, database_work *work, struct subtx_error *err)
{
    struct database *database = pass->journal->store.database;
    TRY(database_write(database, work, pass, err));
    return blob_remove_files(&pass->journal->store, &pass->files, err);
}

void retention_trim(struct subtx_journal *journal)
{
    AUTO(pass_release) struct pass pass = {.journal = journal, .limit = TRIM_AT_ONCE};
    pass.unasked = journal->history_days == 0 && journal->history_bytes == 0;
    struct subtx_error ignored;
    run_pass(&pass, forget_due, &ignored);
}

/* Uses that no step mentions any more, and files whose record was never committed. */
static enum subtx_status sweep(struct records *records, void *context, struct subtx_error *err)
{
    struct pass *pass = context;
    struct scan scan = {.prefix = key_of(TABLE_BLOBS), .keys_only = true};
    while (records_next(records, &scan, err)) {
        struct hash hash;
        uint64_t number = key_last_number(&scan.key);
        struct key user = key_numbered(TABLE_HEADERS, number);
        struct bytes header;
        if (scan.key.size != 1 + HASH_BYTES + sizeof number)
            continue;
        memcpy(hash.bytes, scan.key.data + 1, HASH_BYTES);
        TRY(records_get(records, &user, &header, err));
        if (!header.data && number < MEMO_USERS)
            TRY(blob_release(records, number, &hash, &pass->arena, &pass->files, err));
    }
    TRY(scan.status);

    AUTO_CLOSE int blobs_fd = os_open_directory(pass->journal->store.fd, "blobs");
    struct list entries = {0};
    int rc = blobs_fd < 0 ? 0 : os_list(blobs_fd, &pass->arena, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        struct hash *hash = arena_alloc(&pass->arena, sizeof *hash);
        if (hash && hash_parse(((const struct os_entry *)entries.items[i])->name, hash))
            list_add(&pass->files, &pass->arena, hash);
    }
    return rc < 0 ? error_io(err, rc, "list", pass->journal->store.path) : SUBTX_OK;
}

static enum subtx_status measure(struct records *records, void *context, struct subtx_error *err)
{
    struct pruning *pruning = context;
    struct scan scan = {.prefix = key_of(TABLE_HEADERS), .keys_only = true};
    for (pruning->kept = 0; records_next(records, &scan, err);)
        pruning->kept++;
    TRY(scan.status);
    return counter_add(records, COUNTER_BYTES, 0, &pruning->kept_bytes, err);
}

enum subtx_status history_prune(struct subtx_journal *journal, struct pruning *pruning,
                                struct subtx_error *err)
{
    struct pruning before = {0};
    struct pruning after = {.everything = pruning->everything};
    TRY(database_read(journal->store.database, measure, &before, err));
    for (bool more = true; more;) {
        AUTO(pass_release)
        struct pass pass = {
            .journal = journal, .everything = pruning->everything, .limit = PRUNE_AT_ONCE};
        TRY(run_pass(&pass, forget_due, err));
        after.removed += pass.removed;
        more = pass.removed == pass.limit;
    }
    AUTO(pass_release) struct pass last = {.journal = journal};
    TRY(run_pass(&last, sweep, err));
    store_sweep_work(&journal->store);
    TRY(database_shrink(journal->store.database, err));

    TRY(database_read(journal->store.database, measure, &after, err));
    if (before.kept_bytes > after.kept_bytes)
        after.freed_bytes = before.kept_bytes - after.kept_bytes;
    *pruning = after;
    return SUBTX_OK;
}
