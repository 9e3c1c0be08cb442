#include "engine/request/request.h"

#include "engine/agent/answer.h"
#include "engine/agent/family.h"
#include "engine/agent/scope_json.h"
#include "engine/confine/policy/environment.h"
#include "engine/proxy/host.h"
#include "engine/tools/toolbox.h"
#include "engine/vendor/vendors.h"
#include "journal/base/path.h"

#include <string.h>

#define ROW(name, type, field, value, help) FLAG(name, type, struct request, field, value, help)
#define LARGEST_COUNT ((uint64_t)1 << 52)

static const struct flag scope_flags[] = {
    {ROW("scope", FLAG_RULE, scope, "P", "allow writing and deleting"), .rule = SUBTX_RULE_ALL},
    {ROW("write", FLAG_RULE, scope, "P", "allow creating and changing"), .rule = SUBTX_RULE_WRITE},
    {ROW("delete", FLAG_RULE, scope, "P", "allow deleting"), .rule = SUBTX_RULE_DELETE},
    {ROW("move", FLAG_MOVE, scope, "SRC DST", "allow this move")},
    {ROW("protect", FLAG_RULE, scope, "P", "forbid changes, whatever else is allowed"),
     .rule = SUBTX_RULE_PROTECT, .per_project = true},
    {ROW("hide", FLAG_RULE, scope, "PATH", "forbid reading too"), .rule = SUBTX_RULE_HIDE,
     .per_project = true},
    {0},
};

static const struct flag model_flags[] = {
    {ROW("model", FLAG_TEXT, model, "PROTOCOL/NAME",
         "openai, openai-responses, anthropic or script, and the model's name; or cli and an "
         "installed agent's ($SUBTX_MODEL)"),
     .configurable = true},
    {ROW("base-url", FLAG_TEXT, base_url, "URL",
         "the server to use; it gets no key unless --key-env names one"),
     .configurable = true},
    {ROW("key-env", FLAG_TEXT, key_env, "NAME", "the environment variable that holds the key"),
     .configurable = true},
    {ROW("effort", FLAG_TEXT, effort, "E", "reasoning effort, such as low, medium or high"),
     .configurable = true},
    {ROW("system", FLAG_TEXT, system, "TEXT", "add to the system prompt")},
    {ROW("max-steps", FLAG_COUNT, max_steps, "N", "cap on model requests (12)"),
     .configurable = true},
    {ROW("max-tokens", FLAG_COUNT, max_tokens, "N", "cap on tokens, nested children included"),
     .maximum = LARGEST_COUNT, .configurable = true},
    {ROW("max-depth", FLAG_COUNT, max_depth, "N", "depth of children; 1 forbids delegating (2)"),
     .maximum = FAMILY_MAX_DEPTH, .configurable = true},
    {ROW("max-output-tokens", FLAG_COUNT, max_output_tokens, "N", "cap on one reply of the model"),
     .configurable = true},
    {ROW("max-output-field", FLAG_TEXT, max_output_field, "NAME",
         "that cap's name in requests, if it is not the protocol's"),
     .configurable = true},
    {ROW("idle-timeout", FLAG_SECONDS, idle_timeout_ms, "S",
         "how long the server may stay silent (600)"),
     .configurable = true},
    {ROW("commands", FLAG_SWITCH, commands, NULL, "let the child run commands in the sandbox"),
     .per_project = true},
    {0},
};

static const struct flag transaction_flags[] = {
    {ROW("dry-run", FLAG_SWITCH, dry_run, NULL,
         "do the work, but do not land it; `diff` shows it and `redo` applies it")},
    {ROW("review", FLAG_SWITCH, review, NULL, "verify, then wait for `accept` or `reject`"),
     .per_project = true},
    {ROW("live", FLAG_SWITCH, live, NULL, "work in the real tree, and not in a draft"),
     .configurable = true},
    {ROW("on-conflict", FLAG_CHOICE, on_conflict, "merge|rollback|accept",
         "if somebody else changes a file of the work (merge; rollback with --live)"),
     .per_project = true},
    {ROW("wait-claims", FLAG_SECONDS, wait_claims_ms, "S",
         "wait this long for a path that another transaction holds (0)"),
     .allows_zero = true},
    {ROW("timeout", FLAG_SECONDS, timeout_ms, "S", "roll back after this long (1800)"),
     .configurable = true},
    {ROW("events", FLAG_FILE, events, "FILE", "append JSON lines as things happen")},
    {ROW("invocation", FLAG_TEXT, invocation, "ID", "choose the transaction's id, a new one")},
    {0},
};

static const struct flag command_flags[] = {
    {ROW("verify", FLAG_TEXTS, verify, "CMD", "commit only if this shell command succeeds"),
     .per_project = true},
    {ROW("no-verify", FLAG_SWITCH, no_verify, NULL, "leave out the config's verify commands")},
    {ROW("command-timeout", FLAG_SECONDS, command_timeout_ms, "S", "cap on one command (600)"),
     .configurable = true},
    {ROW("max-memory", FLAG_SIZE, max_memory_bytes, "SIZE",
         "cap on the memory of a command and all that it starts, such as 4G"),
     .configurable = true},
    {ROW("max-processes", FLAG_COUNT, max_processes, "N", "cap on its processes at one time"),
     .configurable = true},
    {ROW("allow-host", FLAG_TEXTS, allow_hosts, "HOST[:PORT]",
         "give commands the network to this host only; *. for subdomains"),
     .per_project = true, .key = "allow_hosts", .check = host_check_rule},
    {ROW("sandbox", FLAG_CHOICE, sandbox, "auto|overlay|mirror",
         "auto takes the overlay where it can run"),
     .configurable = true},
    {ROW("net", FLAG_SWITCH, net, NULL, "give commands the whole network")},
    {ROW("env", FLAG_TEXTS, env, "NAME", "let a withheld environment variable through"),
     .per_project = true},
    {ROW("expose", FLAG_FILES, expose, "PATH", "let a withheld file or folder be read"),
     .per_project = true},
    {ROW("share", FLAG_FILES, share, "PATH",
         "let commands really write here, outside the journal")},
    {ROW("scratch", FLAG_PATTERNS, scratch, "P",
         "keep what commands write here out of the project"),
     .per_project = true},
    {0},
};

static const struct flag exec_flags[] = {
    {ROW("ok-exit", FLAG_TEXT, ok_exit, "N[,N...]", "further exit statuses that count as success")},
    {ROW("in", FLAG_TEXT, in, "ID", "run on this waiting draft; with a scope, changes join it")},
    {0},
};

static const struct flag background_flags[] = {
    {ROW("background", FLAG_SWITCH, background, NULL, "print the id and go on in the background")},
    {0},
};

static const struct flag teammate_flags[] = {
    {ROW("name", FLAG_TEXT, name, "N", "stay on as a teammate, and wait for messages")},
    {ROW("team", FLAG_TEXT, team, "T", "the teammate's team")},
    {ROW("session", FLAG_TEXT, session, "NAME", "the task board's session (default)")},
    {0},
};

/* What travels to a worker but is no flag. */
static const struct flag other_fields[] = {
    {ROW("root", FLAG_TEXT, root, NULL, NULL)},
    {ROW("folder", FLAG_TEXT, folder, NULL, NULL)},
    {ROW("description", FLAG_TEXT, description, NULL, NULL)},
    {ROW("instruction", FLAG_TEXT, instruction, NULL, NULL)},
    {ROW("messages", FLAG_TEXTS, messages, NULL, NULL)},
    {ROW("arguments", FLAG_TEXTS, arguments, NULL, NULL)},
    {ROW("target", FLAG_TEXT, target, NULL, NULL)},
    {ROW("inferred", FLAG_TEXT, inferred, NULL, NULL)},
    {ROW("paths", FLAG_TEXTS, paths, NULL, NULL)},
    {ROW("key-variables", FLAG_TEXTS, key_variables, NULL, NULL)},
    {ROW("configured-verify", FLAG_TEXTS, configured_verify, NULL, NULL)},
    {ROW("configured-review", FLAG_SWITCH, configured_review, NULL, NULL)},
    {ROW("has-host-flag", FLAG_SWITCH, has_host_flag, NULL, NULL)},
    {ROW("for-model", FLAG_SWITCH, for_model, NULL, NULL)},
    {ROW("history-days", FLAG_COUNT, history_days, NULL, NULL)},
    {ROW("history-bytes", FLAG_COUNT, history_bytes, NULL, NULL), .maximum = LARGEST_COUNT},
    {0},
};

const struct flag_group request_scope_flags = {"Scope (P is a path or a glob)", scope_flags};
const struct flag_group request_model_flags = {"The child", model_flags};
const struct flag_group request_transaction_flags = {"The transaction", transaction_flags};
const struct flag_group request_command_flags = {"Commands in the sandbox", command_flags};
const struct flag_group request_exec_flags = {"The command", exec_flags};
const struct flag_group request_background_flags = {"Background", background_flags};
const struct flag_group request_teammate_flags = {"Teammates, with --background", teammate_flags};

const struct flag_group *const request_flag_groups[] = {
    &request_scope_flags,       &request_model_flags,
    &request_transaction_flags, &request_command_flags,
    &request_exec_flags,        &request_background_flags,
    &request_teammate_flags,    NULL,
};

static const char *const kind_names[] = {"run", "apply", "exec", "undo", "redo", "begin", "accept"};

const char *request_kind_name(enum request_kind kind)
{
    return kind_names[kind];
}

bool request_resumes(const struct request *request)
{
    return request->kind == REQUEST_RUN && request->target;
}

bool request_has_model(const struct request *request)
{
    return request->kind == REQUEST_RUN || request->for_model;
}

bool request_has_network(const struct request *request)
{
    return request->net || request->allow_hosts.count > 0;
}

bool request_can_leak(const struct request *request)
{
    return request_has_model(request) || request_has_network(request);
}

bool request_may_change(const struct request *request)
{
    bool has_scope = scope_grants_anything(request->scope);
    if (request_resumes(request)) /* it has the scope of that work */
        return true;
    if (request->kind == REQUEST_RUN || request->kind == REQUEST_EXEC)
        return has_scope;
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, request->changes) {
        const char *name = json_string(change, "tool");
        const struct tool_info *tool = name ? tool_find(name) : NULL;
        if (tool ? tool->changes : has_scope)
            return true;
    }
    return request->kind != REQUEST_APPLY;
}

bool request_on_conflict_is(const struct request *request, const char *word)
{
    return request->on_conflict && strcmp(request->on_conflict, word) == 0;
}

void request_prefer_draft(struct request *request)
{
    request->live &= !request->in && !request->dry_run && !request->review &&
                     !request_on_conflict_is(request, "merge");
}

enum subtx_status request_accepts_exit(const struct request *request, int exit_code, bool *accepts,
                                       struct subtx_error *err)
{
    *accepts = exit_code == 0;
    for (const char *next = request->ok_exit; next;) {
        char *end = NULL;
        long number = strtol(next, &end, 10);
        if (end == next || number < 0 || number > 255 || (*end && *end != ','))
            return error_set(err, SUBTX_INVALID, "usage",
                             "--ok-exit takes exit statuses from 0 to 255, such as 1 or 1,2");
        *accepts |= number == exit_code;
        next = *end ? end + 1 : NULL;
    }
    return SUBTX_OK;
}

void request_release(struct request *request)
{
    cJSON_Delete(request->changes);
    subtx_scope_free(request->scope);
    subtx_scope_free(request->ceiling);
    arena_release(&request->arena);
    *request = (struct request){0};
}

static void add_fields(cJSON *out, const struct flag *flags, const struct request *request)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        flag_add_json(out, flag, request);
}

cJSON *request_json(const struct request *request)
{
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "kind", request_kind_name(request->kind));
    add_fields(out, other_fields, request);
    for (const struct flag_group *const *group = request_flag_groups; *group; group++)
        add_fields(out, (*group)->flags, request);
    scope_add_json(out, "scope", request->scope);
    scope_add_json(out, "ceiling", request->ceiling);
    json_add_copy(out, "changes", request->changes);
    return out;
}

static enum subtx_status read_fields(const cJSON *object, const struct flag *flags,
                                     struct request *request, struct subtx_error *err)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        TRY(flag_read_json(flag, object, &request->arena, request, err));
    return SUBTX_OK;
}

static enum subtx_status read_scope(const cJSON *object, const char *key, const char *root,
                                    struct subtx_scope **scope, struct subtx_error *err)
{
    const cJSON *member = NULL;
    TRY(json_get_object(object, key, JSON_OPTIONAL, &member, err));
    return member ? scope_from_json(member, root, scope, err) : SUBTX_OK;
}

enum subtx_status request_from_json(const cJSON *object, struct request *request,
                                    struct subtx_error *err)
{
    size_t kind = 0;
    while (kind < COUNT_OF(kind_names) && !json_string_is(object, "kind", kind_names[kind]))
        kind++;
    TRY(read_fields(object, other_fields, request, err));
    if (kind == COUNT_OF(kind_names) || !request->root || request->root[0] != '/')
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a request needs a known `kind` and an absolute `root`");
    request->kind = (enum request_kind)kind;
    for (const struct flag_group *const *group = request_flag_groups; *group; group++)
        TRY(read_fields(object, (*group)->flags, request, err));
    TRY(read_scope(object, "scope", request->root, &request->scope, err));
    TRY(read_scope(object, "ceiling", request->root, &request->ceiling, err));

    const cJSON *changes = NULL;
    TRY(json_get_array(object, "changes", JSON_OPTIONAL, &changes, err));
    request->changes = cJSON_Duplicate(changes, true);
    return changes && !request->changes ? error_memory(err) : SUBTX_OK;
}

enum subtx_status request_from_terms(const char *terms, const char *root, struct request *request,
                                     struct subtx_error *err)
{
    AUTO_JSON cJSON *json = NULL;
    TRY(json_parse(bytes_of(terms), &json, err));
    TRY(request_from_json(json, request, err));
    if (request->folder && path_within(request->folder, request->root))
        request->folder =
            arena_format(&request->arena, "%s%s", root, request->folder + strlen(request->root));
    request->root = root;
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status request_copy(const struct request *original, struct request *copy,
                               struct subtx_error *err)
{
    AUTO_JSON cJSON *object = request_json(original);
    TRY(json_check(object, err));
    return request_from_json(object, copy, err);
}

enum subtx_status request_open_provider(const struct request *request,
                                        struct subtx_provider **provider, struct subtx_error *err)
{
    struct subtx_provider_options options = {
        .size = sizeof options,
        .model = request->model,
        .base_url = request->base_url,
        .key_env = request->key_env,
        .effort = request->effort,
        .max_output_tokens = request->max_output_tokens,
        .max_output_field = request->max_output_field,
        .idle_timeout_ms = request->idle_timeout_ms,
    };
    if (text_starts_with(request->model, VENDORS_PREFIX))
        return vendors_open(&options, request->root, &request->expose, &request->share, provider,
                            err);
    enum subtx_status status = subtx_provider_open(&options, provider, err);
    if (status != SUBTX_OK &&
        (strcmp(err->code, "invalid_model") == 0 || strcmp(err->code, "missing_key") == 0))
        return vendors_suggest(request->root, err);
    return status;
}

enum subtx_status request_open_journal(const struct request *request, uint64_t flags,
                                       struct subtx_journal **journal, struct subtx_error *err)
{
    struct subtx_journal_options options = {
        .size = sizeof options,
        .root = request->root,
        .flags = flags,
        .history_days = request->history_days,
        .history_bytes = request->history_bytes,
    };
    return subtx_journal_open(&options, journal, err);
}

enum {
    DESCRIPTION_LIMIT_BYTES = 200,
};

static void describe_work(const struct request *request, struct buffer *text)
{
    if (request->description || request->kind == REQUEST_RUN) {
        buffer_append_text(text,
                           request->description ? request->description : request->instruction);
        return;
    }
    buffer_append_text(text, request_kind_name(request->kind));
    for (size_t i = 0; i < request->arguments.count; i++)
        buffer_printf(text, " %s", (const char *)request->arguments.items[i]);
    const cJSON *first = request->changes ? request->changes->child : NULL;
    if (first) {
        buffer_append_text(text, ": ");
        tool_describe(json_string(first, "tool"), first, text);
        if (first->next)
            buffer_printf(text, " and %d more", cJSON_GetArraySize(request->changes) - 1);
    }
}

static void add_key(const char *name, struct redactor *redactor)
{
    const char *value = getenv(name);
    if (value)
        redactor_add_variable(redactor, name, value);
}

void request_add_secrets(const struct request *request, struct redactor *redactor)
{
    add_key("OPENAI_API_KEY", redactor);
    add_key("ANTHROPIC_API_KEY", redactor);
    for (size_t i = 0; i < request->key_variables.count; i++)
        add_key(request->key_variables.items[i], redactor);
    environment_add_secrets(&request->env, redactor);
}

void request_describe(const struct request *request, struct buffer *line)
{
    AUTO(redactor_release) struct redactor redactor = {0};
    AUTO(buffer_release) struct buffer plain = {0};
    AUTO(buffer_release) struct buffer text = {0};
    request_add_secrets(request, &redactor);
    describe_work(request, &plain);
    redactor_blank(&redactor, buffer_bytes(&plain), &text);
    const char *start = buffer_text(&text) + strspn(buffer_text(&text), " \t\r\n");
    size_t size = strcspn(start, "\r\n");
    bool more = start[size + strspn(start + size, " \t\r\n")] != '\0';
    if (utf8_append_bounded(line, (struct bytes){start, size}, DESCRIPTION_LIMIT_BYTES) || more)
        buffer_append_text(line, "...");
}
