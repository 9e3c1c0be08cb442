/* changes.c: comparing the upper layer with the project. */
#include "engine/workspace/changes.h"

#include "engine/workspace/layer.h"
#include "journal/base/limits.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

struct reader {
    struct harvest *harvest;
    size_t items;
    /* `mv` carries a folder's ignored files along. Only a second reading knows all that is gone. */
    bool second;
    struct map doubted; /* folders that may not be the ones in which the command read */
    struct map strays;  /* see harvest_find_strays() */
    struct map first_modes;
    bool replaced_any; /* the layer has something over a file, a link or scratch of the project */
};

/* A path of the upper layer, and what the project has there. */
struct spot {
    const char *path;
    const struct spot *parent;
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

void harvest_release(struct harvest *harvest)
{
    arena_release(&harvest->arena);
}

int harvest_hash(int tree_fd, const char *path, uint32_t mode, struct hash *hash)
{
    AUTO_CLOSE int parent_fd = layer_open_parent(tree_fd, path);
    if (parent_fd < 0)
        return parent_fd;
    if (S_ISLNK(mode)) {
        AUTO(buffer_release) struct buffer text = {0};
        int rc = os_read_link(parent_fd, path_name(path), &text);
        *hash = hash_of(buffer_bytes(&text));
        return rc;
    }
    struct state state = {0};
    AUTO_CLOSE int fd = os_open(parent_fd, path_name(path), O_RDONLY | O_NONBLOCK, 0);
    int rc = fd < 0 ? fd : observe_content(fd, NULL, &state);
    *hash = state.content;
    return rc;
}

/* Faults */

static bool is_faultless(const struct harvest *harvest)
{
    return harvest->fault.status == SUBTX_OK;
}

void harvest_refuse(struct harvest *harvest, const char *path)
{
    for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at))
        map_put(&harvest->refused, &harvest->arena, at, harvest);
}

static void conflict(struct harvest *harvest, const char *path)
{
    struct subtx_error claim;
    harvest_refuse(harvest, path);
    if (!is_faultless(harvest))
        return;
    if (siblings_check_claim(harvest->transaction, path, &claim) == SUBTX_CLAIMED)
        harvest->fault = claim;
    else
        error_fill(&harvest->fault, SUBTX_CONFLICT, "conflict", path,
                   "somebody else changed %.1500s while the command ran; run it again", path);
}

static bool is_fresh(const struct harvest *harvest, const struct os_info *info)
{
    return layer_changed_since(info, harvest->since_ns);
}

/* The journal could neither check nor take back what its owner may not read. */
static void check_publishable(struct harvest *harvest, const struct spot *spot)
{
    uint32_t mode = spot->upper.mode;
    uint32_t needed = geteuid() == 0 ? 0 : S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool special = !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode);
    if (!special && (mode & needed) == needed)
        return;
    harvest_refuse(harvest, spot->path);
    if (is_faultless(harvest))
        error_fill(&harvest->fault, SUBTX_INVALID, special ? "special_file" : "unreadable",
                   spot->path,
                   "%.1500s %s, and so cannot be published; make it under /tmp, or name it with "
                   "--scratch",
                   spot->path,
                   special ? "is a FIFO, socket or device" : "has a mode that shuts its owner out");
}

/* `mv src old; mv new src` changes the ctime of src and of its parent, but of nothing in it. */
static bool may_have_moved(const struct harvest *harvest, const struct spot *folder)
{
    return is_fresh(harvest, &folder->real) && is_fresh(harvest, &folder->parent->real) &&
           !sightings_folder_stayed(harvest->sightings, folder->path, &folder->real,
                                    harvest->since_ns);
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
    struct harvest *harvest = reader->harvest;
    const struct patch *patch = cover_at(harvest->cover, path);
    uint64_t sighted = sightings_inode(harvest->sightings, path);
    if (patch && (patch->of_sibling || patch->sibling_inside))
        conflict(harvest, patch->of_sibling ? path : patch->sibling_inside);
    else if (real->mode ? is_fresh(harvest, real) || is_in_doubted_folder(reader, path) ||
                              (sighted && sighted != real->inode)
                        : sighted != 0)
        conflict(harvest, path);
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
    *item = arena_alloc(&reader->harvest->arena, sizeof **item);
    if (!*item)
        return error_memory(err);
    **item = (struct item){path, info->mode, info->size, .modified_ns = info->modified_ns};
    return SUBTX_OK;
}

static void adopt(struct harvest *harvest, struct list *tops, struct item *parent,
                  struct item *item)
{
    item->parent = parent;
    list_add(parent ? &parent->children : tops, &harvest->arena, item);
}

static enum subtx_status note_carried(struct harvest *harvest, struct item *item,
                                      struct subtx_error *err)
{
    TRY(scratch_is_ignored(harvest->rules, item->path,
                           S_ISDIR(item->mode) ? IGNORE_FOLDER : IGNORE_FILE, &item->was_ignored,
                           err));
    if (item->was_ignored ||
        !S_ISDIR(item->mode)) /* a tracked file can be ignored where it arrives */
        harvest_note_luggage(harvest, item);
    if (item->was_ignored && strcmp(path_name(item->path), ".gitignore") == 0)
        harvest_note_luggage(harvest, item->parent);
    return SUBTX_OK;
}

/* Adds what the project has at `path`, in the folder `folder_fd`, with all that is in it. */
static enum subtx_status add_gone(struct reader *reader, int folder_fd, const char *path,
                                  struct item *parent, struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    struct os_info real;
    int rc = folder_fd < 0 ? -ENOENT : os_stat(folder_fd, path_name(path), &real);
    if (rc == -ENOENT) {
        conflict(harvest, path);
        return SUBTX_OK;
    }
    if (rc < 0)
        return error_io(err, rc, "look at", path);
    check_seen(reader, path, &real);
    struct item *item = NULL;
    TRY(new_item(reader, path, &real, &item, err));
    item->hard_linked = !S_ISDIR(real.mode) && real.names > 1;
    adopt(harvest, &harvest->gone, parent, item);
    if (parent && !reader->second)
        TRY(note_carried(harvest, item, err));
    if (!S_ISDIR(real.mode))
        return SUBTX_OK;

    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_directory(folder_fd, path_name(path));
    rc = fd < 0 ? fd : os_list(fd, &harvest->arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *inside = NULL;
        TRY(path_join_bounded(&harvest->arena, path,
                              ((const struct os_entry *)entries.items[i])->name, &inside, err));
        TRY(add_gone(reader, fd, inside, item, err));
    }
    return rc < 0 ? error_io(err, rc, "list", path) : SUBTX_OK;
}

/* Files and links */

static bool is_unchanged(const struct harvest *harvest, const struct spot *spot)
{
    const struct patch *patch = cover_at(harvest->cover, spot->path);
    uint32_t mode = spot->upper.mode;
    /* Such a file always counts as changed, or a right guess at its contents would show. */
    bool is_hidden = cover_conceals(harvest->cover, spot->path) && !(patch && patch->now_at);
    struct hash before;
    struct hash after;
    if (patch && patch->of_sibling) {
        const struct state *seen = patch->state;
        before = seen->content;
        if (seen->kind != (S_ISLNK(mode) ? KIND_LINK : KIND_FILE) ||
            (S_ISREG(mode) && seen->mode != (mode & ALLPERMS)))
            return false;
    } else if (is_hidden || mode != spot->real.mode || spot->upper.size != spot->real.size ||
               harvest_hash(harvest->root_fd, spot->path, mode, &before) < 0) {
        return false;
    }
    return harvest_hash(harvest->upper_fd, spot->path, mode, &after) == 0 &&
           hash_equal(&before, &after);
}

/* Git rewrites a nested repository's index even when it is only asked to look. */
static bool is_git_index(const char *path)
{
    return path_in_git(path) && strcmp(path_name(path), "index") == 0;
}

static enum subtx_status read_file(struct reader *reader, const struct spot *spot,
                                   struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    const struct spot *parent = spot->parent;
    bool regular = S_ISREG(spot->upper.mode);
    AUTO_CLOSE int fd =
        regular ? layer_open(parent->upper_fd, path_name(spot->path), &spot->upper) : -1;
    if (is_unchanged(harvest, spot) || (spot->real.mode && is_git_index(spot->path)))
        return SUBTX_OK;
    check_publishable(harvest, spot);
    if (S_ISDIR(spot->real.mode))
        TRY(add_gone(reader, parent->real_fd, spot->path, NULL, err));
    else
        check_seen(reader, spot->path, &spot->real);

    struct item *item = NULL;
    TRY(new_item(reader, spot->path, &spot->upper, &item, err));
    item->replaces = spot->real.mode != 0;
    item->hard_linked = item->replaces && !S_ISDIR(spot->real.mode) && spot->real.names > 1;
    item->lost_its_original = !item->replaces && fd >= 0 && layer_is_copied_up(fd) &&
                              (!parent->real.mode || is_fresh(harvest, &parent->real));
    adopt(harvest, &harvest->made, parent->item, item);
    return SUBTX_OK;
}

/* Folders */

static enum subtx_status read_entries(struct reader *reader, const struct spot *folder,
                                      struct subtx_error *err);

/* An opaque folder was removed and made again, so what it lacks is gone. */
static enum subtx_status add_missing(struct reader *reader, const struct spot *folder,
                                     struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    const struct patch *patch = cover_at(harvest->cover, folder->path);
    if (patch && patch->sibling_inside)
        conflict(harvest, patch->sibling_inside);
    struct list entries = {0};
    int rc = os_list(folder->real_fd, &harvest->arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        const char *path = NULL;
        struct os_info info;
        TRY(path_join_bounded(&harvest->arena, folder->path, name, &path, err));
        if (os_stat(folder->upper_fd, name, &info) != -ENOENT)
            continue;
        enum scratch_verdict verdict = SCRATCH_NAMED;
        if (folder->ignored_top)
            TRY(scratch_judge_ignored(harvest->rules, folder->ignored_top, path, IGNORE_FILE,
                                      &verdict, err));
        if (verdict == SCRATCH_NAMED)
            TRY(add_gone(reader, folder->real_fd, path, NULL, err));
    }
    return rc < 0 ? error_io(err, rc, "list", folder->path) : SUBTX_OK;
}

static enum subtx_status read_old_folder(struct reader *reader, struct spot *spot,
                                         struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    AUTO_CLOSE int real_fd = os_open_directory(spot->parent->real_fd, path_name(spot->path));
    struct mode_change *change = arena_alloc(&harvest->arena, sizeof *change);
    if (real_fd < 0 || !change)
        return error_io(err, change ? real_fd : -ENOMEM, "open", spot->path);
    spot->real_fd = real_fd;
    if (may_have_moved(harvest, spot))
        map_put(&reader->doubted, &harvest->arena, bytes_of(spot->path), reader);
    *change =
        (struct mode_change){spot->path, spot->real.mode & ALLPERMS, spot->upper.mode & ALLPERMS};
    const struct patch *patch = cover_at(harvest->cover, spot->path);
    bool of_sibling = patch && patch->of_sibling;
    if (of_sibling && (patch->state->kind != KIND_DIRECTORY || patch->state->mode == change->after))
        change->after = change->before;
    if (change->after != change->before &&
        (of_sibling || is_fresh(harvest, &spot->real) || is_in_doubted_folder(reader, spot->path)))
        conflict(harvest, spot->path);
    if (change->after != change->before)
        check_publishable(harvest, spot);
    list_add(&harvest->modes, &harvest->arena, change);

    if (spot->opaque && !(of_sibling && patch->state->kind == KIND_ABSENT && !patch->shared))
        TRY(add_missing(reader, spot, err));
    return read_entries(reader, spot, err);
}

static enum subtx_status read_new_folder(struct reader *reader, struct spot *spot,
                                         struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    size_t scratch_before = harvest->scratch.count;
    if (spot->real.mode)
        TRY(add_gone(reader, spot->parent->real_fd, spot->path, NULL, err));
    TRY(new_item(reader, spot->path, &spot->upper, &spot->item, err));
    spot->item->replaces = spot->real.mode != 0;
    spot->item->parent = spot->parent->item;
    TRY(read_entries(reader, spot, err));

    /* A folder that is there only to hold scratch, or a sibling's snapshots, is no change. */
    if (spot->item->children.count == 0 &&
        (harvest->scratch.count > scratch_before || cover_at(harvest->cover, spot->path)))
        return SUBTX_OK;
    check_publishable(harvest, spot);
    if (!spot->item->replaces)
        check_seen(reader, spot->path, &spot->real);
    adopt(harvest, &harvest->made, spot->parent->item, spot->item);
    return SUBTX_OK;
}

/* The walk */

static enum subtx_status judge(struct reader *reader, struct spot *spot,
                               enum scratch_verdict *verdict, struct subtx_error *err)
{
    struct scratch_rules *rules = reader->harvest->rules;
    *verdict = scratch_is_declared(rules, spot->path) ? SCRATCH_WHOLE : SCRATCH_NONE;
    if (*verdict == SCRATCH_WHOLE || spot->is_carried)
        return SUBTX_OK;
    uint32_t mode = layer_is_whiteout(&spot->upper) ? spot->real.mode : spot->upper.mode;
    enum ignore_kind kind = S_ISDIR(mode) ? IGNORE_FOLDER : IGNORE_FILE;
    if (!spot->ignored_top) {
        bool ignored = false;
        TRY(scratch_is_ignored(rules, spot->path, kind, &ignored, err));
        if (!ignored &&
            !(spot->upper_fd >= 0 && !spot->real.mode && scratch_ignores_itself(spot->upper_fd)))
            return SUBTX_OK;
        spot->is_carried = reader->second && spot->parent->item && !spot->real.mode &&
                           harvest_is_carried(reader->harvest, spot->path, spot->parent->item);
        if (spot->is_carried)
            return SUBTX_OK;
        spot->ignored_top = spot->path;
    }
    TRY(scratch_judge_ignored(rules, spot->ignored_top, spot->path, kind, verdict, err));
    if (*verdict == SCRATCH_NAMED_BELOW && spot->upper_fd < 0)
        *verdict = SCRATCH_WHOLE; /* a whiteout of more than was named */
    if (*verdict == SCRATCH_WHOLE && map_get(&reader->strays, bytes_of(spot->path)))
        *verdict = SCRATCH_NONE;
    return SUBTX_OK;
}

static enum subtx_status read_spot(struct reader *reader, struct spot *spot,
                                   struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    enum scratch_verdict verdict = SCRATCH_NONE;
    TRY(judge(reader, spot, &verdict, err));
    if (verdict == SCRATCH_WHOLE) {
        reader->replaced_any |= spot->real.mode != 0;
        return list_add(&harvest->scratch, &harvest->arena, spot->path) ? SUBTX_OK
                                                                        : error_memory(err);
    }
    size_t items_before = reader->items;
    if (layer_is_whiteout(&spot->upper))
        TRY(add_gone(reader, spot->parent->real_fd, spot->path, NULL, err));
    else if (spot->upper_fd < 0)
        TRY(read_file(reader, spot, err));
    else if (S_ISDIR(spot->real.mode))
        TRY(read_old_folder(reader, spot, err));
    else
        TRY(read_new_folder(reader, spot, err));
    if (spot->ignored_top == spot->path && verdict != SCRATCH_NONE && reader->items > items_before)
        list_add(&harvest->named, &harvest->arena, spot->path);
    return SUBTX_OK;
}

static enum subtx_status read_entry(struct reader *reader, const struct spot *parent,
                                    const char *name, struct subtx_error *err)
{
    struct spot spot = {.parent = parent,
                        .ignored_top = parent->ignored_top,
                        .real_fd = -1,
                        .is_carried = parent->is_carried};
    TRY(path_join_bounded(&reader->harvest->arena, parent->path, name, &spot.path, err));
    int rc = parent->real_fd < 0 ? -ENOENT : os_stat(parent->real_fd, name, &spot.real);
    if (rc == -ENOENT)
        spot.real.mode = 0;
    if (rc == 0 || rc == -ENOENT)
        rc = os_stat(parent->upper_fd, name, &spot.upper);
    if (rc < 0)
        return error_io(err, rc, "look at", spot.path);

    /* Opening may lift its mode, so a second reading goes by what the first one found. */
    uint32_t *mode = map_ensure(&reader->first_modes, &reader->harvest->arena, bytes_of(spot.path),
                                sizeof *mode);
    if (!mode)
        return error_memory(err);
    spot.upper.mode = *mode = *mode ? *mode : spot.upper.mode;
    bool is_folder = S_ISDIR(*mode);
    AUTO_CLOSE int fd = is_folder ? layer_open(parent->upper_fd, name, &spot.upper) : -1;
    if (is_folder && fd < 0)
        return error_io(err, fd, "open", spot.path);
    spot.upper_fd = fd;
    reader->replaced_any |= spot.real.mode && !S_ISDIR(spot.real.mode);
    spot.opaque = is_folder && (parent->opaque || layer_is_opaque(fd));
    return read_spot(reader, &spot, err);
}

static enum subtx_status read_entries(struct reader *reader, const struct spot *folder,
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
static void check_originals(struct harvest *harvest, const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        if (item->lost_its_original)
            conflict(harvest, item->path);
        check_originals(harvest, &item->children);
    }
}

static enum subtx_status read_again(struct reader *reader, const struct spot *root,
                                    struct subtx_error *err)
{
    struct harvest *harvest = reader->harvest;
    reader->second = true;
    reader->items = 0;
    harvest->gone = harvest->made = harvest->modes = (struct list){0};
    harvest->scratch = harvest->named = (struct list){0};
    return read_entries(reader, root, err);
}

enum subtx_status harvest_read(struct harvest *harvest, struct subtx_error *err)
{
    struct reader reader = {.harvest = harvest};
    struct spot root = {.path = "", .upper_fd = harvest->upper_fd, .real_fd = harvest->root_fd};
    int rc = os_stat(harvest->root_fd, "", &root.real);
    if (rc < 0)
        return error_io(err, rc, "look at", "the project");
    TRY(read_entries(&reader, &root, err));
    if (harvest->luggage.count > 0 && harvest->scratch.count > 0)
        TRY(read_again(&reader, &root, err));
    /* A stray can displace something that was itself moved. */
    for (size_t known = 0;; known = reader.strays.count) {
        TRY(harvest_find_strays(harvest, &reader.strays, err));
        if (reader.strays.count == known)
            break;
        TRY(read_again(&reader, &root, err));
    }
    if (harvest->gone.count == 0 && !reader.replaced_any)
        check_originals(harvest, &harvest->made);
    return harvest->arena.failed ? error_memory(err) : SUBTX_OK;
}
