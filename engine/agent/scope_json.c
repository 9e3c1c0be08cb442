#include "engine/agent/scope_json.h"

#include "engine/text/locate.h"
#include "engine/text/name.h"

/* Indexed by enum subtx_rule, as far as that goes. */
static const char *const keys[] = {"all", "write", "delete", "protect", "hide", "move", NULL};

bool scope_grants_anything(const struct subtx_scope *scope)
{
    for (size_t i = 0; scope && i < scope_rule_count(scope); i++)
        if (scope_rule_at(scope, i).rule < SUBTX_RULE_PROTECT)
            return true;
    return scope && scope_move_count(scope) > 0;
}

static enum subtx_status read_rules(const cJSON *object, const char *root, enum subtx_rule rule,
                                    struct subtx_scope *scope, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list patterns = {0};
    TRY(json_get_strings(object, keys[rule], JSON_OPTIONAL, &arena, &patterns, err));
    for (size_t i = 0; i < patterns.count; i++) {
        const char *given = name_parse(&arena, patterns.items[i]);
        if (!given)
            return error_memory(err);
        AUTO(buffer_release) struct buffer pattern = {0};
        TRY(pattern_from_folder(root, root, given, &pattern, err));
        TRY(subtx_scope_add(scope, rule, buffer_text(&pattern), err));
    }
    return SUBTX_OK;
}

static enum subtx_status read_end(const cJSON *move, const char *key, const char *root, char **path,
                                  struct subtx_error *err)
{
    const char *shown = NULL;
    TRY(json_get_string(move, key, JSON_REQUIRED, &shown, err));
    AUTO(arena_release) struct arena arena = {0};
    const char *given = name_parse(&arena, shown);
    if (!given)
        return error_memory(err);
    return path_from_folder(root, root, given, path, err);
}

static enum subtx_status read_moves(const cJSON *object, const char *root,
                                    struct subtx_scope *scope, struct subtx_error *err)
{
    const cJSON *moves = NULL;
    TRY(json_get_array(object, "move", JSON_OPTIONAL, &moves, err));
    const cJSON *move = NULL;
    cJSON_ArrayForEach (move, moves) {
        TRY(json_check_fields(move, (const char *const[]){"source", "destination", NULL}, err));
        AUTO_FREE char *source = NULL;
        AUTO_FREE char *destination = NULL;
        TRY(read_end(move, "source", root, &source, err));
        TRY(read_end(move, "destination", root, &destination, err));
        TRY(subtx_scope_add_move(scope, source, destination, err));
    }
    return SUBTX_OK;
}

enum subtx_status scope_from_json(const cJSON *object, const char *root, struct subtx_scope **scope,
                                  struct subtx_error *err)
{
    TRY(json_check_fields(object, keys, err));
    AUTO(subtx_scope_free_pointer) struct subtx_scope *made = NULL;
    TRY(subtx_scope_new(&made, err));
    for (enum subtx_rule rule = SUBTX_RULE_ALL; rule <= SUBTX_RULE_HIDE; rule++)
        TRY(read_rules(object, root, rule, made, err));
    TRY(read_moves(object, root, made, err));
    *scope = take_pointer(&made);
    return SUBTX_OK;
}

void scope_add_json(cJSON *parent, const char *key, const struct subtx_scope *scope)
{
    if (!scope) {
        json_add_null(parent, key);
        return;
    }
    cJSON *object = json_add_object(parent, key);
    for (enum subtx_rule kind = SUBTX_RULE_ALL; kind <= SUBTX_RULE_HIDE; kind++) {
        cJSON *patterns = json_add_array(object, keys[kind]);
        for (size_t i = 0; i < scope_rule_count(scope); i++) {
            struct scope_rule rule = scope_rule_at(scope, i);
            if (rule.rule == kind)
                json_add_path(patterns, NULL, *rule.pattern ? rule.pattern : ".");
        }
    }
    cJSON *moves = json_add_array(object, "move");
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        cJSON *move = json_add_object(moves, NULL);
        json_add_path(move, "source", scope_move_at(scope, i).source);
        json_add_path(move, "destination", scope_move_at(scope, i).destination);
    }
}
