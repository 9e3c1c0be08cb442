#include "journal/transaction/expand_remove.h"

#include "journal/model/manifest.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/claims.h"
#include "journal/transaction/log.h"

#include <errno.h>
#include <string.h>

static enum subtx_status list_folder(const struct subtx_transaction *transaction, const char *path,
                                     struct arena *arena, struct list *entries,
                                     struct subtx_error *err)
{
    TRY(transaction_check_cancelled(transaction, err));
    int rc = tree_list(&transaction->journal->tree, path, arena, entries);
    return rc < 0 ? error_io(err, rc, "list", path) : SUBTX_OK;
}

static enum subtx_status absent(const char *path, struct subtx_error *err)
{
    return error_path(err, SUBTX_NOT_FOUND, "not_found", path,
                      "%s does not exist; list its folder to see what does", path);
}

static enum subtx_status delete_tree(const struct expansion *expansion, const char *path,
                                     const char *if_hash, struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    struct observation seen;
    TRY(transaction_check(transaction, ACCESS_DELETE, path, err));
    TRY(expand_look(expansion, path, if_hash, &seen, err));
    if (seen.version.state.kind == KIND_ABSENT)
        return absent(path, err);
    TRY(observation_check_replaceable(&seen, path, err));

    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    if (seen.version.state.kind == KIND_DIRECTORY)
        TRY(list_folder(transaction, path, &arena, &entries, err));
    if (entries.count > 0 && !(expansion->wanted.change.flags & SUBTX_CHANGE_RECURSIVE))
        return error_path(err, SUBTX_INVALID, "not_empty", path,
                          "the folder %s is not empty; set `recursive` to delete all that is in it",
                          path);
    for (size_t i = 0; i < entries.count; i++) {
        const char *inside = NULL;
        TRY(path_join_bounded(&arena, path, ((const struct os_entry *)entries.items[i])->name,
                              &inside, err));
        TRY(delete_tree(expansion, inside, NULL, err));
    }
    struct step step = {.path = path, .before = seen.version};
    return queue_add(transaction, &step, err);
}

enum subtx_status expand_delete(const struct expansion *expansion, const char *path,
                                struct subtx_error *err)
{
    return delete_tree(expansion, path, expansion->wanted.change.if_hash, err);
}

static enum kind kind_of(mode_t type)
{
    return S_ISREG(type)   ? KIND_FILE
           : S_ISLNK(type) ? KIND_LINK
           : S_ISDIR(type) ? KIND_DIRECTORY
                           : KIND_OPAQUE;
}

static enum subtx_status check_inside(const struct subtx_transaction *transaction,
                                      const char *source, const char *destination, size_t top_size,
                                      struct buffer *manifest, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    TRY(list_folder(transaction, source, &arena, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *from = NULL;
        const char *to = NULL;
        TRY(path_join_bounded(&arena, source, entry->name, &from, err));
        TRY(path_join_bounded(&arena, destination, entry->name, &to, err));
        TRY(transaction_check_carried(transaction, from, to, err));
        manifest_add(manifest, (struct manifest_entry){kind_of(entry->type), from + top_size + 1});
        if (S_ISDIR(entry->type))
            TRY(check_inside(transaction, from, to, top_size, manifest, err));
    }
    return manifest->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status expand_check_folder_move(const struct subtx_transaction *transaction,
                                           const char *source, const char *destination,
                                           struct buffer *manifest, struct subtx_error *err)
{
    return check_inside(transaction, source, destination, strlen(source), manifest, err);
}

/* A new folder like the old, a move for each thing in it, and the old one's removal. */
static enum subtx_status move_piecemeal(const struct expansion *expansion, const char *source,
                                        const char *destination, struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    struct observation seen;
    struct capture capture = {0};
    enum subtx_status status =
        observe_path(&transaction->journal->tree, source, &capture, &seen, err);
    AUTO(buffer_release) struct buffer attributes = capture.attributes;
    TRY(status);
    TRY(observation_check_readable(&seen, source, err));
    if (seen.version.state.kind == KIND_ABSENT)
        return absent(source, err);
    if (seen.version.state.kind != KIND_DIRECTORY) {
        struct step move = {.path = source, .destination = destination, .before = seen.version};
        move.after = move.before;
        return queue_add(transaction, &move, err);
    }

    TRY(observation_check_replaceable(&seen, source, err));
    struct step make = {.path = destination, .after.state = seen.version.state, .implied = true};
    if (attributes.size > 0)
        TRY(new_blobs_add(&transaction->blobs, buffer_bytes(&attributes),
                          &make.after.state.attributes, err));
    TRY(queue_add(transaction, &make, err));

    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    TRY(list_folder(transaction, source, &arena, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        const char *from = NULL;
        const char *to = NULL;
        TRY(path_join_bounded(&arena, source, name, &from, err));
        TRY(path_join_bounded(&arena, destination, name, &to, err));
        TRY(move_piecemeal(expansion, from, to, err));
    }
    struct step remove = {.path = source, .before = seen.version, .implied = true};
    return queue_add(transaction, &remove, err);
}

static enum subtx_status move_folder(const struct expansion *expansion, struct step *step,
                                     struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    AUTO(buffer_release) struct buffer manifest = {0};
    TRY(expand_check_folder_move(transaction, step->path, step->destination, &manifest, err));
    /* overlayfs cannot rename a folder of a lower layer, and only trying tells which those are. */
    bool try_now = transaction->journal->tree.overlay;
    if (try_now)
        TRY(queue_publish(transaction, err));
    if (manifest.size > 0)
        TRY(new_blobs_add(&transaction->blobs, buffer_bytes(&manifest), &step->manifest, err));
    if (!try_now)
        return queue_add(transaction, step, err);

    void *only = step;
    enum subtx_status status =
        log_publish(transaction, &(struct list){&only, 1, 1}, claims_save, err);
    if (status != SUBTX_IO || err->system_error != EXDEV)
        return status;
    return move_piecemeal(expansion, step->path, step->destination, err);
}

enum subtx_status expand_move(const struct expansion *expansion, const char *source,
                              const char *destination, struct subtx_error *err)
{
    struct observation moved;
    struct observation target;
    TRY(transaction_check_move(expansion->transaction, source, destination, err));
    TRY(expand_look(expansion, source, expansion->wanted.change.if_hash, &moved, err));
    if (moved.version.state.kind == KIND_ABSENT)
        return absent(source, err);
    TRY(expand_look(expansion, destination, NULL, &target, err));
    if (target.version.state.kind != KIND_ABSENT)
        return error_path(
            err, SUBTX_INVALID, "exists", destination,
            "%s exists already, and a move never overwrites; give the whole new path, "
            "or delete what is there first",
            destination);
    if (path_within(destination, source))
        return error_path(err, SUBTX_INVALID, "invalid_argument", destination,
                          "%s cannot move into itself; move it through another name", source);
    TRY(queue_add_parents(expansion->transaction, destination, err));

    struct step step = {.path = source, .destination = destination, .before = moved.version};
    step.after = step.before;
    return moved.version.state.kind == KIND_DIRECTORY
               ? move_folder(expansion, &step, err)
               : queue_add(expansion->transaction, &step, err);
}
