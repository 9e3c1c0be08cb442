#include "engine/cli/foreground.h"
#include "engine/cli/help.h"
#include "engine/cli/parse.h"
#include "engine/cli/signals.h"
#include "engine/request/cure.h"
#include "engine/request/projects.h"
#include "engine/verbs/common/pager.h"
#include "engine/verbs/common/terminal.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    EXIT_STILL_RUNNING = 124,
};

static enum subtx_status call_verb(struct invocation *invocation, struct result *result,
                                   struct subtx_error *err)
{
    const struct verb *verb = invocation->command;
    int64_t now_ms = clock_monotonic_ms();
    struct call call = {
        .front = FRONT_COMMAND_LINE,
        .arguments = invocation->arguments,
        .project = &invocation->request,
        .arena = &invocation->request.arena,
        .deadline_ms = now_ms + arguments_wait_ms(invocation->arguments, INT64_MAX - now_ms),
        .config = &invocation->config,
        .in_words = !invocation->json,
        .quiet = invocation->quiet,
        .catch_signals = signals_cancel,
        .context = invocation,
    };
    if (verb->prepare) {
        TRY(verb_prepare(verb, &call, &invocation->request, err));
        TRY(projects_fit_request(&invocation->request, err));
        return foreground_run(&call, result, err);
    }
    if (verb->pages && !invocation->json && !invocation->no_pager)
        pager_allow();
    TRY(verb->handle(&call, result, err));
    if (result->value && invocation->json)
        print_json(result->value);
    else if (result->value && !json_is_whole(result->value))
        print_note_no_memory();
    else if (result->value && verb->show)
        verb->show(&call, result->value);
    return SUBTX_OK;
}

static enum subtx_status obey(char *const *words, struct invocation *invocation,
                              struct result *result, struct subtx_error *err)
{
    TRY(invocation_parse(words, invocation, err));
    if (invocation->help) {
        help_print(invocation, STDOUT_FILENO);
    } else if (invocation->version && invocation->json) {
        AUTO_JSON cJSON *document = cJSON_CreateObject();
        json_add_string(document, "version", subtx_version());
        print_json(document);
    } else if (invocation->version) {
        print_format(STDOUT_FILENO, STYLE_PLAIN, "subtx %s\n", subtx_version());
    } else {
        return call_verb(invocation, result, err);
    }
    return SUBTX_OK;
}

static int refuse(const struct invocation *invocation, const struct subtx_error *error)
{
    AUTO_JSON cJSON *refusal = refusal_json(error);
    if (invocation->json)
        print_json(refusal);
    else
        print_problem(error_with_cure(error).message);
    if (error->status == SUBTX_TIMEOUT && invocation->command &&
        invocation->command->role == ROLE_WAITS)
        return EXIT_STILL_RUNNING;
    if (invocation->command && invocation->command->is_hook)
        return EXIT_FAILURE;
    return error->status == SUBTX_DAMAGED ? EXIT_UNRECOVERED : EXIT_REFUSED;
}

/* The status of a change stands whatever became of its report; that of a listing does not. */
static int check_output(const struct invocation *invocation, const struct result *result)
{
    if (!print_output_is_lost())
        return (int)result->exit_status;
    print_format(STDERR_FILENO, STYLE_PLAIN, "subtx: cannot write the output: %s\n",
                 strerror(print_output_error()));
    const struct verb *verb = invocation->command;
    bool has_outcome = result->value &&
                       (verb->effect != EFFECT_READS || verb->role == ROLE_WAITS) &&
                       !json_member(invocation->arguments, "dry_run");
    return result->exit_status == EXIT_DONE && !has_outcome ? EXIT_REFUSED
                                                            : (int)result->exit_status;
}

int main(int argc, char **argv)
{
    if (os_fill_standard_descriptors() < 0)
        return EXIT_REFUSED;
    AUTO(invocation_release) struct invocation invocation = {0};
    signals_prepare(&invocation.json);
    if (argc < 2) {
        help_print(&invocation, STDERR_FILENO);
        return EXIT_REFUSED;
    }
    struct subtx_error err;
    AUTO(result_release) struct result result = {0};
    enum subtx_status status = obey(argv + 1, &invocation, &result, &err);
    pager_finish();
    return status == SUBTX_OK ? check_output(&invocation, &result) : refuse(&invocation, &err);
}
