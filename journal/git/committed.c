#include "journal/git/committed.h"

#include "journal/base/path.h"
#include "journal/git/conversions.h"
#include "journal/git/index.h"
#include "journal/os/file.h"

#include <string.h>

#define ATTRIBUTES ".gitattributes"
#define FOLDER_MODE "40000 "
#define SUBMODULE_MODE "160000 "

/* One folder of the commit. It is empty if the commit has none there. */
struct folder {
    struct folder *parent;
    struct bytes path;
    struct map entries; /* by name, where each starts: "MODE NAME", a NUL and an id */
    struct conversions conversions;
    bool has_conversions_read;
};

struct committed {
    struct arena arena;
    const struct checkout *checkout;
    const struct repository_settings *settings;
    struct objects *objects;
    struct map folders;
    struct buffer path; /* the latest that was asked about, from the repository's top */
    bool is_partial;
    bool has_own_filter;
    struct index_stats index;
    bool has_index_read;
};

static struct object_id id_in(const char *entry)
{
    struct object_id id;
    memcpy(id.bytes, entry + strlen(entry) + 1, sizeof id.bytes);
    return id;
}

static struct bytes read_object(struct committed *committed, struct object_id id)
{
    AUTO(buffer_release) struct buffer content = {0};
    const char *copy = objects_read(committed->objects, &id, &content)
                           ? arena_buffer(&committed->arena, &content)
                           : NULL;
    return copy ? (struct bytes){copy, content.size} : bytes_of("");
}

static struct folder *add_folder(struct committed *committed, struct folder *parent,
                                 struct bytes path, struct bytes tree)
{
    struct arena *arena = &committed->arena;
    struct folder *folder = arena_alloc(arena, sizeof *folder);
    const char *copy = arena_bytes(arena, path);
    if (!folder || !copy || !map_put(&committed->folders, arena, path, folder))
        return NULL;
    *folder = (struct folder){.parent = parent, .path = {copy, path.size}};
    while (tree.size > 0) {
        const char *entry = tree.data;
        struct bytes name = bytes_take_until(&tree, '\0');
        if (tree.size < SHA1_BYTES)
            break;
        bytes_take(&tree, SHA1_BYTES);
        bytes_take_until(&name, ' ');
        map_put(&folder->entries, arena, name, entry);
    }
    return folder;
}

static struct bytes name_within(const struct folder *folder, struct bytes path)
{
    return bytes_after(path, folder->path.size + (folder->path.size > 0));
}

static struct folder *reach(struct committed *committed, struct bytes path)
{
    struct folder *folder = map_get(&committed->folders, path);
    struct folder *parent = folder ? NULL : reach(committed, path_parent(path));
    if (!parent)
        return folder;
    const char *entry = map_get(&parent->entries, name_within(parent, path));
    return add_folder(committed, parent, path,
                      text_starts_with(entry, FOLDER_MODE) ? read_object(committed, id_in(entry))
                                                           : bytes_of(""));
}

/* The folder that holds `path`, which becomes `committed->path`. */
static struct folder *turn_to(struct committed *committed, const char *path)
{
    buffer_resize(&committed->path, 0);
    buffer_append_text(&committed->path, committed->checkout->prefix);
    buffer_append_text(&committed->path, path);
    return committed->path.failed ? NULL
                                  : reach(committed, path_parent(buffer_bytes(&committed->path)));
}

static bool parse_id(struct bytes hex, struct object_id *id)
{
    return hex.size == 2 * sizeof id->bytes &&
           sodium_hex2bin(id->bytes, sizeof id->bytes, hex.data, hex.size, NULL, NULL, NULL) == 0;
}

static bool read_top(struct committed *committed)
{
    struct object_id id;
    if (!parse_id(bytes_of(committed->checkout->commit), &id))
        return false;
    struct bytes commit = read_object(committed, id);
    return bytes_take_prefix(&commit, "tree ") && parse_id(bytes_take_until(&commit, '\n'), &id) &&
           add_folder(committed, NULL, bytes_of(""), read_object(committed, id));
}

static struct bytes read_common_file(struct committed *committed, const char *name)
{
    struct arena *arena = &committed->arena;
    const char *folder = committed->checkout->repository.common_folder;
    return file_read(arena, arena_format(arena, "%s/%s", folder, name), 0);
}

struct committed *committed_open(const struct checkout *checkout,
                                 const struct repository_settings *settings,
                                 struct objects *objects)
{
    struct committed *committed = calloc(1, sizeof *committed);
    if (!committed)
        return NULL;
    *committed = (struct committed){.checkout = checkout, .settings = settings, .objects = objects};
    if (!read_top(committed)) {
        committed_close(committed);
        return NULL;
    }
    const char *config = read_common_file(committed, "config").data;
    committed->is_partial =
        !config || strcasestr(config, "promisor") || strcasestr(config, "partialclone");
    /* A filter may keep a file's size, and the attribute that named it may be gone by now. */
    for (const char *at = config; at && (at = strcasestr(at, "[filter")); at++)
        committed->has_own_filter |= !text_starts_with(at, "[filter \"lfs\"]");
    return committed;
}

void committed_close(struct committed *committed)
{
    if (!committed)
        return;
    buffer_release(&committed->path);
    arena_release(&committed->arena);
    free(committed);
}

bool committed_find(struct committed *committed, const char *path, struct object_id *id)
{
    const struct folder *folder = turn_to(committed, path);
    const char *entry = folder ? map_get(&folder->entries, bytes_of(path_name(path))) : NULL;
    if (!entry || text_starts_with(entry, FOLDER_MODE) || text_starts_with(entry, SUBMODULE_MODE))
        return false;
    *id = id_in(entry);
    return !committed->is_partial || objects_have(committed->objects, id);
}

/* The commit's attributes count too: an edit to them leaves the files as they were converted. */
static void read_conversions(struct committed *committed, struct folder *folder)
{
    struct arena *arena = &committed->arena;
    struct conversions *conversions = &folder->conversions;
    const char *top = committed->checkout->repository.top;
    const char *path = arena_format(arena, "%s/%s/" ATTRIBUTES, top, folder->path.data);
    conversions_add(conversions, arena, file_read(arena, path, 0));
    const char *entry = map_get(&folder->entries, bytes_of(ATTRIBUTES));
    if (entry)
        conversions_add(conversions, arena, read_object(committed, id_in(entry)));
    if (!folder->parent) {
        const struct repository_settings *settings = committed->settings;
        conversions_add(conversions, arena, file_read(arena, "/etc/gitattributes", 0));
        conversions_add(conversions, arena, file_read(arena, settings->attributes_file, 0));
        conversions_add(conversions, arena, read_common_file(committed, "info/attributes"));
        conversions->of_everything |= settings->converts_line_ends || committed->has_own_filter;
    }
    folder->has_conversions_read = true;
}

bool committed_is_checked_out(struct committed *committed, const char *path,
                              const struct os_info *info, const struct object_id *id)
{
    struct folder *folder = turn_to(committed, path);
    if (!folder)
        return false;
    for (; folder; folder = folder->parent) {
        if (!folder->has_conversions_read)
            read_conversions(committed, folder);
        if (conversions_may_apply(&folder->conversions,
                                  name_within(folder, buffer_bytes(&committed->path)).data))
            return false;
    }
    if (!committed->has_index_read)
        committed->index =
            index_stats_read(&committed->arena, committed->checkout->repository.git_folder);
    committed->has_index_read = true;
    return !committed->arena.failed &&
           index_stats_match(&committed->index, buffer_text(&committed->path), info,
                             BYTES_OF_VALUE(id->bytes));
}
