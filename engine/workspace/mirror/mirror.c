/*
 * mirror.c
 *
 *     pool.h         a copy that nobody else is using
 *     refresh.h      made to show the project, before each command
 *     differences.h  and compared with its manifest afterwards
 *
 * A trial sees no scratch, so it gets a second copy if the first holds any.
 */
#include "engine/workspace/mirror/mirror.h"

#include "engine/secrets/git_config.h"
#include "engine/workspace/common/hidden.h"
#include "engine/workspace/common/layer.h"
#include "engine/workspace/mirror/pool.h"
#include "engine/workspace/mirror/refresh.h"
#include "engine/workspace/mirror/retention.h"
#include "journal/git/git.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"
#include "journal/os/file.h"

#include <errno.h>
#include <string.h>

enum {
    LONGEST_TICK_MS = 2500,
    LOOK_AT_ONE_NS = 1000,
};

struct copy {
    struct pool_place place;
    int fd;
    struct arena arena; /* until the next refresh */
    struct manifest manifest;
    struct differences found;
    struct differences kept; /* scratch */
    struct list absent;
    struct list lent;
    struct list repositories;
    struct list secret_like;
    char *path;
    size_t entries;
    int64_t since_ns;
    int64_t ready_ns; /* by the store's clock, after all the copying */
    bool is_compared; /* `found` is up to date */
    bool is_in_use;   /* by a command, of which some process may be left */
};

struct mirrors {
    struct subtx_transaction *transaction;
    int work_fd;
    struct copy first;
    struct copy second;
    struct copy *latest;
    struct copy *tried; /* what the latest command had, if that was a trial */
};

static const struct subtx_journal *journal_of(const struct mirrors *mirrors)
{
    return transaction_journal(mirrors->transaction);
}

/* Taking a copy, and giving it up */

static void *mirror_open(struct subtx_transaction *transaction, int work_fd)
{
    struct mirrors *mirrors = malloc(sizeof *mirrors);
    if (mirrors)
        *mirrors = (struct mirrors){transaction, work_fd, .first.fd = -1, .second.fd = -1};
    return mirrors;
}

static void forget(struct copy *copy)
{
    cleanup_close(&copy->fd);
    arena_release(&copy->arena);
    manifest_release(&copy->manifest);
    differences_release(&copy->found);
    differences_release(&copy->kept);
    free(copy->path);
    *copy = (struct copy){.fd = -1};
}

static void discard(const struct mirrors *mirrors, struct copy *copy)
{
    pool_discard(journal_of(mirrors), &copy->place);
    forget(copy);
}

static int locate(const struct subtx_journal *journal, struct copy *copy)
{
    const char *root = subtx_journal_root(journal);
    /* Git knows a subfolder's files by their paths from the repository's top. */
    const char *top = repository_around(&copy->arena, root).top;
    const char *below = top ? root + strlen(top) : "";
    int rc = pool_descend(&copy->place, path_parent(bytes_of(below + (*below == '/'))));
    if (rc < 0)
        return rc;
    const char *parent = file_path_of(&copy->arena, copy->place.parent_fd);
    free(copy->path);
    copy->path = parent ? text_format("%s/%s", parent, root[1] ? path_name(root) : "root") : NULL;
    copy->found.ends = copy->kept.ends = (struct link_ends){root, copy->path};
    return copy->path ? 0 : -ENOMEM;
}

/* In any other folder than the one that was filled, all would pass for deleted by the command. */
static int find_top(const struct copy *copy, struct os_info *info)
{
    int rc = os_stat(copy->place.parent_fd, path_name(copy->path), info);
    return rc < 0 || (S_ISDIR(info->mode) && info->inode == copy->manifest.top.inode) ? rc
                                                                                      : -ESTALE;
}

static int open_top(struct copy *copy)
{
    struct os_info info;
    int parent_fd = copy->place.parent_fd;
    int rc = find_top(copy, &info);
    cleanup_close(&copy->fd);
    if (rc < 0)
        return rc;
    copy->fd = layer_open_folder(parent_fd, path_name(copy->path), &info);
    return copy->fd < 0 ? copy->fd : 0;
}

static int compare(struct copy *copy, bool is_running)
{
    struct os_info top;
    int rc = find_top(copy, &top);
    if (rc == 0 && !is_running && layer_is_shut(&top))
        fchmod(copy->fd, S_IRWXU);
    if (rc == 0)
        rc =
            differences_find(&copy->found, (struct baseline){copy->fd, &copy->manifest, &copy->kept,
                                                             copy->since_ns, is_running});
    copy->is_compared = rc == 0 && !is_running;
    return rc;
}

/* Neither what the commands wrote nor a secret waits in the store for the next refresh. */
static int tidy(struct copy *copy)
{
    int rc = copy->fd < 0 ? open_top(copy) : 0;
    if (rc == 0 && !copy->is_compared)
        rc = compare(copy, false);
    for (size_t i = copy->found.all.count; rc == 0 && i-- > 0;) {
        const struct difference *difference = copy->found.all.items[i];
        if (difference->is_own && !layer_is_whiteout(&difference->info))
            rc = layer_remove(copy->fd, difference->path);
    }
    for (size_t i = 0; rc == 0 && i < copy->secret_like.count; i++)
        rc = layer_remove(copy->fd, copy->secret_like.items[i]);
    return rc;
}

static void give_back(const struct mirrors *mirrors, struct copy *copy)
{
    if (copy->place.number && (copy->is_in_use || tidy(copy) < 0))
        discard(mirrors, copy);
    pool_give_back(&copy->place);
    forget(copy);
}

static void mirror_close(void *self)
{
    struct mirrors *mirrors = self;
    struct os_info info;
    if (os_stat(mirrors->work_fd, WORK_UNCOLLECTED, &info) == 0)
        pool_leave(&mirrors->first.place); /* for recovery */
    give_back(mirrors, &mirrors->first);
    give_back(mirrors, &mirrors->second);
    free(mirrors);
}

/* Preparing */

/* A power cut may have lost any of the copying, and links are written for these two paths. */
static const char *describe_conditions(struct copy *copy, struct arena *arena)
{
    AUTO(buffer_release) struct buffer boot = {0};
    AUTO_CLOSE int fd = os_open(AT_FDCWD, "/proc/sys/kernel/random/boot_id", O_RDONLY, 0);
    if (fd < 0 || os_read_all(fd, SUBTX_PATH_MAX, &boot) < 0)
        buffer_printf(&boot, "%lld", (long long)clock_ns(CLOCK_REALTIME));
    return arena_format(arena, "%s %s %s", buffer_text(&boot), copy->kept.ends.project, copy->path);
}

/* `is_warm` tells whether there is anything to build on. */
static int load(const struct mirrors *mirrors, struct copy *copy, bool *is_warm)
{
    arena_release(&copy->arena);
    copy->arena = (struct arena){0};
    copy->absent = copy->lent = copy->repositories = copy->secret_like = (struct list){0};
    copy->is_compared = false;
    int rc = copy->place.number ? 0 : pool_take(mirrors->transaction, &copy->place);
    if (rc == 0)
        rc = locate(journal_of(mirrors), copy);
    const char *conditions = rc < 0 ? NULL : describe_conditions(copy, &copy->arena);
    if (!conditions)
        return rc < 0 ? rc : -ENOMEM;
    struct manifest *manifest = &copy->manifest;
    *is_warm = manifest_read(copy->place.fd, manifest) == 0 &&
               strcmp(manifest->conditions, conditions) == 0;
    if (!*is_warm) {
        manifest_release(manifest);
        differences_release(&copy->kept);
    }
    manifest->conditions = conditions;
    rc = *is_warm ? 0 : pool_clear(&copy->place);
    return *is_warm || rc < 0 ? rc : locate(journal_of(mirrors), copy);
}

/* Until the store's clock has moved on, a command could write to a copy and leave its ctime. */
static int await_later_ctime(int fd, int64_t newest_ns, int64_t *now_ns)
{
    int64_t deadline_ms = clock_monotonic_ms() + LONGEST_TICK_MS;
    for (struct os_info probe = {0};; clock_sleep_ms(1)) {
        int rc = futimens(fd, NULL) == 0 ? os_stat(fd, "", &probe) : -errno;
        *now_ns = rc < 0 ? 0 : probe.changed_ns;
        if (rc < 0 || probe.changed_ns > newest_ns || clock_monotonic_ms() > deadline_ms)
            return rc;
    }
}

/* Its scripts name it by its real path. One that git does not ignore could be among the sources. */
static enum subtx_status lend(const struct mirrors *mirrors, struct copy *copy,
                              const struct list *environments, struct subtx_error *err)
{
    AUTO(scratch_rules_release) struct scratch_rules rules = {.transaction = mirrors->transaction};
    for (size_t i = 0; i < environments->count; i++) {
        const char *path = environments->items[i];
        bool ignored = false;
        TRY(scratch_is_ignored(&rules, path, IGNORE_FOLDER, &ignored, err));
        AUTO_CLOSE int fd = ignored ? -1 : os_open_beneath(copy->fd, path);
        const char *settings = path_join(&copy->arena, path, "pyvenv.cfg");
        if (fd >= 0 && settings && scratch_ignores_itself(fd))
            TRY(scratch_is_ignored(&rules, settings, IGNORE_FILE, &ignored, err));
        if (ignored)
            list_add(&copy->lent, &copy->arena, path);
    }
    return copy->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* What git's settings include may hold a credential. Git is given a cleaned copy elsewhere. */
static void hide_included(const struct mirrors *mirrors, struct arena *arena, struct list *hidden)
{
    const char *root = subtx_journal_root(journal_of(mirrors));
    struct repository repository = repository_around(arena, root);
    const char *const settings[][2] = {{repository.common_folder, "config"},
                                       {repository.git_folder, "config.worktree"},
                                       {getenv("HOME"), ".gitconfig"}};
    struct list paths = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i][0])
            git_config_includes(arena, arena_format(arena, "%s/%s", settings[i][0], settings[i][1]),
                                &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (path_within(path, root) && path[strlen(root)] && !git_surely_tracks(repository, path))
            list_add(hidden, arena, path + strlen(root) + 1);
    }
}

static enum subtx_status bring_up_to_date(const struct mirrors *mirrors, struct copy *copy,
                                          const struct preparation *preparation,
                                          struct subtx_error *err)
{
    struct hidden hidden = {0};
    TRY(hidden_find_all(mirrors->transaction, &copy->arena, &hidden, err));
    copy->absent = hidden.absent;
    struct refresh refresh = {mirrors->transaction,
                              copy->place.parent_fd,
                              &copy->manifest,
                              &copy->kept,
                              .since_ns = preparation->since_ns,
                              .hooks = preparation->hooks,
                              .arena = &copy->arena};
    refresh.hidden.cleaned = hidden.cleaned;
    list_add_all(&refresh.hidden.absent, &copy->arena, hidden.absent);
    if (transaction_guard(mirrors->transaction))
        hide_included(mirrors, &copy->arena, &refresh.hidden.absent);
    enum subtx_status status = refresh_mirror(&refresh, err);
    copy->secret_like = refresh.secret_like;
    copy->repositories = refresh.repositories;
    copy->entries = refresh.entries;
    TRY(status);
    int rc = refresh.has_changed ? manifest_write(copy->place.fd, &copy->manifest) : 0;
    if (rc == 0)
        rc = await_later_ctime(copy->place.fd, refresh.newest_ns, &copy->ready_ns);
    if (rc == 0)
        rc = open_top(copy);
    if (rc == 0 && preparation->use != WORKSPACE_WORK)
        rc = layer_renew_times(copy->fd, transaction_view(mirrors->transaction),
                               preparation->since_ns);
    if (rc < 0)
        return copier_judge(rc, "", err);
    return lend(mirrors, copy, &refresh.environments, err);
}

static enum subtx_status prepare_copy(const struct mirrors *mirrors, struct copy *copy,
                                      const struct preparation *preparation,
                                      struct subtx_error *err)
{
    bool is_warm = false;
    int rc = load(mirrors, copy, &is_warm);
    enum subtx_status status =
        rc < 0 ? copier_judge(rc, "", err) : bring_up_to_date(mirrors, copy, preparation, err);
    bool was_stopped = status == SUBTX_CANCELLED || status == SUBTX_TIMEOUT;
    if (status == SUBTX_OK ||
        (is_warm && was_stopped && manifest_read(copy->place.fd, &copy->manifest) == 0))
        return status;
    discard(mirrors, copy);
    if (status == SUBTX_IO && (err->system_error == ENOSPC || err->system_error == EDQUOT))
        return error_set(err, SUBTX_IO, "disk_full",
                         "the disk has no room for a copy of the project, ignored folders "
                         "included, in which the command would run; nothing of it is left. Free "
                         "some space under %.1500s and try again",
                         subtx_journal_store(journal_of(mirrors)));
    return status;
}

static enum subtx_status mirror_prepare(void *self, const struct preparation *preparation,
                                        struct project_view *view, struct workplace *place,
                                        struct subtx_error *err)
{
    struct mirrors *mirrors = self;
    bool is_trial = preparation->use != WORKSPACE_WORK;
    struct copy *copy =
        is_trial && mirrors->first.kept.all.count > 0 ? &mirrors->second : &mirrors->first;
    bool goes_on = preparation->use == WORKSPACE_TRIAL_GOING_ON && mirrors->tried == copy;
    mirrors->latest = mirrors->tried = NULL;
    if (!is_trial)
        give_back(mirrors, &mirrors->second);
    if (copy->is_in_use)
        discard(mirrors, copy);
    if (!goes_on || !copy->place.number)
        TRY(prepare_copy(mirrors, copy, preparation, err));
    mirrors->latest = copy;
    mirrors->tried = is_trial ? copy : NULL;
    copy->is_in_use = true;
    copy->since_ns = preparation->since_ns;
    view->mirror = copy->path;
    view->absent = copy->absent;
    view->lent = copy->lent;
    view->repositories = copy->repositories;
    view->copied_ns = copy->ready_ns;
    *place = (struct workplace){{.fd = copy->fd, .differences = &copy->found},
                                &copy->manifest,
                                (int64_t)copy->entries * LOOK_AT_ONE_NS,
                                copy->place.number};
    return SUBTX_OK;
}

/* It stays in use, since nobody saw its command end. */
static int mirror_reopen(void *self, uint64_t number, int64_t since_ns, struct workplace *place)
{
    struct mirrors *mirrors = self;
    struct copy *copy = &mirrors->first;
    int rc = pool_take_again(mirrors->transaction, number, &copy->place);
    copy->is_in_use = true;
    copy->since_ns = since_ns;
    if (rc == 0)
        rc = locate(journal_of(mirrors), copy);
    if (rc == 0)
        rc = manifest_read(copy->place.fd, &copy->manifest);
    if (rc == 0)
        rc = open_top(copy);
    *place = (struct workplace){
        {.fd = copy->fd, .differences = &copy->found}, &copy->manifest, .mirror = number};
    return rc;
}

static int mirror_look(void *self, bool is_running)
{
    return compare(&((struct mirrors *)self)->first, is_running);
}

static void mirror_confirm_end(void *self)
{
    struct mirrors *mirrors = self;
    if (mirrors->latest)
        mirrors->latest->is_in_use = false;
}

static enum subtx_status mirror_reset(void *self, struct list *scratch, int64_t drop_since_ns,
                                      struct subtx_error *err)
{
    struct copy *copy = &((struct mirrors *)self)->first;
    return retention_after_command(&copy->found, drop_since_ns, &copy->kept, scratch, err);
}

static enum subtx_status mirror_expire(void *self, const struct expiry *expiry, struct list *left,
                                       struct subtx_error *err)
{
    struct mirrors *mirrors = self;
    struct copy *copy = &mirrors->first;
    if (copy->is_in_use)
        discard(mirrors, copy);
    if (copy->kept.all.count > 0)
        return retention_before_command(mirrors->transaction, copy->fd, expiry, &copy->kept, left,
                                        err);
    left->count = 0;
    return SUBTX_OK;
}

const struct backend mirror_backend = {
    .open = mirror_open,
    .close = mirror_close,
    .expire = mirror_expire,
    .prepare = mirror_prepare,
    .reopen = mirror_reopen,
    .look = mirror_look,
    .confirm_end = mirror_confirm_end,
    .reset = mirror_reset,
};

int mirror_set_aside(const struct subtx_journal *journal, uint64_t transaction, const char *name)
{
    AUTO(forget) struct copy copy = {.fd = -1};
    int rc = pool_take_from(journal, transaction, &copy.place);
    if (rc == 0)
        rc = locate(journal, &copy);
    if (rc == 0)
        rc = os_rename(copy.place.parent_fd, path_name(copy.path), journal_store_fd(journal), name,
                       OS_RENAME_REPLACE);
    pool_leave(&copy.place);
    return rc;
}
