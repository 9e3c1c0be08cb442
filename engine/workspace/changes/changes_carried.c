/*
 * changes_carried.c: whether an ignored path in a new folder came along with a moved one.
 *
 * After `mv app web; echo x >>web/.env` the layer shows only that app is gone and web is new. So it
 * does after `rm -r app; mkdir web; echo x >web/.env`, where .env is scratch. But a move keeps
 * modification times: of the folder, or of something else in it.
 */
#include "engine/workspace/changes/changes.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"

#include <string.h>

enum {
    CANDIDATES_TRIED = 64, /* of many with one name, so that the search stays linear */
};

/* Of a removed folder in a new one. */
struct traces {
    bool sought;
    bool same_time;  /* of the folder, or of something in it */
    bool same_names; /* all that it held is there again */
};

static bool has_time_of(const struct os_info *info, const struct item *item)
{
    return info->modified_ns == item->modified_ns;
}

static struct traces seek(const struct changes *changes, const struct item *gone, const char *made)
{
    struct os_info info;
    AUTO_CLOSE int fd = os_open_beneath(changes->upper.fd, made);
    if (fd < 0 || os_stat(fd, "", &info) < 0)
        return (struct traces){.sought = true};
    struct traces traces = {true, has_time_of(&info, gone), true};
    for (size_t i = 0; !traces.same_time && i < gone->children.count; i++) {
        const struct item *child = gone->children.items[i];
        bool there = os_stat(fd, path_name(child->path), &info) == 0;
        traces.same_names &= there;
        traces.same_time = there && has_time_of(&info, child);
    }
    return traces;
}

static bool came_along(struct changes *changes, const struct item *gone, const struct item *folder)
{
    /* What was moved may be a folder further up, with the same names below it. */
    for (const struct item *from = gone->parent, *to = folder; from && to;) {
        AUTO(buffer_release) struct buffer pair = {0};
        buffer_printf(&pair, "%s//%s", from->path, to->path);
        struct traces *traces =
            map_ensure(&changes->traces, &changes->arena, buffer_bytes(&pair), sizeof *traces);
        changes->arena.failed |= pair.failed;
        if (changes->arena.failed)
            return false;
        if (!traces->sought)
            *traces = seek(changes, from, to->path);
        /* What was work in its old place gets the benefit of the doubt, as after `sed -i web/?`. */
        if (traces->same_time || (traces->same_names && !gone->was_ignored && to == folder))
            return true;
        if (strcmp(path_name(from->path), path_name(to->path)) != 0)
            return false;
        from = from->parent;
        to = to->parent;
    }
    return false;
}

/* The last two components. */
static struct bytes with_folder(const char *path)
{
    struct bytes above = path_parent(path_parent(bytes_of(path)));
    return bytes_of(path + above.size + (above.size > 0));
}

void changes_note_carried(struct changes *changes, const struct item *item)
{
    const struct bytes keys[] = {with_folder(item->path), bytes_of(path_name(item->path))};
    for (size_t i = 0; item->parent && i < COUNT_OF(keys); i++) {
        struct list *items = map_ensure(&changes->carried, &changes->arena, keys[i], sizeof *items);
        if (items && items->count < CANDIDATES_TRIED)
            list_add(items, &changes->arena, item);
    }
}

bool changes_is_carried(struct changes *changes, const char *path, const struct item *folder)
{
    const struct bytes keys[] = {with_folder(path), bytes_of(path_name(path))};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct list *items = map_get(&changes->carried, keys[i]);
        for (size_t j = 0; items && j < items->count; j++)
            if (came_along(changes, items->items[j], folder))
                return true;
    }
    return false;
}
