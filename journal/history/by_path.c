#include "journal/interface/by_path.h"

#include "journal/history/find.h"
#include "journal/model/manifest.h"
#include "journal/store/blob.h"
#include "journal/store/path_index.h"
#include "journal/store/report.h"
#include "journal/transaction/transaction.h"

#include <string.h>

/* A walk back through the records of one prefix. */
struct cursor {
    struct key prefix;
    uint64_t
        order; /* of the latest that is still to come, or 0; stale once the search is past it */
};

/* A path whose history is wanted, from the point that the search has reached backwards. */
struct name {
    const char *path;    /* composed */
    bool asked;          /* otherwise it is a former name */
    bool dropped;        /* before this point, that former name was another file's */
    struct list cursors; /* struct cursor */
};

struct search {
    struct subtx_journal *journal;
    struct arena arena;
    struct list names;
    uint64_t order; /* what ended in this place or later is done with */

    /* The transaction in that place. */
    struct arena found;
    uint64_t number;
    const struct subtx_report *report;
};

static void search_release(struct search *search)
{
    arena_release(&search->arena);
    arena_release(&search->found);
}

static void add_cursor(struct search *search, struct name *name, struct key prefix)
{
    struct cursor *cursor = arena_alloc(&search->arena, sizeof *cursor);
    if (list_add(&name->cursors, &search->arena, cursor))
        *cursor = (struct cursor){prefix, UINT64_MAX};
}

/* Check the arena. */
static void add_name(struct search *search, const char *path, bool asked)
{
    for (size_t i = 0; i < search->names.count; i++) {
        struct name *known = search->names.items[i];
        if (strcmp(known->path, path) == 0) {
            known->dropped = false;
            return;
        }
    }
    const char *copy = arena_text(&search->arena, path);
    struct name *name = arena_alloc(&search->arena, sizeof *name);
    if (!copy || !name || !list_add(&search->names, &search->arena, name))
        return;
    *name = (struct name){copy, .asked = asked};
    add_cursor(search, name,
               *path ? path_index_prefix(bytes_of(path), PATH_CHANGED) : key_of(TABLE_ENDED));
    for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at))
        add_cursor(search, name, path_index_prefix(at, PATH_MOVED));
}

/* Finding the transactions that may count */

static enum subtx_status step_back(struct records *records, struct cursor *cursor, uint64_t before,
                                   struct subtx_error *err)
{
    if (cursor->order < before)
        return SUBTX_OK;
    struct scan scan = {cursor->prefix, .backwards = true, .key = cursor->prefix};
    key_add_number(&scan.key, before);
    cursor->order = records_next(records, &scan, err) ? key_last_number(&scan.key) : 0;
    return scan.status;
}

static enum subtx_status read_next(struct records *records, void *context, struct subtx_error *err)
{
    struct search *search = context;
    uint64_t latest = 0;
    for (size_t i = 0; i < search->names.count; i++) {
        const struct name *name = search->names.items[i];
        for (size_t j = 0; !name->dropped && j < name->cursors.count; j++) {
            struct cursor *cursor = name->cursors.items[j];
            TRY(step_back(records, cursor, search->order, err));
            latest = cursor->order > latest ? cursor->order : latest;
        }
    }
    struct scan place = {.key = key_numbered(TABLE_ENDED, latest)};
    TRY(records_get(records, &place.key, &place.value, err));
    search->report = NULL;
    if (place.value.data) { /* or else there is none left, or it has just been pruned */
        search->number = decode_number(&(struct decoder){.rest = place.value});
        TRY(report_get(records, search->number, &search->found, &search->report, NULL, err));
    }
    search->order = latest;
    return SUBTX_OK;
}

/* Following moves */

static const char *composed(struct search *search, const char *path)
{
    struct path_composed room;
    const char *copy = arena_text(&search->found, path_compose(path, &room));
    return copy ? copy : "";
}

/* Whether `path` went along with the move, one of whose ends is `end`. */
static enum subtx_status carried(struct search *search, const struct step *move, const char *end,
                                 const char *path, bool *went, struct subtx_error *err)
{
    *went = strcmp(path, end) == 0;
    if (*went || !path_within(path, end) || !hash_is_set(&move->manifest))
        return SUBTX_OK;
    AUTO(buffer_release) struct buffer manifest = {0};
    AUTO(arena_release) struct arena arena = {0};
    TRY(blob_read(&search->journal->store, &move->manifest, move->path, &manifest, err));
    struct decoder decoder = {.rest = buffer_bytes(&manifest)};
    struct path_composed room;
    const char *inside = path + strlen(end) + 1;
    for (struct manifest_entry entry; !*went && manifest_next(&decoder, &arena, &entry);)
        *went = strcmp(path_compose(entry.path, &room), inside) == 0;
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

/* Takes the names back to before `step`. Only a commit's moves really happened. */
static enum subtx_status pass_step(struct search *search, const struct step *step, bool *touched,
                                   struct subtx_error *err)
{
    bool happened = search->report->outcome == SUBTX_OUTCOME_COMMITTED;
    const char *path = composed(search, step->path);
    const char *destination = step->destination ? composed(search, step->destination) : path;
    struct list former = {0};
    for (size_t i = 0; i < search->names.count; i++) {
        struct name *name = search->names.items[i];
        bool left = false;
        bool came = false;
        if (name->dropped)
            continue;
        if (step->destination) {
            TRY(carried(search, step, path, name->path, &left, err));
            TRY(carried(search, step, destination, name->path, &came, err));
        }
        name->dropped = happened && left && !name->asked;
        *touched |= !name->dropped && (left || came || path_within(path, name->path) ||
                                       path_within(destination, name->path));
        if (happened && came)
            list_add(&former, &search->found,
                     arena_format(&search->found, "%s%s", path, name->path + strlen(destination)));
    }
    for (size_t i = 0; i < former.count; i++)
        add_name(search, former.items[i], false);
    return search->found.failed || search->arena.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status pass_moves(struct search *search, bool *touched, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
    TRY(transaction_load(search->journal, search->number, &loaded, err));
    struct list work = {0};
    if (!transaction_work(loaded, &search->found, &work))
        return error_memory(err);
    for (size_t i = work.count; i > 0; i--)
        TRY(pass_step(search, work.items[i - 1], touched, err));
    return SUBTX_OK;
}

/* The index cannot tell whether a folder held a path when it was moved. */
static enum subtx_status pass_transaction(struct search *search, bool *touched,
                                          struct subtx_error *err)
{
    const struct subtx_report *report = search->report;
    if (report->moved.count == 0) {
        *touched = report->written.count + report->deleted.count > 0;
        return SUBTX_OK;
    }
    enum subtx_status status = history_allow_for_pruning(search->journal, search->number,
                                                         pass_moves(search, touched, err), err);
    return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
}

enum subtx_status history_list_by_path(struct subtx_journal *journal, const struct list *paths,
                                       bool (*visit)(void *context,
                                                     const struct subtx_report *report),
                                       void *context, struct subtx_error *err)
{
    AUTO(search_release) struct search search = {journal, .order = UINT64_MAX};
    for (size_t i = 0; i < paths->count; i++)
        add_name(&search, composed(&search, paths->items[i]), true);
    if (search.arena.failed || search.found.failed)
        return error_memory(err);
    /* One read each, so that a slow visitor keeps nobody waiting. */
    while (search.order > 0) {
        arena_release(&search.found);
        TRY(database_read(journal->store.database, read_next, &search, err));
        bool touched = false;
        if (search.report)
            TRY(pass_transaction(&search, &touched, err));
        if (touched && !visit(context, search.report))
            break;
    }
    return SUBTX_OK;
}
