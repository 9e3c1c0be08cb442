#include "engine/confine/process/descendants.h"

#include "engine/confine/process/system.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Fields of /proc/ID/stat, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_MAPPED = 23,
    FIELD_RESIDENT = 24,
};

enum {
    FLAG_ONLY_FORKED = 0x40, /* the kernel's PF_FORKNOEXEC */
    WALKS_MAX = 8,
};

struct listed {
    pid_t id;
    ino_t inode; /* differs once the id is used again */
    enum {
        UNKNOWN,
        STRANGER,
        DESCENDANT
    } kind;
};

bool descendants_read_state(pid_t id, struct process_state *state)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)id);
    AUTO(buffer_release) struct buffer text = {0};
    char *name_end = system_read(path, &text) == 0 && text.data ? strrchr(text.data, ')') : NULL;
    if (!name_end || strlen(name_end) < sizeof ") S")
        return false;
    uint64_t fields[FIELD_RESIDENT + 1];
    char *next = name_end + strlen(") S");
    for (size_t i = FIELD_PARENT; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(next, &next, 10);
    *state = (struct process_state){
        .id = id,
        .parent = (pid_t)fields[FIELD_PARENT],
        .is_zombie = name_end[2] == 'Z',
        .only_forked = fields[FIELD_FLAGS] & FLAG_ONLY_FORKED,
        .threads = fields[FIELD_THREADS],
        .mapped_bytes = fields[FIELD_MAPPED],
        .resident_pages = fields[FIELD_RESIDENT],
    };
    return state->threads > 0; /* one that is just being reaped has none, and no parent */
}

bool descendants_include(pid_t ancestor, pid_t id)
{
    /* A parent that ends during the walk has left its children to another. */
    for (int walks = 0; walks < WALKS_MAX; walks++) {
        struct process_state at = {.parent = id};
        while (descendants_read_state(at.parent, &at))
            if (at.parent == ancestor || at.parent == 0)
                return at.parent != 0;
        if (at.id == 0)
            break;
    }
    return false;
}

static int compare_ids(const void *left, const void *right)
{
    return ((const struct listed *)left)->id - ((const struct listed *)right)->id;
}

/* /proc lists processes in the order of their ids. */
static struct listed *find(const struct buffer *all, pid_t id)
{
    struct listed key = {.id = id};
    return all->size ? bsearch(&key, all->data, all->size / sizeof key, sizeof key, compare_ids)
                     : NULL;
}

static int list_all(struct descendants *descendants)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return -errno;
    struct buffer all = {0};
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct listed process = {(pid_t)strtol(entry->d_name, NULL, 10), entry->d_ino, UNKNOWN};
        const struct listed *before = find(&descendants->listed, process.id);
        if (before && before->inode == process.inode)
            process.kind = before->kind;
        if (process.id > 0)
            buffer_append(&all, &process, sizeof process);
    }
    closedir(folder);
    buffer_release(&descendants->listed);
    descendants->listed = all;
    return all.failed ? -ENOMEM : find(&all, descendants->ancestor) ? 0 : -ESRCH;
}

/* It stays unknown while its parent is, which the next look settles if the ids have wrapped. */
static void classify(const struct descendants *descendants, struct listed *process, pid_t parent_id)
{
    const struct listed *parent = find(&descendants->listed, parent_id);
    if (parent_id == descendants->ancestor)
        process->kind = DESCENDANT;
    else if (parent_id == 0)
        process->kind = STRANGER;
    else if (parent)
        process->kind = parent->kind;
}

/*
 * All are listed before any is read, so those that can still be read existed together. In one pass,
 * a script that runs one short program after another would seem to run several at once.
 */
int descendants_find(struct descendants *descendants)
{
    int rc = list_all(descendants);
    if (rc < 0)
        return rc;
    buffer_release(&descendants->states);
    struct listed *all = (void *)descendants->listed.data;
    for (size_t i = 0; i < descendants->listed.size / sizeof *all; i++) {
        struct process_state state;
        if (all[i].kind == STRANGER || !descendants_read_state(all[i].id, &state))
            continue;
        if (all[i].kind == UNKNOWN)
            classify(descendants, &all[i], state.parent);
        if (all[i].kind == DESCENDANT)
            buffer_append(&descendants->states, &state, sizeof state);
    }
    descendants->items = (void *)descendants->states.data;
    descendants->count = descendants->states.size / sizeof *descendants->items;
    return descendants->states.failed ? -ENOMEM : 0;
}

void descendants_release(struct descendants *descendants)
{
    buffer_release(&descendants->states);
    buffer_release(&descendants->listed);
}
