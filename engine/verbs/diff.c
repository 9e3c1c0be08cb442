#include "engine/request/overview.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/stat.h"
#include "engine/verbs/common/terminal.h"
#include "engine/verbs/common/withheld.h"
#include "journal/base/utf8.h"
#include "journal/interface/project.h"
#include "recover/display.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), .tool_help = "Default: the latest with changes"},
    {PATHS_ROW},
    {OPTION("stat", SWITCH, NULL, "list the changed paths with their counts of lines"),
     .tool_help = "Only line counts"},
    {.name = "offset", .type = FLAG_COUNT, PAGE_OFFSET},
    {PAGE_LIMIT_ROW},
    {0},
};

static int print_part(void *context, struct bytes part)
{
    bool *printed = context;
    *printed |= part.size > 0;
    if (!isatty(STDOUT_FILENO)) {
        print_raw(STDOUT_FILENO, part);
        /* git passes over the remark in silence. */
        if (bytes_start_with(part, bytes_of(HISTORY_LEFT_OUT)))
            print_format(STDERR_FILENO, STYLE_WARNING, "%.*s", (int)part.size, part.data);
        return -print_output_error();
    }
    AUTO(buffer_release) struct buffer shown = {0};
    display_patch(&shown, part, (struct patch_look){.colour = display_has_colour(STDOUT_FILENO)});
    print_raw(STDOUT_FILENO, buffer_bytes(&shown));
    return shown.failed ? -ENOMEM : -print_output_error();
}

static int print_stat(void *context, struct bytes lines)
{
    bool *printed = context;
    *printed |= lines.size > 0;
    print_raw(STDOUT_FILENO, lines);
    return -print_output_error();
}

static enum subtx_status print_changes(const struct call *call, struct subtx_journal *journal,
                                       const struct showing *showing, struct subtx_error *err)
{
    bool printed = false;
    enum subtx_status status =
        argument_is_true(call, "stat")
            ? stat_stream(journal, showing, &(struct sink){print_stat, &printed}, err)
            : parts_diff(journal, showing, &(struct sink){print_part, &printed}, err);
    if (status == SUBTX_OK && !printed && isatty(STDOUT_FILENO))
        print_text(STDERR_FILENO, STYLE_DIM,
                   "The transaction changed no file; `subtx log` lists the others.\n");
    /* As for every command, main() judges a failure of the output. */
    return print_output_error() ? SUBTX_OK : status;
}

static void add_patch(cJSON *document, struct bytes patch)
{
    json_add_bytes(document, "patch", patch);
    if (utf8_is_valid(patch))
        return;
    size_t size = sodium_base64_encoded_len(patch.size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = malloc(size);
    if (text)
        sodium_bin2base64(text, size, (const unsigned char *)patch.data, patch.size,
                          sodium_base64_VARIANT_ORIGINAL);
    json_add(document, "patch_base64", cJSON_CreateString(text));
}

/* Keeps only a part of what streams by. */
struct window {
    uint64_t start;
    size_t size;
    uint64_t seen;
    struct buffer *text;
};

static int take_into_window(void *context, struct bytes chunk)
{
    struct window *window = context;
    uint64_t skipped = window->start > window->seen ? window->start - window->seen : 0;
    window->seen += chunk.size;
    if (skipped < chunk.size) {
        size_t left = chunk.size - (size_t)skipped;
        size_t room = window->size - window->text->size;
        buffer_append(window->text, chunk.data + skipped, left < room ? left : room);
    }
    return 0;
}

static enum subtx_status add_page(const struct call *call, struct subtx_journal *journal,
                                  struct showing showing, cJSON *document, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer text = {0};
    size_t size = argument_page_size(call);
    struct window window = {(uint64_t)json_integer(call->arguments, "offset", 0),
                            size + PAGE_LEAST_BYTES, .text = &text};
    bool stat = argument_is_true(call, "stat");
    TRY(patch_stream_for_model(call->project, journal, stat ? stat_stream : parts_diff, showing,
                               &(struct sink){take_into_window, &window}, err));
    if (text.failed)
        return error_memory(err);
    struct bytes page = buffer_bytes(&text);
    if (page.size > size) {
        const char *line_end = memrchr(page.data, '\n', size);
        page = utf8_cut(page, line_end ? (size_t)(line_end - page.data) + 1 : size);
    }
    json_add_integer(document, "size", (int64_t)window.seen);
    if (page.size == text.size)
        json_add_null(document, "next_offset");
    else
        json_add_integer(document, "next_offset", (int64_t)(window.start + page.size));
    if (stat)
        json_add_bytes(document, "stat", page);
    else
        add_patch(document, page);
    return json_check(document, err);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = argument_text(call, "id");
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_history(call->project, &journal, err));
    if (!journal)
        return error_set(
            err, SUBTX_NOT_FOUND, call->front == FRONT_MCP ? "not_found" : "unknown_transaction",
            "there is nothing to show: subtx has no history for %s", call->project->root);
    if (!id)
        TRY(history_latest_work(journal, call->arena, &id, err));
    struct list paths = {0};
    TRY(argument_selection(call, call->arena, &paths, err));
    struct showing showing = {id, .paths = list_view(&paths)};
    if (call->in_words)
        return print_changes(call, journal, &showing, err);

    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(subtx_history_find(journal, id, &report, err));
    showing.id = report->id;
    result->value = cJSON_CreateObject();
    json_add_string(result->value, "id", report->id);
    json_add_string(result->value, "outcome", outcome_name(report->outcome));
    if (call->front == FRONT_MCP)
        return add_page(call, journal, showing, result->value, err);
    if (argument_is_true(call, "stat"))
        return stat_add_json(journal, &showing, result->value, err);
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    TRY(parts_diff(journal, &showing, &sink, err));
    add_patch(result->value, buffer_bytes(&patch));
    return json_check(result->value, err);
}

const struct verb verb_diff = {
    .parameters = parameters,
    .handle = handle,
    .name = "diff",
    .group = GROUP_HISTORY,
    .order = 40,
    .synopsis = "[--stat] [ID] [-- PATH...]",
    .summary = "show a transaction's work as a patch",
    .description = "Prints what a transaction did, whatever its outcome, as a patch that `git "
                   "apply` takes. On a terminal it is coloured, and control characters are "
                   "escaped.\n\nID may be a unique prefix. By default it is the latest "
                   "transaction that changed anything.\n\n"
                   "A patch has no place for empty folders, owners or extended attributes, which "
                   "`undo` and `redo` do restore. A file over 64 MiB is left out, with a remark.",
    .examples = {"subtx diff", "subtx diff --stat", "subtx diff -- src",
                 "subtx diff 3f9c | git apply --stat"},
    .skips_config = true,
    .pages = true,
    .effect = EFFECT_READS,
    .tool = {.name = "diff",
             .order = 90,
             .description = "Show any transaction's patch, in pages until `next_offset` is null."},
};
