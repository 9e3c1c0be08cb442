/* changes.c: comparing the upper layer with the project. */
#include "engine/workspace/changes/changes.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/limits.h"
#include "journal/base/path.h"

#include <errno.h>
#include <string.h>

struct reader {
    struct changes *changes;
    size_t items;
    /* `mv` carries a folder's ignored files along. Only a second reading knows all that is gone. */
    bool second;
    struct map moved;      /* by folder: what originals_may_have_moved() said */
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
    uint64_t stamp;          /* of that, for a mirror's manifest */
    const char *origin;      /* where the tree has that; NULL if the draft has its own */
    const char *ignored_top; /* the topmost ignored path at or above it, or NULL */
    struct item *item;       /* of a new folder */

    /* Of a folder. */
    int upper_fd;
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
    map_put(&changes->refused, &changes->arena, bytes_of(path), changes);
}

static void conflict(struct changes *changes, const char *path)
{
    if (is_faultless(changes))
        error_fill(&changes->fault, SUBTX_CONFLICT, "conflict", path,
                   "somebody else changed %.1500s while the command ran; run it again", path);
}

static bool is_fresh(const struct changes *changes, const struct entry *entry)
{
    return entry->real.changed_ns >= originals_since(changes->originals, entry->path);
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

/* Fills in what the project has at the entry's path. */
static enum subtx_status look_up(struct changes *changes, struct entry *entry,
                                 struct subtx_error *err)
{
    struct view_entry shown = {0};
    int rc = draft_view_entry(changes->project.view, entry->path, &changes->arena, &shown);
    entry->real = shown.info;
    entry->stamp = rc < 0 ? 0 : manifest_stamp(&shown);
    entry->origin = shown.drafted ? NULL : shown.real;
    return rc < 0 && !os_is_missing(rc) ? error_io(err, rc, "look at", entry->path) : SUBTX_OK;
}

static bool is_in_moved_folder(struct reader *reader, const struct entry *entry)
{
    static const bool answers[] = {false, true};
    if (!entry->origin)
        return false;
    struct bytes folder = path_parent(bytes_of(entry->origin));
    struct originals *originals = reader->changes->originals;
    int64_t since_ns = originals_since(originals, entry->path);
    if (since_ns != originals->since_ns)
        return originals_may_have_moved(originals, folder, since_ns);
    const bool *moved = map_get(&reader->moved, folder);
    if (!moved) {
        moved = &answers[originals_may_have_moved(originals, folder, since_ns)];
        map_put(&reader->moved, &reader->changes->arena, folder, moved);
    }
    return *moved;
}

/* Whether the project may now have something else at the path than the command saw. */
static bool is_outdated(struct reader *reader, const struct entry *entry)
{
    const struct originals *originals = reader->changes->originals;
    const struct os_info *real = &entry->real;
    if (real->mode && is_fresh(reader->changes, entry))
        return true;
    if (originals->copied)
        return originals_stamp(originals, entry->path) != entry->stamp;
    uint64_t inode = originals_inode(originals, entry->path);
    return real->mode ? (inode && inode != real->inode) || is_in_moved_folder(reader, entry)
                      : inode != 0;
}

/* Which version the command saw of what its change replaces. `saved` describes a copy. */
static enum base find_base(struct reader *reader, const struct entry *entry, struct os_info *saved)
{
    const struct originals *originals = reader->changes->originals;
    const struct os_info *real = &entry->real;
    bool differs = is_outdated(reader, entry);
    if ((!real->mode || (differs && S_ISREG(real->mode))) &&
        os_stat(originals->saved_fd, originals_name(entry->path).text, saved) == 0)
        return BASE_SAVED;
    return differs ? BASE_UNKNOWN : BASE_CURRENT;
}

/* Only a draft can merge, and only from a version that is known. */
static void set_base(struct changes *changes, struct item *item, enum base base)
{
    item->base = base;
    if (base == BASE_UNKNOWN || (base == BASE_SAVED && !transaction_is_draft(changes->transaction)))
        conflict(changes, item->path);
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

/* Adds what the project has at `path`, with all that is in it. */
static enum subtx_status add_gone(struct reader *reader, const char *path, struct item *parent,
                                  struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    struct entry entry = {.path = path};
    TRY(look_up(changes, &entry, err));
    if (!entry.real.mode) {
        conflict(changes, path);
        return SUBTX_OK;
    }
    struct item *item = NULL;
    TRY(new_item(reader, path, &entry.real, &item, err));
    set_base(changes, item, find_base(reader, &entry, &(struct os_info){0}));
    if (item->base != BASE_CURRENT) /* a deletion merges with no edit */
        conflict(changes, path);
    item->hard_linked = !S_ISDIR(item->mode) && entry.real.names > 1;
    adopt(changes, &changes->gone, parent, item);
    if (parent && !reader->second)
        TRY(note_carried(changes, item, err));
    if (!S_ISDIR(item->mode))
        return SUBTX_OK;

    struct list entries = {0};
    int rc = source_list(changes->project, path, &changes->arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *inside = NULL;
        TRY(path_join_bounded(&changes->arena, path,
                              ((const struct os_entry *)entries.items[i])->name, &inside, err));
        TRY(add_gone(reader, inside, item, err));
    }
    return rc < 0 ? error_io(err, rc, "list", path) : SUBTX_OK;
}

/* Files and links */

/* `saved` is NULL to compare with what the project has now. */
static bool is_unchanged(const struct changes *changes, const struct entry *entry,
                         const struct os_info *saved)
{
    const struct os_info *old = saved ? saved : &entry->real;
    uint32_t mode = entry->upper.mode;
    struct subtx_error refusal;
    /* A hidden file always counts as changed, or a right guess at its contents would show. */
    if (mode != old->mode || entry->upper.size != old->size ||
        (!path_in_git(entry->path) &&
         transaction_check(changes->transaction, ACCESS_READ, entry->path, &refusal) != SUBTX_OK))
        return false;
    struct hash before;
    struct hash after;
    int rc = saved ? source_hash((struct source){.fd = changes->originals->saved_fd},
                                 originals_name(entry->path).text, mode, &before)
                   : source_hash(changes->project, entry->path, mode, &before);
    return rc == 0 && source_hash(changes->upper, entry->path, mode, &after) == 0 &&
           hash_equal(&before, &after);
}

static enum subtx_status read_file(struct reader *reader, const struct entry *entry,
                                   struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    const struct entry *parent = entry->parent;
    bool regular = S_ISREG(entry->upper.mode);
    AUTO_CLOSE int fd =
        regular ? layer_open(parent->upper_fd, path_name(entry->path), &entry->upper) : -1;
    struct os_info saved;
    enum base base = S_ISDIR(entry->real.mode) ? BASE_CURRENT : find_base(reader, entry, &saved);
    if (is_unchanged(changes, entry, NULL) ||
        (base == BASE_SAVED && is_unchanged(changes, entry, &saved)))
        return SUBTX_OK;
    check_publishable(changes, entry);
    if (S_ISDIR(entry->real.mode))
        TRY(add_gone(reader, entry->path, NULL, err));

    struct item *item = NULL;
    TRY(new_item(reader, entry->path, &entry->upper, &item, err));
    set_base(changes, item, base);
    if (base == BASE_SAVED && !entry->real.mode) /* nor does an edit with a deletion */
        conflict(changes, entry->path);
    item->replaces = entry->real.mode != 0;
    item->hard_linked = item->replaces && !S_ISDIR(entry->real.mode) && entry->real.names > 1;
    item->lost_its_original = !item->replaces && fd >= 0 && layer_is_copied_up(fd) &&
                              (!parent->real.mode || is_fresh(changes, parent));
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
    struct list entries = {0};
    int rc = source_list(changes->project, folder->path, &changes->arena, &entries);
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
                                      ACCESS_DELETE, &verdict, err));
        if (verdict == SCRATCH_NAMED)
            TRY(add_gone(reader, path, NULL, err));
    }
    return rc < 0 ? error_io(err, rc, "list", folder->path) : SUBTX_OK;
}

static enum subtx_status read_old_folder(struct reader *reader, struct entry *entry,
                                         struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    struct mode_change *change = arena_alloc(&changes->arena, sizeof *change);
    if (!change)
        return error_memory(err);
    *change = (struct mode_change){entry->path, entry->real.mode & ALLPERMS,
                                   entry->upper.mode & ALLPERMS};
    if (change->after != change->before &&
        (is_fresh(changes, entry) || is_in_moved_folder(reader, entry))) {
        conflict(changes, entry->path);
        change->after = change->before;
    }
    if (change->after != change->before)
        check_publishable(changes, entry);
    list_add(&changes->modes, &changes->arena, change);

    if (entry->opaque)
        TRY(add_missing(reader, entry, err));
    return read_entries(reader, entry, err);
}

static enum subtx_status read_new_folder(struct reader *reader, struct entry *entry,
                                         struct subtx_error *err)
{
    struct changes *changes = reader->changes;
    size_t scratch_before = changes->scratch.count;
    if (entry->real.mode)
        TRY(add_gone(reader, entry->path, NULL, err));
    TRY(new_item(reader, entry->path, &entry->upper, &entry->item, err));
    entry->item->replaces = entry->real.mode != 0;
    entry->item->parent = entry->parent->item;
    TRY(read_entries(reader, entry, err));

    /* A folder that is there only to hold scratch is no change. */
    if (entry->item->children.count == 0 && changes->scratch.count > scratch_before)
        return SUBTX_OK;
    check_publishable(changes, entry);
    if (!entry->item->replaces && is_outdated(reader, entry))
        conflict(changes, entry->path);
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
    enum access access = layer_is_whiteout(&entry->upper) ? ACCESS_DELETE : ACCESS_WRITE;
    TRY(scratch_judge_ignored(rules, entry->ignored_top, entry->path, kind, access, verdict, err));
    if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode))
        *verdict = SCRATCH_WHOLE; /* such as a server's socket */
    if (*verdict == SCRATCH_NAMED_BELOW && entry->upper_fd < 0)
        *verdict = SCRATCH_WHOLE; /* a whiteout of more than was named */
    if (*verdict == SCRATCH_WHOLE && map_get(&reader->in_scratch, bytes_of(entry->path)))
        *verdict = SCRATCH_NONE;
    return SUBTX_OK;
}

/*
 * Where the project's file system ignores case, the mirror's may not. After `mv src Src` the new
 * name would seem to be there already, and only the removal of the old one would be left.
 */
static bool is_other_spelling(struct changes *changes, const struct entry *entry)
{
    const struct originals *originals = changes->originals;
    if (!originals->copied || !entry->real.mode || originals_stamp(originals, entry->path) != 0 ||
        is_fresh(changes, entry))
        return false;
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = source_list(changes->project, entry->parent->path, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        if (strcmp(((const struct os_entry *)entries.items[i])->name, path_name(entry->path)) == 0)
            return false;
    return true;
}

static void refuse_spelling(struct changes *changes, const char *path)
{
    changes_refuse(changes, path);
    if (is_faultless(changes))
        error_fill(&changes->fault, SUBTX_INVALID, "exists", path,
                   "the project's file system takes %.1500s for a name that it has already, as if "
                   "it ignored case; choose another name, or rename it by hand",
                   path);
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
        TRY(add_gone(reader, entry->path, NULL, err));
    else if (is_other_spelling(changes, entry))
        refuse_spelling(changes, entry->path);
    else if (entry->upper_fd < 0)
        TRY(read_file(reader, entry, err));
    else if (S_ISDIR(entry->real.mode))
        TRY(read_old_folder(reader, entry, err));
    else
        TRY(read_new_folder(reader, entry, err));
    if (entry->ignored_top == entry->path && verdict != SCRATCH_NONE &&
        changes->rules->ignored == IGNORED_WORK_IF_NAMED && reader->items > items_before)
        list_add(&changes->named, &changes->arena, entry->path);
    return SUBTX_OK;
}

/*
 * A clone inside the project has no private folder for git unless a search has found it. What git
 * stages there is dropped all the same, and it rewrites the index even when asked only to look.
 */
static bool is_staged_for_git(const struct entry *entry)
{
    const char *name = path_name(entry->path);
    return path_in_git(entry->path) && entry->real.mode && !entry->parent->opaque &&
           (S_ISDIR(entry->upper.mode) ? strcmp(name, "objects") == 0
                                       : S_ISREG(entry->upper.mode) && strcmp(name, "index") == 0);
}

static enum subtx_status read_entry(struct reader *reader, const struct entry *parent,
                                    const char *name, struct subtx_error *err)
{
    struct entry entry = {
        .parent = parent, .ignored_top = parent->ignored_top, .is_carried = parent->is_carried};
    TRY(path_join_bounded(&reader->changes->arena, parent->path, name, &entry.path, err));
    if (S_ISDIR(parent->real.mode))
        TRY(look_up(reader->changes, &entry, err));
    int rc = source_stat(reader->changes->upper, parent->upper_fd, entry.path, &entry.upper);
    if (rc < 0)
        return error_io(err, rc, "look at", entry.path);
    /* In an opaque folder, add_missing() has what is gone. */
    if (is_staged_for_git(&entry) || (parent->opaque && layer_is_whiteout(&entry.upper)))
        return SUBTX_OK;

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
    entry.opaque =
        is_folder && (parent->opaque || source_is_opaque(reader->changes->upper, fd, entry.path));
    return read_judged(reader, &entry, err);
}

static enum subtx_status read_entries(struct reader *reader, const struct entry *folder,
                                      struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = source_list(reader->changes->upper, folder->path, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        TRY(read_entry(reader, folder, ((const struct os_entry *)entries.items[i])->name, err));
    return rc < 0 ? error_io(err, rc, "list", folder->path) : SUBTX_OK;
}

/* Where the command renamed nothing, a copy with no original means that somebody deleted that. */
static void check_originals(struct changes *changes, const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        struct item *item = items->items[i];
        if (item->lost_its_original && item->base == BASE_CURRENT)
            set_base(changes, item, BASE_UNKNOWN);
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
    struct entry root = {.path = "", .upper_fd = changes->upper.fd};
    TRY(look_up(changes, &root, err));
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
