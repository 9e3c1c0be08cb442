#include "journal/baseline/sources.h"

#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/os/file.h"

#include <string.h>

void sources_release(struct sources *sources)
{
    for (size_t i = 0; i < sources->all.count; i++)
        committed_close(((struct source *)sources->all.items[i])->committed);
    for (size_t i = 0; i < sources->all_objects.count; i++)
        objects_close(sources->all_objects.items[i]);
    ignore_close(sources->ignore);
    *sources = (struct sources){.root = sources->root, .arena = sources->arena};
}

static const char *absolute(const struct sources *sources, const char *path)
{
    if (*path == '/')
        return path;
    const char *root = strcmp(sources->root, "/") == 0 ? "" : sources->root;
    return *path ? arena_format(sources->arena, "%s/%s", root, path) : sources->root;
}

static const char *find_objects(const struct sources *sources, const struct checkout *checkout)
{
    AUTO_FREE char *real = NULL;
    const char *folder =
        strlen(checkout->commit) == (size_t)2 * SHA1_BYTES
            ? arena_format(sources->arena, "%s/objects", checkout->repository.common_folder)
            : NULL;
    if (!folder || os_real_path(folder, &real) < 0)
        return "";
    if (!path_within(real, sources->root))
        return arena_text(sources->arena, real);
    const char *inside = real + strlen(sources->root);
    inside += *inside == '/';
    return path_within(inside, ".git") ? arena_text(sources->arena, inside) : "";
}

static uint64_t add_file(uint64_t stamp, struct arena *arena, const char *path)
{
    struct bytes text = file_read(arena, path, 0);
    return hash_short(text.data ? text : bytes_of(""), stamp);
}

static uint64_t stamp_source(const struct source *source, struct arena *arena)
{
    const struct checkout *checkout = &source->checkout;
    const struct repository *repository = &checkout->repository;
    uint64_t stamp = hash_short(bytes_of(checkout->commit), 0);
    stamp = hash_short(bytes_of(source->objects), stamp);
    stamp = hash_short(bytes_of(checkout->prefix), stamp);
    stamp = add_file(stamp, arena, source->settings.excludes_file);
    if (repository->common_folder)
        stamp = add_file(stamp, arena,
                         arena_format(arena, "%s/info/exclude", repository->common_folder));
    for (const char *at = checkout->prefix; *at; at = strchr(at, '/') + 1)
        stamp = add_file(stamp, arena,
                         arena_format(arena, "%s/%.*s.gitignore", repository->top,
                                      (int)(at - checkout->prefix), checkout->prefix));
    return stamp | 1;
}

enum subtx_status sources_add(struct sources *sources, const char *path, struct source **source,
                              struct subtx_error *err)
{
    struct arena *arena = sources->arena;
    struct source *made = map_ensure(&sources->by_path, arena, bytes_of(path), sizeof *made);
    if (!made)
        return error_memory(err);
    *source = made;
    if (made->stamp != 0)
        return SUBTX_OK;
    made->path = arena_text(arena, path);
    const char *folder = absolute(sources, path);
    if (!made->path || !folder || !list_add(&sources->all, arena, made))
        return error_memory(err);
    /* Not by GIT_DIR, which one agent may have and another not. */
    const struct checkout without_variables = {.known = true, .git_folder = ""};
    made->checkout = checkout_read(arena, folder, &without_variables);
    TRY(repository_read_settings(&made->checkout.repository, arena, &made->settings, err));
    made->objects = find_objects(sources, &made->checkout);
    if (!made->objects)
        return error_memory(err);
    made->stamp = stamp_source(made, arena);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

struct source *sources_around(const struct sources *sources, struct bytes path)
{
    for (struct bytes at = path;; at = path_parent(at)) {
        struct source *source = map_get(&sources->by_path, at);
        if (source || at.size == 0)
            return source;
    }
}

struct objects *sources_objects(struct sources *sources, const char *folder)
{
    struct objects *objects = map_get(&sources->objects_by_folder, bytes_of(folder));
    const char *path = objects || !*folder ? NULL : absolute(sources, folder);
    if (!path || !(objects = objects_open(path)))
        return objects;
    if (!list_add(&sources->all_objects, sources->arena, objects)) {
        objects_close(objects);
        return NULL;
    }
    map_put(&sources->objects_by_folder, sources->arena, bytes_of(folder), objects);
    return objects;
}

struct committed *sources_committed(struct sources *sources, struct source *source)
{
    struct objects *objects = source->was_opened ? NULL : sources_objects(sources, source->objects);
    if (objects)
        source->committed = committed_open(&source->checkout, &source->settings, objects);
    source->was_opened = true;
    return source->committed;
}

const char *source_relative(const struct source *source, const char *path)
{
    return *source->path ? path + strlen(source->path) + 1 : path;
}

enum subtx_status sources_ignore(struct sources *sources, const char *path, enum ignore_kind kind,
                                 bool *ignored, struct subtx_error *err)
{
    if (!sources->ignore)
        TRY(ignore_open(sources->root, &sources->ignore, err));
    return ignore_check(sources->ignore, path, kind, ignored, err);
}

static bool holds_dependencies(const char *name)
{
    static const char *const others[] = {".venv", ".tox",        ".nox",          ".gradle",
                                         ".next", ".mypy_cache", ".pytest_cache", ".ruff_cache"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(name, others[i]) == 0)
            return true;
    return sensitive_is_package_folder(name);
}

enum subtx_status sources_leave_out(struct sources *sources, const char *path, bool *left_out,
                                    struct subtx_error *err)
{
    TRY(sources_ignore(sources, path, IGNORE_FOLDER, left_out, err));
    if (*left_out || !holds_dependencies(path_name(path)))
        return SUBTX_OK;
    struct source *source = sources_around(sources, path_parent(bytes_of(path)));
    if (!source->has_tracked_read)
        source->tracked = git_names_read(sources->arena, source->checkout.repository.git_folder);
    source->has_tracked_read = true;
    const char *from_top = arena_format(sources->arena, "%s%s", source->checkout.prefix,
                                        source_relative(source, path));
    if (!from_top)
        return error_memory(err);
    *left_out = !git_names_include(&source->tracked, from_top);
    return SUBTX_OK;
}
