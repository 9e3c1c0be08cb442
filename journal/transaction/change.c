/* Taking a change from a caller, and the checks that every kind of change goes through. */
#include "journal/base/path.h"
#include "journal/transaction/claims.h"
#include "journal/transaction/expand.h"

#include <string.h>

static enum subtx_status check_hash(const char *path, const char *if_hash, const struct state *now,
                                    struct subtx_error *err)
{
    struct hash expected;
    if (!hash_parse(if_hash, &expected))
        return error_path(err, SUBTX_INVALID, "invalid_argument", path,
                          "if_hash must be 64 hex digits, as `b2sum -l 256` prints them");
    if (state_has_content(now) && hash_equal(&expected, &now->content))
        return SUBTX_OK;
    return error_path(err, SUBTX_CONFLICT, "stale", path,
                      "%s has changed since it was read%s; read it again first", path,
                      now->kind == KIND_ABSENT ? ", and is gone" : "");
}

/*
 * Somebody else's change can be built on only by one who has seen it, and only if a rollback
 * would then still have a single version to go back to, or the caller accepts that it may not.
 */
static enum subtx_status check_last_known(struct subtx_transaction *transaction, const char *path,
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
        return list_add(&transaction->changed_by_others, &transaction->arena,
                        arena_text(&transaction->arena, path))
                   ? SUBTX_OK
                   : error_memory(err);
    return error_path(err, SUBTX_CONFLICT, "conflict", path,
                      "somebody else changed %s during this transaction, so it was left alone; %s",
                      path,
                      accepts || !slot->first ? "read it again first"
                                              : "the work cannot commit, so stop and say so");
}

enum subtx_status expand_look(const struct expansion *expansion, const char *path,
                              const char *if_hash, struct observation *seen,
                              struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    TRY(claims_prepare(transaction, path, false, err));
    TRY(observe_path(&transaction->journal->tree, path, NULL, seen, err));
    TRY(observation_check_readable(seen, path, err));
    const struct state *now = &seen->version.state;
    if (if_hash)
        TRY(check_hash(path, if_hash, now, err));

    int64_t since_ns = expansion->wanted.unchanged_since_ns;
    if (since_ns != 0 && state_has_content(now) && seen->changed_ns >= since_ns)
        return error_path(err, SUBTX_CONFLICT, "conflict", path,
                          "somebody else changed %s while the command ran; run it again", path);
    return check_last_known(transaction, path, if_hash || since_ns != 0, now, err);
}

static enum subtx_status require_folder(const struct expansion *expansion, struct bytes folder,
                                        const char *needed_by, struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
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

    TRY(require_folder(expansion, path_parent(folder), needed_by, err));
    TRY(transaction_check(transaction, ACCESS_UNGUARDED, path, err));
    TRY(check_last_known(transaction, path, false, &version_absent.state, err));
    struct step step = {.path = path,
                        .after.state = {.kind = KIND_DIRECTORY, .mode = 0777},
                        .metadata = METADATA_INHERITED,
                        .implied = true};
    return queue_add(transaction, &step, err);
}

enum subtx_status expand_parents(const struct expansion *expansion, const char *path,
                                 struct subtx_error *err)
{
    return require_folder(expansion, path_parent(bytes_of(path)), path, err);
}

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
    TRY(path_clean(NULL, path, located, err));
    return queue_publish_around(expansion->transaction, *located, err);
}

static enum subtx_status expand(const struct expansion *expansion, struct subtx_error *err)
{
    const struct subtx_change *change = &expansion->wanted.change;
    bool through = change->kind == SUBTX_KIND_WRITE || change->kind == SUBTX_KIND_MKDIR;
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *destination = NULL;
    TRY(transaction_check_cancelled(expansion->transaction, err));
    TRY(queue_publish_if_large(expansion->transaction, err));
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
    queue_begin_batch(expansion->transaction);
    enum subtx_status status = expand(expansion, err);
    if (status != SUBTX_OK)
        queue_abort_batch(expansion->transaction, err);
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
    queue_abort_batch(transaction, err);
    return status;
}

enum subtx_status subtx_transaction_change(struct subtx_transaction *transaction,
                                           const struct subtx_change *change,
                                           struct subtx_error *err)
{
    TRY(subtx_transaction_flush(transaction, err));
    TRY(subtx_transaction_queue(transaction, change, err));
    return subtx_transaction_flush(transaction, err);
}
