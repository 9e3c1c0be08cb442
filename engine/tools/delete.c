/* delete.c: the `delete` tool. */
#include "engine/tools/update.h"

#include <string.h>

/* Checks each file at or under `path` that the child has seen. One that is gone cannot be lost. */
static enum subtx_status verify_seen(struct tool_call *call, const char *path, struct hash *own,
                                     struct subtx_error *err)
{
    struct list paths = {0};
    seen_list(call->seen, path, &call->arena, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
        enum subtx_status status =
            transaction_open_file(call->transaction, paths.items[i], INTENT_READ, &file, err);
        if (status == SUBTX_NOT_FOUND || status == SUBTX_INVALID || status == SUBTX_DENIED)
            continue;
        TRY(status);
        /* Otherwise deleting it and writing it anew would be the obvious answer to `unread`. */
        if (seen_is_refused(call->seen, file.path))
            return error_path(err, SUBTX_CONFLICT, "unread", file.path,
                              "you tried to replace %s without having read it to its end; `read` "
                              "it first, or change it with `edit`",
                              call_show(call, file.path));
        struct hash hash = {0};
        TRY(update_verify(call, &file, &hash, err));
        if (strcmp(file.path, path) == 0)
            *own = hash;
    }
    return SUBTX_OK;
}

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    const struct arguments *arguments = &call->arguments;
    const char *path = NULL;
    TRY(call_resolve(call, arguments->path, FOLLOW_PARENTS, &path, err));
    struct hash hash = arguments->if_hash;
    if (!hash_is_set(&hash))
        TRY(verify_seen(call, path, &hash, err));

    struct hash_text expected = hash_format(&hash);
    struct subtx_change change = {
        .kind = SUBTX_KIND_DELETE,
        .path = arguments->path,
        .if_hash = hash_is_set(&hash) ? expected.text : NULL,
        .flags = arguments->recursive == BOOLEAN_TRUE ? SUBTX_CHANGE_RECURSIVE : 0,
    };
    buffer_printf(&call->result, "Deleted %s.", call_show(call, path));
    TRY(call_change(call, change, err));
    seen_forget(call->seen, path);
    return SUBTX_OK;
}

static const struct parameter parameters[] = {
    PARAMETER(path, PATH, REQUIRED, "What to delete, relative to the project root"),
    PARAMETER(recursive, BOOLEAN, OPTIONAL, "Delete a folder with all that is in it"),
    IF_HASH_PARAMETER,
    {0},
};

const struct tool tool_delete = {
    .info.name = "delete",
    .info.description = "Delete a file, a link (never its target) or a folder. A folder that is "
                        "not empty needs `recursive`.",
    .info.changes = true,
    .parameters = parameters,
    .need = TOOL_NEEDS_DELETE,
    .perform = perform,
};
