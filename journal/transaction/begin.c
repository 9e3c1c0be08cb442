#include "journal/transaction/begin.h"

#include "journal/base/utf8.h"
#include "journal/os/clock.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/claims.h"
#include "journal/transaction/terms.h"

#include <errno.h>
#include <string.h>

enum {
    ID_DIGITS = 12,
    NONCE_DIGITS = 16,
    DESCRIPTION_BYTES = 400,
};

static enum subtx_status check_id(const char *id, struct subtx_error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    size_t size = strlen(id);
    if (size > 0 && size <= SUBTX_ID_MAX && strspn(id, allowed) == size && id[0] != '-' &&
        id[0] != '.' && strcmp(id, "last") != 0)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "invalid_id",
                     "\"%.80s\" cannot be an id; use up to %d letters, digits, `_`, `-` and `.`, "
                     "starting with none of the last two, and not \"last\"",
                     id, SUBTX_ID_MAX);
}

static const char *random_text(struct arena *arena, size_t digits)
{
    char *text = arena_alloc(arena, digits + 1);
    if (text)
        random_hex(text, digits + 1);
    return text;
}

const char *description_shorten(struct arena *arena, const char *description)
{
    size_t size = utf8_cut(bytes_of(description), DESCRIPTION_BYTES).size;
    return arena_format(arena, "%.*s%s", (int)size, description, description[size] ? "..." : "");
}

const char *transaction_random_id(struct arena *arena)
{
    return random_text(arena, ID_DIGITS);
}

enum subtx_status transaction_configure(struct subtx_transaction *transaction,
                                        const struct subtx_transaction_options *options,
                                        struct subtx_error *err)
{
    struct subtx_transaction_options *own = &transaction->options;
    TRY(options_copy(options, own, sizeof *own, err));
    if (own->id)
        TRY(check_id(own->id, err));

    struct arena *arena = &transaction->arena;
    const char *id = own->id ? arena_text(arena, own->id) : transaction_random_id(arena);
    const char *nonce = random_text(arena, NONCE_DIGITS);
    const char *description = description_shorten(arena, own->description ? own->description : "");
    if (!id || !nonce || !description)
        return error_memory(err);
    transaction->header.id = id;
    transaction->header.nonce = nonce;
    transaction->header.description = description;
    if (own->guard > SUBTX_GUARD_MODEL)
        return error_set(err, SUBTX_UNSUPPORTED, "newer_caller",
                         "subtx %s does not know that guard; upgrade the library", subtx_version());
    if (own->mode > SUBTX_MODE_DRAFT || own->on_conflict > SUBTX_ON_CONFLICT_MERGE ||
        own->inferred > SUBTX_INFERRED_LEAVE)
        return error_set(err, SUBTX_UNSUPPORTED, "newer_caller",
                         "subtx %s does not know that mode; upgrade the library", subtx_version());
    if (own->mode == SUBTX_MODE_LIVE && own->on_conflict == SUBTX_ON_CONFLICT_MERGE)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "only a draft can be merged as it lands");
    transaction->header.mode = own->mode;
    transaction->draft.kept = own->mode == SUBTX_MODE_DRAFT;
    transaction->has_ceiling = own->ceiling != NULL;
    struct list exposed = {0};
    for (size_t i = 0; i < own->exposed.count; i++)
        if (!list_add(&exposed, arena, arena_text(arena, own->exposed.items[i])))
            return error_memory(err);
    own->exposed.items = (const char *const *)exposed.items;
    return own->ceiling ? transaction_push_level(transaction, own->ceiling, err) : SUBTX_OK;
}

struct start {
    struct subtx_transaction *transaction;
    int owner_fd;
};

/* Invariant 11. A number stays locked for a moment by one whose start just failed. */
static enum subtx_status take_number(struct records *records, const struct start *start,
                                     struct subtx_error *err)
{
    uint64_t *number = &start->transaction->header.number;
    int rc = -EAGAIN;
    while (rc == -EAGAIN) {
        TRY(counter_add(records, COUNTER_NUMBER, 1, number, err));
        rc = os_try_lock_byte(start->owner_fd, *number);
    }
    if (rc < 0)
        return error_io(err, rc, "take a lock in", records_path(records));

    struct key key = key_numbered(TABLE_HEADERS, *number);
    struct bytes taken;
    TRY(records_get(records, &key, &taken, err));
    return taken.data ? records_damaged(records, "a counter is missing", err) : SUBTX_OK;
}

/*
 * From the intent on, pruning spares the target and the contents that its reversal needs, and
 * recorded work no longer grows.
 */
static enum subtx_status hold_target(struct records *records,
                                     const struct subtx_transaction *transaction,
                                     struct subtx_error *err)
{
    if (transaction->header.target == 0)
        return SUBTX_OK;
    AUTO(arena_release) struct arena arena = {0};
    struct header target;
    enum subtx_status status =
        header_get(records, transaction->header.target, &arena, &target, err);
    if (status == SUBTX_NOT_FOUND)
        return error_condition(err, SUBTX_NOT_FOUND, "unknown_transaction", NULL,
                               CONDITION_NOT_IN_HISTORY, NULL,
                               "that transaction has just been pruned from history");
    TRY(status);
    if (target.revision != transaction->target_revision)
        return error_set(
            err, SUBTX_INVALID, "work_changed",
            "the agent has just added to transaction %s, so nothing was changed; try again",
            target.id);
    return header_stop_growing(records, &target, err);
}

static enum subtx_status write_intent(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct start *start = context;
    struct header *header = &start->transaction->header;
    struct key id = key_named(TABLE_IDS, header->id);
    struct bytes found;
    TRY(records_get(records, &id, &found, err));
    if (found.data)
        return error_set(err, SUBTX_INVALID, "id_in_use",
                         "there is a transaction %s already; choose a new id", header->id);
    TRY(hold_target(records, start->transaction, err));
    TRY(take_number(records, start, err));

    struct key active = key_numbered(TABLE_ACTIVE, header->number);
    header->started_ms = header->updated_ms;
    TRY(records_put_number(records, &id, header->number, err));
    TRY(records_put_number(records, &active, 0, err));
    TRY(terms_put(records, start->transaction, err));
    return counter_add(records, COUNTER_ACTIVE, 1, NULL, err);
}

enum subtx_status transaction_start(struct subtx_transaction *transaction,
                                    const struct list *claims, struct subtx_error *err)
{
    struct subtx_journal *journal = transaction->journal;
    AUTO_CLOSE int owner_fd = store_open_owners(&journal->store);
    if (owner_fd < 0)
        return error_io(err, owner_fd, "open the store", journal->store.path);
    store_fill_reserve(&journal->store);

    transaction->header.root = journal->tree.identity;
    if (transaction->draft.kept && !transaction->predecessor)
        transaction->header.checkout = checkout_read(&transaction->arena, journal->tree.path, NULL);
    if (transaction->arena.failed)
        return error_memory(err);
    struct start start = {transaction, owner_fd};
    TRY(claims_save(transaction, claims, write_intent, &start, err));
    transaction->owner_fd = take_fd(&owner_fd);
    transaction->blobs.number = transaction->header.number;
    transaction_enter(transaction, TRANSACTION_OPEN);
    return SUBTX_OK;
}

struct declaring {
    struct subtx_transaction *transaction;
    struct arena arena;
    struct map seen;
    struct list claims;
};

static void declaring_release(struct declaring *declaring)
{
    arena_release(&declaring->arena);
}

static enum subtx_status declare(struct declaring *declaring, const char *path,
                                 struct subtx_error *err)
{
    struct subtx_transaction *transaction = declaring->transaction;
    if (map_get(&declaring->seen, bytes_of(path)))
        return SUBTX_OK;
    enum subtx_status status = transaction_check(transaction, ACCESS_UNGUARDED, path, err);
    if (status != SUBTX_OK)
        return status == SUBTX_DENIED ? SUBTX_OK : status;

    /* A folder is a pattern: what is under it is claimed at first touch. */
    struct os_info info;
    if (tree_stat(&transaction->journal->tree, path, &info) == 0 && S_ISDIR(info.mode))
        return SUBTX_OK;
    if (transaction->declared.count == JOURNAL_PATH_LIMIT)
        return error_set(err, SUBTX_LIMIT, "too_many_paths",
                         "the scope names more than the limit of 100,000 paths for one "
                         "transaction; split the work");

    struct declared *file = arena_alloc(&transaction->arena, sizeof *file);
    const char *copy = arena_text(&transaction->arena, path);
    if (!copy || !list_add(&transaction->declared, &transaction->arena, file))
        return error_memory(err);
    file->path = copy;
    map_put(&declaring->seen, &declaring->arena, bytes_of(path), file);
    claims_of_path(NULL, copy, false, &declaring->arena, &declaring->claims);
    return declaring->arena.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status declare_named(struct declaring *declaring, const struct subtx_scope *scope,
                                       struct subtx_error *err)
{
    for (size_t i = 0; i < scope_rule_count(scope); i++) {
        struct scope_rule rule = scope_rule_at(scope, i);
        if (rule.path && rule.rule != SUBTX_RULE_PROTECT && rule.rule != SUBTX_RULE_HIDE)
            TRY(declare(declaring, rule.path, err));
    }
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        TRY(declare(declaring, scope_move_at(scope, i).source, err));
        TRY(declare(declaring, scope_move_at(scope, i).destination, err));
    }
    return SUBTX_OK;
}

/* After the claims, so that no other transaction's unfinished work is taken for a snapshot. */
static enum subtx_status take_snapshots(struct subtx_transaction *transaction,
                                        struct subtx_error *err)
{
    for (size_t i = 0; i < transaction->declared.count; i++) {
        struct declared *file = transaction->declared.items[i];
        struct observation seen;
        TRY(transaction_check_cancelled(transaction, err));
        TRY(observe_path(&transaction->journal->tree, file->path, NULL, &seen, err));
        file->version = seen.version;
    }
    return SUBTX_OK;
}

enum subtx_status transaction_define(struct subtx_journal *journal,
                                     const struct subtx_transaction_options *options,
                                     struct subtx_transaction **transaction,
                                     struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *made = NULL;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *read_only = NULL;
    TRY(transaction_new(journal, &made, err));
    TRY(transaction_configure(made, options, err));
    if (!made->options.scope)
        TRY(subtx_scope_new(&read_only, err));
    TRY(transaction_push_level(made, read_only ? read_only : made->options.scope, err));
    *transaction = take_pointer(&made);
    return SUBTX_OK;
}

enum subtx_status transaction_open(struct subtx_transaction *transaction, struct subtx_error *err)
{
    AUTO(declaring_release) struct declaring declaring = {.transaction = transaction};
    TRY(declare_named(&declaring, transaction->level->scope, err));
    TRY(transaction_raise_guard(transaction, transaction->options.guard, err));
    TRY(transaction_start(transaction, &declaring.claims, err));

    /* It exists now, so a failure here is the transaction's, to be reported with its outcome. */
    if (take_snapshots(transaction, err) != SUBTX_OK)
        transaction_fail(transaction, err);
    return SUBTX_OK;
}

enum subtx_status subtx_transaction_begin(struct subtx_journal *journal,
                                          const struct subtx_transaction_options *options,
                                          struct subtx_transaction **transaction,
                                          struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *begun = NULL;
    TRY(transaction_define(journal, options, &begun, err));
    TRY(transaction_open(begun, err));
    *transaction = take_pointer(&begun);
    return SUBTX_OK;
}
