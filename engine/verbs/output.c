#include "engine/runs/runs.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "engine/verbs/common/withheld.h"
#include "recover/display.h"

#include <poll.h>

enum {
    PIECE_BYTES = 1 << 20,
};

static const struct flag parameters[] = {
    {RUN_ID_ROW},
    {OPTION("follow", SWITCH, NULL, "go on printing until the run ends")},
    {OPTION("offset", COUNT, "N", "start at this byte (0)"), PAGE_OFFSET},
    {PAGE_LIMIT_ROW},
    {0},
};

static void print_piece(const struct run_output *piece)
{
    if (piece->from_command || !isatty(STDOUT_FILENO)) {
        print_raw(STDOUT_FILENO, buffer_bytes(&piece->text));
        return;
    }
    AUTO(buffer_release) struct buffer text = {0};
    display_text(&text, buffer_bytes(&piece->text));
    print_raw_buffer(STDOUT_FILENO, &text);
}

/* Pauses, and says whether anybody still reads: `| head` should not wait for the next line. */
static bool pause_while_read(void)
{
    return poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, RUNS_POLL_MS) <= 0;
}

static enum subtx_status give_page(const struct call *call, const char *id, uint64_t offset,
                                   struct result *result, struct subtx_error *err)
{
    AUTO(run_output_release) struct run_output page = {0};
    TRY(runs_output(call->project, id, offset, argument_page_size(call), &page, err));
    bool fenced = false;
    TRY(run_was_fenced(call->project, id, &fenced, err));
    if (!fenced && page.size > 0) {
        buffer_resize(&page.text, 0);
        buffer_append_text(&page.text, WITHHELD_NOTICE);
        page.complete = true;
    }
    result->value = run_output_json(id, &page);
    return json_check(result->value, err);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = NULL;
    TRY(argument_run(call, &id, err));
    uint64_t offset = (uint64_t)json_integer(call->arguments, "offset", 0);
    if (call->front == FRONT_MCP)
        return give_page(call, id, offset, result, err);
    AUTO(buffer_release) struct buffer whole = {0};
    while (!print_output_error()) {
        AUTO(run_output_release) struct run_output piece = {0};
        TRY(runs_output(call->project, id, offset, PIECE_BYTES, &piece, err));
        if (call->in_words)
            print_piece(&piece);
        else
            buffer_append(&whole, piece.text.data, piece.text.size);
        offset = piece.next_offset;
        if (offset < piece.size ||
            (argument_is_true(call, "follow") && !piece.complete && pause_while_read()))
            continue;
        struct run_output all = piece;
        all.text = whole;
        if (call->in_words)
            break;
        result->value = run_output_json(id, &all);
        return json_check(result->value, err);
    }
    return SUBTX_OK;
}

const struct verb verb_output = {
    .parameters = parameters,
    .handle = handle,
    .name = "output",
    .group = GROUP_BACKGROUND,
    .order = 30,
    .synopsis = "ID [--follow]",
    .summary = "print what a background run has printed",
    .description = "Prints the run's output so far: a command's standard output and standard "
                   "error, or what a child said and called.\n\n"
                   "A run keeps the first 64 MiB of its output.",
    .examples = {"subtx output last", "subtx output 3f9a --follow"},
    .skips_config = true,
    .effect = EFFECT_READS,
    .tool = {.name = "task_output",
             .order = 190,
             .description = "Read a run's output so far, in pages."},
};
