/*
 * overlay.c
 *
 *     upper    what a command writes, and scratch from earlier ones   upper.h
 *     cover    the draft, and blanks for what is hidden               cover.h
 *     project
 */
#include "engine/workspace/overlay/overlay.h"

#include "engine/workspace/common/layer.h"
#include "engine/workspace/overlay/cover.h"
#include "engine/workspace/overlay/upper.h"
#include "journal/interface/project.h"

/* The folders among the layers. */
#define UPPER "upper"
#define TRIAL "trial" /* in place of UPPER, for a command that keeps nothing */
#define COVER "cover"
#define WORK "work" /* overlayfs's own */

struct layers {
    struct subtx_transaction *transaction;
    int fd;
    struct upper upper;
    struct cover cover;
};

static void *overlay_open(struct subtx_transaction *transaction, int layers_fd)
{
    struct layers *layers = malloc(sizeof *layers);
    if (layers)
        *layers =
            (struct layers){transaction, layers_fd, .upper = {-1, .transaction = transaction}};
    return layers;
}

static void overlay_close(void *self)
{
    struct layers *layers = self;
    cover_release(&layers->cover);
    upper_release(&layers->upper);
    free(layers);
}

static enum subtx_status overlay_expire(void *self, const struct expiry *expiry, struct list *left,
                                        struct subtx_error *err)
{
    struct layers *layers = self;
    if (layers->upper.fd < 0)
        layers->upper.fd = layer_open_new(layers->fd, UPPER);
    return layers->upper.fd < 0 ? error_io(err, layers->upper.fd, "prepare", "the sandbox")
                                : upper_refresh(&layers->upper, expiry, left, err);
}

/* The top of an overlay has the mode and the owner of its upper layer. */
static int dress_as_root(const struct layers *layers, int fd)
{
    struct os_info root;
    int rc = fd < 0 ? fd : draft_view_stat(transaction_view(layers->transaction), "", &root);
    return rc < 0 ? rc : layer_dress(fd, root.mode, root.owner, root.group);
}

static enum subtx_status describe(struct layers *layers, const char *top, struct project_view *view,
                                  struct subtx_error *err)
{
    struct cover *cover = &layers->cover;
    struct arena *arena = &cover->arena;
    const char *folder = view->layers.path;
    view->absent = cover->hidden;
    view->overlay = (struct overlay){
        .lowers = {cover->entries.count > 0 ? arena_format(arena, "%s/" COVER, folder) : NULL,
                   subtx_journal_root(transaction_journal(layers->transaction))},
        .upper = arena_format(arena, "%s/%s", folder, top),
        .work = arena_format(arena, "%s/" WORK, folder),
    };
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static int prepare_trial(const struct layers *layers, int cover_fd, int64_t now_ns)
{
    AUTO_CLOSE int fd = layer_open_new(layers->fd, TRIAL);
    int rc = dress_as_root(layers, fd);
    return rc < 0 ? rc : layer_renew_times(cover_fd, transaction_view(layers->transaction), now_ns);
}

static enum subtx_status overlay_prepare(void *self, const struct preparation *preparation,
                                         struct project_view *view, struct workplace *place,
                                         struct subtx_error *err)
{
    struct layers *layers = self;
    enum workspace_use use = preparation->use;
    AUTO_CLOSE int cover_fd = layers->cover.entries.count > 0 ? os_open_directory(layers->fd, COVER)
                                                              : layer_open_new(layers->fd, COVER);
    if (cover_fd < 0)
        return error_io(err, cover_fd, "prepare", "the sandbox");
    TRY(cover_refresh(&layers->cover, layers->transaction, cover_fd, preparation->since_ns, err));
    TRY(describe(layers, use == WORKSPACE_WORK ? UPPER : TRIAL, view, err));
    *place = (struct workplace){.upper.fd = layers->upper.fd};
    int rc = use == WORKSPACE_WORK    ? dress_as_root(layers, layers->upper.fd)
             : use == WORKSPACE_TRIAL ? prepare_trial(layers, cover_fd, preparation->since_ns)
                                      : 0;
    return rc < 0 ? error_io(err, rc, "prepare", "the sandbox") : SUBTX_OK;
}

static int overlay_reopen(void *self, uint64_t mirror, int64_t since_ns, struct workplace *place)
{
    (void)mirror;
    (void)since_ns;
    struct layers *layers = self;
    fchmodat(layers->fd, UPPER, S_IRWXU, 0);
    layers->upper.fd = os_open_directory(layers->fd, UPPER);
    *place = (struct workplace){.upper.fd = layers->upper.fd};
    return layers->upper.fd;
}

static enum subtx_status overlay_reset(void *self, struct list *scratch, int64_t drop_since_ns,
                                       struct subtx_error *err)
{
    struct layers *layers = self;
    if (drop_since_ns)
        TRY(upper_drop_fresh(&layers->upper, drop_since_ns, scratch, err));
    return upper_sweep(&layers->upper, scratch, err);
}

const struct backend overlay_backend = {
    .open = overlay_open,
    .close = overlay_close,
    .expire = overlay_expire,
    .prepare = overlay_prepare,
    .reopen = overlay_reopen,
    .reset = overlay_reset,
};

int overlay_set_aside(int work_fd, int folder_fd, const char *name)
{
    return os_rename(work_fd, UPPER, folder_fd, name, OS_RENAME_REPLACE);
}
