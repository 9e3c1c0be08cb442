#include "journal/transaction/expand_remove.h"

#include "journal/transaction/bounds.h"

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
    /* A draft keeps a copy of each file. */
    if (transaction->draft.kept)
        TRY(batch_make_room(transaction, err));
    TRY(transaction_check(transaction, ACCESS_DELETE, path, err));
    TRY(expand_look(expansion, path, if_hash, &seen, err));
    if (seen.version.state.kind == KIND_ABSENT)
        return absent(path, err);
    TRY(observation_check_replaceable(&seen, path, err));

    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    if (seen.version.state.kind == KIND_DIRECTORY)
        TRY(transaction_list_all(transaction, path, &arena, &entries, err));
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
    struct step step = {.path = path,
                        .before = seen.version,
                        .base_unknown = expansion->wanted.base == BASE_UNKNOWN};
    return batch_add(transaction, &step, err);
}

enum subtx_status expand_delete(const struct expansion *expansion, const char *path,
                                struct subtx_error *err)
{
    return delete_tree(expansion, path, expansion->wanted.change.if_hash, err);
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
    TRY(observation_check_unmounted(&moved, source, err));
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
    TRY(batch_add_parents(expansion->transaction, destination, err));

    struct step step = {.path = source, .destination = destination, .before = moved.version};
    step.after = step.before;
    AUTO(buffer_release) struct buffer manifest = {0};
    if (moved.version.state.kind == KIND_DIRECTORY)
        TRY(transaction_check_folder_move(expansion->transaction, source, destination, &manifest,
                                          err));
    if (manifest.size > 0)
        TRY(new_blobs_add(&expansion->transaction->blobs, buffer_bytes(&manifest), &step.manifest,
                          err));
    return batch_add(expansion->transaction, &step, err);
}
