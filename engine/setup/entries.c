#include "engine/setup/entries.h"

#include "engine/json/print.h"
#include "engine/setup/jsonc.h"
#include "engine/setup/toml.h"

#include <string.h>

#define SERVER_NAME "subtx"
#define TOML_SERVERS "mcp_servers"
#define TOML_SERVER TOML_SERVERS "." SERVER_NAME

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void note(struct revision *revision, enum setup_action action, enum setup_part part,
                 const char *event)
{
    struct arena *arena = revision->receipt->arena;
    struct setup_change *change = arena_alloc(arena, sizeof *change);
    if (list_add(&revision->changes, arena, change))
        *change = (struct setup_change){action, part, event ? arena_text(arena, event) : NULL};
}

/* Whole files and TOML, which are compared as text */

/* git may have changed the line endings of a dotfile. */
static const char *without_returns(struct revision *revision, struct bytes text)
{
    AUTO(buffer_release) struct buffer plain = {0};
    while (text.size > 0) {
        struct bytes part = bytes_take_until(&text, '\r');
        buffer_append(&plain, part.data, part.size);
    }
    return or_empty(arena_buffer(revision->receipt->arena, &plain));
}

/* Decides and notes what becomes of `found`, which may be NULL. ACTION_COUNT is nothing. */
static enum setup_action decide(struct revision *revision, const char *found, bool is_pinned)
{
    const struct wanted *wanted = revision->wanted;
    bool is_ours = found && receipt_has(revision->receipt, FACT_WROTE, revision->name, found);
    if (revision->removes ? !found : found && strcmp(found, wanted->text) == 0)
        return ACTION_COUNT;
    enum setup_action action = found ? ACTION_KEEP : ACTION_ADD;
    if (is_ours && !(revision->removes && is_pinned))
        action = revision->removes ? ACTION_REMOVE : ACTION_UPDATE;
    if (action == ACTION_ADD || action == ACTION_UPDATE)
        receipt_add(revision->receipt, FACT_WROTE, revision->name, wanted->text);
    note(revision, action, wanted->part, NULL);
    return action;
}

static void revise_whole(struct revision *revision)
{
    const struct dotfile *file = revision->file;
    const char *found = file->exists ? without_returns(revision, file->contents) : NULL;
    enum setup_action action = decide(revision, found, file->is_linked);
    if (action == ACTION_KEEP || action == ACTION_COUNT)
        return;
    buffer_release(&revision->text);
    if (action != ACTION_REMOVE)
        buffer_append_text(&revision->text, revision->wanted->text);
}

/* Whether anything outside the table of `header`, which may be NULL, concerns a subtx server. */
static bool has_more_on_server(const struct list *statements, const struct toml_statement *header)
{
    for (size_t i = 0; i < statements->count; i++) {
        const struct toml_statement *each = statements->items[i];
        if (header && each->start >= header->start && each->start < header->end)
            continue;
        const char *value = or_empty(each->value);
        bool runs_us = text_starts_with(each->path, TOML_SERVERS ".") &&
                       strcmp(strrchr(each->path, '.'), ".command") == 0 &&
                       (strstr(value, "subtx\"") || strstr(value, "subtx'"));
        if (text_starts_with(each->path, TOML_SERVER ".") || (!header && runs_us) ||
            strcmp(each->path, TOML_SERVER) == 0)
            return true;
    }
    return false;
}

static enum subtx_status revise_toml(struct revision *revision, struct subtx_error *err)
{
    struct buffer *text = &revision->text;
    struct list statements = {0};
    TRY(toml_read(text, revision->receipt->arena, &statements, err));
    const struct toml_statement *header = toml_find(&statements, TOML_SERVER);
    /* Such as [mcp_servers.subtx.env], which Codex refuses without the table above it. */
    bool has_more = has_more_on_server(&statements, header);
    const char *found = has_more ? "" : NULL;
    if (header)
        found = without_returns(
            revision, (struct bytes){text->data + header->start, header->end - header->start});
    enum setup_action action = decide(revision, found, has_more);
    const struct toml_statement *servers = toml_find(&statements, TOML_SERVERS);
    if (action == ACTION_ADD && servers && servers->value)
        return error_set(err, SUBTX_INVALID, "bad_settings",
                         "`" TOML_SERVERS "` is an inline table, to which no table can be added; "
                         "write each server as [" TOML_SERVERS ".NAME]");
    if (action == ACTION_ADD)
        toml_append(text, revision->wanted->text);
    else if (header && action == ACTION_UPDATE)
        toml_replace(text, header, revision->wanted->text);
    else if (header && action == ACTION_REMOVE)
        toml_remove(text, header);
    return SUBTX_OK;
}

/* JSON, which is compared by value, since the agents rewrite their files */

struct editor {
    struct revision *revision;
    struct receipt *receipt;
    struct jsonc document;
    bool edited; /* so every node is gone */
    struct subtx_error *err;
};

static void write_canonical(struct buffer *out, struct arena *arena, const cJSON *value)
{
    if (!value->child) {
        json_print(out, value);
        return;
    }
    struct list items = {0};
    for (const cJSON *item = value->child; item; item = item->next) {
        AUTO(buffer_release) struct buffer one = {0};
        if (cJSON_IsObject(value))
            buffer_printf(&one, "%s:", item->string);
        write_canonical(&one, arena, item);
        list_add(&items, arena, arena_buffer(arena, &one));
    }
    if (cJSON_IsObject(value))
        list_sort_unique(&items);
    for (size_t i = 0; i < items.count; i++)
        buffer_printf(out, "%c%s", i > 0 ? ',' : '(', (const char *)items.items[i]);
    buffer_append_byte(out, ')');
}

/* The same text for the same value, in whatever order its members are. */
static const char *canonical(struct editor *editor, const cJSON *value)
{
    AUTO(buffer_release) struct buffer text = {0};
    if (value)
        write_canonical(&text, editor->receipt->arena, value);
    return or_empty(arena_buffer(editor->receipt->arena, &text));
}

static bool is_same(struct editor *editor, const struct jsonc_node *node, const cJSON *value)
{
    return strcmp(canonical(editor, node->value), canonical(editor, value)) == 0;
}

/* Such as "settings.json/hooks/Stop". A NULL `node` is the file. */
static const char *place_of(struct editor *editor, const struct jsonc_node *node, const char *key)
{
    const char *outer =
        node ? place_of(editor, node->parent, node->value->string) : editor->revision->name;
    return or_empty(arena_format(editor->receipt->arena, "%s/%s", outer, or_empty(key)));
}

static bool has_fact(struct editor *editor, enum fact fact, const struct jsonc_node *node)
{
    return !jsonc_has_comment(&editor->document, node) &&
           receipt_has(editor->receipt, fact, place_of(editor, node->parent, node->value->string),
                       fact == FACT_WROTE ? canonical(editor, node->value) : "");
}

static void note_written(struct editor *editor, const char *place, const cJSON *value)
{
    receipt_add(editor->receipt, FACT_WROTE, place, canonical(editor, value));
    /* A person may add a handler of their own to our group. */
    const cJSON *handlers = json_member(value, "hooks");
    if (handlers)
        receipt_add(editor->receipt, FACT_WROTE,
                    or_empty(arena_format(editor->receipt->arena, "%s/hooks/", place)),
                    canonical(editor, handlers->child));
}

static enum subtx_status add(struct editor *editor, const struct jsonc_node *container,
                             const char *key, const cJSON *value)
{
    const char *place = place_of(editor, container, key);
    if (!value->child && !cJSON_IsString(value))
        receipt_add(editor->receipt, FACT_MADE, place, "");
    else
        note_written(editor, place, value);
    if (container && jsonc_is_shut(container))
        receipt_add(editor->receipt, FACT_SHUT,
                    place_of(editor, container->parent, container->value->string), "");
    return jsonc_add(&editor->document, container, key, value, editor->err);
}

/* The container at the first `depth` of `keys`, made if need be. The second is an event's array. */
static enum subtx_status reach(struct editor *editor, const char *const *keys, size_t depth,
                               const struct jsonc_node **found)
{
    const struct jsonc_node *parent = NULL;
    if (depth > 0)
        TRY(reach(editor, keys, depth - 1, &parent));
    const char *key = depth > 0 ? keys[depth - 1] : NULL;
    *found = key ? jsonc_member(parent, key) : editor->document.root;
    cJSON empty = {.type = depth == 2 ? cJSON_Array : cJSON_Object};
    if (*found && (*found)->value->type != empty.type)
        return error_set(editor->err, SUBTX_INVALID, "bad_settings", "%s should hold %s, not %s",
                         key ? key : "it", json_type_name(&empty), json_type_name((*found)->value));
    if (*found)
        return SUBTX_OK;
    TRY(add(editor, parent, key, &empty));
    const char *schema = editor->revision->wanted->schema;
    if (depth == 0 && schema) {
        AUTO_JSON cJSON *address = cJSON_CreateString(schema);
        TRY(address ? add(editor, editor->document.root, "$schema", address)
                    : error_memory(editor->err));
    }
    return reach(editor, keys, depth, found);
}

/* If the entry is ours, makes it `value`, or takes it out if that is NULL. */
static enum subtx_status renew(struct editor *editor, const struct jsonc_node *entry,
                               const cJSON *value, const char *event)
{
    if (!entry || !has_fact(editor, FACT_WROTE, entry) || is_same(editor, entry, value))
        return SUBTX_OK;
    editor->edited = true;
    note(editor->revision, value ? ACTION_UPDATE : ACTION_REMOVE, event ? PART_HOOKS : PART_SERVER,
         event);
    if (!value)
        return jsonc_remove(&editor->document, entry, editor->err);
    note_written(editor, place_of(editor, entry->parent, entry->value->string), value);
    return jsonc_replace(&editor->document, entry, value, editor->err);
}

/* These three stop at their first edit. */

static enum subtx_status renew_group(struct editor *editor, const struct jsonc_node *group,
                                     const char *event)
{
    const struct revision *revision = editor->revision;
    const cJSON *wanted = revision->removes ? NULL : json_member(revision->wanted->hooks, event);
    const struct jsonc_node *handlers = jsonc_member(group, "hooks");
    if (!handlers || handlers->first == handlers->last)
        return renew(editor, group, wanted, event);
    for (const struct jsonc_node *each = handlers->first; each; each = each->next) {
        TRY(renew(editor, each, cJSON_GetArrayItem(json_member(wanted, "hooks"), 0), event));
        if (editor->edited)
            break;
    }
    return SUBTX_OK;
}

static const struct jsonc_node *first_event(const struct editor *editor)
{
    const struct jsonc_node *hooks = jsonc_member(editor->document.root, "hooks");
    return hooks && cJSON_IsObject(hooks->value) ? hooks->first : NULL;
}

static enum subtx_status renew_hooks(struct editor *editor)
{
    for (const struct jsonc_node *event = first_event(editor); event; event = event->next)
        for (const struct jsonc_node *group = event->first; group; group = group->next) {
            TRY(renew_group(editor, group, event->value->string));
            if (editor->edited)
                return SUBTX_OK;
        }
    return SUBTX_OK;
}

/* Puts an empty container back as it was, looking `depth` levels down. */
static enum subtx_status tidy(struct editor *editor, const struct jsonc_node *node, int depth)
{
    for (const struct jsonc_node *child = node->first; child && depth > 0; child = child->next) {
        /* Of a repeated key only the last counts, so an earlier one is never what we made. */
        if (child->value->string && jsonc_member(node, child->value->string) != child)
            continue;
        TRY(tidy(editor, child, depth - 1));
        if (editor->edited)
            return SUBTX_OK;
    }
    if (node->first || !(cJSON_IsObject(node->value) || cJSON_IsArray(node->value)))
        return SUBTX_OK;
    /* A file that a person has since moved behind a link stays, and so must stay valid. */
    bool may_go = node->parent || !editor->revision->file->is_linked ||
                  !receipt_has(editor->receipt, FACT_MADE, editor->revision->name, "");
    editor->edited = true;
    if (may_go && has_fact(editor, FACT_MADE, node))
        return jsonc_remove(&editor->document, node, editor->err);
    if (!jsonc_is_shut(node) && has_fact(editor, FACT_SHUT, node))
        return jsonc_replace(&editor->document, node, node->value, editor->err);
    editor->edited = false;
    return SUBTX_OK;
}

/* An item of `container` whose text holds both "subtx" and `words`. */
static const struct jsonc_node *find_mention(struct editor *editor,
                                             const struct jsonc_node *container, const char *words)
{
    for (const struct jsonc_node *item = container ? container->first : NULL; item;
         item = item->next) {
        const char *text = canonical(editor, item->value);
        if (strstr(text, words) && (strstr(text, "subtx") || has_fact(editor, FACT_WROTE, item)))
            return item;
    }
    return NULL;
}

static enum subtx_status revise_hooks(struct editor *editor)
{
    struct revision *revision = editor->revision;
    do {
        editor->edited = false;
        TRY(renew_hooks(editor));
    } while (editor->edited);
    const char *words = or_empty(arena_format(editor->receipt->arena, " hook %s", revision->agent));
    for (const cJSON *group = revision->wanted->hooks->child; group; group = group->next) {
        const char *keys[] = {"hooks", group->string};
        const struct jsonc_node *event =
            jsonc_member(jsonc_member(editor->document.root, keys[0]), keys[1]);
        const struct jsonc_node *found = find_mention(editor, event, words);
        if (found && (revision->removes || !is_same(editor, found, group)))
            note(revision, ACTION_KEEP, PART_HOOKS, group->string);
        if (found || revision->removes)
            continue;
        TRY(reach(editor, keys, 2, &event));
        TRY(add(editor, event, NULL, group));
        note(revision, ACTION_ADD, PART_HOOKS, group->string);
    }
    return SUBTX_OK;
}

static const struct jsonc_node *find_server(struct editor *editor)
{
    const struct jsonc_node *servers =
        jsonc_member(editor->document.root, editor->revision->wanted->servers_key);
    const struct jsonc_node *named = jsonc_member(servers, SERVER_NAME);
    /* Under any name: as a program and its arguments, or as one array. */
    if (!named)
        named = find_mention(editor, servers, "subtx\",\"mcp\"");
    const struct jsonc_node *each = servers && !named ? servers->first : NULL;
    for (; each && !named; each = each->next) {
        const char *program = or_empty(json_string(each->value, "command"));
        const char *slash = strrchr(program, '/');
        named = strcmp(slash ? slash + 1 : program, "subtx") == 0 ? each : NULL;
    }
    return named;
}

static enum subtx_status revise_server(struct editor *editor)
{
    struct revision *revision = editor->revision;
    const cJSON *server = revision->removes ? NULL : revision->wanted->server;
    TRY(renew(editor, find_server(editor), server, NULL));
    const struct jsonc_node *found = find_server(editor);
    if (found && !is_same(editor, found, server))
        note(revision, ACTION_KEEP, PART_SERVER, NULL);
    if (!found && server) {
        TRY(reach(editor, &revision->wanted->servers_key, 1, &found));
        note(revision, ACTION_ADD, PART_SERVER, NULL);
        return add(editor, found, SERVER_NAME, server);
    }
    const struct jsonc_node *schema = jsonc_member(editor->document.root, "$schema");
    if (!server && schema && has_fact(editor, FACT_WROTE, schema))
        return jsonc_remove(&editor->document, schema, editor->err);
    return SUBTX_OK;
}

static enum subtx_status revise_json(struct editor *editor)
{
    TRY(jsonc_read(&editor->document, editor->err));
    if (editor->revision->wanted->hooks)
        TRY(revise_hooks(editor));
    if (editor->revision->wanted->server)
        TRY(revise_server(editor));
    for (editor->edited = true; editor->edited && editor->document.root;) {
        editor->edited = false;
        TRY(tidy(editor, editor->document.root, 2));
    }
    return SUBTX_OK;
}

enum subtx_status entries_revise(struct revision *revision, struct subtx_error *err)
{
    buffer_append(&revision->text, revision->file->contents.data, revision->file->contents.size);
    enum subtx_status status = SUBTX_OK;
    if (revision->wanted->form == FORM_WHOLE) {
        revise_whole(revision);
    } else if (revision->wanted->form == FORM_TOML) {
        status = revise_toml(revision, err);
    } else {
        struct editor editor = {revision, revision->receipt, {.text = revision->text}, .err = err};
        status = revise_json(&editor);
        revision->text = editor.document.text;
        editor.document.text = (struct buffer){0};
        jsonc_release(&editor.document);
    }
    return revision->text.failed || revision->receipt->arena->failed ? error_memory(err) : status;
}
