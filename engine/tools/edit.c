/* edit.c: the `edit` tool. */
#include "engine/text/edit.h"
#include "engine/tools/update.h"

static enum subtx_status check(const struct arguments *arguments, struct subtx_error *err)
{
    if (!*arguments->old)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`old` is empty; to insert, put neighbouring text in both `old` and "
                         "`new`, and to create or fill a file use `write`");
    return SUBTX_OK;
}

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    AUTO(update_release) struct update update = UPDATE_NONE;
    TRY(update_open(call, &update, err));
    TRY(update_load(call, &update, err));

    const struct arguments *arguments = &call->arguments;
    struct text_edit edit = {
        .old = bytes_of(arguments->old),
        .new = bytes_of(arguments->new),
        .all = arguments->all == BOOLEAN_TRUE,
        .encoding = arguments->encoding,
    };
    AUTO(buffer_release) struct buffer contents = {0};
    struct text_edited edited = {0};
    struct bytes before = buffer_bytes(&update.contents);
    TRY(call_blame(call, update.path, text_edit(before, &edit, &contents, &edited, err), err));

    const char *shown = call_show(call, update.path);
    if (bytes_equal(before, buffer_bytes(&contents))) {
        buffer_printf(&call->result, "%s is unchanged: `new` gives the same bytes as `old`.",
                      shown);
        return SUBTX_OK;
    }
    if (edited.count == 1)
        buffer_printf(&call->result, "Edited %s at line %zu.", shown, edited.first_line);
    else
        buffer_printf(&call->result, "Edited %s in %zu places, the first at line %zu.", shown,
                      edited.count, edited.first_line);
    return update_save(call, &update, buffer_bytes(&contents), err);
}

static const struct parameter parameters[] = {
    PARAMETER(path, PATH, REQUIRED, "The file, relative to the project root"),
    PARAMETER(old, TEXT, REQUIRED, "The exact text to replace, without line numbers"),
    PARAMETER(new, TEXT, REQUIRED, "What to put in its place, literally; empty to remove it"),
    PARAMETER(all, BOOLEAN, OPTIONAL, "Replace every occurrence"),
    ENCODING_PARAMETER,
    IF_HASH_PARAMETER,
    {0},
};

const struct tool tool_edit = {
    .info.name = "edit",
    .info.description =
        "Replace text in a file. `old` must match exactly, whitespace included, and occur once "
        "unless `all` is set: keep it short, with just enough context to be unique. Use \\n for "
        "line breaks whatever the file has. Calls run in order, so make all your edits in one "
        "turn; there is no need to read the file again afterwards.",
    .info.changes = true,
    .parameters = parameters,
    .need = TOOL_NEEDS_WRITE,
    .check = check,
    .perform = perform,
};
