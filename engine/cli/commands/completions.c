#include "engine/cli/describe/completion.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

#include <string.h>

static const struct flag parameters[] = {{ARGUMENT("shell", TEXT, REQUIRED)}, {0}};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *shell = argument_text(call, "shell");
    AUTO(buffer_release) struct buffer script = {0};
    if (strcmp(shell, "bash") == 0)
        completion_write_bash(&script);
    else if (strcmp(shell, "zsh") == 0)
        completion_write_zsh(&script);
    else if (strcmp(shell, "fish") == 0)
        completion_write_fish(&script);
    else
        return error_set(err, SUBTX_INVALID, "usage",
                         "there are completions for bash, zsh and fish, not for `%.200s`", shell);

    result->value = cJSON_CreateObject();
    json_add_buffer(result->value, "script", &script);
    return json_check(result->value, err);
}

static void show(const struct call *call, const cJSON *document)
{
    (void)call;
    print_raw(STDOUT_FILENO, bytes_of(json_string(document, "script")));
}

const struct verb verb_completions = {
    .name = "completions",
    .group = GROUP_SETUP,
    .order = 90,
    .synopsis = "bash|zsh|fish",
    .summary = "print a shell's completion script",
    .description = "Prints the script that completes subtx's commands and flags. Installing subtx "
                   "puts these where the shells look; this is for a copy that is not installed.",
    .examples = {"source <(subtx completions bash)", "source <(subtx completions zsh)",
                 "subtx completions fish | source"},
    .skips_config = true,
    .parameters = parameters,
    .effect = EFFECT_READS,
    .handle = handle,
    .show = show,
};
