/* Taking a change from a caller. */
#include "journal/transaction/expand_remove.h"
#include "journal/transaction/expand_write.h"

static enum subtx_status locate(const struct expansion *expansion, const char *path,
                                enum follow follow, char **located, struct subtx_error *err)
{
    if (!path)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "the change lacks a path; give one relative to the project root");
    if (!expansion->literal) {
        /* A link that is guarded cannot be written through, wherever it leads. */
        AUTO_FREE char *given = NULL;
        if (follow == FOLLOW_ALL &&
            path_clean(expansion->transaction->journal->tree.path, path, &given, err) == SUBTX_OK &&
            given[0])
            TRY(transaction_check(expansion->transaction, ACCESS_UNGUARDED, given, err));
        return transaction_resolve(expansion->transaction, path, follow, located, err);
    }
    return path_clean(NULL, path, located, err);
}

static enum subtx_status expand(const struct expansion *expansion, struct subtx_error *err)
{
    const struct subtx_change *change = &expansion->wanted.change;
    bool through = change->kind == SUBTX_KIND_WRITE || change->kind == SUBTX_KIND_MKDIR;
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *destination = NULL;
    TRY(transaction_check_cancelled(expansion->transaction, err));
    TRY(batch_make_room(expansion->transaction, err));
    TRY(locate(expansion, change->path, through ? FOLLOW_ALL : FOLLOW_PARENTS, &path, err));
    switch (change->kind) {
    case SUBTX_KIND_WRITE:
    case SUBTX_KIND_SYMLINK:
        return expand_write(expansion, path, err);
    case SUBTX_KIND_MKDIR:
        return expand_mkdir(expansion, path, err);
    case SUBTX_KIND_DELETE:
        return expand_delete(expansion, path, err);
    case SUBTX_KIND_MOVE:
        TRY(locate(expansion, change->destination, FOLLOW_PARENTS, &destination, err));
        return expand_move(expansion, path, destination, err);
    }
    return error_set(err, SUBTX_UNSUPPORTED, "newer_caller",
                     "subtx %s does not know that kind of change; upgrade the library",
                     subtx_version());
}

static enum subtx_status queue_expansion(const struct expansion *expansion, struct subtx_error *err)
{
    TRY(transaction_check_usable(expansion->transaction, err));
    enum subtx_status status = expand(expansion, err);
    if (status != SUBTX_OK)
        batch_abort(expansion->transaction, err);
    return status;
}

enum subtx_status transaction_queue_exact(struct subtx_transaction *transaction,
                                          const struct exact_change *exact, struct subtx_error *err)
{
    struct expansion expansion = {transaction, *exact, true};
    return queue_expansion(&expansion, err);
}

enum subtx_status subtx_transaction_queue(struct subtx_transaction *transaction,
                                          const struct subtx_change *change,
                                          struct subtx_error *err)
{
    static const uint64_t known_flags = SUBTX_CHANGE_RECURSIVE | SUBTX_CHANGE_EXECUTABLE |
                                        SUBTX_CHANGE_NOT_EXECUTABLE | SUBTX_CHANGE_CREATE;
    struct expansion expansion = {.transaction = transaction, .wanted.content_fd = -1};
    struct subtx_change *own = &expansion.wanted.change;
    enum subtx_status status = options_copy(change, own, sizeof *own, err);
    if (status == SUBTX_OK && (own->flags & ~known_flags))
        status = error_set(err, SUBTX_UNSUPPORTED, "newer_caller",
                           "subtx %s does not know a flag of this change; upgrade the library",
                           subtx_version());
    if (status == SUBTX_OK)
        return queue_expansion(&expansion, err);
    batch_abort(transaction, err);
    return status;
}

enum subtx_status subtx_transaction_change(struct subtx_transaction *transaction,
                                           const struct subtx_change *change,
                                           struct subtx_error *err)
{
    TRY(transaction_end_batch(transaction, err));
    TRY(subtx_transaction_queue(transaction, change, err));
    return transaction_end_batch(transaction, err);
}
