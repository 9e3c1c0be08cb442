#include "journal/transaction/expand.h"

#include "journal/draft/read.h"
#include "journal/transaction/claims.h"

#include <errno.h>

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

enum subtx_status expand_too_large(const char *path, struct subtx_error *err)
{
    return error_path(err, SUBTX_LIMIT, "file_too_large", path,
                      "%s would be larger than the limit of 1 GiB for one file; split it", path);
}

enum subtx_status expand_copy(struct subtx_transaction *transaction, int fd, const char *path,
                              struct state *state, struct subtx_error *err)
{
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(&transaction->blobs);
    struct sink sink = blob_writer_sink(&writer);
    struct os_info info;
    int rc = os_stat(fd, "", &info);
    if (rc == 0)
        rc = info.size > JOURNAL_FILE_LIMIT_BYTES ? -EFBIG : observe_content(fd, &sink, state);
    if (rc < 0)
        return rc == -EFBIG ? expand_too_large(path, err)
                            : error_io(err, rc, "keep a copy of", path);
    return blob_writer_finish(&writer, &state->content, err);
}

/* Has `seen` describe the file that the command started from, which is no longer there. */
static enum subtx_status use_saved(const struct expansion *expansion, const char *path,
                                   struct observation *seen, struct subtx_error *err)
{
    struct state *state = &seen->version.state;
    if (state->kind != KIND_FILE)
        *state = (struct state){.kind = KIND_FILE, .owner = os_user(), .group = os_group()};
    *seen = (struct observation){.version.state = *state, .names = 1, .replaceable = true};
    state->mode = expansion->wanted.base_mode & ALLPERMS;
    return expand_copy(expansion->transaction, expansion->wanted.base_fd, path, state, err);
}

enum subtx_status expand_look(const struct expansion *expansion, const char *path,
                              const char *if_hash, struct observation *seen,
                              struct subtx_error *err)
{
    struct subtx_transaction *transaction = expansion->transaction;
    TRY(claims_prepare(transaction, path, false, err));
    const struct exact_change *wanted = &expansion->wanted;
    if (wanted->change.kind == SUBTX_KIND_WRITE && wanted->base != BASE_SAVED)
        TRY(draft_observe_before(&transaction->draft, path, seen, err));
    else
        TRY(draft_view_observe(transaction->view, path, NULL, seen, err));
    TRY(observation_check_readable(seen, path, err));
    const struct state *now = &seen->version.state;
    if (if_hash)
        TRY(check_hash(path, if_hash, now, err));

    if (wanted->base == BASE_CURRENT && wanted->unchanged_since_ns != 0 && state_has_content(now) &&
        seen->changed_ns >= wanted->unchanged_since_ns)
        return error_path(err, SUBTX_CONFLICT, "conflict", path,
                          "somebody else changed %s while the command ran; run it again", path);
    if (wanted->base == BASE_SAVED)
        TRY(use_saved(expansion, path, seen, err));
    return batch_check_known(
        transaction, path,
        if_hash || wanted->unchanged_since_ns != 0 || wanted->base != BASE_CURRENT, now, err);
}
