#include "engine/verbs/common/terminal.h"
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

static void check_settings(struct checkup *checkup, const struct request *flags)
{
    struct subtx_error err;
    AUTO(config_release) struct config config = {0};
    AUTO(request_release) struct request settings = {0};
    bool is_read = config_load(flags->root, &config, &err) == SUBTX_OK &&
                   request_copy(flags, &settings, &err) == SUBTX_OK &&
                   config_fill_request(&config, &settings, &err) == SUBTX_OK;
    checkup_sandbox(checkup, flags->root, settings.sandbox);
    if (!is_read) {
        checkup_add_error(checkup, "config", SEVERITY_PROBLEM, &err);
        return;
    }
    const char *message =
        config.json ? arena_text(&checkup->arena, config.path) : "no file, so the defaults apply";
    checkup_add(checkup, (struct finding){"config", SEVERITY_OK, message, NULL});
    checkup_projects(checkup, &config, flags->root);
    checkup_provider(checkup, &settings);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *root = call->project->root;
    AUTO(checkup_release) struct checkup checkup = {0};
    checkup_store(&checkup, root);
    checkup_annexes(&checkup);
    checkup_store_disk(&checkup);
    checkup_project_disk(&checkup, root);
    check_settings(&checkup, call->project);
    checkup_agents(&checkup);

    cJSON *checks = cJSON_CreateArray();
    for (size_t i = 0; i < checkup.findings.count; i++) {
        const struct finding *finding = checkup.findings.items[i];
        cJSON *check = json_add_object(checks, NULL);
        json_add_string(check, "name", finding->subject);
        json_add_string(check, "status", severities[finding->severity].name);
        json_add_string(check, "message", finding->message);
        json_add_string(check, "advice", finding->advice);
        if (severities[finding->severity].exit_status > result->exit_status)
            result->exit_status = severities[finding->severity].exit_status;
    }
    result->value = cJSON_CreateObject();
    json_add_bool(result->value, "ok", result->exit_status == EXIT_DONE);
    json_add_string(result->value, "version", subtx_version());
    json_add_path(result->value, "root", root);
    json_add_path(result->value, "store", checkup.store);
    json_add(result->value, "checks", checks);
    return checkup.arena.failed ? error_memory(err) : json_check(result->value, err);
}

static void show(const struct call *call, const cJSON *report)
{
    const char *store = json_string(report, "store");
    print_format(STDOUT_FILENO, STYLE_PLAIN, "subtx %s\nproject  %s\nstore    %s\n\n",
                 subtx_version(), call->project->root, store ? store : "unknown");
    const cJSON *check = NULL;
    cJSON_ArrayForEach (check, json_member(report, "checks")) {
        for (size_t i = 0; i < COUNT_OF(severities); i++)
            if (json_string_is(check, "status", severities[i].name))
                print_format(STDOUT_FILENO, severities[i].style, "%-9s", severities[i].name);
        print_format(STDOUT_FILENO, STYLE_PLAIN, "%-14s%s\n", json_string(check, "name"),
                     json_string(check, "message"));
        for (const char *line = json_string(check, "advice"); line && *line;) {
            size_t size = strcspn(line, "\n");
            print_format(STDOUT_FILENO, STYLE_PLAIN, "%9s%.*s\n", "", (int)size, line);
            line += size + (line[size] == '\n');
        }
    }
}

const struct verb verb_doctor = {
    .effect = EFFECT_READS,
    .handle = handle,
    .show = show,
    .name = "doctor",
    .group = GROUP_HISTORY,
    .order = 90,
    .synopsis = "[--model PROTOCOL/NAME]",
    .summary = "check the store, file systems, sandbox, provider and agents",
    .description =
        "Verifies every record and stored file, and says how to set a damaged store aside. It "
        "repairs nothing, sends no request and shows no key. The exit status is 3 if the store "
        "is damaged, and 2 if another problem would stop work.",
    .examples = {"subtx doctor", "subtx doctor --model anthropic/claude-sonnet-4-5 --json"},
    .request_flags = {&request_model_flags},
    .skips_config = true,
};
