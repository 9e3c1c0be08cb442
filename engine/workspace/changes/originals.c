#include "engine/workspace/changes/originals.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/limits.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"

#include <string.h>

#define UNFINISHED "new"

enum {
    ALLOWANCE_NS = 50 * 1000 * 1000,
    UNNOTICED_NS = 5 * 1000 * 1000,
    SHARE = 50, /* one part in this many */
    SURVEY_AT_ONCE = 100,
    SURVEY_LIMIT = 2000, /* folders that are noted early for one command */
};

struct original {
    bool looked;
    bool is_folder;
    uint64_t inode;
};

struct folder {
    uint64_t inode;
    int64_t arrived_ns; /* at the latest: a move changes its ctime and its parent's */
};

static int root_of(const struct originals *originals)
{
    return journal_root_fd(transaction_journal(originals->rules->transaction));
}

static void note_folder(struct originals *originals, int parent_fd, const char *path,
                        const char *name)
{
    struct os_info own;
    struct os_info parent;
    if (map_get(&originals->folders, bytes_of(path)) || os_stat(parent_fd, name, &own) < 0 ||
        os_stat(parent_fd, "", &parent) < 0)
        return;
    struct folder *folder =
        map_ensure(&originals->folders, &originals->arena, bytes_of(path), sizeof *folder);
    int64_t own_ns = own.changed_ns;
    int64_t parent_ns = parent.changed_ns;
    if (folder)
        *folder = (struct folder){own.inode, own_ns < parent_ns ? own_ns : parent_ns};
}

static void survey(struct originals *originals, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_beneath(root_of(originals), folder);
    if (fd < 0 || os_list(fd, &arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count && originals->to_survey.count < SURVEY_LIMIT; i++) {
        const struct os_entry *entry = entries.items[i];
        if (!S_ISDIR(entry->type) || strcmp(entry->name, ".git") == 0)
            continue;
        const char *path = path_join(&originals->arena, folder, entry->name);
        if (list_add(&originals->to_survey, &originals->arena, path))
            note_folder(originals, fd, path, entry->name);
    }
}

static void survey_more(struct originals *originals)
{
    struct list *queue = &originals->to_survey;
    if (queue->count == 0)
        list_add(queue, &originals->arena, "");
    for (int i = 0;
         i < SURVEY_AT_ONCE && originals->surveyed < queue->count && queue->count < SURVEY_LIMIT;
         i++)
        survey(originals, queue->items[originals->surveyed++]);
}

struct hash_text originals_name(const char *path)
{
    struct hash hash = hash_of(bytes_of(path));
    return hash_format(&hash);
}

int64_t originals_since(struct originals *originals, const char *path)
{
    for (struct list *left = &originals->left; left->count > 0; left->count--)
        if (!map_put(&originals->left_paths, &originals->arena,
                     bytes_of(left->items[left->count - 1]), originals))
            return originals->left_since_ns;
    for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at))
        if (map_get(&originals->left_paths, at))
            return originals->left_since_ns;
    return originals->since_ns;
}

uint64_t originals_stamp(const struct originals *originals, const char *path)
{
    const struct manifest_entry *entry = manifest_find(originals->copied, path);
    return entry ? entry->original : 0;
}

static bool is_as_seen(const struct originals *originals, const char *path, const char *real,
                       const struct os_info *info, int64_t since_ns)
{
    if (info->changed_ns >= since_ns)
        return false;
    return originals->copied
               ? originals_stamp(originals, path) ==
                     manifest_stamp(&(struct view_entry){.info = *info})
               : !originals_may_have_moved(originals, path_parent(bytes_of(real)), since_ns);
}

/* Only what could be merged, and nothing that is hidden. */
static void save(struct originals *originals, const char *path, const struct view_entry *shown)
{
    struct source project = {.view = transaction_view(originals->rules->transaction)};
    if (shown->drafted || !S_ISREG(shown->info.mode) ||
        shown->info.size > JOURNAL_TEXT_LIMIT_BYTES || !scratch_may_be_work(originals->rules, path))
        return;
    struct os_info after;
    int64_t since_ns = originals_since(originals, path);
    AUTO_CLOSE int from_fd = source_open(project, path);
    AUTO_CLOSE int fd = from_fd < 0 ? -1 : layer_copy(from_fd, originals->saved_fd, UNFINISHED);
    if (fd < 0 || os_stat(from_fd, "", &after) < 0 ||
        !is_as_seen(originals, path, shown->real, &after, since_ns) ||
        os_set_mode(fd, after.mode & ALLPERMS) < 0)
        return;
    /* Without the copy, somebody else's change of this file is only a conflict. */
    int rc = os_rename(originals->saved_fd, UNFINISHED, originals->saved_fd,
                       originals_name(path).text, OS_RENAME_REPLACE);
    (void)rc;
}

static void look_first(struct originals *originals, const char *path, struct original *seen)
{
    AUTO(arena_release) struct arena arena = {0};
    struct view_entry shown;
    seen->looked = true;
    if (draft_view_entry(transaction_view(originals->rules->transaction), path, &arena, &shown) < 0)
        return;
    seen->is_folder = S_ISDIR(shown.info.mode);
    seen->inode = shown.info.inode;
    AUTO_CLOSE int parent_fd =
        seen->is_folder && shown.real ? layer_open_parent(root_of(originals), shown.real) : -1;
    if (parent_fd >= 0)
        note_folder(originals, parent_fd, shown.real, path_name(shown.real));
    save(originals, path, &shown);
}

/* The command is changing all this, so whatever fails is left for the next look. */
static void look(struct originals *originals, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    if (source_list(originals->upper, folder, &arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *path = path_join(&arena, folder, entry->name);
        struct original *seen =
            path ? map_ensure(&originals->by_path, &originals->arena, bytes_of(path), sizeof *seen)
                 : NULL;
        if (!seen)
            return;
        if (!seen->looked)
            look_first(originals, path, seen);
        if (seen->is_folder && S_ISDIR(entry->type))
            look(originals, path);
    }
}

void originals_update(struct originals *originals, int (*find)(void *context, bool is_running),
                      void *context, int64_t find_ns)
{
    if (!originals->copied)
        survey_more(originals);
    if (originals->started_ns == 0)
        originals->started_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - originals->started_ns;
    /* A short command is not held up by a walk that takes longer than it does. */
    if (originals->spent_ns > ALLOWANCE_NS + elapsed_ns / SHARE ||
        find_ns > UNNOTICED_NS + elapsed_ns / 4)
        return;
    int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!find || find(context, true) == 0)
        look(originals, "");
    originals->spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

uint64_t originals_inode(const struct originals *originals, const char *path)
{
    const struct original *seen = map_get(&originals->by_path, bytes_of(path));
    return seen ? seen->inode : 0;
}

static bool has_stayed(const struct originals *originals, const char *path,
                       const struct os_info *now, int64_t since_ns)
{
    const struct folder *folder = map_get(&originals->folders, bytes_of(path));
    /* A change of entries sets both times. A move away and back sets only the ctime. */
    return folder && folder->arrived_ns < since_ns && folder->inode == now->inode &&
           now->modified_ns == now->changed_ns;
}

/* `mv src old; mv new src` changes the ctime of src and of its parent, but of nothing in it. */
bool originals_may_have_moved(const struct originals *originals, struct bytes folder,
                              int64_t since_ns)
{
    for (; folder.size > 0; folder = path_parent(folder)) {
        AUTO_FREE char *path = text_format("%.*s", (int)folder.size, folder.data);
        AUTO_CLOSE int parent_fd = path ? layer_open_parent(root_of(originals), path) : -1;
        struct os_info own;
        struct os_info parent;
        if (parent_fd < 0 || os_stat(parent_fd, path_name(path), &own) < 0 ||
            os_stat(parent_fd, "", &parent) < 0)
            return true;
        if (own.changed_ns >= since_ns && parent.changed_ns >= since_ns &&
            !has_stayed(originals, path, &own, since_ns))
            return true;
    }
    return false;
}
