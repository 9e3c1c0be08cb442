#include "engine/text/codec.h"
#include "engine/text/space.h"
#include "engine/vendor/vendors.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

static const struct flag parameters[] = {
    {ARGUMENT("instruction", TEXT, REQUIRED), .required = true,
     .tool_help = "The whole task; the child sees nothing of your conversation"},
    {SCOPE_ROW(SCOPE_FORM ". `all` is write and delete; {} is read-only"), .required = true},
    {TOOL_ONLY("max-steps", COUNT, "Model requests (12)")},
    {VERIFY_ROW},
    {BACKGROUND_ROW},
    {TOOL_ONLY("name", TEXT,
               "Make a background teammate that keeps its conversation for `task_send`")},
    {TOOL_ONLY("team", TEXT, "The teammate's")},
    {DRY_RUN_ROW},
    {REVIEW_ROW},
    {LIVE_ROW},
    {0},
};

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

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    request->kind = REQUEST_RUN;
    if (call->front == FRONT_COMMAND_LINE && json_string_is(call->arguments, "instruction", "-"))
        return read_instruction(request, err);
    request->instruction = argument_copy(call, "instruction", request);
    if (call->front != FRONT_MCP)
        return SUBTX_OK;
    if (!request->model) {
        error_fill(err, SUBTX_INVALID, "no_model", NULL,
                   "this server has no model, so it cannot delegate; the user can add "
                   "--model PROTOCOL/NAME to `subtx mcp`, or set SUBTX_MODEL. Meanwhile do "
                   "the work with `apply` and `exec`");
        return vendors_suggest(request->root, err);
    }
    /* Some models give every optional argument, and leave it empty. */
    if (!text_is_blank(argument_text(call, "name")))
        request->name = argument_copy(call, "name", request);
    if (!text_is_blank(argument_text(call, "team")))
        request->team = argument_copy(call, "team", request);
    if (request->team && !request->name)
        return error_set(err, SUBTX_INVALID, "invalid_argument", "`team` needs a `name`");
    request->background |= request->name != NULL;
    uint64_t steps = (uint64_t)json_integer(call->arguments, "max_steps", 0);
    if (steps > 0 && (request->max_steps == 0 || steps < request->max_steps))
        request->max_steps = steps;
    return SUBTX_OK;
}

const struct verb verb_run = {
    .parameters = parameters,
    .prepare = prepare,
    .name = "run",
    .group = GROUP_WORK,
    .order = 10,
    .synopsis = "[FLAGS] --model PROTOCOL/NAME INSTRUCTION|-",
    .summary = "give a task to a child agent, as one transaction",
    .description =
        "Gives a task to a child agent that works on a draft of the project, inside the scope. If "
        "the child finishes, its changes land, merged with edits made meanwhile; otherwise none "
        "do. With no scope the child can only read. With `-` the instruction comes from standard "
        "input.\n\n"
        "Keys come from OPENAI_API_KEY and ANTHROPIC_API_KEY, and go only to their vendors; for "
        "another server, see --key-env.\n\n"
        "The child's prompt has the first 32 KiB of the project's AGENTS.md. It can delegate a "
        "part of its scope to a nested child, which shares its time and tokens; if that one fails, "
        "only its changes are taken back.",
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
    .effect = EFFECT_REPLACES,
    .tool = {.name = "delegate",
             .order = 10,
             .reach = REACH_ASKS_MODEL,
             .description =
                 "Have a child agent do a task in a draft, which lands only if it finishes and "
                 "`verify` passes. Trust `outcome` and `reason`, not its `reply`. Several may run "
                 "at once. If `status` is \"running\", call `task_wait`."},
};
