#include "engine/workspace/overlay/cover.h"

#include "engine/workspace/common/hidden.h"
#include "engine/workspace/common/layer.h"
#include "journal/interface/project.h"

#include <errno.h>
#include <string.h>

enum cover_kind {
    COVER_NOTHING, /* absent, with nothing below to blank out */
    COVER_WHITEOUT,
    COVER_MOUNT_POINT, /* hidden, but an empty file is there for a cleaned copy to cover */
    COVER_COPY,        /* of a file or a link */
    COVER_MERGED,      /* a folder, in which the project's folder of that path shows through */
    COVER_WHOLE,       /* a folder with all its entries, where the project has none */
    COVER_OPAQUE,      /* the same, where the project has another */
};

struct cover_entry {
    const char *path;
    const struct cover_entry *parent; /* NULL at the top */
    enum cover_kind kind;
    struct view_entry shown;
    bool is_made;
    bool is_doubtful; /* its original could change again and keep its ctime */
};

struct planner {
    const struct subtx_transaction *transaction;
    struct cover *cover;
    struct map hidden; /* to the enum cover_kind that hides it */
};

void cover_release(struct cover *cover)
{
    arena_release(&cover->arena);
    *cover = (struct cover){0};
}

static bool is_folder(const struct cover_entry *entry)
{
    return entry->kind >= COVER_MERGED;
}

/* Planning */

/* A real folder that was taken for absent would show through, with what is hidden in it. */
static enum subtx_status find_folder(const struct planner *planner, const char *path, bool *found,
                                     struct subtx_error *err)
{
    struct os_info info;
    int rc = layer_stat(journal_root_fd(transaction_journal(planner->transaction)), path, &info);
    *found = rc == 0 && S_ISDIR(info.mode);
    return os_is_breakdown(rc) ? error_io(err, rc, "look at", path) : SUBTX_OK;
}

/* The searches for what is hidden pass over some folders, and a copy would be in the store. */
static enum subtx_status may_copy(const struct planner *planner, const char *path, bool *may,
                                  struct subtx_error *err)
{
    enum subtx_status status = transaction_check(planner->transaction, ACCESS_READ, path, err);
    *may = status == SUBTX_OK && !path_is_temporary(path);
    return status == SUBTX_DENIED ? SUBTX_OK : status;
}

static enum subtx_status choose_kind(const struct planner *planner, struct cover_entry *entry,
                                     struct subtx_error *err)
{
    /* In any other folder, a whiteout would itself be listed. */
    bool merged = !entry->parent || entry->parent->kind == COVER_MERGED;
    const enum cover_kind *hiding = map_get(&planner->hidden, bytes_of(entry->path));
    entry->kind = hiding && *hiding == COVER_MOUNT_POINT ? COVER_MOUNT_POINT
                  : merged                               ? COVER_WHITEOUT
                                                         : COVER_NOTHING;
    if (hiding)
        return SUBTX_OK;
    struct view_entry *shown = &entry->shown;
    int rc = draft_view_entry(transaction_view(planner->transaction), entry->path,
                              &planner->cover->arena, shown);
    if (rc < 0)
        return os_is_missing(rc) || rc == -EACCES ? SUBTX_OK
                                                  : error_io(err, rc, "look at", entry->path);
    bool in_place = shown->real && strcmp(shown->real, entry->path) == 0;
    bool visible = true;
    if (shown->real && !in_place)
        TRY(may_copy(planner, entry->path, &visible, err));
    bool is_over_folder = false;
    if (merged && S_ISDIR(shown->info.mode))
        TRY(find_folder(planner, entry->path, &is_over_folder, err));
    if (visible && S_ISDIR(shown->info.mode))
        entry->kind = !is_over_folder ? COVER_WHOLE : in_place ? COVER_MERGED : COVER_OPAQUE;
    else if (visible && (S_ISREG(shown->info.mode) || S_ISLNK(shown->info.mode)))
        entry->kind = COVER_COPY;
    return SUBTX_OK;
}

static enum subtx_status add_entry(const struct planner *planner, const struct cover_entry *parent,
                                   const char *path, struct subtx_error *err)
{
    struct cover *cover = planner->cover;
    struct cover_entry *entry =
        path ? map_ensure(&cover->by_path, &cover->arena, bytes_of(path), sizeof *entry) : NULL;
    if (!entry || !list_add(&cover->entries, &cover->arena, entry))
        return error_memory(err);
    *entry = (struct cover_entry){path, .parent = parent};
    TRY(choose_kind(planner, entry, err));
    if (!is_folder(entry) || entry->kind == COVER_MERGED)
        return SUBTX_OK;

    struct list inside = {0};
    int rc = draft_view_list(transaction_view(planner->transaction), path, &cover->arena, &inside);
    if (rc < 0 && !os_is_missing(rc) && rc != -EACCES)
        return error_io(err, rc, "list", path);
    for (size_t i = 0; i < inside.count; i++) {
        const char *name = ((const struct os_entry *)inside.items[i])->name;
        TRY(add_entry(planner, entry, path_join(&cover->arena, path, name), err));
    }
    return SUBTX_OK;
}

/* With the folders above it, one of which may settle the matter. */
static enum subtx_status add_path(const struct planner *planner, struct bytes path,
                                  struct subtx_error *err)
{
    struct cover *cover = planner->cover;
    if (path.size == 0 || map_get(&cover->by_path, path))
        return SUBTX_OK;
    struct bytes above = path_parent(path);
    TRY(add_path(planner, above, err));
    const struct cover_entry *parent = map_get(&cover->by_path, above);
    if (above.size > 0 && (!parent || parent->kind != COVER_MERGED))
        return SUBTX_OK;
    return add_entry(planner, parent, arena_bytes(&cover->arena, path), err);
}

static enum subtx_status find_hidden(struct planner *planner, struct list *paths,
                                     struct subtx_error *err)
{
    static const enum cover_kind whiteout = COVER_WHITEOUT;
    static const enum cover_kind mount_point = COVER_MOUNT_POINT;
    struct cover *cover = planner->cover;
    struct hidden hidden = {0};
    TRY(hidden_find_all(planner->transaction, &cover->arena, &hidden, err));
    for (size_t i = 0; i < hidden.absent.count; i++)
        map_put(&planner->hidden, &cover->arena, bytes_of(hidden.absent.items[i]), &whiteout);
    for (size_t i = 0; i < hidden.cleaned.count; i++)
        map_put(&planner->hidden, &cover->arena, bytes_of(hidden.cleaned.items[i]), &mount_point);
    list_add_all(paths, &cover->arena, hidden.absent);
    list_add_all(paths, &cover->arena, hidden.cleaned);
    cover->hidden = hidden.absent;
    return SUBTX_OK;
}

static enum subtx_status plan(struct cover *cover, const struct subtx_transaction *transaction,
                              struct subtx_error *err)
{
    struct planner planner = {transaction, .cover = cover};
    struct list paths = {0};
    TRY(find_hidden(&planner, &paths, err));
    draft_view_changes(transaction_view(transaction), &cover->arena, &paths);
    if (cover->arena.failed)
        return error_memory(err);
    for (size_t i = 0; i < paths.count; i++)
        TRY(add_path(&planner, bytes_of(paths.items[i]), err));
    return SUBTX_OK;
}

/* Making */

static bool can_stay(const struct cover_entry *old, const struct cover_entry *entry)
{
    if (!old || !old->is_made || old->kind != entry->kind ||
        (entry->parent && !entry->parent->is_made))
        return false;
    const struct os_info *was = &old->shown.info;
    const struct os_info *is = &entry->shown.info;
    return entry->kind != COVER_COPY ||
           (!old->is_doubtful && hash_equal(&old->shown.content, &entry->shown.content) &&
            was->mode == is->mode && was->owner == is->owner && was->group == is->group &&
            was->inode == is->inode && was->modified_ns == is->modified_ns &&
            was->changed_ns == is->changed_ns);
}

static int clear_outdated(const struct cover *old, const struct cover *cover, int layer_fd)
{
    for (size_t i = 0; i < cover->entries.count; i++) {
        struct cover_entry *entry = cover->entries.items[i];
        entry->is_made = can_stay(map_get(&old->by_path, bytes_of(entry->path)), entry);
    }
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < old->entries.count; i++) {
        const struct cover_entry *was = old->entries.items[i];
        const struct cover_entry *is = map_get(&cover->by_path, bytes_of(was->path));
        if (!is || !is->is_made) {
            rc = layer_remove(layer_fd, was->path);
        } else if (is_folder(was) && (was->shown.info.mode & S_IRWXU) != S_IRWXU) {
            AUTO_CLOSE int parent_fd = layer_open_parent(layer_fd, was->path);
            AUTO_CLOSE int fd = layer_open(parent_fd, path_name(was->path), &was->shown.info);
            rc = fd < 0 ? fd : 0;
        }
    }
    return rc;
}

static enum subtx_status judge_making(int rc, const char *path, struct subtx_error *err)
{
    return rc < 0 ? error_io(err, rc, "prepare the sandbox's view of", path) : SUBTX_OK;
}

static enum subtx_status make_copy(const struct draft_view *view, const struct cover_entry *entry,
                                   int parent_fd, struct subtx_error *err)
{
    const struct os_info *info = &entry->shown.info;
    const char *name = path_name(entry->path);
    AUTO(buffer_release) struct buffer text = {0};
    AUTO_CLOSE int from_fd = -1;
    enum subtx_status status = S_ISLNK(info->mode)
                                   ? draft_view_read_link(view, entry->path, &text, err)
                                   : draft_view_open(view, entry->path, &from_fd, err);
    if (status != SUBTX_OK && !entry->shown.drafted &&
        (os_is_missing(-err->system_error) || err->system_error == EACCES))
        return SUBTX_OK; /* it has just gone, or the file tools cannot read it either */
    TRY(status);
    AUTO_CLOSE int fd = from_fd < 0 ? -1 : layer_copy(from_fd, parent_fd, name);
    int rc = from_fd < 0 ? os_make_link(parent_fd, name, buffer_text(&text))
             : fd < 0    ? fd
                         : layer_dress(fd, info->mode, info->owner, info->group);
    os_touch(parent_fd, name, info->modified_ns);
    return judge_making(rc, entry->path, err);
}

static enum subtx_status make(const struct draft_view *view, const struct cover_entry *entry,
                              int layer_fd, struct subtx_error *err)
{
    const char *name = path_name(entry->path);
    AUTO_CLOSE int parent_fd = layer_open_parent(layer_fd, entry->path);
    TRY(judge_making(parent_fd, entry->path, err));
    if (entry->kind == COVER_COPY)
        return make_copy(view, entry, parent_fd, err);
    int rc = 0;
    if (entry->kind == COVER_WHITEOUT) {
        rc = layer_make_whiteout(parent_fd, name);
    } else if (entry->kind == COVER_MOUNT_POINT) {
        AUTO_CLOSE int fd = os_open(parent_fd, name, O_WRONLY | O_CREAT, 0444);
        rc = fd;
    } else if (is_folder(entry)) {
        rc = os_make_directory(parent_fd, name, 0700);
    }
    if (rc == 0 && entry->kind == COVER_OPAQUE)
        rc = layer_make_opaque(parent_fd, name);
    return judge_making(rc, entry->path, err);
}

static int dress_folder(const struct cover_entry *entry, int layer_fd)
{
    const struct os_info *info = &entry->shown.info;
    AUTO_CLOSE int parent_fd = layer_open_parent(layer_fd, entry->path);
    AUTO_CLOSE int fd = os_open_directory(parent_fd, path_name(entry->path));
    os_touch(parent_fd, path_name(entry->path), info->modified_ns);
    return fd < 0 ? fd : layer_dress(fd, info->mode, info->owner, info->group);
}

static enum subtx_status build(const struct cover *cover, const struct draft_view *view,
                               int layer_fd, int64_t since_ns, struct subtx_error *err)
{
    for (size_t i = 0; i < cover->entries.count; i++) {
        struct cover_entry *entry = cover->entries.items[i];
        if (!entry->is_made)
            TRY(make(view, entry, layer_fd, err));
        entry->is_made = true;
        entry->is_doubtful = entry->shown.info.changed_ns >= since_ns;
    }
    /* Last and from the inside out, since a folder's mode may forbid writing. */
    for (size_t i = cover->entries.count; i-- > 0;) {
        const struct cover_entry *entry = cover->entries.items[i];
        if (is_folder(entry))
            TRY(judge_making(dress_folder(entry, layer_fd), entry->path, err));
    }
    return SUBTX_OK;
}

enum subtx_status cover_refresh(struct cover *cover, const struct subtx_transaction *transaction,
                                int layer_fd, int64_t since_ns, struct subtx_error *err)
{
    AUTO(cover_release) struct cover old = *cover;
    AUTO(cover_release) struct cover next = {0};
    *cover = (struct cover){0};
    TRY(plan(&next, transaction, err));
    int rc = clear_outdated(&old, &next, layer_fd);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");
    TRY(build(&next, transaction_view(transaction), layer_fd, since_ns, err));
    *cover = next;
    next = (struct cover){0};
    return SUBTX_OK;
}
