/*
 * workspace.c: a workspace that is an overlay.
 *
 *     upper    what a command writes, and scratch from earlier ones   upper.h, changes.h
 *     cover    other transactions' snapshots, and what is hidden      cover.h
 *     project
 */
#include "engine/workspace/workspace.h"

#include "engine/workspace/changes.h"
#include "engine/workspace/layer.h"
#include "engine/workspace/upper.h"
#include "journal/base/glob.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"
#include "journal/os/file.h"

/* The folders among the layers. */
#define UPPER "upper"
#define TRIAL "trial" /* above UPPER, for a command that keeps nothing */
#define COVER "cover"
#define WORK "work" /* overlayfs's own */

struct workspace {
    struct subtx_transaction *transaction;
    struct arena arena;
    int work_fd;
    struct folder_handle layers; /* without a path if that can change, as when the store is moved */
    struct upper upper;
    struct cover_memory memory;
    struct map scratch_patterns;
    struct list scratch_globs;
    struct subtx_error failure; /* of a sweep, after which the upper layer cannot be trusted */

    /* The latest command's. */
    struct cover cover;
    struct originals originals;
    struct changes changes;
};

static int open_new_layer(const struct workspace *workspace, const char *name)
{
    int rc = layer_renew(workspace->layers.fd, name);
    return rc < 0 ? rc : os_open_directory(workspace->layers.fd, name);
}

enum subtx_status workspace_open(struct subtx_transaction *transaction, struct folder_handle memory,
                                 struct workspace **workspace, struct subtx_error *err)
{
    AUTO(workspace_close_pointer) struct workspace *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->transaction = transaction;
    made->work_fd = transaction_open_work(transaction);
    made->layers = layer_fits(made->work_fd) ? (struct folder_handle){.fd = made->work_fd} : memory;
    made->upper.root_fd = journal_root_fd(transaction_journal(transaction));
    made->upper.fd = made->work_fd < 0 ? made->work_fd : open_new_layer(made, UPPER);
    if (made->upper.fd < 0)
        return error_io(err, made->upper.fd, "prepare", "the sandbox");
    *workspace = take_pointer(&made);
    return SUBTX_OK;
}

static void forget_command(struct workspace *workspace)
{
    cover_release(&workspace->cover);
    arena_release(&workspace->originals.arena);
    arena_release(&workspace->changes.arena);
    workspace->cover = (struct cover){0};
    workspace->originals =
        (struct originals){workspace->upper.root_fd, .upper_fd = workspace->upper.fd};
    workspace->changes = (struct changes){
        .transaction = workspace->transaction,
        .root_fd = workspace->upper.root_fd,
        .upper_fd = workspace->upper.fd,
        .cover = &workspace->cover,
        .originals = &workspace->originals,
    };
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace)
        return;
    forget_command(workspace);
    upper_release(&workspace->upper);
    cleanup_close(&workspace->work_fd);
    arena_release(&workspace->memory.arena);
    arena_release(&workspace->arena);
    free(workspace);
}

static enum subtx_status learn_scratch(struct workspace *workspace, const struct list *patterns,
                                       struct subtx_error *err)
{
    for (size_t i = 0; i < patterns->count; i++) {
        struct bytes pattern = bytes_of(patterns->items[i]);
        if (map_get(&workspace->scratch_patterns, pattern))
            continue;
        struct glob *glob = arena_alloc(&workspace->arena, sizeof *glob);
        if (!glob)
            return error_memory(err);
        TRY(glob_compile(&workspace->arena, pattern.data, glob, err));
        if (!list_add(&workspace->scratch_globs, &workspace->arena, glob) ||
            !map_put(&workspace->scratch_patterns, &workspace->arena, pattern, glob))
            return error_memory(err);
    }
    return SUBTX_OK;
}

/*
 * A ctime may lag the true time by a tick. Once the lagging clock has reached the instant returned,
 * every earlier change has a ctime before it, and no later one has.
 */
static int64_t draw_line_in_time(void)
{
    enum {
        LONGEST_WAIT_MS = 50
    }; /* in case the clock is set back */
    int64_t line_ns = clock_ns(CLOCK_REALTIME) + 1;
    for (int i = 0; i < LONGEST_WAIT_MS && clock_ns(CLOCK_REALTIME_COARSE) < line_ns; i++)
        clock_sleep_ms(1);
    return line_ns;
}

/* The top of an overlay has the mode and the owner of its upper layer. */
static int dress_as_root(const struct workspace *workspace, int fd)
{
    struct os_info root;
    int rc = fd < 0 ? fd : os_stat(workspace->upper.root_fd, "", &root);
    return rc < 0 ? rc : layer_dress(fd, root.mode, root.owner, root.group);
}

static enum subtx_status describe(struct workspace *workspace, bool is_trial,
                                  struct project_view *view, struct subtx_error *err)
{
    struct cover *cover = &workspace->cover;
    struct arena *arena = &cover->arena;
    const char *layers =
        workspace->layers.path ? workspace->layers.path : file_path_of(arena, workspace->layers.fd);
    if (!layers)
        return error_memory(err);
    const char *upper = arena_format(arena, "%s/" UPPER, layers);
    bool has_cover = cover->paths.count + cover->temporaries.paths.count > 0;
    *view =
        (struct project_view){workspace->upper.root_fd, .layers = {workspace->layers.fd, layers}};
    view->overlay = (struct overlay){
        .lowers = {is_trial ? upper : NULL,
                   has_cover ? arena_format(arena, "%s/" COVER, layers) : NULL,
                   subtx_journal_root(transaction_journal(workspace->transaction))},
        .upper = is_trial ? arena_format(arena, "%s/" TRIAL, layers) : upper,
        .work = arena_format(arena, "%s/" WORK, layers),
    };
    for (size_t i = 0; i < cover->paths.count; i++) {
        const struct cover_entry *covered = cover_at(cover, cover->paths.items[i]);
        if (covered->state && covered->state->kind == KIND_ABSENT && !covered->is_mount_point)
            list_add(&view->absent, arena, covered->path);
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status workspace_prepare(struct workspace *workspace, enum workspace_use use,
                                    const struct list *scratch, struct project_view *view,
                                    struct subtx_error *err)
{
    if (workspace->failure.status != SUBTX_OK) {
        *err = workspace->failure;
        return workspace->failure.status;
    }
    forget_command(workspace);
    TRY(learn_scratch(workspace, scratch, err));
    TRY(subtx_transaction_flush(workspace->transaction, err));
    TRY(upper_refresh(&workspace->upper, workspace->transaction, err));
    workspace->changes.since_ns = draw_line_in_time();
    TRY(cover_plan(&workspace->cover, workspace->transaction, &workspace->memory, err));
    bool is_trial = use == WORKSPACE_TRIAL;
    AUTO_CLOSE int cover_fd = open_new_layer(workspace, COVER);
    AUTO_CLOSE int trial_fd = is_trial ? open_new_layer(workspace, TRIAL) : -1;
    int top_fd = is_trial ? trial_fd : workspace->upper.fd;
    int rc = cover_fd < 0 ? cover_fd : dress_as_root(workspace, top_fd);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");
    TRY(cover_build(&workspace->cover, workspace->transaction, cover_fd, err));
    return describe(workspace, is_trial, view, err);
}

void workspace_watch(void *workspace)
{
    originals_update(&((struct workspace *)workspace)->originals);
}

enum subtx_status workspace_check_siblings(struct workspace *workspace,
                                           struct workspace_report *report, struct subtx_error *err)
{
    struct cover *cover = &workspace->cover;
    struct sibling_news news = {0};
    TRY(siblings_news(workspace->transaction, &cover->mark, &cover->arena, &news, err));
    report->commits = cover->mark.commits;
    report->overtaken = news.committed;
    report->disturbed = news.incomplete || cover->outdated;
    report->may_have_seen_temporaries = news.paths.count > cover->temporaries.steps_ahead;
    for (size_t i = 0; i < news.paths.count; i++)
        report->disturbed |= !cover_conceals(cover, news.paths.items[i]);
    return SUBTX_OK;
}

enum subtx_status workspace_collect(struct workspace *workspace, struct workspace_report *report,
                                    struct subtx_error *err)
{
    struct changes *changes = &workspace->changes;
    AUTO(scratch_rules_release)
    struct scratch_rules rules = {workspace->transaction, .globs = &workspace->scratch_globs};
    fchmod(workspace->upper.fd, S_IRWXU);
    changes->rules = &rules;
    enum subtx_status status = changes_read(changes, err);
    changes->rules = NULL;
    report->has_changes = changes->made.count + changes->gone.count > 0;
    for (size_t i = 0; i < changes->scratch.count; i++)
        list_add(&report->scratch, &report->arena, changes->scratch.items[i]);
    return status;
}

static void list_made(struct workspace_report *report, const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        if (item->moved_from) {
            list_add(&report->moved, &report->arena, item->moved_from->path);
            list_add(&report->moved, &report->arena, item->path);
        } else if (item->children.count == 0) {
            list_add(&report->written, &report->arena, item->path);
        } else {
            list_made(report, &item->children);
        }
    }
}

enum subtx_status workspace_publish(struct workspace *workspace, struct workspace_report *report,
                                    struct subtx_error *err)
{
    struct changes *changes = &workspace->changes;
    TRY(changes_pair(changes, err));
    TRY(changes_publish(changes, err));
    list_made(report, &changes->made);
    for (size_t i = 0; i < changes->modes.count; i++) {
        const struct mode_change *change = changes->modes.items[i];
        if (change->before != change->after)
            list_add(&report->written, &report->arena, change->path);
    }
    for (size_t i = 0; i < changes->gone.count; i++) {
        const struct item *item = changes->gone.items[i];
        if (!item->moved)
            list_add(&report->deleted, &report->arena, item->path);
    }
    report->named = changes->named;
    return SUBTX_OK;
}

enum subtx_status workspace_publish_allowed(struct workspace *workspace,
                                            struct workspace_report *report,
                                            struct subtx_error *err)
{
    TRY(changes_drop_refused(&workspace->changes, &report->lost, err));
    return workspace_publish(workspace, report, err);
}

void workspace_reset(struct workspace *workspace, enum workspace_scratch scratch)
{
    struct changes *changes = &workspace->changes;
    struct subtx_error err;
    if ((scratch == SCRATCH_DROP_NEW && upper_drop_fresh(&workspace->upper, changes->since_ns,
                                                         &changes->scratch, &err) != SUBTX_OK) ||
        upper_sweep(&workspace->upper, workspace->transaction, &changes->scratch, &err) != SUBTX_OK)
        workspace->failure = err;
}
