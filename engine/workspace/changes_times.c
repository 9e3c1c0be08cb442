/*
 * changes_times.c: giving published files the order of age that the command gave them.
 *
 * After `make; edit a.c`, publishing a.c before a.o would make the stale a.o look up to date. The
 * command's own times will not do either: a build outside may have run since they were set.
 */
#include "engine/workspace/changes.h"

#include "engine/workspace/layer.h"
#include "journal/base/path.h"

enum {
    SECOND_NS = 1000 * 1000 * 1000,
    GAP_NS = 1000, /* less than it takes to publish a file */
};

static void add_written(struct list *files, struct arena *arena, const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        if (item->moved_from)
            continue;
        if (S_ISREG(item->mode))
            list_add(files, arena, item);
        add_written(files, arena, &item->children);
    }
}

static int newest_first(const void *a, const void *b)
{
    int64_t first = (*(const struct item *const *)a)->modified_ns;
    int64_t second = (*(const struct item *const *)b)->modified_ns;
    return (first < second) - (first > second);
}

/* By ctime, which nobody can set ahead. 0 if none can be looked at. */
static int64_t published_ns(const struct changes *changes, const struct list *files)
{
    int64_t latest_ns = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct os_info info;
        if (layer_stat(changes->root_fd, ((const struct item *)files->items[i])->path, &info) < 0)
            continue;
        int64_t time_ns = info.changed_ns;
        latest_ns = time_ns > latest_ns ? time_ns : latest_ns;
    }
    return latest_ns;
}

void changes_order_times(const struct changes *changes)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list files = {0};
    add_written(&files, &arena, &changes->made);
    int64_t time_ns = files.count > 1 ? published_ns(changes, &files) : 0;
    if (time_ns == 0)
        return;
    qsort(files.items, files.count, sizeof *files.items, newest_first);
    for (size_t i = 0; i < files.count; i++) {
        const char *path = ((const struct item *)files.items[i])->path;
        if (i > 0 && newest_first(&files.items[i - 1], &files.items[i]) != 0)
            time_ns -= GAP_NS;
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                         {time_ns / SECOND_NS, time_ns % SECOND_NS}};
        AUTO_CLOSE int parent_fd = layer_open_parent(changes->root_fd, path);
        if (parent_fd >= 0)
            utimensat(parent_fd, path_name(path), times, AT_SYMLINK_NOFOLLOW);
    }
}
