#include "engine/setup/recipe.h"

#include "engine/confine/process/search_path.h"
#include "engine/json/print.h"
#include "engine/request/config.h"
#include "engine/setup/jsonc.h"
#include "engine/setup/toml.h"
#include "journal/base/utf8.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <string.h>

/* The build makes these from docs/skills/subtx/SKILL.md and opencode.js. */
extern const char setup_skill[];
extern const char setup_plugin[];

/* What decides the store, the config and the child. Codex gives a server only what is named. */
static const char passed_variables[] =
    "SUBTX_HOME SUBTX_MODEL SUBTX_CHILD XDG_STATE_HOME XDG_CONFIG_HOME XDG_DATA_HOME "
    "XDG_CACHE_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS CODEX_HOME CODEX_API_KEY "
    "CLAUDE_CONFIG_DIR GEMINI_CLI_HOME OPENAI_API_KEY OPENAI_BASE_URL ANTHROPIC_API_KEY "
    "ANTHROPIC_BASE_URL HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy "
    "SSL_CERT_FILE";

void recipe_release(struct recipe *recipe)
{
    arena_release(&recipe->arena);
    cJSON_Delete(recipe->values);
}

/* A failure gives "", and shows in the arena. */
static const char *join(struct recipe *recipe, const char *first, const char *second)
{
    const char *text = arena_format(&recipe->arena, "%s%s", first, second);
    return text ? text : "";
}

static const char *text_of(struct recipe *recipe, const struct buffer *buffer)
{
    recipe->arena.failed |= buffer->failed;
    return join(recipe, buffer_text(buffer), "");
}

/* The first on PATH, or NULL. With `real`, only one that leads to that file. */
static const char *find_program(struct recipe *recipe, const char *name, const char *real)
{
    const char *folders = os_variable("PATH");
    for (struct found_program found; search_path_next(&recipe->arena, &folders, name, &found);)
        if (!real || strcmp(found.real, real) == 0)
            return found.path;
    return NULL;
}

static enum subtx_status find_subtx(struct recipe *recipe, struct subtx_error *err)
{
    AUTO_FREE char *real = NULL;
    int rc = os_real_path("/proc/self/exe", &real);
    if (rc < 0)
        return error_io(err, rc, "find this program by", "/proc/self/exe");
    /* A link on PATH outlasts an upgrade that moves what it leads to. */
    const char *linked = find_program(recipe, "subtx", real);
    recipe->subtx = join(recipe, linked ? linked : real, "");
    if (!utf8_is_valid(bytes_of(recipe->subtx)) || strchr(recipe->subtx, '\r'))
        return error_set(err, SUBTX_INVALID, "bad_path",
                         "the path of this program is not text that settings can hold; move it");
    return SUBTX_OK;
}

/* Commands */

/* For sh. Agents expand $NAME, ${NAME} or {env:NAME} before sh sees quotes, so those are parted. */
static const char *quoted_subtx(struct recipe *recipe)
{
    AUTO(buffer_release) struct buffer word = {0};
    bool is_plain = true;
    for (const char *at = recipe->subtx; *at; at++) {
        is_plain &= byte_is_one_of(*at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                        "0123456789/._-");
        buffer_append_byte(&word, *at);
        buffer_append_text(&word, *at == '\'' ? "\\''" : byte_is_one_of(*at, "${") ? "''" : "");
    }
    return is_plain ? recipe->subtx : join(recipe, "'", join(recipe, text_of(recipe, &word), "'"));
}

static const cJSON *make_hooks(struct recipe *recipe, int units_per_second)
{
    /* Once subtx is deleted the shell exits with 127, which Gemini takes for a veto. */
    const char *command = arena_format(&recipe->arena, "%s hook %s || true", quoted_subtx(recipe),
                                       recipe->agent->name);
    cJSON *hooks = json_add_object(recipe->values, NULL);
    for (const struct hook_subscription *each = recipe->agent->subscriptions; each->event; each++) {
        cJSON *group = json_add_object(hooks, each->event);
        if (each->matcher)
            json_add_string(group, "matcher", each->matcher);
        cJSON *handler = json_add_object(json_add_array(group, "hooks"), NULL);
        json_add_string(handler, "type", "command");
        json_add_string(handler, "command", command);
        json_add_integer(handler, "timeout", (int64_t)each->timeout_s * units_per_second);
    }
    return hooks;
}

/* Adds `command` and `args`; or, without an `arguments_key`, one array. */
static void add_server_command(struct recipe *recipe, cJSON *server, const char *arguments_key)
{
    const char *model = join(recipe, "cli/", recipe->agent->name);
    const char *direct[] = {recipe->subtx, "mcp", "--default-model", model, NULL};
    const char *line =
        arena_format(&recipe->arena, "exec %s mcp --default-model %s", quoted_subtx(recipe), model);
    const char *by_shell[] = {"/bin/sh", "-c", line, NULL};
    const char **words = strpbrk(recipe->subtx, "${") ? by_shell : direct;
    if (arguments_key)
        json_add_string(server, "command", *words++);
    cJSON *array = json_add_array(server, arguments_key ? arguments_key : "command");
    for (; *words; words++)
        json_add_string(array, NULL, *words);
}

/* The agents */

static const char *inside(struct recipe *recipe, const char *name)
{
    return join(recipe, recipe->folder, name);
}

static void write_for_claude(struct recipe *recipe)
{
    cJSON *server = json_add_object(recipe->values, NULL);
    json_add_string(server, "type", "stdio");
    add_server_command(recipe, server, "args");
    json_add_object(server, "env");
    recipe->files[0] =
        (struct wanted){inside(recipe, "/settings.json"), .hooks = make_hooks(recipe, 1)};
    recipe->files[1] = (struct wanted){
        inside(recipe, os_variable("CLAUDE_CONFIG_DIR") ? "/.claude.json" : ".json"),
        .servers_key = "mcpServers", .server = server, .is_locked = true};
}

/* Empty if it cannot be read. */
static struct list read_codex_config(struct recipe *recipe)
{
    struct bytes contents = file_read(&recipe->arena, inside(recipe, "/config.toml"), 0);
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, contents.data, contents.size);
    struct list statements = {0};
    struct subtx_error ignored;
    return toml_read(&text, &recipe->arena, &statements, &ignored) == SUBTX_OK ? statements
                                                                               : (struct list){0};
}

/* Those of subtx's own config. One that is broken is for `doctor` to tell of. */
static void add_key_variables(struct arena *arena, struct list *names)
{
    struct subtx_error ignored;
    AUTO(config_release) struct config config = {0};
    AUTO(request_release) struct request settings = {.root = "/"};
    if (config_load(settings.root, &config, &ignored) != SUBTX_OK ||
        config_fill_request(&config, &settings, &ignored) != SUBTX_OK)
        return;
    for (size_t i = 0; i < settings.key_variables.count; i++)
        list_add(names, arena, arena_text(arena, settings.key_variables.items[i]));
}

static struct list codex_variables(struct recipe *recipe)
{
    struct arena *arena = &recipe->arena;
    struct list names = {0};
    for (struct bytes rest = bytes_of(passed_variables); rest.size > 0;)
        list_add(&names, arena, arena_bytes(arena, bytes_take_until(&rest, ' ')));
    add_key_variables(arena, &names);
    /* Codex as the child needs the keys of its own providers. */
    struct list statements = read_codex_config(recipe);
    for (size_t i = 0; i < statements.count; i++) {
        const struct toml_statement *each = statements.items[i];
        if (!each->value || !text_starts_with(each->path, "model_providers.") ||
            strcmp(strrchr(each->path, '.'), ".env_key") != 0)
            continue;
        list_add(&names, arena, arena_bytes(arena, bytes_trim(bytes_of(each->value), "\"'")));
    }
    list_sort_unique(&names);
    return names;
}

static void write_for_codex(struct recipe *recipe)
{
    cJSON *server = json_add_object(recipe->values, NULL);
    add_server_command(recipe, server, "args");
    struct list names = codex_variables(recipe);
    json_add_strings(server, "env_vars", &names);
    AUTO(buffer_release) struct buffer table = {0};
    buffer_append_text(&table, "[mcp_servers.subtx]");
    /* Strings and their arrays are written alike in JSON and in TOML. */
    for (const cJSON *each = server ? server->child : NULL; each; each = each->next) {
        buffer_printf(&table, "\n%s = ", each->string);
        json_print(&table, each);
    }
    recipe->files[0] =
        (struct wanted){inside(recipe, "/hooks.json"), .hooks = make_hooks(recipe, 1)};
    recipe->files[1] = (struct wanted){inside(recipe, "/config.toml"), .form = FORM_TOML,
                                       .part = PART_SERVER, .text = text_of(recipe, &table)};
}

static void write_for_opencode(struct recipe *recipe)
{
    cJSON *settings = json_add_object(recipe->values, NULL);
    json_add_string(settings, "program", recipe->subtx);
    cJSON *events = json_add_object(settings, "events");
    for (const struct hook_subscription *each = recipe->agent->subscriptions; each->event; each++) {
        cJSON *event = json_add_object(events, each->event);
        json_add_string(event, "tools", each->matcher);
        json_add_integer(event, "seconds", each->timeout_s);
    }
    AUTO(buffer_release) struct buffer plugin = {0};
    buffer_printf(&plugin, "%s\nconst settings = ", setup_plugin);
    json_print(&plugin, settings);
    buffer_append_text(&plugin, ";\n");

    cJSON *server = json_add_object(recipe->values, NULL);
    json_add_string(server, "type", "local");
    add_server_command(recipe, server, NULL);
    recipe->files[0] = (struct wanted){inside(recipe, "/plugins/subtx.js"), .form = FORM_WHOLE,
                                       .part = PART_HOOKS, .text = text_of(recipe, &plugin)};
    recipe->files[1] = (struct wanted){
        inside(recipe, "/opencode.json"), inside(recipe, "/opencode.jsonc"), .servers_key = "mcp",
        .server = server, .schema = "https://opencode.ai/config.json"};
}

/*
 * It hides keys from a server unless `env` names them. We name none, since `gemini mcp add` then
 * saves the settings with each key's value in the place of its name.
 */
static void write_for_gemini(struct recipe *recipe)
{
    cJSON *server = json_add_object(recipe->values, NULL);
    add_server_command(recipe, server, "args");
    recipe->files[0] =
        (struct wanted){inside(recipe, "/settings.json"), .hooks = make_hooks(recipe, 1000),
                        .servers_key = "mcpServers", .server = server};
}

/* Whether `key` is that, in the file of the hooks: inside `section`, unless that is NULL. */
static bool setting_is(struct recipe *recipe, const char *section, const char *key, bool value)
{
    struct bytes contents = file_read(&recipe->arena, recipe->files[0].path, 0);
    AUTO(jsonc_release) struct jsonc document = {0};
    buffer_append(&document.text, contents.data, contents.size);
    struct subtx_error ignored;
    if (jsonc_read(&document, &ignored) != SUBTX_OK)
        return false;
    const struct jsonc_node *node =
        jsonc_member(section ? jsonc_member(document.root, section) : document.root, key);
    return node && (value ? cJSON_IsTrue(node->value) : cJSON_IsFalse(node->value));
}

/* Claude and Codex pass over a file of hooks that is not plain JSON, though we can edit it. */
static const char *syntax_obstacle(struct recipe *recipe, const char *allowed_mark)
{
    const char *path = recipe->files[0].path;
    struct bytes contents = file_read(&recipe->arena, path, 0);
    bytes_take_prefix(&contents, allowed_mark);
    struct subtx_error ignored;
    AUTO_JSON cJSON *value = NULL;
    bool has_mark = bytes_start_with(contents, bytes_of(UTF8_MARK));
    if (contents.size == 0 ||
        (!has_mark && json_parse_pieces(contents, &value, &ignored) == SUBTX_OK))
        return NULL;
    return arena_format(&recipe->arena, "%s ignores %s until it is plain JSON, with no %s.",
                        recipe->agent->title, path,
                        has_mark ? "byte-order mark" : "comment or trailing comma");
}

static const char *claude_obstacle(struct recipe *recipe)
{
    if (!setting_is(recipe, NULL, "disableAllHooks", true))
        return syntax_obstacle(recipe, UTF8_MARK);
    return join(recipe, "No hook runs until you take `disableAllHooks` out of ",
                recipe->files[0].path);
}

static const char *codex_obstacle(struct recipe *recipe)
{
    struct list statements = read_codex_config(recipe);
    bool is_approved = false;
    for (size_t i = 0; i < statements.count; i++) {
        const struct toml_statement *each = statements.items[i];
        bool is_switch = strcmp(each->path, "features.hooks") == 0 ||
                         strcmp(each->path, "features.codex_hooks") == 0;
        if (is_switch && text_starts_with(each->value, "false"))
            return join(recipe, "No hook runs while `features` turns hooks off in ",
                        recipe->files[1].path);
        is_approved |= text_starts_with(each->path, "hooks.state.") &&
                       strstr(each->path, "/hooks.json:pre_tool_use:");
    }
    const char *syntax = syntax_obstacle(recipe, "");
    return syntax || is_approved ? syntax : recipe_approval(recipe);
}

static const char *gemini_obstacle(struct recipe *recipe)
{
    if (!setting_is(recipe, "hooksConfig", "enabled", false))
        return NULL;
    return join(recipe, "No hook runs while `hooksConfig.enabled` is false in ",
                recipe->files[0].path);
}

static const struct habits {
    const char *name;
    const char *variable;       /* moves its folder */
    const char *under_variable; /* what follows the variable's value, or else HOME */
    const char *under_home;
    void (*write)(struct recipe *recipe);
    const char *(*obstacle)(struct recipe *recipe);
    const char *approval;
} all_habits[HOOKED_AGENT_COUNT] = {
    {"claude", "CLAUDE_CONFIG_DIR", "", "/.claude", write_for_claude, claude_obstacle, NULL},
    {"codex", "CODEX_HOME", "", "/.codex", write_for_codex, codex_obstacle,
     "Start `codex` and approve the hooks when it asks. Until then it skips them without a word."},
    {"opencode", "XDG_CONFIG_HOME", "/opencode", "/.config/opencode", write_for_opencode, NULL,
     NULL},
    {"gemini", "GEMINI_CLI_HOME", "/.gemini", "/.gemini", write_for_gemini, gemini_obstacle,
     "Gemini CLI starts servers only in folders that you trust, and hides keys from them. If you "
     "sign in with GEMINI_API_KEY, `delegate` needs it in the file .gemini/.env."},
};

static const struct habits *habits_of(const struct recipe *recipe)
{
    const struct habits *habits = all_habits;
    while (strcmp(habits->name, recipe->agent->name) != 0)
        habits++;
    return habits;
}

const char *recipe_obstacle(struct recipe *recipe)
{
    return habits_of(recipe)->obstacle ? habits_of(recipe)->obstacle(recipe) : NULL;
}

const char *recipe_approval(const struct recipe *recipe)
{
    return habits_of(recipe)->approval;
}

static enum subtx_status find_folder(struct recipe *recipe, struct subtx_error *err)
{
    const struct habits *habits = habits_of(recipe);
    const char *moved = os_variable(habits->variable);
    const char *base = moved ? moved : os_variable("HOME");
    if (!text_starts_with(base, "/"))
        return error_set(err, SUBTX_INVALID, "no_home",
                         "cannot tell where %s keeps its settings; set %s to an absolute path",
                         recipe->agent->title, moved ? habits->variable : "HOME");
    size_t size = strlen(base);
    while (size > 0 && base[size - 1] == '/')
        size--;
    recipe->folder = arena_format(&recipe->arena, "%.*s%s", (int)size, base,
                                  moved ? habits->under_variable : habits->under_home);
    return recipe->folder ? SUBTX_OK : error_memory(err);
}

enum subtx_status recipe_make(const struct hooked_agent *agent, struct recipe *recipe,
                              struct subtx_error *err)
{
    recipe->agent = agent;
    recipe->is_installed = find_program(recipe, agent->program, NULL) != NULL;
    TRY(find_folder(recipe, err));
    recipe->is_installed |= access(recipe->folder, F_OK) == 0;
    TRY(find_subtx(recipe, err));
    recipe->values = cJSON_CreateArray();
    habits_of(recipe)->write(recipe);
    /* opencode reads Claude's skills too, and takes one of each name. With its own, either can go.
     */
    recipe->files[recipe->files[1].path ? 2 : 1] =
        (struct wanted){inside(recipe, "/skills/subtx/SKILL.md"), .form = FORM_WHOLE,
                        .part = PART_SKILL, .text = setup_skill};
    return recipe->arena.failed ? error_memory(err) : json_check(recipe->values, err);
}
