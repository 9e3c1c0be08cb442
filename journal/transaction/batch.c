#include "journal/transaction/batch.h"

#include "journal/draft/resolve.h"
#include "journal/transaction/claims.h"
#include "journal/transaction/log.h"
#include "journal/transaction/rollback.h"

#include <errno.h>
#include <string.h>

enum {
    QUEUE_MEMORY_BYTES = 32 << 20,
    REQUEUE_LIMIT = 16,
};

/* Every ancestor of a queued step has an entry too. */
struct queued {
    bool stepped_on;
    bool new_folder;
};

static bool occupy(struct subtx_transaction *transaction, const struct step *step, const char *path)
{
    struct queue *queue = &transaction->queue;
    struct queued *own = map_ensure(&queue->paths, &queue->arena, bytes_of(path), sizeof *own);
    if (!own)
        return false;
    if (!own->stepped_on && !step->implied && !map_get(&transaction->known.named, bytes_of(path)))
        queue->newly_named++;
    own->stepped_on = true;
    own->new_folder = step_makes_folder(step);
    struct path_composed room;
    if (!bytes_are_ascii(bytes_of(path)) &&
        !map_put(&queue->spellings, &queue->arena, bytes_of(path_compose(path, &room)), path))
        return false;

    for (struct bytes above = path_parent(bytes_of(path));
         above.size > 0 && !map_get(&queue->paths, above); above = path_parent(above))
        if (!map_ensure(&queue->paths, &queue->arena, above, sizeof *own))
            return false;
    return true;
}

enum subtx_status queue_add(struct subtx_transaction *transaction, const struct step *step,
                            struct subtx_error *err)
{
    struct queue *queue = &transaction->queue;
    TRY(transaction_update_known(transaction, err));
    struct step *copy = arena_alloc(&queue->arena, sizeof *copy);
    if (!list_add(&queue->steps, &queue->arena, copy))
        return error_memory(err);
    *copy = *step;
    copy->path = arena_text(&queue->arena, step->path);
    if (step->destination)
        copy->destination = arena_text(&queue->arena, step->destination);
    if (queue->arena.failed || !occupy(transaction, step, copy->path) ||
        (step->destination && !occupy(transaction, step, copy->destination)))
        return error_memory(err);

    if (transaction->known.named.count + queue->newly_named > JOURNAL_PATH_LIMIT)
        return error_path(err, SUBTX_LIMIT, "too_many_paths", step->path,
                          "this would pass the limit of 100,000 paths for one transaction; split "
                          "the work");
    return SUBTX_OK;
}

enum subtx_status queue_check_known(struct subtx_transaction *transaction, const char *path,
                                    bool seen_by_caller, const struct state *now,
                                    struct subtx_error *err)
{
    TRY(transaction_update_known(transaction, err));
    const struct slot *slot = trie_find(&transaction->known.ledger, bytes_of(path));
    if (!slot || !slot->current || state_equal(now, &slot->current->state) ||
        (now->kind == KIND_DIRECTORY && slot->current->state.kind == KIND_DIRECTORY))
        return SUBTX_OK;

    bool accepts = transaction->options.on_conflict == SUBTX_ON_CONFLICT_ACCEPT;
    if (!slot->first && seen_by_caller)
        return SUBTX_OK;
    if (accepts && (seen_by_caller || now->kind == KIND_ABSENT))
        return list_add(&transaction->remarks.changed_by_others, &transaction->arena,
                        arena_text(&transaction->arena, path))
                   ? SUBTX_OK
                   : error_memory(err);
    return error_path(err, SUBTX_CONFLICT, "conflict", path,
                      "somebody else changed %s during this transaction, so it was left alone; %s",
                      path,
                      accepts || !slot->first ? "read it again first"
                                              : "the work cannot commit, so stop and say so");
}

static bool queue_makes_folder(const struct subtx_transaction *transaction, struct bytes path)
{
    const struct queued *queued = map_get(&transaction->queue.paths, path);
    return queued && queued->new_folder;
}

static enum subtx_status require_folder(struct subtx_transaction *transaction, struct bytes folder,
                                        const char *needed_by, struct subtx_error *err)
{
    if (folder.size == 0 || queue_makes_folder(transaction, folder))
        return SUBTX_OK;
    AUTO_FREE char *path = text_format("%.*s", (int)folder.size, folder.data);
    if (!path)
        return error_memory(err);
    struct os_info info;
    int rc = tree_stat(&transaction->journal->tree, path, &info);
    if (rc == 0 && S_ISDIR(info.mode))
        return SUBTX_OK;
    if (rc == 0)
        return error_path(err, SUBTX_INVALID, "not_directory", needed_by,
                          "%.900s cannot be made, because %.900s is not a folder; choose another "
                          "path",
                          needed_by, path);
    if (!os_is_missing(rc))
        return error_io(err, rc, "look at", path);

    TRY(require_folder(transaction, path_parent(folder), needed_by, err));
    TRY(transaction_check(transaction, ACCESS_UNGUARDED, path, err));
    TRY(queue_check_known(transaction, path, false, &version_absent.state, err));
    struct step step = {.path = path,
                        .after.state = {.kind = KIND_DIRECTORY, .mode = 0777},
                        .metadata = METADATA_INHERITED,
                        .implied = true};
    return queue_add(transaction, &step, err);
}

enum subtx_status queue_add_parents(struct subtx_transaction *transaction, const char *path,
                                    struct subtx_error *err)
{
    return require_folder(transaction, path_parent(bytes_of(path)), path, err);
}

void queue_abort_batch(struct subtx_transaction *transaction, const struct subtx_error *err)
{
    if (strcmp(err->code, "sync_failed") == 0)
        transaction_fail(transaction, err); /* invariant 9 */
    struct subtx_error cause;
    if (transaction->header.phase == PHASE_OPEN &&
        transaction_retract_to(transaction, transaction->flushed, &cause) != SUBTX_OK)
        transaction_fail(transaction, &cause);
}

static void queue_release(struct queue *queue)
{
    arena_release(&queue->arena);
}

/* Queues again what was not published since step `first`, after the folders that it now lacks. */
static enum subtx_status requeue(struct subtx_transaction *transaction, size_t first,
                                 struct subtx_error *err)
{
    AUTO(queue_release) struct queue old = transaction->queue;
    transaction->queue = (struct queue){0};
    struct map published = {0}; /* by path, which no two queued steps share */
    for (size_t i = first; i < transaction->steps.count; i++) {
        struct step *step = transaction->steps.items[i];
        if (step->status == STEP_RESOLVED &&
            !map_put(&published, &old.arena, bytes_of(step->path), step))
            return error_memory(err);
    }
    for (size_t i = 0; i < old.steps.count; i++) {
        const struct step *step = old.steps.items[i];
        if (map_get(&published, bytes_of(step->path)))
            continue;
        if (step->destination || step_action(step) == STEP_CREATE)
            TRY(queue_add_parents(transaction, step->destination ? step->destination : step->path,
                                  err));
        TRY(queue_add(transaction, step, err));
    }
    return SUBTX_OK;
}

/* Transactions share new folders, so a sibling's rollback can remove one that was there just now.
 */
static enum subtx_status publish_with_parents(struct subtx_transaction *transaction,
                                              struct subtx_error *err)
{
    for (int attempt = 0;; attempt++) {
        size_t first = transaction->steps.count;
        enum subtx_status status =
            log_publish(transaction, &transaction->queue.steps, claims_save, err);
        if (status != SUBTX_CONFLICT || err->system_error != ENOENT || attempt == REQUEUE_LIMIT)
            return status;
        TRY(requeue(transaction, first, err));
    }
}

enum subtx_status queue_publish(struct subtx_transaction *transaction, struct subtx_error *err)
{
    if (transaction->queue.steps.count == 0)
        return SUBTX_OK;
    enum subtx_status status = publish_with_parents(transaction, err);
    transaction_drop_queue(transaction);
    if (status != SUBTX_OK)
        queue_abort_batch(transaction, err);
    return status;
}

enum subtx_status queue_publish_if_large(struct subtx_transaction *transaction,
                                         struct subtx_error *err)
{
    return transaction->blobs.bytes_in_memory > QUEUE_MEMORY_BYTES ? queue_publish(transaction, err)
                                                                   : SUBTX_OK;
}

static bool is_affected(const struct queue *queue, const char *path)
{
    struct bytes whole = bytes_of(path);
    if (whole.size == 0 || map_get(&queue->paths, whole))
        return true;
    for (struct bytes above = path_parent(whole); above.size > 0; above = path_parent(above)) {
        const struct queued *queued = map_get(&queue->paths, above);
        /* Under a folder that is about to be made, there is nothing either way. */
        if (queued && queued->stepped_on && !queued->new_folder)
            return true;
    }
    return false;
}

enum subtx_status queue_publish_around(struct subtx_transaction *transaction, const char *path,
                                       struct subtx_error *err)
{
    return is_affected(&transaction->queue, path) ? queue_publish(transaction, err) : SUBTX_OK;
}

/* Whether a queued step has the path, or a folder above it, in another Unicode composition. */
static bool has_queued_twin(const struct queue *queue, const char *path)
{
    struct path_composed room;
    struct bytes composed = bytes_of(path_compose(path, &room));
    for (struct bytes given = bytes_of(path); given.size > 0; given = path_parent(given)) {
        const char *queued = map_get(&queue->spellings, composed);
        if (queued && !bytes_equal(bytes_of(queued), given))
            return true;
        composed = path_parent(composed);
    }
    return false;
}

enum subtx_status queue_resolve(struct subtx_transaction *transaction, const char *path,
                                enum follow follow, char **resolved, struct subtx_error *err)
{
    const struct tree *tree = &transaction->journal->tree;
    const struct queue *queue = &transaction->queue;
    if (queue->steps.count > 0) {
        /* A path that goes through no link and has no queued twin needs no second look. */
        AUTO_FREE char *clean = NULL;
        AUTO_FREE char *real = NULL;
        if (path_clean(tree->path, path, &clean, err) == SUBTX_OK && !is_affected(queue, clean) &&
            !has_queued_twin(queue, clean) &&
            tree_resolve(tree, path, follow, &real, err) == SUBTX_OK && strcmp(real, clean) == 0) {
            *resolved = take_pointer(&real);
            return SUBTX_OK;
        }
        TRY(queue_publish(transaction, err));
    }
    return tree_resolve(tree, path, follow, resolved, err);
}

enum subtx_status subtx_transaction_flush(struct subtx_transaction *transaction,
                                          struct subtx_error *err)
{
    TRY(transaction_check_usable(transaction, err));
    TRY(queue_publish(transaction, err));
    transaction->flushed = transaction->steps.count;
    return SUBTX_OK;
}
