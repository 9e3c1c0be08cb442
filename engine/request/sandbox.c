#include "engine/request/sandbox.h"

#include "engine/confine/git_history.h"
#include "engine/workspace/changes.h"
#include "engine/workspace/layer.h"
#include "engine/workspace/upper.h"
#include "journal/base/glob.h"
#include "journal/interface/project.h"
#include "journal/interface/secrets.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <stdio.h>

/* The folders among the layers. */
#define UPPER "upper"
#define TRIAL "trial" /* above UPPER, for a command that keeps nothing */
#define COVER "cover"
#define WORK "work" /* overlayfs's own */

struct sandbox {
    struct subtx_transaction *transaction;
    struct arena arena;
    struct room room;
    int work_fd;
    bool in_memory;
    struct upper upper;
    struct cover_memory memory;
    struct history history;
    struct map scratch_patterns;
    struct list scratch_globs;
    struct subtx_error failure; /* of a sweep, after which the upper layer cannot be trusted */
};

/* One command's. */
struct visit {
    struct sandbox *sandbox;
    const struct sandbox_command *command;
    struct sandbox_outcome *outcome;
    struct cover cover;
    struct sightings sightings;
    int64_t since_ns;
};

static void visit_release(struct visit *visit)
{
    cover_release(&visit->cover);
    sightings_release(&visit->sightings);
}

void sandbox_outcome_release(struct sandbox_outcome *outcome)
{
    ending_release(&outcome->ending);
    arena_release(&outcome->arena);
}

/* Where the folder is now, even if it was moved. NULL on failure. */
static const char *path_of(int fd, struct arena *arena)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    AUTO(buffer_release) struct buffer path = {0};
    return os_read_link(AT_FDCWD, link, &path) < 0 ? NULL : arena_bytes(arena, buffer_bytes(&path));
}

static int layers_fd(const struct sandbox *sandbox)
{
    return sandbox->in_memory ? sandbox->room.stage_fd : sandbox->work_fd;
}

static const char *layers_path(const struct sandbox *sandbox, struct arena *arena)
{
    return sandbox->in_memory ? sandbox->room.stage : path_of(sandbox->work_fd, arena);
}

static int open_new_layer(const struct sandbox *sandbox, const char *name)
{
    int rc = layer_renew(layers_fd(sandbox), name);
    return rc < 0 ? rc : os_open_directory(layers_fd(sandbox), name);
}

enum subtx_status sandbox_open(struct subtx_transaction *transaction, struct sandbox **sandbox,
                               struct subtx_error *err)
{
    AUTO(sandbox_close_pointer) struct sandbox *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct sandbox){
        .transaction = transaction,
        .room = ROOM_CLOSED,
        .work_fd = transaction_open_work(transaction),
        .upper = {.fd = -1, .root_fd = journal_root_fd(transaction_journal(transaction))},
    };
    int rc = made->work_fd < 0 ? made->work_fd : layer_renew(made->work_fd, "stage");
    const char *work = rc < 0 ? NULL : path_of(made->work_fd, &made->arena);
    const char *stage = work ? arena_format(&made->arena, "%s/stage", work) : NULL;
    if (!stage)
        return error_io(err, rc < 0 ? rc : -ENOMEM, "prepare", "the sandbox");
    TRY(room_open(&made->room, stage, err));
    made->in_memory = !layer_fits(made->work_fd);
    made->upper.fd = open_new_layer(made, UPPER);
    if (made->upper.fd < 0)
        return error_io(err, made->upper.fd, "prepare", "the sandbox");
    *sandbox = take_pointer(&made);
    return SUBTX_OK;
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    upper_release(&sandbox->upper);
    history_release(&sandbox->history);
    room_close(&sandbox->room);
    cleanup_close(&sandbox->work_fd);
    arena_release(&sandbox->memory.arena);
    arena_release(&sandbox->arena);
    free(sandbox);
}

static enum subtx_status learn_scratch(struct sandbox *sandbox, const struct list *patterns,
                                       struct subtx_error *err)
{
    for (size_t i = 0; i < patterns->count; i++) {
        struct bytes pattern = bytes_of(patterns->items[i]);
        if (map_get(&sandbox->scratch_patterns, pattern))
            continue;
        struct glob *glob = arena_alloc(&sandbox->arena, sizeof *glob);
        if (!glob)
            return error_memory(err);
        TRY(glob_compile(&sandbox->arena, pattern.data, glob, err));
        if (!list_add(&sandbox->scratch_globs, &sandbox->arena, glob) ||
            !map_put(&sandbox->scratch_patterns, &sandbox->arena, pattern, glob))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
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
static int dress_as_root(const struct sandbox *sandbox, int fd)
{
    struct os_info root;
    int rc = fd < 0 ? fd : os_stat(sandbox->upper.root_fd, "", &root);
    return rc < 0 ? rc : layer_dress(fd, root.mode, root.owner, root.group);
}

static enum subtx_status lay_layers(struct visit *visit, struct overlay *overlay,
                                    struct subtx_error *err)
{
    struct sandbox *sandbox = visit->sandbox;
    bool is_trial = visit->command->keeping == KEEP_NOTHING;
    TRY(upper_refresh(&sandbox->upper, sandbox->transaction, err));
    visit->since_ns = draw_line_in_time();
    TRY(cover_plan(&visit->cover, sandbox->transaction, &sandbox->memory, err));
    AUTO_CLOSE int cover_fd = open_new_layer(sandbox, COVER);
    AUTO_CLOSE int trial_fd = is_trial ? open_new_layer(sandbox, TRIAL) : -1;
    int top_fd = is_trial ? trial_fd : sandbox->upper.fd;
    int rc = cover_fd < 0 ? cover_fd : dress_as_root(sandbox, top_fd);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");
    TRY(cover_build(&visit->cover, sandbox->transaction, cover_fd, err));

    struct arena *arena = &visit->outcome->arena;
    const char *layers = layers_path(sandbox, arena);
    if (!layers)
        return error_memory(err);
    const char *upper = arena_format(arena, "%s/" UPPER, layers);
    bool covered = visit->cover.paths.count + visit->cover.temporaries.paths.count > 0;
    *overlay = (struct overlay){
        .lowers = {is_trial ? upper : NULL,
                   covered ? arena_format(arena, "%s/" COVER, layers) : NULL,
                   subtx_journal_root(transaction_journal(sandbox->transaction))},
        .upper = is_trial ? arena_format(arena, "%s/" TRIAL, layers) : upper,
        .work = arena_format(arena, "%s/" WORK, layers),
    };
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status launch(struct visit *visit, const struct overlay *overlay,
                                struct subtx_error *err)
{
    const struct sandbox_command *command = visit->command;
    const struct subtx_journal *journal = transaction_journal(visit->sandbox->transaction);
    struct launch launch = {
        .room = &visit->sandbox->room,
        .root_fd = journal_root_fd(journal),
        .layers_fd = layers_fd(visit->sandbox),
        .project = *overlay,
        .fence = command->fence,
        .streams = command->streams,
        .deadline_ms = command->deadline_ms,
        .cancel = command->cancel,
        .meanwhile = command->keeping == KEEP_NOTHING ? NULL : sightings_update,
        .context = &visit->sightings,
    };
    struct arena *arena = &visit->outcome->arena;
    struct policy *policy = &launch.fence.policy;
    policy->root = subtx_journal_root(journal);
    policy->store = path_of(journal_store_fd(journal), arena);
    policy->repositories = guard_inner_repositories(transaction_guard(visit->sandbox->transaction));
    for (size_t i = 0; i < visit->cover.paths.count; i++) {
        const struct patch *patch = cover_at(&visit->cover, visit->cover.paths.items[i]);
        if (patch->state && patch->state->kind == KIND_ABSENT)
            list_add(&policy->absent, arena, patch->path);
    }
    const char *layers = layers_path(visit->sandbox, arena);
    const char *history = layers ? arena_format(arena, "%s/" HISTORY_FOLDER, layers) : NULL;
    if (!policy->store || !history || arena->failed)
        return error_memory(err);
    TRY(history_prepare(&visit->sandbox->history, visit->sandbox->transaction, history, &launch,
                        err));
    return launch_run(&launch, &visit->outcome->ending, err);
}

static enum subtx_status hear_news(struct visit *visit, struct subtx_error *err)
{
    struct cover *cover = &visit->cover;
    struct sibling_news news = {0};
    TRY(siblings_news(visit->sandbox->transaction, &cover->mark, &cover->arena, &news, err));
    visit->outcome->commits = cover->mark.commits;
    visit->outcome->overtaken = news.committed;
    visit->outcome->disturbed = news.incomplete || cover->outdated;
    visit->outcome->crowded = news.paths.count > cover->temporaries.steps_ahead;
    for (size_t i = 0; i < news.paths.count; i++)
        visit->outcome->disturbed |= !cover_conceals(cover, news.paths.items[i]);
    return SUBTX_OK;
}

static void add_copy(struct sandbox_outcome *outcome, struct list *paths, const char *path)
{
    list_add(paths, &outcome->arena, arena_text(&outcome->arena, path));
}

static void list_made(struct sandbox_outcome *outcome, const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        if (item->moved_from) {
            add_copy(outcome, &outcome->moved, item->moved_from->path);
            add_copy(outcome, &outcome->moved, item->path);
        } else if (item->children.count == 0) {
            add_copy(outcome, &outcome->written, item->path);
        } else {
            list_made(outcome, &item->children);
        }
    }
}

static enum subtx_status publish(struct harvest *harvest, struct sandbox_outcome *outcome,
                                 struct subtx_error *err)
{
    TRY(harvest_pair(harvest, err));
    TRY(harvest_publish(harvest, err));
    list_made(outcome, &harvest->made);
    for (size_t i = 0; i < harvest->modes.count; i++) {
        const struct mode_change *change = harvest->modes.items[i];
        if (change->before != change->after)
            add_copy(outcome, &outcome->written, change->path);
    }
    for (size_t i = 0; i < harvest->gone.count; i++) {
        const struct item *item = harvest->gone.items[i];
        if (!item->moved)
            add_copy(outcome, &outcome->deleted, item->path);
    }
    for (size_t i = 0; i < harvest->named.count; i++)
        add_copy(outcome, &outcome->named, harvest->named.items[i]);
    return SUBTX_OK;
}

static enum subtx_status read_harvest(const struct visit *visit, struct scratch_rules *rules,
                                      struct harvest *harvest, struct subtx_error *err)
{
    const struct sandbox *sandbox = visit->sandbox;
    *harvest = (struct harvest){
        .transaction = sandbox->transaction,
        .root_fd = sandbox->upper.root_fd,
        .upper_fd = sandbox->upper.fd,
        .cover = &visit->cover,
        .sightings = &visit->sightings,
        .rules = rules,
        .since_ns = visit->since_ns,
    };
    fchmod(sandbox->upper.fd, S_IRWXU);
    return harvest_read(harvest, err);
}

static enum subtx_status rescue(const struct visit *visit, struct harvest *harvest,
                                struct subtx_error *err)
{
    struct list dropped = {0};
    visit->command->rescuing(visit->command->context);
    TRY(harvest_drop_refused(harvest, &dropped, err));
    for (size_t i = 0; i < dropped.count; i++)
        add_copy(visit->outcome, &visit->outcome->lost, dropped.items[i]);
    return publish(harvest, visit->outcome, err);
}

/* `status` is the command's own, with its cause in `err`. The first failure is the one returned. */
static enum subtx_status clear_up(struct visit *visit, enum subtx_status status,
                                  struct subtx_error *err)
{
    struct sandbox *sandbox = visit->sandbox;
    struct sandbox_outcome *outcome = visit->outcome;
    AUTO(scratch_rules_release)
    struct scratch_rules rules = {sandbox->transaction, .globs = &sandbox->scratch_globs};
    AUTO(harvest_release) struct harvest harvest = {0};
    struct subtx_error later;
    enum subtx_status reading =
        read_harvest(visit, &rules, &harvest, status == SUBTX_OK ? err : &later);
    status = status == SUBTX_OK ? reading : status;
    for (size_t i = 0; i < harvest.scratch.count; i++)
        add_copy(outcome, &outcome->scratch, harvest.scratch.items[i]);
    outcome->annulled = status == SUBTX_OK && visit->command->repeatable &&
                        outcome->ending.exit_code != 0 && (outcome->disturbed || outcome->crowded);
    bool wanted = outcome->ending.exit_code == 0 ||
                  (visit->command->keeping == KEEP_IF_FINISHED && !outcome->annulled);
    if (status == SUBTX_OK && wanted)
        status = publish(&harvest, outcome, err);
    bool kept = status == SUBTX_OK && wanted;

    /* What was built from changes that are gone would pass for newer than the real sources. */
    outcome->spoiled = !kept && (reading != SUBTX_OK || outcome->annulled ||
                                 harvest.made.count + harvest.gone.count > 0);
    if (!kept && reading == SUBTX_OK && outcome->ending.typed_into && visit->command->rescuing &&
        rescue(visit, &harvest, &later) != SUBTX_OK)
        transaction_note(sandbox->transaction, "the work could not be saved for redo: %s",
                         later.message);
    if ((outcome->spoiled && upper_drop_fresh(&sandbox->upper, visit->since_ns, &harvest.scratch,
                                              &later) != SUBTX_OK) ||
        upper_sweep(&sandbox->upper, sandbox->transaction, &harvest.scratch, &later) != SUBTX_OK)
        sandbox->failure = later;
    return status;
}

enum subtx_status sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command,
                              struct sandbox_outcome *outcome, struct subtx_error *err)
{
    if (sandbox->failure.status != SUBTX_OK) {
        *err = sandbox->failure;
        return sandbox->failure.status;
    }
    TRY(learn_scratch(sandbox, &command->scratch, err));
    TRY(subtx_transaction_flush(sandbox->transaction, err));
    AUTO(visit_release)
    struct visit visit = {sandbox, command, outcome,
                          .sightings = {sandbox->upper.root_fd, .upper_fd = sandbox->upper.fd}};
    struct overlay overlay;
    TRY(lay_layers(&visit, &overlay, err));
    enum subtx_status status = launch(&visit, &overlay, err);
    if (status == SUBTX_OK)
        status = hear_news(&visit, err);
    return command->keeping == KEEP_NOTHING ? status : clear_up(&visit, status, err);
}
