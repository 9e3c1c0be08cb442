#include "engine/cli/print.h"
#include "engine/runs/runs.h"
#include "recover/display.h"

#include <poll.h>

enum {
    PIECE_BYTES = 1 << 20,
};

struct output_flags {
    bool follow;
    uint64_t offset;
};

static const struct flag flags[] = {
    {FLAG("follow", FLAG_SWITCH, struct output_flags, follow, NULL,
          "go on printing until the run ends")},
    {FLAG("offset", FLAG_COUNT, struct output_flags, offset, "N", "start at this byte (0)"),
     .allows_zero = true},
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
    print_raw(STDOUT_FILENO, buffer_bytes(&text));
}

/* Gives `last` the text of all the pieces. */
static void print_whole(const char *id, struct buffer *text, struct run_output *last)
{
    buffer_release(&last->text);
    last->text = *text;
    *text = (struct buffer){0};
    AUTO(buffer_release) struct buffer json = {0};
    run_output_put_json(&json, id, last);
    print_json(&json);
}

/* Pauses, and says whether anybody still reads: `| head` should not wait for the next line. */
static bool pause_while_read(void)
{
    return poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, RUNS_POLL_MS) <= 0;
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const struct output_flags *given = invocation->flags;
    struct request *project = &invocation->request;
    const char *id = NULL;
    TRY(runs_identify(project, invocation_argument(invocation, 0), &project->arena, &id, err));
    AUTO(buffer_release) struct buffer whole = {0};
    for (uint64_t offset = given->offset; !print_output_error();) {
        AUTO(run_output_release) struct run_output piece = {0};
        TRY(runs_output(project, id, offset, PIECE_BYTES, &piece, err));
        if (invocation->json)
            buffer_append(&whole, piece.text.data, piece.text.size);
        else
            print_piece(&piece);
        offset = piece.next_offset;
        if (offset < piece.size || (given->follow && !piece.complete && pause_while_read()))
            continue;
        if (invocation->json)
            print_whole(id, &whole, &piece);
        break;
    }
    return SUBTX_OK;
}

const struct command command_output = {
    .name = "output",
    .group = GROUP_BACKGROUND,
    .order = 30,
    .synopsis = "ID [--follow]",
    .summary = "print what a background run has printed",
    .description = "Prints the run's output so far: a command's standard output and standard "
                   "error, or what a child said and called.",
    .examples = {"subtx output last", "subtx output 3f9a --follow"},
    .flags = flags,
    .flags_size = sizeof(struct output_flags),
    .min_arguments = 1,
    .max_arguments = 1,
    .skips_config = true,
    .run = run,
};
