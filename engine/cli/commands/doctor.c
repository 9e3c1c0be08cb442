#include "engine/cli/print.h"
#include "engine/json/paths.h"
#include "engine/verbs/doctor/checkup.h"

#include <string.h>

static const struct {
    const char *name;
    enum style style;
    enum exit_status exit_status;
} severities[] = {
    [SEVERITY_OK] = {"ok", STYLE_GOOD, EXIT_DONE},
    [SEVERITY_WARNING] = {"warning", STYLE_WARNING, EXIT_DONE},
    [SEVERITY_PROBLEM] = {"problem", STYLE_BAD, EXIT_REFUSED},
    [SEVERITY_DAMAGE] = {"damaged", STYLE_BAD, EXIT_UNRECOVERED},
};

static void check_settings(struct checkup *checkup, struct invocation *invocation)
{
    struct subtx_error err;
    struct config *config = &invocation->config;
    if (config_load(config, &err) != SUBTX_OK ||
        config_fill_request(config, &invocation->request, &err) != SUBTX_OK) {
        checkup_add_error(checkup, "config", SEVERITY_PROBLEM, &err);
        return;
    }
    const char *message = config->json ? config->path : "no file, so the defaults apply";
    checkup_add(checkup, (struct finding){"config", SEVERITY_OK, message, NULL});
    checkup_provider(checkup, &invocation->request);
}

static void put_json(struct buffer *out, const struct checkup *checkup,
                     const struct invocation *invocation)
{
    json_open_object(out, NULL);
    json_put_bool(out, "ok", invocation->exit_status == EXIT_DONE);
    json_put_string(out, "version", subtx_version());
    json_put_path(out, "root", invocation->request.root);
    json_put_path(out, "store", checkup->store);
    json_open_array(out, "checks");
    for (size_t i = 0; i < checkup->findings.count; i++) {
        const struct finding *finding = checkup->findings.items[i];
        json_open_object(out, NULL);
        json_put_string(out, "name", finding->subject);
        json_put_string(out, "status", severities[finding->severity].name);
        json_put_string(out, "message", finding->message);
        json_put_string(out, "advice", finding->advice);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

static void print_in_words(const struct checkup *checkup, const char *root)
{
    print_format(STDOUT_FILENO, STYLE_PLAIN, "subtx %s\nproject  %s\nstore    %s\n\n",
                 subtx_version(), root, checkup->store ? checkup->store : "unknown");
    for (size_t i = 0; i < checkup->findings.count; i++) {
        const struct finding *finding = checkup->findings.items[i];
        print_format(STDOUT_FILENO, severities[finding->severity].style, "%-9s",
                     severities[finding->severity].name);
        print_format(STDOUT_FILENO, STYLE_PLAIN, "%-14s%s\n", finding->subject, finding->message);
        for (const char *line = finding->advice; line && *line;) {
            size_t size = strcspn(line, "\n");
            print_format(STDOUT_FILENO, STYLE_PLAIN, "%9s%.*s\n", "", (int)size, line);
            line += size + (line[size] == '\n');
        }
    }
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const char *root = invocation->request.root;
    AUTO(checkup_release) struct checkup checkup = {0};
    checkup_store(&checkup, root);
    checkup_annexes(&checkup);
    checkup_store_disk(&checkup);
    checkup_project_disk(&checkup, root);
    checkup_sandbox(&checkup, root);
    check_settings(&checkup, invocation);
    if (checkup.arena.failed)
        return error_memory(err);

    enum severity worst = SEVERITY_OK;
    for (size_t i = 0; i < checkup.findings.count; i++) {
        const struct finding *finding = checkup.findings.items[i];
        worst = finding->severity > worst ? finding->severity : worst;
    }
    invocation->exit_status = (int)severities[worst].exit_status;
    if (!invocation->json) {
        print_in_words(&checkup, root);
        return SUBTX_OK;
    }
    AUTO(buffer_release) struct buffer json = {0};
    put_json(&json, &checkup, invocation);
    if (json.failed)
        return error_memory(err);
    print_json(&json);
    return SUBTX_OK;
}

const struct command command_doctor = {
    .name = "doctor",
    .group = GROUP_HISTORY,
    .order = 90,
    .synopsis = "[--model PROTOCOL/NAME]",
    .summary = "check the store, file systems, sandbox and provider settings",
    .description =
        "Verifies every record and stored file, and says how to set a damaged store aside. It "
        "repairs nothing, sends no request and shows no key. The exit status is 3 if the store "
        "is damaged, and 2 if another problem would stop work.",
    .examples = {"subtx doctor", "subtx doctor --model anthropic/claude-sonnet-4-5 --json"},
    .request_flags = {&request_model_flags},
    .skips_config = true,
    .run = run,
};
