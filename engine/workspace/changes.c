/* changes.c: comparing the upper layer with the project. */
#include "engine/workspace/changes.h"

#include "engine/workspace/layer.h"
#include "journal/base/limits.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

struct reader {
    struct changes *changes;
    size_t items;
    /* `mv` carries a folder's ignored files along. Only a second reading knows all that is gone. */
    bool second;
    struct map doubted;    /* folders that may not be the ones in which the command read */
    struct map in_scratch; /* see changes_find_in_scratch() */
    struct map first_modes;
    bool replaced_any; /* the layer has something over a file, a link or scratch of the project */
};

/* A path of the upper layer, and what the project has there. */
struct entry {
    const char *path;
    const struct entry *parent;
    struct os_info upper;
    struct os_info real;     /* its mode is 0 if there is nothing */
    const char *ignored_top; /* the topmost ignored path at or above it, or NULL */
    struct item *item;       /* of a new folder */

    /* Of a folder. */
    int upper_fd;
    int real_fd; /* -1 unless the project has a folder there */
    bool opaque; /* or in one that is */
    bool is_carried;
};

/* Faults */

static bool is_faultless(const struct changes *changes)
{
    return changes->fault.status == SUBTX_OK;
}

void changes_refuse(struct changes *changes, const char *path)
{
    for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at))
        map_put(&changes->refused, &changes->arena, at, changes);
}

static void conflict(struct changes *changes, const char *path)
{
    struct subtx_error claim;
    changes_refuse(changes, path);
    if (!is_faultless(changes))
        return;
    if (siblings_check_claim(changes->transaction, path, &claim) == SUBTX_CLAIMED)
        changes->fault = claim;
    else
        error_fill(&changes->fault, SUBTX_CONFLICT, "conflict", path,
                   "somebody else changed %.1500s while the command ran; run it again", path);
}

static bool is_fresh(const struct changes *changes, const struct os_info *info)
{
    return info->changed_ns >= changes->since_ns;
}

/* The journal could neither check nor take back what its owner may not read. */
static void check_publishable(struct changes *changes, const struct entry *entry)
{
    uint32_t mode = entry->upper.mode;
    uint32_t needed = geteuid() == 0 ? 0 : S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool special = !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode);
    if (!special && (mode & needed) == needed)
        return;
    changes_refuse(changes, entry->path);
    if (is_faultless(changes))
        error_fill(&changes->fault, SUBTX_INVALID, special ? "special_file" : "unreadable",
                   entry->path,
                   "%.1500s %s, and so cannot be published; make it under /tmp, or name it with "
                   "--scratch",
                   entry->path,
                   special ? "is a FIFO, socket or device" : "has a mode that shuts its owner out");
}

/* `mv src old; mv new src` changes the ctime of src and of its parent, but of nothing in it. */
static bool may_have_moved(const struct changes *changes, const struct entry *folder)
{
    return is_fresh(changes, &folder->real) && is_fresh(changes, &folder->parent->real) &&
           !originals_folder_stayed(changes->originals, folder->path, &folder->real,
                                    changes->since_ns);
}

static bool is_in_doubted_folder(const struct reader *reader, const char *path)
{
    for (struct bytes at = path_parent(bytes_of(path)); at.size > 0; at = path_parent(at))
        if (map_get(&reader->doubted, at))
            return true;
    return false;
}

/* The command must have seen the very thing that its change replaces. */
static void check_seen(struct reader *reader, const char *path, const struct os_info *real)
{
    struct changes *changes = reader->changes;
    const struct cover_entry *covered = cover_at(changes->cover, path);
    uint64_t original_inode = originals_inode(changes->originals, path);
    if (covered && (covered->of_sibling || covered->sibling_inside))
        conflict(changes, covered->of_sibling ? path : covered->sibling_inside);
    else if (real->mode ? is_fresh(changes, real) || is_in_doubted_folder(reader, path) ||
                              (original_inode && original_inode != real->inode)
                        : original_inode != 0)
        conflict(changes, path);
}

/* Items */

static enum subtx_status new_item(struct reader *reader, const char *path,
                                  const struct os_info *info, struct item **item,
                                  struct subtx_error *err)
{
    /* A folder that is moved counts once in the end, but twice for each path here. */
    if (++reader->items > 4 * (size_t)JOURNAL_PATH_LIMIT)
        return error_path(err, SUBTX_LIMIT, "too_many_paths", path,
                          "the command changed more than the limit of 100,000 paths for one "
                          "transaction; split the work, or name by-products with --scratch");
    *item = arena_alloc(&reader->changes->arena, sizeof **item);
    if (!*item)
        return error_memory(err);
    **item = (struct item){path, info->mode, info->size, .modified_ns = info->modified_ns};
    return SUBTX_OK;
}

static void adopt(struct changes *changes, struct list *tops, struct item *parent,
                  struct item *item)
{
    item->parent = parent;
    list_add(parent ? &parent->children : tops, &changes->arena, item);
}

static enum subtx_status note_carried(struct changes *changes, struct item *item,
                                      struct subtx_error *err)
{
    TRY(scratch_is_ignored(changes->rules, item->path,
                           S_ISDIR(item->mode) ? IGNORE_FOLDER : IGNORE_FILE, &item->was_ignored,
                           err));
    if (item->was_ignored ||
        !S_ISDIR(item->mode)) /* a tracked file can be ignored where it arrives */
        changes_note_carried(changes, item);
    if (item->was_ignored && strcmp(path_name(item->path), ".gitignore") == 0)
        changes_note_carried(changes, item->parent);
    return SUBTX_OK;
}

/* Adds what the project has at `path`, in the folder `folder_fd`, with all that is in it. */
static enum subtx_status add_gone(struct reader *reader, int folder_fd, const char *path,
                                  struct item *parent, struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    struct os_info real;
    int rc = folder_fd < 0 ? -ENOENT : os_stat(folder_fd, path_name(path), &real);
    if (rc == -ENOENT) {
        conflict(changes, path);
        return SUBTX_OK;
    }
    if (rc < 0)
        return error_io(err, rc, "look at", path);
    check_seen(reader, path, &real);
    struct item *item = NULL;
    TRY(new_item(reader, path, &real, &item, err));
    item->hard_linked = !S_ISDIR(real.mode) && real.names > 1;
    adopt(changes, &changes->gone, parent, item);
    if (parent && !reader->second)
        TRY(note_carried(changes, item, err));
    if (!S_ISDIR(real.mode))
        return SUBTX_OK;

    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_directory(folder_fd, path_name(path));
    rc = fd < 0 ? fd : os_list(fd, &changes->arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *inside = NULL;
        TRY(path_join_bounded(&changes->arena, path,
                              ((const struct os_entry *)entries.items[i])->name, &inside, err));
        TRY(add_gone(reader, fd, inside, item, err));
    }
    return rc < 0 ? error_io(err, rc, "list", path) : SUBTX_OK;
}

/* Files and links */

static bool is_unchanged(const struct changes *changes, const struct entry *entry)
{
    const struct cover_entry *covered = cover_at(changes->cover, entry->path);
    uint32_t mode = entry->upper.mode;
    /* Such a file always counts as changed, or a right guess at its contents would show. */
    bool is_hidden = cover_conceals(changes->cover, entry->path) && !(covered && covered->now_at);
    struct hash before;
    struct hash after;
    if (covered && covered->of_sibling) {
        const struct state *seen = covered->state;
        before = seen->content;
        if (seen->kind != (S_ISLNK(mode) ? KIND_LINK : KIND_FILE) ||
            (S_ISREG(mode) && seen->mode != (mode & ALLPERMS)))
            return false;
    } else if (is_hidden || mode != entry->real.mode || entry->upper.size != entry->real.size ||
               layer_read(changes->root_fd, entry->path, mode, NULL, &before) < 0) {
        return false;
    }
    return layer_read(changes->upper_fd, entry->path, mode, NULL, &after) == 0 &&
           hash_equal(&before, &after);
}

/* Git rewrites a nested repository's index even when it is only asked to look. */
static bool is_git_index(const char *path)
{
    return path_in_git(path) && strcmp(path_name(path), "index") == 0;
}

static enum subtx_status read_file(struct reader *reader, const struct entry *entry,
                                   struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    const struct entry *parent = entry->parent;
    bool regular = S_ISREG(entry->upper.mode);
    AUTO_CLOSE int fd =
        regular ? layer_open(parent->upper_fd, path_name(entry->path), &entry->upper) : -1;
    if (is_unchanged(changes, entry) || (entry->real.mode && is_git_index(entry->path)))
        return SUBTX_OK;
    check_publishable(changes, entry);
    if (S_ISDIR(entry->real.mode))
        TRY(add_gone(reader, parent->real_fd, entry->path, NULL, err));
    else
        check_seen(reader, entry->path, &entry->real);

    struct item *item = NULL;
    TRY(new_item(reader, entry->path, &entry->upper, &item, err));
    item->replaces = entry->real.mode != 0;
    item->hard_linked = item->replaces && !S_ISDIR(entry->real.mode) && entry->real.names > 1;
    item->lost_its_original = !item->replaces && fd >= 0 && layer_is_copied_up(fd) &&
                              (!parent->real.mode || is_fresh(changes, &parent->real));
    adopt(changes, &changes->made, parent->item, item);
    return SUBTX_OK;
}

/* Folders */

static enum subtx_status read_entries(struct reader *reader, const struct entry *folder,
                                      struct subtx_error *err);

/* An opaque folder was removed and made again, so what it lacks is gone. */
static enum subtx_status add_missing(struct reader *reader, const struct entry *folder,
                                     struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    const struct cover_entry *covered = cover_at(changes->cover, folder->path);
    if (covered && covered->sibling_inside)
        conflict(changes, covered->sibling_inside);
    struct list entries = {0};
    int rc = os_list(folder->real_fd, &changes->arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        const char *path = NULL;
        struct os_info info;
        TRY(path_join_bounded(&changes->arena, folder->path, name, &path, err));
        if (os_stat(folder->upper_fd, name, &info) != -ENOENT)
            continue;
        enum scratch_verdict verdict = SCRATCH_NAMED;
        if (folder->ignored_top)
            TRY(scratch_judge_ignored(changes->rules, folder->ignored_top, path, IGNORE_FILE,
                                      &verdict, err));
        if (verdict == SCRATCH_NAMED)
            TRY(add_gone(reader, folder->real_fd, path, NULL, err));
    }
    return rc < 0 ? error_io(err, rc, "list", folder->path) : SUBTX_OK;
}

static enum subtx_status read_old_folder(struct reader *reader, struct entry *entry,
                                         struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    AUTO_CLOSE int real_fd = os_open_directory(entry->parent->real_fd, path_name(entry->path));
    struct mode_change *change = arena_alloc(&changes->arena, sizeof *change);
    if (real_fd < 0 || !change)
        return error_io(err, change ? real_fd : -ENOMEM, "open", entry->path);
    entry->real_fd = real_fd;
    if (may_have_moved(changes, entry))
        map_put(&reader->doubted, &changes->arena, bytes_of(entry->path), reader);
    *change = (struct mode_change){entry->path, entry->real.mode & ALLPERMS,
                                   entry->upper.mode & ALLPERMS};
    const struct cover_entry *covered = cover_at(changes->cover, entry->path);
    bool of_sibling = covered && covered->of_sibling;
    if (of_sibling &&
        (covered->state->kind != KIND_DIRECTORY || covered->state->mode == change->after))
        change->after = change->before;
    if (change->after != change->before && (of_sibling || is_fresh(changes, &entry->real) ||
                                            is_in_doubted_folder(reader, entry->path)))
        conflict(changes, entry->path);
    if (change->after != change->before)
        check_publishable(changes, entry);
    list_add(&changes->modes, &changes->arena, change);

    if (entry->opaque && !(of_sibling && covered->state->kind == KIND_ABSENT && !covered->shared))
        TRY(add_missing(reader, entry, err));
    return read_entries(reader, entry, err);
}

static enum subtx_status read_new_folder(struct reader *reader, struct entry *entry,
                                         struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    size_t scratch_before = changes->scratch.count;
    if (entry->real.mode)
        TRY(add_gone(reader, entry->parent->real_fd, entry->path, NULL, err));
    TRY(new_item(reader, entry->path, &entry->upper, &entry->item, err));
    entry->item->replaces = entry->real.mode != 0;
    entry->item->parent = entry->parent->item;
    TRY(read_entries(reader, entry, err));

    /* A folder that is there only to hold scratch, or a sibling's snapshots, is no change. */
    if (entry->item->children.count == 0 &&
        (changes->scratch.count > scratch_before || cover_at(changes->cover, entry->path)))
        return SUBTX_OK;
    check_publishable(changes, entry);
    if (!entry->item->replaces)
        check_seen(reader, entry->path, &entry->real);
    adopt(changes, &changes->made, entry->parent->item, entry->item);
    return SUBTX_OK;
}

/* The walk */

static enum subtx_status judge(struct reader *reader, struct entry *entry,
                               enum scratch_verdict *verdict, struct subtx_error *err)
{
    struct scratch_rules *rules = reader->changes->rules;
    *verdict = scratch_is_declared(rules, entry->path) ? SCRATCH_WHOLE : SCRATCH_NONE;
    if (*verdict == SCRATCH_WHOLE || entry->is_carried)
        return SUBTX_OK;
    uint32_t mode = layer_is_whiteout(&entry->upper) ? entry->real.mode : entry->upper.mode;
    enum ignore_kind kind = S_ISDIR(mode) ? IGNORE_FOLDER : IGNORE_FILE;
    if (!entry->ignored_top) {
        bool ignored = false;
        TRY(scratch_is_ignored(rules, entry->path, kind, &ignored, err));
        if (!ignored &&
            !(entry->upper_fd >= 0 && !entry->real.mode && scratch_ignores_itself(entry->upper_fd)))
            return SUBTX_OK;
        entry->is_carried = reader->second && entry->parent->item && !entry->real.mode &&
                            changes_is_carried(reader->changes, entry->path, entry->parent->item);
        if (entry->is_carried)
            return SUBTX_OK;
        entry->ignored_top = entry->path;
    }
    TRY(scratch_judge_ignored(rules, entry->ignored_top, entry->path, kind, verdict, err));
    if (*verdict == SCRATCH_NAMED_BELOW && entry->upper_fd < 0)
        *verdict = SCRATCH_WHOLE; /* a whiteout of more than was named */
    if (*verdict == SCRATCH_WHOLE && map_get(&reader->in_scratch, bytes_of(entry->path)))
        *verdict = SCRATCH_NONE;
    return SUBTX_OK;
}

static enum subtx_status read_judged(struct reader *reader, struct entry *entry,
                                     struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    enum scratch_verdict verdict = SCRATCH_NONE;
    TRY(judge(reader, entry, &verdict, err));
    if (verdict == SCRATCH_WHOLE) {
        reader->replaced_any |= entry->real.mode != 0;
        return list_add(&changes->scratch, &changes->arena, entry->path) ? SUBTX_OK
                                                                         : error_memory(err);
    }
    size_t items_before = reader->items;
    if (layer_is_whiteout(&entry->upper))
        TRY(add_gone(reader, entry->parent->real_fd, entry->path, NULL, err));
    else if (entry->upper_fd < 0)
        TRY(read_file(reader, entry, err));
    else if (S_ISDIR(entry->real.mode))
        TRY(read_old_folder(reader, entry, err));
    else
        TRY(read_new_folder(reader, entry, err));
    if (entry->ignored_top == entry->path && verdict != SCRATCH_NONE &&
        reader->items > items_before)
        list_add(&changes->named, &changes->arena, entry->path);
    return SUBTX_OK;
}

static enum subtx_status read_entry(struct reader *reader, const struct entry *parent,
                                    const char *name, struct subtx_error *err)
{
    struct entry entry = {.parent = parent,
                          .ignored_top = parent->ignored_top,
                          .real_fd = -1,
                          .is_carried = parent->is_carried};
    TRY(path_join_bounded(&reader->changes->arena, parent->path, name, &entry.path, err));
    int rc = parent->real_fd < 0 ? -ENOENT : os_stat(parent->real_fd, name, &entry.real);
    if (rc == -ENOENT)
        entry.real.mode = 0;
    if (rc == 0 || rc == -ENOENT)
        rc = os_stat(parent->upper_fd, name, &entry.upper);
    if (rc < 0)
        return error_io(err, rc, "look at", entry.path);

    /* Opening may lift its mode, so a second reading goes by what the first one found. */
    uint32_t *mode = map_ensure(&reader->first_modes, &reader->changes->arena, bytes_of(entry.path),
                                sizeof *mode);
    if (!mode)
        return error_memory(err);
    entry.upper.mode = *mode = *mode ? *mode : entry.upper.mode;
    bool is_folder = S_ISDIR(*mode);
    AUTO_CLOSE int fd = is_folder ? layer_open(parent->upper_fd, name, &entry.upper) : -1;
    if (is_folder && fd < 0)
        return error_io(err, fd, "open", entry.path);
    entry.upper_fd = fd;
    reader->replaced_any |= entry.real.mode && !S_ISDIR(entry.real.mode);
    entry.opaque = is_folder && (parent->opaque || layer_is_opaque(fd));
    return read_judged(reader, &entry, err);
}

static enum subtx_status read_entries(struct reader *reader, const struct entry *folder,
                                      struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = os_list(folder->upper_fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        TRY(read_entry(reader, folder, ((const struct os_entry *)entries.items[i])->name, err));
    return rc < 0 ? error_io(err, rc, "list", folder->path) : SUBTX_OK;
}

/* Where the command renamed nothing, a copy with no original means that somebody deleted that. */
static void check_originals(struct changes *changes, const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        if (item->lost_its_original)
            conflict(changes, item->path);
        check_originals(changes, &item->children);
    }
}

static enum subtx_status read_again(struct reader *reader, const struct entry *root,
                                    struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    reader->second = true;
    reader->items = 0;
    changes->gone = changes->made = changes->modes = (struct list){0};
    changes->scratch = changes->named = (struct list){0};
    return read_entries(reader, root, err);
}

enum subtx_status changes_read(struct changes *changes, struct subtx_error *err)
{
    struct reader reader = {.changes = changes};
    struct entry root = {.path = "", .upper_fd = changes->upper_fd, .real_fd = changes->root_fd};
    int rc = os_stat(changes->root_fd, "", &root.real);
    if (rc < 0)
        return error_io(err, rc, "look at", "the project");
    TRY(read_entries(&reader, &root, err));
    if (changes->carried.count > 0 && changes->scratch.count > 0)
        TRY(read_again(&reader, &root, err));
    /* A file that was moved into scratch can displace something that was itself moved. */
    for (size_t known = 0;; known = reader.in_scratch.count) {
        TRY(changes_find_in_scratch(changes, &reader.in_scratch, err));
        if (reader.in_scratch.count == known)
            break;
        TRY(read_again(&reader, &root, err));
    }
    if (changes->gone.count == 0 && !reader.replaced_any)
        check_originals(changes, &changes->made);
    return changes->arena.failed ? error_memory(err) : SUBTX_OK;
}
