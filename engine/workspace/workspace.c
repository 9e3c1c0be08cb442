#include "engine/workspace/workspace.h"

#include "engine/workspace/changes/changes.h"
#include "engine/workspace/changes/uncollected.h"
#include "engine/workspace/common/file_time.h"
#include "engine/workspace/common/layer.h"
#include "engine/workspace/mirror/mirror.h"
#include "engine/workspace/overlay/overlay.h"
#include "journal/base/glob.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"
#include "journal/os/file.h"

#include <errno.h>
#include <sys/file.h>

#define SAVED "saved" /* among the layers; see originals.h */

enum {
    DYING_MS = 5000, /* that a killed command's processes are given to end */
    DYING_POLL_MS = 5,
};

struct workspace {
    struct subtx_transaction *transaction;
    struct arena arena;
    int work_fd;
    struct folder_handle layers; /* without a path if that can change, as when the store is moved */
    enum view_kind kind;
    const struct backend *backend;
    void *folders; /* the back end's own */
    struct leftovers leftovers;
    struct map known_patterns;
    struct list scratch_patterns;
    struct list scratch_globs;
    struct subtx_error failure; /* of a sweep, after which the upper layer cannot be trusted */

    /* The latest command's. */
    struct arena view_arena;
    struct workplace place;
    struct scratch_rules rules;
    struct originals originals;
    struct changes changes;
};

/* Its `work_fd` may be a negative errno value. NULL without memory. */
static struct workspace *workspace_new(struct subtx_transaction *transaction)
{
    struct workspace *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    int work_fd = transaction_open_work(transaction);
    *made = (struct workspace){transaction, .work_fd = work_fd, .layers.fd = work_fd,
                               .originals.saved_fd = -1};
    return made;
}

static int open_backend(struct workspace *workspace, enum view_kind kind)
{
    workspace->kind = kind;
    workspace->backend = kind == VIEW_MIRROR ? &mirror_backend : &overlay_backend;
    workspace->folders = workspace->backend->open(workspace->transaction, workspace->layers.fd);
    return workspace->folders ? 0 : -ENOMEM;
}

enum subtx_status workspace_open(struct subtx_transaction *transaction, enum view_kind kind,
                                 struct folder_handle memory, struct workspace **workspace,
                                 struct subtx_error *err)
{
    AUTO(workspace_close_pointer) struct workspace *made = workspace_new(transaction);
    if (!made)
        return error_memory(err);
    if (kind == VIEW_OVERLAY && !layer_fits(made->work_fd))
        made->layers = memory;
    /* A command's supervisor inherits this lock, which so lasts as long as anything can write. */
    flock(made->layers.fd, LOCK_SH | LOCK_NB);
    int rc = made->work_fd < 0 ? made->work_fd : open_backend(made, kind);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");
    *workspace = take_pointer(&made);
    return SUBTX_OK;
}

static void forget_command(struct workspace *workspace)
{
    scratch_rules_release(&workspace->rules);
    cleanup_close(&workspace->originals.saved_fd);
    arena_release(&workspace->originals.arena);
    arena_release(&workspace->changes.arena);
}

/* Takes over `saved_fd`. */
static void begin_command(struct workspace *workspace, const struct uncollected *command,
                          int saved_fd)
{
    struct subtx_transaction *transaction = workspace->transaction;
    forget_command(workspace);
    workspace->rules =
        (struct scratch_rules){transaction, &workspace->scratch_globs, .ignored = command->ignored};
    workspace->originals = (struct originals){&workspace->rules,
                                              workspace->place.upper,
                                              saved_fd,
                                              .since_ns = command->since_ns,
                                              .left = command->left,
                                              .left_since_ns = command->left_since_ns,
                                              .copied = workspace->place.copied};
    workspace->changes = (struct changes){
        .transaction = transaction,
        .project.view = transaction_view(transaction),
        .upper = workspace->place.upper,
        .originals = &workspace->originals,
        .rules = &workspace->rules,
    };
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace)
        return;
    forget_command(workspace);
    if (workspace->folders)
        workspace->backend->close(workspace->folders);
    leftovers_release(&workspace->leftovers);
    arena_release(&workspace->view_arena);
    cleanup_close(&workspace->work_fd);
    arena_release(&workspace->arena);
    free(workspace);
}

static enum subtx_status learn_scratch(struct workspace *workspace, const struct list *patterns,
                                       struct subtx_error *err)
{
    for (size_t i = 0; i < patterns->count; i++) {
        struct bytes pattern = bytes_of(patterns->items[i]);
        if (map_get(&workspace->known_patterns, pattern))
            continue;
        struct glob *glob = arena_alloc(&workspace->arena, sizeof *glob);
        if (!glob)
            return error_memory(err);
        TRY(glob_compile(&workspace->arena, pattern.data, glob, err));
        if (!list_add(&workspace->scratch_globs, &workspace->arena, glob) ||
            !list_add(&workspace->scratch_patterns, &workspace->arena,
                      arena_bytes(&workspace->arena, pattern)) ||
            !map_put(&workspace->known_patterns, &workspace->arena, pattern, glob))
            return error_memory(err);
    }
    return SUBTX_OK;
}

/*
 * Every earlier change has a ctime before this instant, and once that has been reached no later one
 * has. An overlay of the bare project copies and dates nothing, so there any wait can pass while
 * the command's start is planned.
 */
static void draw_line_in_time(const struct workspace *workspace, enum workspace_use use,
                              struct project_view *view)
{
    view->since_ns = clock_file_ns() + 1;
    AUTO(arena_release) struct arena arena = {0};
    struct list drafted = {0};
    draft_view_changes(transaction_view(workspace->transaction), &arena, &drafted);
    if (workspace->kind == VIEW_MIRROR || use != WORKSPACE_WORK || drafted.count > 0 ||
        arena.failed)
        file_time_reach(view);
}

static enum subtx_status expire_scratch(struct workspace *workspace, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct leftovers *leftovers = &workspace->leftovers;
    struct expiry expiry = leftovers_expire(leftovers, workspace->transaction, &arena);
    return arena.failed
               ? error_memory(err)
               : workspace->backend->expire(workspace->folders, &expiry, &leftovers->paths, err);
}

static enum subtx_status begin_view(struct workspace *workspace, struct project_view *view,
                                    struct subtx_error *err)
{
    arena_release(&workspace->view_arena);
    workspace->view_arena = (struct arena){0};
    struct folder_handle layers = workspace->layers;
    if (!layers.path)
        layers.path = file_path_of(&workspace->view_arena, layers.fd);
    *view = (struct project_view){journal_root_fd(transaction_journal(workspace->transaction)),
                                  .layers = layers, .kind = workspace->kind};
    return layers.path ? SUBTX_OK : error_memory(err);
}

static int begin_work(struct workspace *workspace, enum ignored_paths ignored, int64_t since_ns)
{
    struct uncollected command = {since_ns,
                                  ignored,
                                  workspace->scratch_patterns,
                                  workspace->leftovers.paths,
                                  workspace->leftovers.since_ns,
                                  workspace->place.mirror};
    begin_command(workspace, &command, layer_open_new(workspace->layers.fd, SAVED));
    int rc = workspace->originals.saved_fd;
    /* Layers in memory end with this process. */
    return rc < 0 || workspace->layers.path ? rc : uncollected_write(workspace->work_fd, &command);
}

enum subtx_status workspace_prepare(struct workspace *workspace, enum workspace_use use,
                                    enum ignored_paths ignored, const struct list *scratch,
                                    struct copy_hooks hooks, struct project_view *view,
                                    struct subtx_error *err)
{
    if (workspace->failure.status != SUBTX_OK) {
        *err = workspace->failure;
        return workspace->failure.status;
    }
    TRY(learn_scratch(workspace, scratch, err));
    /* With its levels, by which the changes are judged after a kill. */
    TRY(transaction_end_batch(workspace->transaction, err));
    if (use == WORKSPACE_WORK && transaction_is_nested(workspace->transaction))
        transaction_checkpoint_terms(workspace->transaction);
    TRY(subtx_transaction_flush(workspace->transaction, err));
    if (use == WORKSPACE_WORK)
        TRY(expire_scratch(workspace, err));

    TRY(begin_view(workspace, view, err));
    draw_line_in_time(workspace, use, view);
    struct preparation preparation = {use, view->since_ns, hooks};
    TRY(workspace->backend->prepare(workspace->folders, &preparation, view, &workspace->place,
                                    err));
    int rc = use == WORKSPACE_WORK ? begin_work(workspace, ignored, preparation.since_ns) : 0;
    return rc < 0 ? error_io(err, rc, "prepare", "the sandbox") : SUBTX_OK;
}

void workspace_report_release(struct workspace_report *report)
{
    arena_release(&report->arena);
}

void workspace_watch(void *context)
{
    struct workspace *workspace = context;
    originals_update(&workspace->originals, workspace->backend->look, workspace->folders,
                     workspace->place.look_ns);
}

void workspace_confirm_end(struct workspace *workspace)
{
    if (workspace->backend->confirm_end)
        workspace->backend->confirm_end(workspace->folders);
}

enum subtx_status workspace_collect(struct workspace *workspace, struct workspace_report *report,
                                    struct subtx_error *err)
{
    struct changes *changes = &workspace->changes;
    fchmod(changes->upper.fd, S_IRWXU);
    int rc = workspace->backend->look ? workspace->backend->look(workspace->folders, false) : 0;
    if (rc < 0)
        return error_io(err, rc, "read", "the sandbox's copy of the project");
    enum subtx_status status = changes_read(changes, err);
    report->has_changes = changes->made.count + changes->gone.count > 0;
    for (size_t i = 0; i < changes->scratch.count; i++)
        list_add(&report->scratch, &report->arena, changes->scratch.items[i]);
    return status == SUBTX_OK ? changes_pair(changes, err) : status;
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

enum subtx_status workspace_add(struct workspace *workspace, struct workspace_report *report,
                                struct subtx_error *err)
{
    struct changes *changes = &workspace->changes;
    TRY(changes_add(changes, err));
    TRY(subtx_transaction_flush(workspace->transaction, err));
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

enum subtx_status workspace_add_allowed(struct workspace *workspace,
                                        struct workspace_report *report, struct subtx_error *err)
{
    TRY(transaction_stop_publishing(workspace->transaction, err));
    TRY(changes_add_allowed(&workspace->changes, &report->lost, err));
    return subtx_transaction_flush(workspace->transaction, err);
}

void workspace_reset(struct workspace *workspace, enum workspace_scratch scratch)
{
    struct list *kept = &workspace->changes.scratch;
    int64_t since_ns = workspace->originals.since_ns;
    struct subtx_error err;
    /* First, since a half-swept layer would read as other changes. */
    int rc = uncollected_remove(workspace->work_fd);
    if (rc < 0)
        error_fill_io(&workspace->failure, rc, "clear", "the sandbox's layer");
    else if (workspace->backend->reset(workspace->folders, kept,
                                       scratch == SCRATCH_DROP_NEW ? since_ns : 0,
                                       &err) != SUBTX_OK ||
             leftovers_note(&workspace->leftovers, workspace->transaction, since_ns, kept, &err) !=
                 SUBTX_OK)
        workspace->failure = err;
}

/* After a kill */

static int await_supervisor(int work_fd)
{
    int64_t deadline_ms = clock_monotonic_ms() + DYING_MS;
    while (flock(work_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_monotonic_ms() > deadline_ms)
            return errno == EWOULDBLOCK ? -EBUSY : -errno;
        clock_sleep_ms(DYING_POLL_MS);
    }
    return 0;
}

static int reopen(struct workspace *workspace, struct uncollected *command)
{
    int work_fd = workspace->work_fd;
    int rc = work_fd < 0 ? work_fd : uncollected_read(work_fd, &workspace->arena, command);
    if (rc == 0)
        rc = await_supervisor(work_fd);
    if (rc == 0)
        rc = open_backend(workspace, command->mirror ? VIEW_MIRROR : VIEW_OVERLAY);
    if (rc == 0)
        rc = workspace->backend->reopen(workspace->folders, command->mirror, command->since_ns,
                                        &workspace->place);
    if (rc < 0)
        return rc;
    begin_command(workspace, command, os_open_directory(work_fd, SAVED));
    return workspace->originals.saved_fd;
}

enum subtx_status workspace_salvage(struct subtx_transaction *transaction, struct subtx_error *err)
{
    AUTO(workspace_close_pointer) struct workspace *workspace = workspace_new(transaction);
    struct uncollected command = {0};
    int rc = workspace ? reopen(workspace, &command) : -ENOMEM;
    if (rc == -ENOENT && os_stat(workspace->work_fd, WORK_UNCOLLECTED, &(struct os_info){0}) == rc)
        return SUBTX_OK; /* another recovery has done it */
    if (rc < 0)
        return error_io(err, rc, "read", "the command's layer");
    AUTO(workspace_report_release) struct workspace_report report = {0};
    TRY(learn_scratch(workspace, &command.scratch, err));
    TRY(workspace_collect(workspace, &report, err));
    TRY(workspace_add_allowed(workspace, &report, err));
    rc = uncollected_remove(workspace->work_fd);
    return rc < 0 ? error_io(err, rc, "clear", "the command's layer") : SUBTX_OK;
}

int workspace_set_aside(const struct subtx_journal *journal, uint64_t number, int work_fd,
                        const char *name)
{
    int rc = overlay_set_aside(work_fd, journal_store_fd(journal), name);
    if (rc == -ENOENT)
        rc = mirror_set_aside(journal, number, name);
    return rc < 0 && rc != -ENOENT ? rc : uncollected_remove(work_fd);
}
