#include "engine/workspace/mirror/retention.h"

#include "engine/workspace/common/hidden.h"

#include <string.h>

struct criteria {
    struct map wanted;  /* with all in them */
    struct map dropped; /* likewise */
    struct map masking; /* these stay only as folders */
    int64_t drop_since_ns;
};

static bool is_within_any(const struct map *paths, const char *path)
{
    for (struct bytes at = bytes_of(path); paths->count > 0 && at.size > 0; at = path_parent(at))
        if (map_get(paths, at))
            return true;
    return false;
}

static bool passes(const void *context, const struct difference *difference)
{
    const struct criteria *criteria = context;
    const char *path = difference->path;
    /* A .gitignore may be all that makes the rest of its folder scratch. */
    bool is_too_new = criteria->drop_since_ns && difference->made_ns >= criteria->drop_since_ns &&
                      strcmp(path_name(path), ".gitignore") != 0;
    return !is_too_new && is_within_any(&criteria->wanted, path) &&
           !is_within_any(&criteria->dropped, path) &&
           (S_ISDIR(difference->info.mode) || !map_get(&criteria->masking, bytes_of(path)));
}

static void add_paths(struct map *map, struct arena *arena, const struct list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        map_put(map, arena, bytes_of(paths->items[i]), map);
}

static enum subtx_status select_kept(struct differences *kept, const struct differences *from,
                                     struct criteria *criteria, struct arena *arena,
                                     struct list *left, struct subtx_error *err)
{
    add_paths(&criteria->wanted, arena, left);
    if (arena->failed || differences_select(from, passes, criteria, kept) < 0)
        return error_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < left->count; i++)
        if (map_get(&kept->by_path, bytes_of(left->items[i])))
            left->items[count++] = left->items[i];
    left->count = count;
    return SUBTX_OK;
}

enum subtx_status retention_after_command(const struct differences *found, int64_t drop_since_ns,
                                          struct differences *kept, struct list *left,
                                          struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct criteria criteria = {.drop_since_ns = drop_since_ns};
    return select_kept(kept, found, &criteria, &arena, left, err);
}

enum subtx_status retention_before_command(const struct subtx_transaction *transaction, int fd,
                                           const struct expiry *expiry, struct differences *kept,
                                           struct list *left, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct criteria criteria = {.drop_since_ns = expiry->since_ns};
    struct list hidden = {0};
    struct source scratch = {.fd = fd, .differences = kept};
    TRY(hidden_find(transaction, scratch, &arena, &hidden, err));
    add_paths(&criteria.dropped, &arena, &hidden);
    for (size_t i = 0; i < expiry->changed.count; i++) {
        const char *path = expiry->changed.items[i];
        struct os_info now;
        if (draft_view_stat(transaction_view(transaction), path, &now) < 0 || !S_ISDIR(now.mode))
            map_put(&criteria.dropped, &arena, bytes_of(path), path);
        for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at))
            map_put(&criteria.masking, &arena, at, path);
    }
    return select_kept(kept, kept, &criteria, &arena, left, err);
}
