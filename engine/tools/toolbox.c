#include "engine/tools/toolbox.h"

#include "engine/json/print.h"
#include "engine/text/name.h"
#include "engine/tools/call.h"
#include "journal/base/utf8.h"

#include <string.h>

enum {
    DESCRIBED_WORD_BYTES = 120,
};

/* Each is in the file of its name. */
extern const struct tool tool_read, tool_list, tool_search, tool_write, tool_edit, tool_delete,
    tool_move, tool_mkdir;

static const struct tool *const tools[] = {
    &tool_read, &tool_list,   &tool_search, &tool_write,
    &tool_edit, &tool_delete, &tool_move,   &tool_mkdir,
};

struct toolbox {
    struct subtx_transaction *transaction;
    struct toolbox_options options;
    struct seen seen;
};

static const struct tool *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(tools[i]->info.name, name) == 0)
            return tools[i];
    return NULL;
}

const struct tool_info *tool_at(size_t index)
{
    return index < COUNT_OF(tools) ? &tools[index]->info : NULL;
}

const struct tool_info *tool_find(const char *name)
{
    const struct tool *tool = find(name);
    return tool ? &tool->info : NULL;
}

const char *tool_schema(const struct tool_info *tool, struct arena *arena)
{
    AUTO_JSON cJSON *schema = arguments_schema(((const struct tool *)tool)->parameters);
    return json_print_in(arena, schema);
}

static enum subtx_status parse(const char *name, const cJSON *object, struct arena *arena,
                               const struct tool **found, struct arguments *arguments,
                               struct subtx_error *err)
{
    const struct tool *tool = find(name);
    if (!tool) {
        AUTO(buffer_release) struct buffer names = {0};
        for (size_t i = 0; i < COUNT_OF(tools); i++)
            buffer_printf(&names, "%s%s", i ? ", " : "", tools[i]->info.name);
        return error_set(err, SUBTX_INVALID, "unknown_tool",
                         "there is no tool `%.80s`; the file tools are %s", name,
                         buffer_text(&names));
    }
    TRY(arguments_parse(name, tool->parameters, object, arena, arguments, err));
    if (tool->check)
        TRY(tool->check(arguments, err));
    if (!arguments->path)
        arguments->path = ".";
    *found = tool;
    return SUBTX_OK;
}

enum subtx_status tool_target(const char *name, const cJSON *arguments, struct arena *arena,
                              struct tool_target *target, struct subtx_error *err)
{
    const struct tool *tool = NULL;
    struct arguments parsed = {0};
    TRY(parse(name, arguments, arena, &tool, &parsed, err));
    *target = (struct tool_target){tool->need, parsed.path, parsed.destination};
    return SUBTX_OK;
}

static void describe_word(const char *lead, const char *word, struct buffer *line)
{
    if (!word || !*word)
        return;
    AUTO(arena_release) struct arena arena = {0};
    struct bytes start = utf8_cut(bytes_of(word), DESCRIBED_WORD_BYTES);
    const char *cut = arena_bytes(&arena, start);
    const char *path = cut ? name_parse(&arena, cut) : NULL;
    const char *shown = path ? name_show(&arena, path, NAME_IN_LINE) : NULL;
    buffer_printf(line, "%s%s%s", lead, shown ? shown : "", word[start.size] ? "..." : "");
}

void tool_describe(const char *name, const cJSON *arguments, struct buffer *line)
{
    static const char *const parts[][2] = {
        {"pattern", " "}, {"path", " "},    {"source", " "},      {"destination", " -> "},
        {"glob", " "},    {"command", " "}, {"instruction", " "},
    };
    describe_word("", name, line);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        describe_word(parts[i][1], json_string(arguments, parts[i][0]), line);
}

enum subtx_status toolbox_new(struct subtx_transaction *transaction,
                              const struct toolbox_options *options, struct toolbox **toolbox,
                              struct subtx_error *err)
{
    struct toolbox *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->transaction = transaction;
    if (options)
        made->options = *options;
    *toolbox = made;
    return SUBTX_OK;
}

void toolbox_free(struct toolbox *toolbox)
{
    if (!toolbox)
        return;
    seen_release(&toolbox->seen);
    free(toolbox);
}

void toolbox_set_caller(struct toolbox *toolbox, enum toolbox_caller caller)
{
    toolbox->options.caller = caller;
}

void toolbox_forget(struct toolbox *toolbox, const char *path)
{
    seen_forget(&toolbox->seen, path);
}

/* The journal names a path by its bytes; a model needs the form that it can give back. */
static void make_presentable(struct tool_call *call, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer message = {0};
    const char *rest = err->message;
    const char *shown = call_show(call, err->path);
    const char *path = *err->path && !strstr(rest, shown) ? strstr(rest, err->path) : NULL;
    if (path) {
        utf8_append_clean(&message, (struct bytes){rest, (size_t)(path - rest)});
        buffer_append_text(&message, shown);
        rest = path + strlen(err->path);
    }
    utf8_append_clean(&message, bytes_of(rest));
    if (message.failed || message.size == 0)
        return;
    struct bytes fitting = utf8_cut(buffer_bytes(&message), sizeof err->message - 1);
    memcpy(err->message, fitting.data, fitting.size);
    err->message[fitting.size] = '\0';
}

static void call_release(struct tool_call *call)
{
    arena_release(&call->arena);
    buffer_release(&call->result);
}

static enum subtx_status perform(struct tool_call *call, const char *name, const cJSON *arguments,
                                 struct subtx_error *err)
{
    const struct tool *tool = NULL;
    TRY(parse(name, arguments, &call->arena, &tool, &call->arguments, err));
    TRY(tool->perform(call, err));
    return call->result.failed || call->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status toolbox_call(struct toolbox *toolbox, const char *name, const cJSON *arguments,
                               struct buffer *result, struct subtx_error *err)
{
    AUTO(call_release)
    struct tool_call call = {
        .options = &toolbox->options,
        .transaction = toolbox->transaction,
        .seen = &toolbox->seen,
    };
    enum subtx_status status = perform(&call, name, arguments, err);
    if (status != SUBTX_OK) {
        make_presentable(&call, err);
        return status;
    }
    struct bytes text =
        utf8_cut(buffer_bytes(&call.result), TOOL_RESULT_LIMIT_BYTES - TOOL_RESULT_SPARE_BYTES);
    buffer_append(result, text.data, text.size);
    return SUBTX_OK;
}
