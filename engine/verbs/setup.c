#include "engine/setup/setup.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

#include <string.h>

static const struct flag parameters[] = {
    {ARGUMENT("agents", TEXTS, OPTIONAL)},
    {OPTION("dry-run", SWITCH, NULL, "show what would change, and change nothing")},
    {OPTION("remove", SWITCH, NULL, "take out what setup added")},
    {0},
};

static const struct {
    const char *name;
    const char *done;
    const char *planned;
} actions[ACTION_COUNT] = {
    [ACTION_ADD] = {"add", "added", "would add"},
    [ACTION_UPDATE] = {"update", "updated", "would update"},
    [ACTION_REMOVE] = {"remove", "removed", "would remove"},
    [ACTION_KEEP] = {"keep", "kept your own", "would keep your own"},
};

static const struct {
    const char *name;
    const char *title;
} parts[PART_COUNT] = {
    [PART_HOOKS] = {"hooks", "hooks"},
    [PART_SERVER] = {"server", "MCP server"},
    [PART_SKILL] = {"skill", "skill"},
};

static void add_changes(cJSON *changes, const struct setup_file *file, enum setup_action action,
                        enum setup_part part)
{
    cJSON *events = NULL;
    for (size_t i = 0; i < file->changes.count; i++) {
        const struct setup_change *change = file->changes.items[i];
        if (change->action != action || change->part != part)
            continue;
        if (!events) {
            cJSON *entry = json_add_object(changes, NULL);
            json_add_path(entry, "path", file->path);
            json_add_string(entry, "action", actions[action].name);
            json_add_string(entry, "part", parts[part].name);
            events = json_add_array(entry, "events");
        }
        if (change->event)
            json_add_string(events, NULL, change->event);
    }
}

static size_t count_written(const struct list *files, enum setup_part part)
{
    return setup_count(files, ACTION_ADD, part) + setup_count(files, ACTION_UPDATE, part);
}

static void add_steps(cJSON *steps, struct recipe *recipe, struct setup_options options,
                      const struct list *files)
{
    if (count_written(files, PART_COUNT) + setup_count(files, ACTION_REMOVE, PART_COUNT) > 0)
        json_add_string(
            steps, NULL,
            arena_format(&recipe->arena, "Restart %s if it is running.", recipe->agent->title));
    if (options.removes)
        return;
    const char *approval = count_written(files, PART_HOOKS) > 0 ? recipe_approval(recipe) : NULL;
    const char *obstacle = recipe_obstacle(recipe);
    if (approval)
        json_add_string(steps, NULL, approval);
    if (obstacle && obstacle != approval)
        json_add_string(steps, NULL, obstacle);
}

static void follow(struct recipe *recipe, struct setup_options options, cJSON *agents,
                   struct result *result)
{
    struct list files = {0};
    setup_follow(recipe, options, &files);
    cJSON *agent = json_add_object(agents, NULL);
    json_add_string(agent, "name", recipe->agent->name);
    json_add_path(agent, "program", recipe->subtx);
    cJSON *changes = json_add_array(agent, "changes");
    cJSON *errors = json_add_array(agent, "errors");
    for (size_t i = 0; i < files.count; i++) {
        const struct setup_file *file = files.items[i];
        for (enum setup_part part = 0; part < PART_COUNT; part++)
            for (enum setup_action action = 0; action < ACTION_COUNT; action++)
                add_changes(changes, file, action, part);
        if (!file->error)
            continue;
        cJSON *error = json_add_object(errors, NULL);
        json_add_path(error, "path", file->path);
        json_add_string(error, "message", file->error);
        result->exit_status = EXIT_REFUSED;
    }
    add_steps(json_add_array(agent, "steps"), recipe, options, &files);
    if (recipe->arena.failed)
        json_fail(agent);
}

static enum subtx_status read_names(const struct call *call, struct list *names,
                                    struct subtx_error *err)
{
    TRY(json_get_strings(call->arguments, "agents", JSON_OPTIONAL, call->arena, names, err));
    for (size_t i = 0; i < names->count; i++)
        if (!hooked_agent_find(names->items[i]))
            return error_set(err, SUBTX_INVALID, "usage",
                             "the agents are claude, codex, opencode and gemini, not `%.200s`",
                             (const char *)names->items[i]);
    return SUBTX_OK;
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    struct list names = {0};
    TRY(read_names(call, &names, err));
    struct setup_options options = {argument_is_true(call, "remove"),
                                    argument_is_true(call, "dry_run")};
    AUTO_JSON cJSON *agents = cJSON_CreateArray();
    AUTO(buffer_release) struct buffer sought = {0};
    for (const struct hooked_agent *agent = hooked_agents;
         agent < hooked_agents + HOOKED_AGENT_COUNT; agent++) {
        if (names.count > 0 && !list_has(&names, agent->name))
            continue;
        AUTO(recipe_release) struct recipe recipe = {0};
        TRY(recipe_make(agent, &recipe, err));
        buffer_printf(&sought, "%s`%s` or %s", sought.size > 0 ? ", " : "", agent->program,
                      recipe.folder);
        if (names.count > 0 || recipe.is_installed)
            follow(&recipe, options, agents, result);
    }
    TRY(json_check(agents, err));
    if (!agents->child && !options.removes)
        return error_set(err, SUBTX_NOT_FOUND, "no_agent",
                         "found no agent, by its program on PATH or by its folder: %s. Install "
                         "one, or name it, as in `subtx setup claude`",
                         buffer_text(&sought));
    result->value = cJSON_CreateObject();
    json_add_bool(result->value, "ok", result->exit_status == EXIT_DONE);
    json_add_bool(result->value, "dry_run", options.dry_run);
    json_add(result->value, "agents", take_pointer(&agents));
    return json_check(result->value, err);
}

static void show_change(const struct call *call, const cJSON *change)
{
    bool is_planned = argument_is_true(call, "dry_run");
    for (size_t i = 0; i < ACTION_COUNT; i++)
        if (json_string_is(change, "action", actions[i].name))
            print_format(STDOUT_FILENO, i == ACTION_KEEP ? STYLE_WARNING : STYLE_GOOD, "  %s ",
                         is_planned ? actions[i].planned : actions[i].done);
    for (size_t i = 0; i < PART_COUNT; i++)
        if (json_string_is(change, "part", parts[i].name))
            print_format(STDOUT_FILENO, STYLE_PLAIN, "%s: %s\n", parts[i].title,
                         json_string(change, "path"));
    const cJSON *first = json_member(change, "events")->child;
    for (const cJSON *event = first; event; event = event->next)
        print_format(STDOUT_FILENO, STYLE_DIM, "%s%s%s", event == first ? "    " : "",
                     event->valuestring, event->next ? ", " : "\n");
}

static void show_agent(const struct call *call, const cJSON *agent)
{
    print_format(STDOUT_FILENO, STYLE_BOLD, "%s\n",
                 hooked_agent_find(json_string(agent, "name"))->title);
    const cJSON *changes = json_member(agent, "changes");
    const cJSON *errors = json_member(agent, "errors");
    if (!changes->child && !errors->child)
        print_format(STDOUT_FILENO, STYLE_PLAIN, "  %s\n",
                     argument_is_true(call, "remove") ? "nothing to remove" : "already set up");
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, changes)
        show_change(call, each);
    cJSON_ArrayForEach (each, errors)
        print_format(STDERR_FILENO, STYLE_BAD, "  left %s alone: %s\n", json_string(each, "path"),
                     json_string(each, "message"));
    cJSON_ArrayForEach (each, json_member(agent, "steps"))
        print_format(STDOUT_FILENO, STYLE_WARNING, "  %s\n", each->valuestring);
}

static void show(const struct call *call, const cJSON *report)
{
    const cJSON *first = json_member(report, "agents")->child;
    for (const cJSON *agent = first; agent; agent = agent->next)
        show_agent(call, agent);
    if (!first)
        print_text(STDOUT_FILENO, STYLE_PLAIN, "No agent is installed, so nothing was removed.\n");
    else if (!cJSON_IsTrue(json_member(report, "ok")))
        print_problem("not all was done; mend what is named above, and run this again");
    else if (argument_is_true(call, "dry_run"))
        print_text(STDOUT_FILENO, STYLE_PLAIN, "\nThis was a dry run, so nothing was changed.\n");
    else if (!argument_is_true(call, "remove"))
        print_format(STDOUT_FILENO, STYLE_PLAIN,
                     "\nThe hooks and the server run %s. `subtx doctor` tells whether events "
                     "arrive.\n",
                     json_string(first, "program"));
}

const struct verb verb_setup = {
    .parameters = parameters,
    .handle = handle,
    .show = show,
    .name = "setup",
    .group = GROUP_SETUP,
    .order = 10,
    .synopsis = "[AGENT...] [--dry-run] [--remove]",
    .summary = "add subtx's hooks, MCP server and skill to your coding agents",
    .description =
        "Sets up claude, codex, opencode and gemini: those named, or else all that are installed. "
        "Their own edits can then be undone, and they can delegate with their own login. Every "
        "other setting and comment stays, and no permission is granted. Run it again after "
        "moving or upgrading subtx.\n\n"
        "A file that cannot be parsed or replaced is left alone and named, and the exit status "
        "is then 2.\n\n"
        "It finds the agents' folders as they do, by CLAUDE_CONFIG_DIR, CODEX_HOME, "
        "XDG_CONFIG_HOME and GEMINI_CLI_HOME. A .receipt file there remembers what was added. An "
        "entry that you wrote or edited is never updated or removed.",
    .examples = {"subtx setup", "subtx setup claude codex --dry-run", "subtx setup --remove"},
    .skips_config = true,
};
