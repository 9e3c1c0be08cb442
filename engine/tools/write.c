/* write.c: the `write` tool. */
#include "engine/text/edit.h"
#include "engine/tools/update.h"

#include <string.h>

static enum subtx_status decode_base64(const char *text, struct buffer *bytes,
                                       struct subtx_error *err)
{
    size_t length = strlen(text);
    size_t size = length / 4 * 3 + 3;
    unsigned char *room = (unsigned char *)buffer_reserve(bytes, size);
    if (!room)
        return error_memory(err);
    int variant = strchr(text, '=') ? sodium_base64_VARIANT_ORIGINAL
                                    : sodium_base64_VARIANT_ORIGINAL_NO_PADDING;
    if (sodium_base642bin(room, size, text, length, " \t\r\n", &size, NULL, variant) != 0)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`content_base64` is not valid base64; give text as `content`");
    buffer_resize(bytes, size);
    return SUBTX_OK;
}

static enum subtx_status check(const struct arguments *arguments, struct subtx_error *err)
{
    if (!arguments->content == !arguments->content_base64)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "write takes exactly one of `content` and `content_base64`");
    if (arguments->path[strlen(arguments->path) - 1] == '/')
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`path` ends in a slash; name a file, or make a folder with `mkdir`");
    if (arguments->content)
        return SUBTX_OK;
    if (arguments->encoding)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`content_base64` is written as it is, so it takes no `encoding`");
    AUTO(buffer_release) struct buffer bytes = {0};
    return decode_base64(arguments->content_base64, &bytes, err);
}

static enum subtx_status make_contents(struct tool_call *call, struct update *update,
                                       struct buffer *contents, struct subtx_error *err)
{
    const struct arguments *arguments = &call->arguments;
    if (arguments->content_base64)
        return decode_base64(arguments->content_base64, contents, err);
    if (update->file.fd >= 0 && update->file.size <= TEXT_LIMIT_BYTES)
        TRY(update_load(call, update, err));
    enum subtx_status status =
        text_rewrite(buffer_bytes(&update->contents), bytes_of(arguments->content),
                     arguments->encoding, contents, err);
    return call_blame(call, update->path, status, err);
}

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    AUTO(update_release) struct update update = UPDATE_NONE;
    AUTO(buffer_release) struct buffer contents = {0};
    enum subtx_status status = update_open(call, &update, err);
    if (status != SUBTX_OK && (status != SUBTX_NOT_FOUND || !update.path))
        return status;
    TRY(update_check_read(call, &update, err));
    TRY(make_contents(call, &update, &contents, err));
    buffer_printf(&call->result, "%s %s, %zu byte%s.", status == SUBTX_OK ? "Replaced" : "Created",
                  call_show(call, update.path), contents.size, contents.size == 1 ? "" : "s");
    return update_save(call, &update, buffer_bytes(&contents), err);
}

static const struct parameter parameters[] = {
    PARAMETER(path, PATH, REQUIRED, "The file, relative to the project root"),
    PARAMETER(content, TEXT, OPTIONAL, "The whole text, with its final newline"),
    PARAMETER(content_base64, TEXT, OPTIONAL, "Exact bytes, instead of content"),
    PARAMETER(executable, BOOLEAN, OPTIONAL,
              "Set or clear the executable bits; by default they stay"),
    ENCODING_PARAMETER,
    IF_HASH_PARAMETER,
    {0},
};

const struct tool tool_write = {
    .info.name = "write",
    .info.description = "Create a file, with any missing folders, or replace all of one that you "
                        "have read to its end. An existing file keeps "
                        "its line endings, encoding and mode. To change part of a file, use edit.",
    .info.changes = true,
    .parameters = parameters,
    .need = TOOL_NEEDS_WRITE,
    .check = check,
    .perform = perform,
};
