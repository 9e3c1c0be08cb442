#include "engine/workspace/originals.h"

#include "journal/base/path.h"
#include "journal/os/os.h"

#include <string.h>
#include <time.h>

enum {
    ALLOWANCE_US = 5000,
    SHARE = 50, /* one part in this many */
    SURVEY_AT_ONCE = 100,
    SURVEY_LIMIT = 2000, /* folders that are noted early for one command */
};

struct sighting {
    bool looked;
    bool is_folder;
    uint64_t inode;
};

struct folder {
    uint64_t inode;
    int64_t arrived_ns; /* at the latest: a move changes its ctime and its parent's */
};

void sightings_release(struct sightings *sightings)
{
    arena_release(&sightings->arena);
}

static int64_t now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void note_folder(struct sightings *sightings, int parent_fd, const char *path,
                        const char *name)
{
    struct os_info own;
    struct os_info parent;
    if (map_get(&sightings->folders, bytes_of(path)) || os_stat(parent_fd, name, &own) < 0 ||
        os_stat(parent_fd, "", &parent) < 0)
        return;
    struct folder *folder =
        map_ensure(&sightings->folders, &sightings->arena, bytes_of(path), sizeof *folder);
    int64_t own_ns = own.changed_ns;
    int64_t parent_ns = parent.changed_ns;
    if (folder)
        *folder = (struct folder){own.inode, own_ns < parent_ns ? own_ns : parent_ns};
}

static void survey(struct sightings *sightings, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_beneath(sightings->root_fd, folder);
    if (fd < 0 || os_list(fd, &arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count && sightings->to_survey.count < SURVEY_LIMIT; i++) {
        const struct os_entry *entry = entries.items[i];
        if (!S_ISDIR(entry->type) || strcmp(entry->name, ".git") == 0)
            continue;
        const char *path = path_join(&sightings->arena, folder, entry->name);
        if (list_add(&sightings->to_survey, &sightings->arena, path))
            note_folder(sightings, fd, path, entry->name);
    }
}

static void survey_more(struct sightings *sightings)
{
    struct list *queue = &sightings->to_survey;
    if (queue->count == 0)
        list_add(queue, &sightings->arena, "");
    for (int i = 0;
         i < SURVEY_AT_ONCE && sightings->surveyed < queue->count && queue->count < SURVEY_LIMIT;
         i++)
        survey(sightings, queue->items[sightings->surveyed++]);
}

/* The command is changing all this, so whatever fails is left for the next look. */
static void look(struct sightings *sightings, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int upper_fd = os_open_beneath(sightings->upper_fd, folder);
    AUTO_CLOSE int real_fd = os_open_beneath(sightings->root_fd, folder);
    if (upper_fd < 0 || real_fd < 0 || os_list(upper_fd, &arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *path = path_join(&arena, folder, entry->name);
        struct sighting *seen =
            path ? map_ensure(&sightings->by_path, &sightings->arena, bytes_of(path), sizeof *seen)
                 : NULL;
        if (!seen)
            return;
        struct os_info info;
        if (!seen->looked && os_stat(real_fd, entry->name, &info) == 0)
            *seen = (struct sighting){.is_folder = S_ISDIR(info.mode), .inode = info.inode};
        seen->looked = true;
        if (seen->is_folder && S_ISDIR(entry->type)) {
            note_folder(sightings, real_fd, path, entry->name);
            look(sightings, path);
        }
    }
}

void sightings_update(void *context)
{
    struct sightings *sightings = context;
    survey_more(sightings);
    if (sightings->started_us == 0)
        sightings->started_us = now_us(CLOCK_MONOTONIC);
    int64_t elapsed_us = now_us(CLOCK_MONOTONIC) - sightings->started_us;
    if (sightings->spent_us > ALLOWANCE_US + elapsed_us / SHARE)
        return;
    int64_t before_us = now_us(CLOCK_THREAD_CPUTIME_ID);
    look(sightings, "");
    sightings->spent_us += now_us(CLOCK_THREAD_CPUTIME_ID) - before_us;
}

uint64_t sightings_inode(const struct sightings *sightings, const char *path)
{
    const struct sighting *seen = map_get(&sightings->by_path, bytes_of(path));
    return seen ? seen->inode : 0;
}

bool sightings_folder_stayed(const struct sightings *sightings, const char *path,
                             const struct os_info *now, int64_t since_ns)
{
    const struct folder *folder = map_get(&sightings->folders, bytes_of(path));
    /* A change of entries sets both times. A move away and back sets only the ctime. */
    return folder && folder->arrived_ns < since_ns && folder->inode == now->inode &&
           now->modified_ns == now->changed_ns;
}
