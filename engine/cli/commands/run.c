#include "engine/cli/foreground.h"
#include "engine/cli/print.h"
#include "engine/text/codec.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

static enum subtx_status read_instruction(struct request *request, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer text = {0};
    int rc = os_read_all(STDIN_FILENO, JSON_MAX_BYTES, &text);
    if (rc == -EFBIG)
        return error_set(err, SUBTX_LIMIT, "too_large",
                         "the instruction is over the limit of 64 MiB; put the material in a file "
                         "of the project and name it");
    if (rc < 0)
        return error_io(err, rc, "read", "the instruction");

    AUTO(buffer_release) struct buffer view = {0};
    size_t undecodable = codec_decode_whole(buffer_bytes(&text), &view);
    if (view.failed)
        return error_memory(err);
    if (strlen(buffer_text(&view)) != view.size)
        return error_set(err, SUBTX_INVALID, "usage",
                         "the instruction holds a NUL byte; give it as UTF-8 text");
    /* No refusal, since a piped log is still of use with a stray byte in it. */
    if (undecodable > 0)
        print_format(STDERR_FILENO, STYLE_WARNING,
                     "The instruction is not all UTF-8: the child sees U+FFFD in %zu place%s.\n",
                     undecodable, undecodable == 1 ? "" : "s");
    request->instruction = arena_text(&request->arena, buffer_text(&view));
    return request->instruction ? SUBTX_OK : error_memory(err);
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    struct request *request = &invocation->request;
    request->instruction = invocation_argument(invocation, 0);
    if (strcmp(request->instruction, "-") == 0)
        TRY(read_instruction(request, err));
    return foreground_run(invocation, REQUEST_RUN, err);
}

const struct command command_run = {
    .name = "run",
    .group = GROUP_WORK,
    .order = 10,
    .synopsis = "[FLAGS] --model PROTOCOL/NAME INSTRUCTION|-",
    .summary = "give a task to a child agent, as one transaction",
    .description =
        "Gives a task to a child agent that works in the project, inside the scope. If the child "
        "finishes, its changes are committed; otherwise they are all taken back. With no scope the "
        "child can only read. With `-` the instruction comes from standard input.\n\n"
        "Keys come from OPENAI_API_KEY and ANTHROPIC_API_KEY, and go only to their vendors; for "
        "another server, see --key-env.",
    .examples =
        {
            "subtx run --scope src --model openai-responses/gpt-6.1-sol \"fix foo\"",
            "subtx run --model anthropic/claude-sonnet-4-5 \"where is the config parsed?\"",
            "subtx run --write 'docs/**/*.md' --dry-run - < task.txt",
            "subtx run --scope . --model openai/qwen3 \\\n"
            "      --base-url http://localhost:11434/v1 \"fix the typos\"",
        },
    .request_flags = {&request_scope_flags, &request_model_flags, &request_transaction_flags,
                      &request_command_flags, &request_background_flags, &request_teammate_flags},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
