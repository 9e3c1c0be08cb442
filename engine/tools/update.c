#include "engine/tools/update.h"

#include "engine/text/edit.h"
#include "engine/tools/reader.h"

#include <errno.h>
#include <inttypes.h>

void update_release(struct update *update)
{
    opened_file_release(&update->file);
    buffer_release(&update->contents);
}

static struct hash known_hash(struct tool_call *call, const char *path)
{
    const struct hash *given = &call->arguments.if_hash;
    return hash_is_set(given) ? *given : seen_hash(call->seen, path);
}

/* `actual` is zero if the file is absent. */
static enum subtx_status compare(struct tool_call *call, const char *path, struct hash actual,
                                 struct subtx_error *err)
{
    struct hash known = known_hash(call, path);
    if (!hash_is_set(&known) || hash_equal(&known, &actual))
        return SUBTX_OK;
    if (hash_is_set(&call->arguments.if_hash))
        return error_path(err, SUBTX_CONFLICT, "stale", path,
                          "%s %s `if_hash`; read it again, and work from what is there now",
                          call_show(call, path),
                          hash_is_set(&actual) ? "does not match" : "is absent, so cannot match");
    return error_path(err, SUBTX_CONFLICT, "stale", path,
                      "%s has %s since you last read it; read it again, and work from what is "
                      "there now",
                      call_show(call, path), hash_is_set(&actual) ? "changed" : "been deleted");
}

enum subtx_status update_open(struct tool_call *call, struct update *update,
                              struct subtx_error *err)
{
    const char *path = call->arguments.path;
    enum subtx_status status =
        transaction_open_file(call->transaction, path, INTENT_UPDATE, &update->file, err);
    update->path = update->file.path;
    if (status != SUBTX_NOT_FOUND)
        return status;
    TRY(call_resolve(call, path, FOLLOW_ALL, &update->path, err));
    TRY(compare(call, update->path, (struct hash){0}, err));
    return error_path(err, SUBTX_NOT_FOUND, "not_found", update->path,
                      "%s does not exist; find the file with `list`, or create it with `write`",
                      call_show(call, update->path));
}

enum subtx_status update_load(struct tool_call *call, struct update *update,
                              struct subtx_error *err)
{
    int rc = -EFBIG;
    if (update->file.size <= TEXT_LIMIT_BYTES)
        rc = os_read_all(update->file.fd, TEXT_LIMIT_BYTES, &update->contents);
    if (rc == -EFBIG)
        return call_blame(call, update->path, text_too_large(err), err);
    if (rc < 0)
        return error_io(err, rc, "read", update->path);
    update->hash = hash_of(buffer_bytes(&update->contents));
    return compare(call, update->path, update->hash, err);
}

enum subtx_status update_verify(struct tool_call *call, const struct opened_file *file,
                                struct hash *hash, struct subtx_error *err)
{
    *hash = known_hash(call, file->path);
    if (!hash_is_set(hash))
        return SUBTX_OK;
    struct hash actual = {0};
    TRY(reader_hash_file(call, file, &actual, err));
    return compare(call, file->path, actual, err);
}

/* Whether the caller knows, or answers for, all that the file holds. */
static bool is_known_whole(struct tool_call *call, const struct update *update)
{
    return call->options->caller == TOOLBOX_PERSON || hash_is_set(&call->arguments.if_hash) ||
           update->file.fd < 0 || update->file.size == 0 || seen_is_whole(call->seen, update->path);
}

enum subtx_status update_check_read(struct tool_call *call, const struct update *update,
                                    struct subtx_error *err)
{
    if (is_known_whole(call, update))
        return SUBTX_OK;
    seen_mark_refused(call->seen, update->path);
    return error_path(
        err, SUBTX_CONFLICT, "unread", update->path,
        "you have not read %s to its end, so replacing it could lose lines; change "
        "it with `edit`, or `read` it from offset %" PRIu64 " first%s",
        call_show(call, update->path), seen_first_unread_line(call->seen, update->path),
        call->options->mode == TOOLBOX_BATCH ? " and give its hash as `if_hash`" : "");
}

enum subtx_status update_save(struct tool_call *call, struct update *update, struct bytes contents,
                              struct subtx_error *err)
{
    bool exists = update->file.fd >= 0;
    if (exists && !hash_is_set(&update->hash))
        TRY(update_verify(call, &update->file, &update->hash, err));
    buffer_release(&update->contents);

    struct hash_text before = hash_format(&update->hash);
    struct subtx_change change = {
        .kind = SUBTX_KIND_WRITE,
        .path = call->arguments.path,
        .content = contents.data,
        .content_size = contents.size,
        .if_hash = hash_is_set(&update->hash) ? before.text : NULL,
        .flags = exists ? 0 : SUBTX_CHANGE_CREATE,
    };
    if (call->arguments.executable == BOOLEAN_TRUE)
        change.flags |= SUBTX_CHANGE_EXECUTABLE;
    else if (call->arguments.executable == BOOLEAN_FALSE)
        change.flags |= SUBTX_CHANGE_NOT_EXECUTABLE;

    struct hash after = hash_of(contents);
    bool whole = is_known_whole(call, update);
    if (whole)
        buffer_printf(&call->result, " [hash %s]", hash_format(&after).text);
    TRY(call_change(call, change, err));
    seen_record(call->seen, update->path, after);
    if (whole)
        seen_mark_whole(call->seen, update->path);
    return SUBTX_OK;
}
