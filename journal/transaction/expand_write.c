#include "journal/transaction/expand_write.h"

#include "journal/draft/read.h"
#include "journal/transaction/claims.h"

#include <string.h>

static enum subtx_status add_content(const struct expansion *expansion, const char *path,
                                     struct state *after, struct subtx_error *err)
{
    struct new_blobs *blobs = &expansion->transaction->blobs;
    const struct exact_change *wanted = &expansion->wanted;
    if (wanted->content_fd < 0) {
        struct bytes content = {wanted->change.content, wanted->change.content_size};
        if (content.size > JOURNAL_FILE_LIMIT_BYTES)
            return expand_too_large(path, err);
        if (!content.data && content.size > 0)
            return error_path(err, SUBTX_INVALID, "invalid_argument", path,
                              "the change of %s has a content_size but no content", path);
        if (after->kind == KIND_LINK && (content.size == 0 || content.size > SUBTX_PATH_MAX ||
                                         memchr(content.data, '\0', content.size)))
            return error_path(err, SUBTX_INVALID, "invalid_argument", path,
                              "the text of the link %s must be a path", path);
        after->size = content.size;
        return new_blobs_add(blobs, content, &after->content, err);
    }

    return expand_copy(expansion->transaction, wanted->content_fd, path, after, err);
}

/* What stays of the same kind keeps its metadata; anything else gets that of a new file. */
static void choose_metadata(const struct exact_change *wanted, enum kind kind, struct step *step)
{
    struct state *after = &step->after.state;
    bool kept = step->before.state.kind == kind;
    *after = kept ? step->before.state
                  : (struct state){.kind = kind, .mode = kind == KIND_DIRECTORY ? 0777 : 0666};
    if (!kept || after->metadata != METADATA_EXACT)
        after->metadata = wanted->has_mode ? METADATA_MODE_ONLY
                          : kept           ? after->metadata
                                           : METADATA_INHERITED;
    if (kind == KIND_LINK)
        after->mode = 0;
    else if (wanted->has_mode)
        after->mode = wanted->mode & 07777;
    else if (kind == KIND_FILE && (wanted->change.flags & SUBTX_CHANGE_EXECUTABLE))
        after->mode |= (after->mode & 0444) >> 2;
    else if (kind == KIND_FILE && (wanted->change.flags & SUBTX_CHANGE_NOT_EXECUTABLE))
        after->mode &= ~0111U;
}

/* What this user cannot look at could be neither checked before a commit nor taken back. */
static enum subtx_status check_mode(const struct exact_change *wanted, const char *path,
                                    mode_t needed, struct subtx_error *err)
{
    if (!wanted->has_mode || (wanted->mode & needed) == needed || os_user() == 0)
        return SUBTX_OK;
    return error_path(err, SUBTX_DENIED, "unreadable_mode", path,
                      "mode %03o would keep the owner of %s from reading it, so the change could "
                      "not be taken back; set that mode by hand afterwards",
                      wanted->mode & 07777, path);
}

static enum subtx_status check_target(const struct expansion *expansion, const char *path,
                                      const struct observation *seen, struct subtx_error *err)
{
    const struct state *now = &seen->version.state;
    if (now->kind == KIND_DIRECTORY)
        return error_path(err, SUBTX_INVALID, "is_directory", path,
                          "%s is a folder; name a file in it", path);
    if (now->kind != KIND_ABSENT && (expansion->wanted.change.flags & SUBTX_CHANGE_CREATE))
        return error_path(err, SUBTX_CONFLICT, "exists", path,
                          "%s exists already; read it before replacing it", path);
    if (now->kind == KIND_FILE && !expansion->literal && !(now->mode & S_IWUSR))
        return error_path(err, SUBTX_DENIED, "read_only", path,
                          "%s is read-only; its owner must make it writable first", path);
    return observation_check_replaceable(seen, path, err);
}

enum subtx_status expand_write(const struct expansion *expansion, const char *path,
                               struct subtx_error *err)
{
    const struct subtx_change *change = &expansion->wanted.change;
    struct observation seen;
    TRY(transaction_check(expansion->transaction, ACCESS_WRITE, path, err));
    TRY(check_mode(&expansion->wanted, path, S_IRUSR, err));
    TRY(expand_look(expansion, path, change->if_hash, &seen, err));
    TRY(check_target(expansion, path, &seen, err));
    if (seen.version.state.kind == KIND_ABSENT)
        TRY(batch_add_parents(expansion->transaction, path, err));

    struct step step = {.path = path,
                        .before = seen.version,
                        .modified_ns = expansion->wanted.modified_ns,
                        .by_command = expansion->literal,
                        .base_unknown = expansion->wanted.base == BASE_UNKNOWN};
    choose_metadata(&expansion->wanted, change->kind == SUBTX_KIND_SYMLINK ? KIND_LINK : KIND_FILE,
                    &step);
    TRY(add_content(expansion, path, &step.after.state, err));
    return batch_add(expansion->transaction, &step, err);
}

enum subtx_status expand_mkdir(const struct expansion *expansion, const char *path,
                               struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    const struct exact_change *wanted = &expansion->wanted;
    struct observation seen;
    TRY(transaction_check(transaction, wanted->is_parent ? ACCESS_UNGUARDED : ACCESS_WRITE, path,
                          err));
    TRY(check_mode(wanted, path, S_IRUSR | S_IXUSR, err));
    TRY(claims_prepare(transaction, path, true, err));
    TRY(draft_view_observe(transaction->view, path, NULL, &seen, err));
    if (seen.opacity == OPAQUE_UNREADABLE)
        TRY(observation_check_readable(&seen, path, err));

    const struct state *now = &seen.version.state;
    bool must_be_new = wanted->change.flags & SUBTX_CHANGE_CREATE;
    if (now->kind != KIND_ABSENT && (now->kind != KIND_DIRECTORY || must_be_new))
        return error_path(err, must_be_new ? SUBTX_CONFLICT : SUBTX_INVALID, "exists", path,
                          "%s exists already%s; choose another name", path,
                          now->kind == KIND_DIRECTORY ? "" : ", and is not a folder");
    if (now->kind == KIND_DIRECTORY && (!wanted->has_mode || ((wanted->mode & 07777) == now->mode &&
                                                              now->metadata != METADATA_INHERITED)))
        return SUBTX_OK;
    if (now->kind == KIND_ABSENT)
        TRY(batch_add_parents(expansion->transaction, path, err));

    struct step step = {.path = path, .before = seen.version, .implied = wanted->is_parent};
    choose_metadata(wanted, KIND_DIRECTORY, &step);
    return batch_add(transaction, &step, err);
}
