#include "journal/tree/spellings.h"

#include "journal/base/path.h"
#include "journal/os/clock.h"

#include <errno.h>

enum {
    TICK_MS = 20,          /* the kernel's clock for file times is no coarser */
    COARSE_TICK_MS = 2000, /* for file systems that keep whole seconds */
};

void spellings_release(struct spellings *spellings)
{
    arena_release(&spellings->arena);
    *spellings = (struct spellings){0};
}

static bool is_unchanged(const struct os_info *then, const struct os_info *now)
{
    return then->inode == now->inode && then->device == now->device &&
           then->modified_ns == now->modified_ns && then->changed_ns == now->changed_ns;
}

/* A second change within the same tick would leave the folder's time as it is. */
static bool would_show_a_change(int64_t modified_ns)
{
    int64_t tick_ms = modified_ns % 1000000000 == 0 ? COARSE_TICK_MS : TICK_MS;
    return modified_ns / 1000000 < clock_wall_ms() - tick_ms;
}

static int learn(struct spellings *spellings, int folder_fd, const struct os_info *folder)
{
    spellings_release(spellings);
    bool reusable = would_show_a_change(folder->modified_ns);
    struct list entries = {0};
    int rc = os_list(folder_fd, &spellings->arena, &entries);
    /* Backwards, so that the first of several spellings is the one that stays. */
    for (size_t i = entries.count; rc == 0 && i-- > 0;) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        struct path_composed room;
        if (!bytes_are_ascii(bytes_of(name)) && !map_put(&spellings->by_composed, &spellings->arena,
                                                         bytes_of(path_compose(name, &room)), name))
            rc = -ENOMEM;
    }
    spellings->folder = *folder;
    spellings->reusable = reusable && rc == 0;
    return rc;
}

int spellings_find(struct spellings *spellings, int folder_fd, const char *name, const char **found)
{
    struct os_info folder;
    int rc = os_stat(folder_fd, "", &folder);
    if (rc == 0 && !(spellings->reusable && is_unchanged(&spellings->folder, &folder)))
        rc = learn(spellings, folder_fd, &folder);
    if (rc < 0)
        return rc;

    struct path_composed room;
    *found = map_get(&spellings->by_composed, bytes_of(path_compose(name, &room)));
    return *found ? 0 : -ENOENT;
}
