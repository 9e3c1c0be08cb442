#include "journal/baseline/walk.h"

#include "journal/base/path.h"
#include "journal/baseline/survey.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <string.h>

enum {
    DEPTH_LIMIT = 256, /* of folders, for each of which a descriptor is held */
};

struct walk {
    struct comparison *comparison;
    struct update *update;
    struct arena *arena;
    struct map stored; /* listings, by path */
    size_t entries;
    size_t limit;
    struct list *files;
    struct subtx_error *err;
};

/* A folder passes these on to those inside it. */
struct manner {
    bool is_thorough; /* the rules or the commit have changed, so all is judged again */
    bool is_silent;   /* it was left out before, so what is found is no news */
    bool is_last;     /* it is left out from now on, so only what it had is looked at */
};

struct visit {
    const char *path;
    int fd;
    struct manner manner;
    struct listing *old; /* NULL if it is new */
    struct source *source;
};

static const struct entry absent;

static void report(struct walk *walk, const char *path, const struct entry *before,
                   const struct entry *after, int64_t changed_ns)
{
    list_add(&walk->update->changes, walk->arena,
             change_new(walk->arena, path, before, after, changed_ns));
}

static bool is_listed_folder(const struct entry *entry)
{
    return S_ISDIR(entry->mode) && !entry_is_omitted(entry);
}

/* From here on its entries are this walk's to account for. */
static enum subtx_status take_over(struct walk *walk, struct listing *old)
{
    old->was_visited = true;
    old->entries = listing_decode_entries(old, walk->arena);
    walk->entries -= old->count;
    if (walk->arena->failed)
        return error_memory(walk->err);
    return old->entries ? SUBTX_OK
                        : error_set(walk->err, SUBTX_DAMAGED, "damaged_store",
                                    "the baseline has a bad listing");
}

/* With `is_news`, all that it held is reported as deleted. */
static enum subtx_status drop_listing(struct walk *walk, const char *path, bool is_news)
{
    struct listing *old = path ? map_get(&walk->stored, bytes_of(path)) : NULL;
    if (!old || old->was_visited)
        return SUBTX_OK;
    TRY(take_over(walk, old));
    list_add(&walk->update->removed, walk->arena, path);
    for (size_t i = 0; i < old->count; i++) {
        const struct entry *entry = &old->entries[i];
        const char *inside = path_join(walk->arena, path, entry->name);
        if (is_listed_folder(entry))
            TRY(drop_listing(walk, inside, is_news));
        if (is_news)
            report(walk, inside, entry, &absent, 0);
        tables_retire(walk->update, entry);
    }
    return SUBTX_OK;
}

static enum subtx_status list_folder(struct walk *walk, struct visit *visit, bool *is_readable);

/* A folder that cannot be read keeps the listing that it has. */
static enum subtx_status enter(struct walk *walk, const char *path, int fd, struct manner manner,
                               bool *is_readable)
{
    AUTO_CLOSE int owned_fd = fd;
    *is_readable = false;
    if (owned_fd == -EACCES || os_is_missing(owned_fd))
        return SUBTX_OK;
    if (owned_fd < 0)
        return error_io(walk->err, owned_fd, "open", path);
    struct visit visit = {path, owned_fd, manner, .old = map_get(&walk->stored, bytes_of(path))};
    return list_folder(walk, &visit, is_readable);
}

static size_t depth_of(const char *path)
{
    size_t depth = 1;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* One that has no listing. If it is the topmost such, and too much, only it is left out. */
static enum subtx_status enter_new(struct walk *walk, const struct visit *parent, const char *path,
                                   struct manner manner, struct entry *entry)
{
    entry->keeping = OMITTED_TOO_MANY;
    if (depth_of(path) > DEPTH_LIMIT || strlen(path) > SUBTX_PATH_MAX)
        return SUBTX_OK;
    struct update *update = walk->update;
    const size_t counts[] = {walk->entries, walk->files->count, update->listings.count,
                             update->changes.count};
    bool is_readable = false;
    enum subtx_status status =
        enter(walk, path, os_open_directory(parent->fd, entry->name), manner, &is_readable);
    if (status != SUBTX_LIMIT || !parent->old) {
        entry->keeping = is_readable ? KEPT_AS_LISTED : OMITTED_UNREADABLE;
        return status;
    }
    walk->entries = counts[0];
    walk->files->count = counts[1];
    update->listings.count = counts[2];
    update->changes.count = counts[3];
    return SUBTX_OK;
}

static enum subtx_status visit_folder(struct walk *walk, const struct visit *parent,
                                      const char *path, const struct entry *old,
                                      const struct os_info *info, struct entry *entry)
{
    struct manner manner = parent->manner;
    bool was_folder = S_ISDIR(old->mode);
    bool left_out = old->keeping == OMITTED_IGNORED || manner.is_last;
    if (!manner.is_last && (!was_folder || manner.is_thorough))
        TRY(sources_leave_out(&walk->comparison->sources, path, &left_out, walk->err));

    if (is_listed_folder(old)) {
        manner.is_last = left_out;
        bool is_readable = true;
        if (manner.is_thorough)
            TRY(enter(walk, path, os_open_directory(parent->fd, entry->name), manner,
                      &is_readable));
        if (left_out && !is_readable)
            TRY(drop_listing(walk, path, false));
    } else if (old->keeping == OMITTED_TOO_MANY && !manner.is_thorough) {
        entry->keeping = OMITTED_TOO_MANY;
    } else if (!left_out) {
        manner.is_silent |= was_folder;
        TRY(enter_new(walk, parent, path, manner, entry));
    }

    bool is_news = was_folder ? old->keeping != OMITTED_IGNORED : old->mode != 0 || !left_out;
    if (is_news && !parent->manner.is_silent && !entry_same_metadata(old, entry))
        report(walk, path, old, entry, info->changed_ns);
    if (left_out)
        entry->keeping = OMITTED_IGNORED;
    tables_retire(walk->update, old);
    return SUBTX_OK;
}

static void visit_file(struct walk *walk, const struct visit *visit, const char *path,
                       const struct entry *old, const struct os_info *info, struct entry *entry)
{
    struct unsettled *file = arena_alloc(walk->arena, sizeof *file);
    if (list_add(walk->files, walk->arena, file))
        *file = (struct unsettled){path,
                                   old,
                                   entry,
                                   visit->source,
                                   *info,
                                   .is_silent = visit->manner.is_silent,
                                   .is_last = visit->manner.is_last};
}

/* Leaves `entry` absent if nothing that can be kept has that name. */
static enum subtx_status visit_name(struct walk *walk, const struct visit *visit, const char *name,
                                    const struct entry *old, struct entry *entry)
{
    struct os_info info;
    int rc = os_stat(visit->fd, name, &info);
    if (rc == 0)
        *entry = entry_of(name, &info);
    bool is_content = S_ISREG(entry->mode) || S_ISLNK(entry->mode);
    if (is_content && entry->stamp == old->stamp && !visit->manner.is_thorough &&
        old->keeping != OMITTED_NO_ROOM) {
        *entry = *old;
        return SUBTX_OK;
    }
    const char *path = path_join(walk->arena, visit->path, name);
    if (!path)
        return error_memory(walk->err);
    if (rc < 0 && rc != -ENOENT) {
        /* Such as another user's FUSE mount. Nothing new is known of it. */
        *entry = *old;
        return rc == -EACCES || rc == -ENOTCONN ? SUBTX_OK : error_io(walk->err, rc, "read", path);
    }
    if (entry->stamp == old->stamp)
        entry->attributes = old->attributes;
    else
        comparison_read_attributes(walk->comparison, visit->fd, path, entry);
    if (S_ISDIR(entry->mode))
        return visit_folder(walk, visit, path, old, &info, entry);
    if (is_listed_folder(old))
        TRY(drop_listing(walk, path, true));
    if (is_content && strlen(path) <= SUBTX_PATH_MAX) {
        visit_file(walk, visit, path, old, &info, entry);
        return SUBTX_OK;
    }
    *entry = absent;
    if (old->mode != 0)
        report(walk, path, old, &absent, 0);
    tables_retire(walk->update, old);
    return SUBTX_OK;
}

static const char *name_at(const struct list *names, size_t i)
{
    return i < names->count ? ((const struct os_entry *)names->items[i])->name : NULL;
}

static bool has_name(const struct list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(name_at(names, i), name) == 0)
            return true;
    return false;
}

static bool has_new_rules(const struct visit *visit, const struct list *names)
{
    static const char rules[] = ".gitignore";
    struct os_info info;
    bool is_there = has_name(names, rules) && os_stat(visit->fd, rules, &info) == 0;
    for (size_t i = 0; i < visit->old->count; i++)
        if (strcmp(visit->old->entries[i].name, rules) == 0)
            return !is_there || visit->old->entries[i].stamp != stamp_of(&info);
    return is_there;
}

/* Goes through the old entries and the present names together. */
static enum subtx_status visit_names(struct walk *walk, const struct visit *visit,
                                     const struct list *names, struct listing *listing)
{
    size_t old_count = visit->old ? visit->old->count : 0;
    listing->entries =
        arena_alloc(walk->arena, (old_count + names->count + 1) * sizeof(struct entry));
    if (!listing->entries)
        return error_memory(walk->err);
    for (size_t i = 0, j = 0; i < old_count || j < names->count;) {
        const char *name = name_at(names, j);
        int order = i == old_count ? 1 : !name ? -1 : strcmp(visit->old->entries[i].name, name);
        const struct entry *old = order <= 0 ? &visit->old->entries[i++] : &absent;
        j += order >= 0;
        walk->entries += order < 0;
        name = order <= 0 ? old->name : name;
        struct entry *entry = &listing->entries[listing->count++];
        if (!path_in_git(name) && !path_is_temporary(name) &&
            (order <= 0 || !visit->manner.is_last))
            TRY(visit_name(walk, visit, name, old, entry));
        walk->entries -= entry->mode == 0;
    }
    return SUBTX_OK;
}

static enum subtx_status list_folder(struct walk *walk, struct visit *visit, bool *is_readable)
{
    struct comparison *comparison = walk->comparison;
    /* The stamp first, so that a name which comes meanwhile changes it. */
    struct os_info info;
    struct list names = {0};
    int rc = os_stat(visit->fd, "", &info);
    if (rc == 0)
        rc = os_list(visit->fd, walk->arena, &names);
    if (rc == -EACCES || rc == -ENOENT)
        return SUBTX_OK;
    struct listing *listing = arena_alloc(walk->arena, sizeof *listing);
    if (rc < 0 || !listing)
        return error_io(walk->err, listing ? rc : -ENOMEM, "list", visit->path);
    *is_readable = true;
    if (visit->old)
        TRY(take_over(walk, visit->old));
    walk->entries += names.count;
    if (walk->entries > walk->limit && !visit->manner.is_last)
        return SUBTX_LIMIT;

    visit->source = sources_around(&comparison->sources, bytes_of(visit->path));
    if (!*visit->path || has_name(&names, ".git")) {
        TRY(sources_add(&comparison->sources, visit->path, &visit->source, walk->err));
        listing->git_stamp = visit->source->stamp;
    }
    listing->path = visit->path;
    listing->stamp = comparison_doubts(comparison, &info) ? 0 : stamp_of(&info);
    listing->objects = visit->source->objects;
    visit->manner.is_thorough |= visit->old && (visit->old->git_stamp != listing->git_stamp ||
                                                has_new_rules(visit, &names) ||
                                                strcmp(visit->old->objects, listing->objects) != 0);
    TRY(visit_names(walk, visit, &names, listing));
    if (visit->manner.is_last)
        list_add(&walk->update->removed, walk->arena, visit->path);
    else
        list_add(&walk->update->listings, walk->arena, listing);
    return SUBTX_OK;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct listing *const *)a)->path, (*(struct listing *const *)b)->path);
}

/* Parents come first. */
static enum subtx_status find_changed(struct walk *walk, const struct list *listings,
                                      struct list *changed)
{
    survey_listings(walk->comparison->tree->fd, listings, walk->arena);
    for (size_t i = 0; i < listings->count; i++) {
        struct listing *listing = listings->items[i];
        struct source *source = NULL;
        if (listing->git_stamp != 0)
            TRY(sources_add(&walk->comparison->sources, listing->path, &source, walk->err));
        if (listing->has_changed || (source && source->stamp != listing->git_stamp))
            list_add(changed, walk->arena, listing);
    }
    list_sort(changed, compare_paths);
    for (size_t i = 0; changed->count > 0 && i < listings->count; i++) {
        const struct listing *listing = listings->items[i];
        map_put(&walk->stored, walk->arena, bytes_of(listing->path), listing);
        walk->entries += listing->count;
    }
    return walk->arena->failed ? error_memory(walk->err) : SUBTX_OK;
}

static enum subtx_status start_at(struct walk *walk, const char *path, struct manner manner)
{
    /* A stored listing's own text goes with the read. */
    const char *copy = arena_text(walk->arena, path);
    if (!copy)
        return error_memory(walk->err);
    int fd = os_open_beneath(walk->comparison->tree->fd, path);
    return enter(walk, copy, fd, manner, &(bool){false});
}

enum subtx_status walk_tree(struct comparison *comparison, struct list *listings, size_t limit,
                            struct list *files, struct subtx_error *err)
{
    struct walk walk = {comparison,     &comparison->update, comparison->update.arena,
                        .limit = limit, .files = files,      .err = err};
    struct source *root = NULL;
    TRY(sources_add(&comparison->sources, "", &root, err));
    comparison->since_ns = clock_file_ns();
    struct list changed = {0};
    TRY(find_changed(&walk, listings, &changed));
    if (listings->count == 0 || changed.count > 0)
        clock_await_file_time(comparison->since_ns);
    if (listings->count == 0)
        TRY(start_at(&walk, "", (struct manner){.is_silent = true}));
    for (size_t i = 0; i < changed.count; i++) {
        const struct listing *listing = changed.items[i];
        if (!listing->was_visited)
            TRY(start_at(&walk, listing->path, (struct manner){0}));
    }
    return walk.arena->failed ? error_memory(err) : SUBTX_OK;
}
