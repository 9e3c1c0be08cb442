#include "engine/workspace/originals.h"

#include "journal/base/path.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    ALLOWANCE_NS = 5 * 1000 * 1000,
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
    AUTO_CLOSE int fd = os_open_beneath(originals->root_fd, folder);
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

/* The command is changing all this, so whatever fails is left for the next look. */
static void look(struct originals *originals, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int upper_fd = os_open_beneath(originals->upper_fd, folder);
    AUTO_CLOSE int real_fd = os_open_beneath(originals->root_fd, folder);
    if (upper_fd < 0 || real_fd < 0 || os_list(upper_fd, &arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *path = path_join(&arena, folder, entry->name);
        struct original *seen =
            path ? map_ensure(&originals->by_path, &originals->arena, bytes_of(path), sizeof *seen)
                 : NULL;
        if (!seen)
            return;
        struct os_info info;
        if (!seen->looked && os_stat(real_fd, entry->name, &info) == 0)
            *seen = (struct original){.is_folder = S_ISDIR(info.mode), .inode = info.inode};
        seen->looked = true;
        if (seen->is_folder && S_ISDIR(entry->type)) {
            note_folder(originals, real_fd, path, entry->name);
            look(originals, path);
        }
    }
}

void originals_update(struct originals *originals)
{
    survey_more(originals);
    if (originals->started_ns == 0)
        originals->started_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - originals->started_ns;
    if (originals->spent_ns > ALLOWANCE_NS + elapsed_ns / SHARE)
        return;
    int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    look(originals, "");
    originals->spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

uint64_t originals_inode(const struct originals *originals, const char *path)
{
    const struct original *seen = map_get(&originals->by_path, bytes_of(path));
    return seen ? seen->inode : 0;
}

bool originals_folder_stayed(const struct originals *originals, const char *path,
                             const struct os_info *now, int64_t since_ns)
{
    const struct folder *folder = map_get(&originals->folders, bytes_of(path));
    /* A change of entries sets both times. A move away and back sets only the ctime. */
    return folder && folder->arrived_ns < since_ns && folder->inode == now->inode &&
           now->modified_ns == now->changed_ns;
}
