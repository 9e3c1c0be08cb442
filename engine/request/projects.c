#include "engine/request/projects.h"

#include "engine/text/space.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

/* `text` with the home folder for a leading `~`. NULL if memory ran out. */
static const char *expand_home(struct arena *arena, const char *text)
{
    const char *home = os_variable("HOME");
    bool is_in_home = home && text[0] == '~' && (!text[1] || text[1] == '/');
    return is_in_home ? arena_format(arena, "%s%s", home, text + 1) : text;
}

const char *projects_folder(struct arena *arena, const char *key)
{
    const char *path = expand_home(arena, key);
    /* The slash makes anything but a folder fail. */
    const char *as_folder = path ? arena_format(arena, "%s/", path) : NULL;
    AUTO_FREE char *real = NULL;
    int rc = as_folder ? os_real_path(as_folder, &real) : -ENOMEM;
    arena->failed |= rc == -ENOMEM;
    return rc < 0 ? NULL : arena_text(arena, real);
}

enum subtx_status projects_find(const cJSON *projects, const char *root, const cJSON **entry,
                                struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    const cJSON *found = NULL;
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, projects) {
        const char *path = expand_home(&arena, each->string);
        if (!path)
            return error_memory(err);
        if (path[0] != '/')
            return error_set(err, SUBTX_INVALID, "bad_config",
                             "project `%.300s`: name it by a path that starts with / or ~/, such "
                             "as %s",
                             each->string, root);
        const char *folder = projects_folder(&arena, each->string);
        if (!folder || strcmp(folder, root) != 0)
            continue;
        if (found)
            return error_set(err, SUBTX_INVALID, "bad_config",
                             "the projects `%.300s` and `%.300s` are the same folder; join them",
                             found->string, each->string);
        found = each;
    }
    *entry = found;
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

static bool has_text(const struct list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

bool projects_gave_verify(const struct request *request, const char *command)
{
    return has_text(&request->configured_verify, command);
}

/* Each item is taken as that flag would be in the project's root. */
static enum subtx_status add_list(const struct flag *flag, const cJSON *entry,
                                  struct request *request, struct subtx_error *err)
{
    struct flag_context context = {&request->arena, request->root, request->root};
    struct list items = {0};
    TRY(json_get_strings(entry, flag_key(flag).text, JSON_OPTIONAL, context.arena, &items, err));
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        if (text_is_blank(item))
            return error_set(err, SUBTX_INVALID, "bad_config", "`%s` has an empty item",
                             flag_key(flag).text);
        if (flag->type != FLAG_TEXTS && !(item = expand_home(context.arena, item)))
            return error_memory(err);
        enum subtx_status status = flag_set(flag, &item, &context, request, err);
        if (status != SUBTX_OK && status != SUBTX_IO)
            return error_set(err, SUBTX_INVALID, "bad_config", "`%s`: %s", flag_key(flag).text,
                             err->message);
        TRY(status);
    }
    return SUBTX_OK;
}

enum subtx_status projects_fill_request(const cJSON *entry, struct request *request,
                                        struct subtx_error *err)
{
    const struct request given = *request;
    request->verify = (struct list){0};
    for (const struct flag_group *const *group = request_flag_groups; *group; group++) {
        for (const struct flag *flag = (*group)->flags; flag->name; flag++) {
            if (flag->per_project && flag->type >= FLAG_TEXTS)
                TRY(add_list(flag, entry, request, err));
            else if (flag->per_project && !flag_is_set(flag, request))
                TRY(flag_read_json(flag, entry, &request->arena, request, err));
        }
    }
    struct list configured = request->no_verify ? (struct list){0} : request->verify;
    request->verify = (struct list){0};
    for (size_t i = 0; i < configured.count; i++) {
        if (has_text(&given.verify, configured.items[i]))
            continue;
        list_add(&request->verify, &request->arena, configured.items[i]);
        list_add(&request->configured_verify, &request->arena, configured.items[i]);
    }
    for (size_t i = 0; i < given.verify.count; i++)
        list_add(&request->verify, &request->arena, given.verify.items[i]);

    if (given.live || given.dry_run)
        request->review = given.review;
    if (given.live && request_on_conflict_is(request, "merge"))
        request->on_conflict = given.on_conflict;
    request->configured_review = request->review && !given.review;
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* An undo or a redo takes no scope flags, so any scope holds only what is configured. */
static enum subtx_status fit_replay_scope(struct request *request, struct subtx_error *err)
{
    if (!request->scope || request->ceiling)
        return SUBTX_OK;
    if (request->kind == REQUEST_UNDO) {
        subtx_scope_free(take_pointer(&request->scope));
        return SUBTX_OK;
    }
    request->ceiling = take_pointer(&request->scope);
    return subtx_scope_add(request->ceiling, SUBTX_RULE_ALL, ".", err);
}

enum subtx_status projects_fit_request(struct request *request, struct subtx_error *err)
{
    bool is_replay = request->kind == REQUEST_UNDO || request->kind == REQUEST_REDO;
    bool only_reads = !request_may_change(request);
    if (only_reads || request->kind == REQUEST_UNDO) {
        size_t kept = 0;
        for (size_t i = 0; i < request->verify.count; i++)
            if (!projects_gave_verify(request, request->verify.items[i]))
                request->verify.items[kept++] = request->verify.items[i];
        request->verify.count = kept;
        request->configured_verify.count = 0;
    }
    /* A person who asks for an undo or a redo has decided already; a model has not. */
    if (request->configured_review && (only_reads || (is_replay && !request->for_model)))
        request->review = request->configured_review = false;
    request->commands &= request->kind == REQUEST_RUN;
    return is_replay ? fit_replay_scope(request, err) : SUBTX_OK;
}
