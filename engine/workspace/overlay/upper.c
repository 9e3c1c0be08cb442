#include "engine/workspace/overlay/upper.h"

#include "engine/workspace/common/hidden.h"
#include "engine/workspace/common/layer.h"
#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

struct carrier {
    const char *path;
    bool in_project; /* when the layer was swept */
};

struct sweep {
    struct upper *upper;
    struct map scratch;
    struct map above_scratch;
};

void upper_release(struct upper *upper)
{
    arena_release(&upper->arena);
    cleanup_close(&upper->fd);
}

/* A .gitignore stays, since it may be all that makes the rest of its folder scratch. */
static int drop_fresh(int folder_fd, const char *name, int64_t since_ns)
{
    struct os_info info;
    int rc = os_stat(folder_fd, name, &info);
    if (rc < 0 || strcmp(name, ".gitignore") == 0)
        return rc;
    bool fresh = info.changed_ns >= since_ns;
    if (!S_ISDIR(info.mode))
        return !fresh || unlinkat(folder_fd, name, 0) == 0 ? 0 : -errno;

    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = layer_open(folder_fd, name, &info);
    rc = fd < 0 ? fd : os_list(fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        rc = drop_fresh(fd, ((const struct os_entry *)entries.items[i])->name, since_ns);
    if (rc == 0 && fresh && unlinkat(folder_fd, name, AT_REMOVEDIR) != 0 && errno != ENOTEMPTY)
        return -errno;
    return rc;
}

enum subtx_status upper_drop_fresh(const struct upper *upper, int64_t since_ns,
                                   struct list *scratch, struct subtx_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < scratch->count; i++) {
        const char *path = scratch->items[i];
        struct os_info info;
        AUTO_CLOSE int parent_fd = layer_open_parent(upper->fd, path);
        int rc = parent_fd < 0 ? parent_fd : drop_fresh(parent_fd, path_name(path), since_ns);
        if (rc < 0)
            return error_io(err, rc, "clear", "the sandbox's layer");
        if (os_stat(parent_fd, path_name(path), &info) == 0)
            scratch->items[kept++] = scratch->items[i];
    }
    scratch->count = kept;
    return SUBTX_OK;
}

static int add_carrier(struct upper *upper, const char *path)
{
    struct carrier *carrier = arena_alloc(&upper->arena, sizeof *carrier);
    struct os_info real;
    if (!list_add(&upper->carriers, &upper->arena, carrier))
        return -ENOMEM;
    *carrier = (struct carrier){
        path, draft_view_stat(transaction_view(upper->transaction), path, &real) == 0};
    return 0;
}

static int sweep_in(const struct sweep *sweep, int fd, const char *folder)
{
    struct arena *arena = &sweep->upper->arena;
    struct list entries = {0};
    int rc = os_list(fd, arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        const char *path = path_join(arena, folder, name);
        if (!path)
            return -ENOMEM;
        if (map_get(&sweep->above_scratch, bytes_of(path))) {
            AUTO_CLOSE int inner_fd = os_open_directory(fd, name);
            layer_clear_opaque(inner_fd);
            rc = inner_fd < 0 ? inner_fd : sweep_in(sweep, inner_fd, path);
            rc = rc < 0 ? rc : add_carrier(sweep->upper, path);
        } else if (!map_get(&sweep->scratch, bytes_of(path))) {
            rc = os_remove_tree(fd, name);
        }
    }
    return rc;
}

enum subtx_status upper_sweep(struct upper *upper, const struct list *scratch,
                              struct subtx_error *err)
{
    arena_release(&upper->arena);
    upper->arena = (struct arena){0};
    upper->carriers = (struct list){0};
    struct sweep sweep = {.upper = upper};
    for (size_t i = 0; i < scratch->count; i++) {
        struct bytes path = bytes_of(scratch->items[i]);
        map_put(&sweep.scratch, &upper->arena, path, upper);
        while ((path = path_parent(path)).size > 0)
            map_put(&sweep.above_scratch, &upper->arena, path, upper);
    }
    int rc = upper->arena.failed ? -ENOMEM : sweep_in(&sweep, upper->fd, "");
    return rc < 0 ? error_io(err, rc, "clear", "the sandbox's layer") : SUBTX_OK;
}

/* Removes the first thing on the way to `path` that keeps the project from showing through. */
static int uncover(const struct upper *upper, const char *path)
{
    for (size_t end = strcspn(path, "/");; end += 1 + strcspn(path + end + 1, "/")) {
        AUTO_FREE char *part = text_format("%.*s", (int)end, path);
        if (!part)
            return -ENOMEM;
        AUTO_CLOSE int fd = os_open_beneath(upper->fd, part);
        if (fd == -ENOENT)
            return 0;
        struct os_info real;
        if (fd < 0 || layer_is_opaque(fd) ||
            (!path[end] &&
             (draft_view_stat(transaction_view(upper->transaction), path, &real) < 0 ||
              !S_ISDIR(real.mode))))
            return layer_remove(upper->fd, part);
        if (!path[end])
            return 0;
    }
}

/* It must look as the project's folder does now, or the next reading would take it for a change. */
static int refresh_carrier(const struct upper *upper, const struct carrier *carrier)
{
    struct os_info real;
    int rc = draft_view_stat(transaction_view(upper->transaction), carrier->path, &real);
    if (rc < 0 && !carrier->in_project)
        return 0;
    if (rc < 0 || !S_ISDIR(real.mode))
        return layer_remove(upper->fd, carrier->path);
    AUTO_CLOSE int fd = os_open_beneath(upper->fd, carrier->path);
    return fd < 0 ? 0 : layer_dress(fd, real.mode, real.owner, real.group);
}

static int drop_all_fresh(const struct upper *upper, int64_t since_ns, struct arena *arena)
{
    struct list entries = {0};
    int rc = os_list(upper->fd, arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        rc = drop_fresh(upper->fd, ((const struct os_entry *)entries.items[i])->name, since_ns);
    return rc;
}

static void forget_removed(const struct upper *upper, struct list *left)
{
    size_t kept = 0;
    for (size_t i = 0; i < left->count; i++)
        if (!os_is_missing(layer_stat(upper->fd, left->items[i], &(struct os_info){0})))
            left->items[kept++] = left->items[i];
    left->count = kept;
}

enum subtx_status upper_refresh(struct upper *upper, const struct expiry *expiry, struct list *left,
                                struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list hidden = {0};
    TRY(hidden_find(upper->transaction, (struct source){.fd = upper->fd}, &arena, &hidden, err));
    int rc = expiry->since_ns ? drop_all_fresh(upper, expiry->since_ns, &arena) : 0;
    for (size_t i = 0; rc == 0 && i < expiry->changed.count; i++)
        rc = uncover(upper, expiry->changed.items[i]);
    for (size_t i = 0; rc == 0 && i < hidden.count; i++)
        rc = layer_remove(upper->fd, hidden.items[i]);
    for (size_t i = 0; rc == 0 && i < upper->carriers.count; i++)
        rc = refresh_carrier(upper, upper->carriers.items[i]);
    forget_removed(upper, left);
    return rc < 0 ? error_io(err, rc, "prepare", "the sandbox's layer") : SUBTX_OK;
}
