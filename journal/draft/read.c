#include "journal/draft/read.h"

#include "journal/base/path.h"
#include "journal/tree/spellings.h"

#include <errno.h>
#include <string.h>

static bool holds_anything(const struct draft_view *view, const struct draft_place *folder)
{
    for (size_t i = 0; folder && i < folder->node.names.count; i++) {
        const struct draft_place *place =
            trie_child(&view->places, &folder->node, bytes_of(folder->node.names.items[i]));
        if (place->version ? place->version->state.kind != KIND_ABSENT
                           : place->moved || holds_anything(view, place))
            return true;
    }
    return false;
}

static int describe(const struct state *state, int64_t modified_ns, struct os_info *info)
{
    static const uint32_t types[] = {
        [KIND_FILE] = S_IFREG, [KIND_LINK] = S_IFLNK | ACCESSPERMS, [KIND_DIRECTORY] = S_IFDIR};
    if (state->kind == KIND_ABSENT)
        return -ENOENT;
    bool exact = state->metadata == METADATA_EXACT;
    *info = (struct os_info){
        .mode = types[state->kind] |
                (state->mode & ~(state->metadata == METADATA_INHERITED ? os_umask() : 0)),
        .names = 1,
        .owner = exact ? state->owner : os_user(),
        .group = exact ? state->group : os_group(),
        .size = state->size,
        .modified_ns = modified_ns,
    };
    return 0;
}

/* A folder that somebody else has removed is still there for what the draft has in it. */
static int stat_located(const struct draft_view *view, struct location *at, struct os_info *info)
{
    if (!at->version) {
        int rc = at->real ? tree_stat(view->tree, at->real, info) : -ENOENT;
        if (!os_is_missing(rc) || !holds_anything(view, at->place))
            return rc;
        at->version = &version_new_folder;
    }
    return describe(&at->version->state, at->place->modified_ns, info);
}

int draft_view_stat(const struct draft_view *view, const char *path, struct os_info *info)
{
    struct location at;
    int rc = draft_view_locate(view, path, &at);
    return rc < 0 ? rc : stat_located(view, &at, info);
}

int draft_view_entry(const struct draft_view *view, const char *path, struct arena *arena,
                     struct view_entry *entry)
{
    struct location at;
    struct view_entry found = {0};
    int rc = draft_view_locate(view, path, &at);
    if (rc == 0)
        rc = stat_located(view, &at, &found.info);
    if (rc < 0)
        return rc;
    found.drafted = at.version != NULL;
    if (at.version)
        found.content = at.version->state.content;
    if (at.real && (!at.version || S_ISDIR(found.info.mode)) &&
        !(found.real = arena_text(arena, at.real)))
        return -ENOMEM;
    *entry = found;
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct os_entry *const *)a)->name,
                  (*(const struct os_entry *const *)b)->name);
}

static int add_place(const struct draft_view *view, const struct draft_place *place,
                     struct arena *arena, struct list *entries)
{
    mode_t type = 0;
    if (place->version) {
        enum kind kind = place->version->state.kind;
        type = kind == KIND_FILE        ? S_IFREG
               : kind == KIND_LINK      ? S_IFLNK
               : kind == KIND_DIRECTORY ? S_IFDIR
                                        : 0;
    } else {
        struct os_info info;
        struct location at = {place, .real = place->node.origin};
        int rc = stat_located(view, &at, &info);
        if (rc < 0 && !os_is_missing(rc))
            return rc;
        type = rc == 0 ? info.mode & S_IFMT : 0;
    }
    if (type == 0)
        return 0;
    size_t size = strlen(place->node.name) + 1;
    struct os_entry *entry = arena_alloc(arena, sizeof *entry + size);
    if (!list_add(entries, arena, entry))
        return -ENOMEM;
    entry->type = type;
    memcpy(entry->name, place->node.name, size);
    return 0;
}

int draft_view_list(const struct draft_view *view, const char *path, struct arena *arena,
                    struct list *entries)
{
    struct location at;
    int rc = draft_view_locate(view, path, &at);
    if (rc < 0 || !at.place)
        return rc < 0 ? rc : at.real ? tree_list(view->tree, at.real, arena, entries) : -ENOENT;
    struct os_info info;
    rc = stat_located(view, &at, &info);
    if (rc < 0 || !S_ISDIR(info.mode))
        return rc < 0 ? rc : -ENOTDIR;

    struct list real = {0};
    rc = at.real ? tree_list(view->tree, at.real, arena, &real) : 0;
    if (rc < 0 && !os_is_missing(rc))
        return rc;
    const struct node *folder = &at.place->node;
    size_t first = entries->count;
    for (size_t i = 0; i < real.count; i++) {
        const struct os_entry *entry = real.items[i];
        if (!trie_child(&view->places, folder, bytes_of(entry->name)) &&
            !list_add(entries, arena, entry))
            return -ENOMEM;
    }
    rc = 0;
    for (size_t i = 0; rc == 0 && i < folder->names.count; i++)
        rc = add_place(view, trie_child(&view->places, folder, bytes_of(folder->names.items[i])),
                       arena, entries);
    if (entries->count > first)
        qsort(entries->items + first, entries->count - first, sizeof(void *), by_name);
    return rc;
}

/* Sets `own` if the draft has contents of that kind. Else gives the real parent, or a failure. */
static int open_parent(const struct draft_view *view, const char *path, enum kind kind,
                       struct location *at, const struct state **own)
{
    int rc = draft_view_locate(view, path, at);
    *own = rc == 0 && at->version && at->version->state.kind == kind ? &at->version->state : NULL;
    if (rc < 0 || at->version || !at->real)
        return rc < 0 ? rc : -ENOENT;
    return tree_open_parent(view->tree, at->real);
}

enum subtx_status draft_view_open(const struct draft_view *view, const char *path, int *fd,
                                  struct subtx_error *err)
{
    struct location at;
    const struct state *own = NULL;
    AUTO_CLOSE int folder_fd = open_parent(view, path, KIND_FILE, &at, &own);
    if (own)
        return new_blobs_open(view->blobs, &own->content, own->size, path, fd, err);
    int rc = folder_fd < 0 ? folder_fd
                           : os_open(folder_fd, path_name(at.real), O_RDONLY | O_NONBLOCK, 0);
    if (rc < 0)
        return error_io(err, rc, "read", path);
    *fd = rc;
    return SUBTX_OK;
}

enum subtx_status draft_view_read_link(const struct draft_view *view, const char *path,
                                       struct buffer *text, struct subtx_error *err)
{
    struct location at;
    const struct state *own = NULL;
    AUTO_CLOSE int folder_fd = open_parent(view, path, KIND_LINK, &at, &own);
    if (own)
        return new_blobs_read(view->blobs, &own->content, path, text, err);
    int rc = folder_fd < 0 ? folder_fd : os_read_link(folder_fd, path_name(at.real), text);
    return rc < 0 ? error_io(err, rc, "read the link", path) : SUBTX_OK;
}

enum subtx_status draft_view_observe(const struct draft_view *view, const char *path,
                                     struct buffer *content, struct observation *seen,
                                     struct subtx_error *err)
{
    struct location at;
    int rc = draft_view_locate(view, path, &at);
    *seen = (struct observation){0};
    if (rc < 0)
        return os_is_missing(rc) ? SUBTX_OK : error_io(err, rc, "read", path);
    if (!at.version && at.real) {
        struct capture capture = {.content = content ? sink_to_buffer(content) : (struct sink){0}};
        enum subtx_status status = observe_path(view->tree, at.real, &capture, seen, err);
        buffer_release(&capture.attributes);
        TRY(status);
    }
    if (!at.version && seen->version.state.kind == KIND_ABSENT && holds_anything(view, at.place))
        at.version = &version_new_folder;
    if (!at.version)
        return SUBTX_OK;
    *seen =
        (struct observation){.version.state = at.version->state, .names = 1, .replaceable = true};
    return content ? new_blobs_read(view->blobs, &at.version->state.content, path, content, err)
                   : SUBTX_OK;
}

int draft_view_respell(const struct draft_view *view, const char *folder, const char *name,
                       const char **found)
{
    struct location at;
    int rc = draft_view_locate(view, folder, &at);
    if (rc < 0)
        return rc;
    *found = draft_view_spelling(view, at.place, name);
    if (*found)
        return 0;
    AUTO_CLOSE int fd = at.real ? tree_open_folder(view->tree, bytes_of(at.real)) : -ENOENT;
    return fd < 0 ? fd : spellings_find(view->tree->spellings, fd, name, found);
}
