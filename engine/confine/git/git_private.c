#include "engine/confine/git/git_private.h"

#include "engine/confine/git/git_copy.h"
#include "engine/confine/git/git_index.h"
#include "engine/confine/git/git_paths.h"
#include "engine/confine/policy/git_folder.h"
#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"
#include "journal/os/file.h"

#include <errno.h>
#include <string.h>

/* In the parent. Each holds an entry for each real folder. */
#define WORK "git"
#define TRIAL "git-trial"
#define EARLIER "git-earlier" /* what WORK was, with the indexes to take back to */
#define FIXED "git-fixed"     /* the read-only parts */

enum {
    NESTING_MAX = 16, /* of submodules, whose names may have several parts */
};

struct known {
    const char *real;
    const char *name;
    const char *state; /* of the repository, when its index was copied */
};

struct folder {
    struct private_git seen; /* first, since the policy lists these */
    struct known *known;
    const struct folder *common; /* of a linked worktree */
    const char *top;             /* of its real working tree, if known */
    struct bytes head;
    bool is_inherited; /* its index, from the command before */
    struct os_info index_before;
    struct index_copy index;
};

struct maker {
    struct git_private *git;
    const struct subtx_transaction *transaction;
    const struct confined_command *command;
    struct reach reach;
    bool is_mirror;
    bool hides_more; /* than from the command before, which may have staged those files */
};

/* Finding them */

static struct known *learn(struct git_private *git, const char *real)
{
    for (size_t i = 0; i < git->known.count; i++)
        if (strcmp(((struct known *)git->known.items[i])->real, real) == 0)
            return git->known.items[i];
    struct known *known = arena_alloc(&git->arena, sizeof *known);
    const char *name = arena_format(&git->arena, "%zu", git->known.count);
    real = arena_text(&git->arena, real);
    if (git->arena.failed || !list_add(&git->known, &git->arena, known))
        return NULL;
    *known = (struct known){real, name, ""};
    return known;
}

static struct folder *find(const struct git_private *git, const char *real)
{
    for (size_t i = 0; real && i < git->folders.count; i++)
        if (strcmp(((struct folder *)git->folders.items[i])->seen.real, real) == 0)
            return git->folders.items[i];
    return NULL;
}

static void add_modules(struct maker *maker, const char *path, struct private_git like, int depth);

/* With its submodules' folders, which get no stand-in for a history that is hidden. */
static struct folder *add(struct maker *maker, const char *path, struct private_git like, int depth)
{
    struct reach *reach = &maker->reach;
    like.real = reach_resolve(reach, path);
    struct folder *folder = find(maker->git, like.real);
    if (folder || !like.real || git_copy_is_hidden(&maker->command->policy, like.real))
        return folder;
    struct known *known = learn(maker->git, like.real);
    folder = arena_alloc(reach->arena, sizeof *folder);
    if (!known || !list_add(&maker->git->folders, reach->arena, folder))
        return NULL;
    *folder = (struct folder){like, known, .index = INDEX_COPY_NONE};
    like.history = NULL;
    add_modules(maker, reach_join(reach, like.real, "modules"), like, depth + 1);
    return folder;
}

static void add_modules(struct maker *maker, const char *path, struct private_git like, int depth)
{
    struct reach *reach = &maker->reach;
    for (const struct reach_entry *entry = reach_list(reach, depth < NESTING_MAX ? path : NULL);
         entry->path; entry++) {
        if (reach_resolve(reach, reach_join(reach, entry->path, "HEAD")))
            add(maker, entry->path, like, depth);
        else
            add_modules(maker, entry->path, like, depth + 1);
    }
}

static bool is_folder(const char *path)
{
    struct stat info;
    return path && lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* `entry` is the clean path of a `.git` in the project. */
static void add_inner(struct maker *maker, const char *entry)
{
    const struct policy *policy = &maker->command->policy;
    struct reach *reach = &maker->reach;
    const char *path = reach_join(reach, policy->root, entry);
    const char *top = path ? arena_bytes(reach->arena, path_parent(bytes_of(path))) : NULL;
    if (!top || git_copy_is_hidden(policy, path))
        return;
    struct private_git like = {.hides_history = list_has(&policy->without_history, entry)};
    struct folder *folder =
        is_folder(path)
            ? add(maker, path, like, 0)
            : find(maker->git, reach_resolve(reach, repository_find(reach->arena, top).git_folder));
    if (folder && !folder->top)
        folder->top = top;
}

/* The user has asked for commands to really write there. */
static bool is_shared(struct maker *maker, const char *folder)
{
    const struct list *share = &maker->command->policy.share;
    folder = reach_resolve(&maker->reach, folder);
    for (size_t i = 0; folder && i < share->count; i++) {
        const char *named = reach_resolve(&maker->reach, share->items[i]);
        if (named && strcmp(named, folder) == 0)
            return !maker->is_mirror;
    }
    return false;
}

static void find_all(struct maker *maker)
{
    const struct policy *policy = &maker->command->policy;
    struct repository repository = git_folder_find(maker->reach.arena, policy->root);
    struct private_git like = {.hides_history = policy->history, .history = policy->history};
    if (repository.git_folder && !is_shared(maker, repository.common_folder)) {
        struct folder *common = add(maker, repository.common_folder, like, 0);
        struct folder *own = common ? add(maker, repository.git_folder, like, 0) : NULL;
        if (own)
            own->top = repository.top;
        if (own && own != common) {
            own->common = common;
            common->seen.has_private_worktree = true;
        }
    }
    /* What git no longer takes for a repository still holds its settings. */
    if (is_folder(reach_join(&maker->reach, policy->root, ".git")))
        add_inner(maker, ".git");
    const struct list *lists[] = {&policy->repositories, &maker->command->view.repositories};
    /* Twice, since a clone may come after the `.git` file of its submodule. */
    for (size_t i = 0; i < 2 * COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i % COUNT_OF(lists)]->count; j++)
            add_inner(maker, lists[i % COUNT_OF(lists)]->items[j]);
}

/* Making them */

static int open_private(struct git_private *git, const char *set, const struct folder *folder)
{
    const char *path = arena_format(&git->command_arena, "%s/%s", set, folder->known->name);
    return path ? os_open_beneath(git->parent.fd, path) : -ENOMEM;
}

/* Zero if there is none. */
static struct os_info stat_index(int fd)
{
    struct os_info info;
    return fd >= 0 && os_stat(fd, "index", &info) == 0 ? info : (struct os_info){0};
}

/* What changes when the user commits or checks something out, or when more is hidden. */
static const char *read_state(struct maker *maker, const struct folder *folder)
{
    struct reach *reach = &maker->reach;
    struct stat log = {0};
    const char *path = reach_join(reach, folder->seen.real, "logs/HEAD");
    if (path)
        stat(path, &log);
    return arena_format(reach->arena, "%s %jd %zu", folder->head.data ? folder->head.data : "",
                        (intmax_t)log.st_size,
                        folder->seen.hides_history ? maker->command->policy.absent.count + 1 : 0);
}

/* A command wrote the earlier folder, so nothing in it is opened or followed. */
static void inherit(struct maker *maker, struct folder *folder, int fd)
{
    struct known *known = folder->known;
    const char *state = read_state(maker, folder);
    bool is_current = state && strcmp(state, known->state) == 0;
    if (!is_current && state && (state = arena_text(&maker->git->arena, state)))
        known->state = state;
    AUTO_CLOSE int earlier_fd = open_private(maker->git, EARLIER, folder);
    struct list entries = {0};
    if (earlier_fd < 0 || maker->hides_more ||
        os_list(earlier_fd, maker->reach.arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        if (S_ISDIR(entry->type) && strcmp(entry->name, "objects") == 0)
            renameat(earlier_fd, entry->name, fd, entry->name);
        else if (is_current && S_ISREG(entry->type) &&
                 reach_is_among("index sharedindex.*", entry->name))
            linkat(earlier_fd, entry->name, fd, entry->name, 0);
    }
}

static int add_index(struct maker *maker, struct folder *folder, int fd)
{
    struct reach *reach = &maker->reach;
    const struct confined_command *command = maker->command;
    folder->is_inherited = stat_index(fd).mode != 0;
    if (folder->is_inherited || folder->seen.has_private_worktree ||
        git_copy_is_hidden(&command->policy, reach_join(reach, folder->seen.real, "index")))
        return 0;
    const char *common = (folder->common ? folder->common : folder)->seen.real;
    const char *config = file_read(reach->arena, reach_join(reach, common, "config"), 0).data;
    const char *format = config ? strcasestr(config, "objectformat") : NULL;
    struct index_origin origin = {
        folder->seen.history
            ? arena_format(reach->arena, "/proc/self/fd/%d/%s", command->view.layers.fd,
                           path_name(folder->seen.history))
            : folder->seen.real,
        .is_sha256 = format && memmem(format, strcspn(format, "\n"), "sha256", 6),
        .mirror = maker->is_mirror && folder->top ? command->view.mirror : NULL,
        .transaction = maker->transaction,
        .root = command->policy.root,
        .top = folder->top,
        .since_ns = command->view.copied_ns,
    };
    return origin.folder ? index_copy_begin(&folder->index, origin, fd) : -ENOMEM;
}

static int open_new(int parent_fd, const char *name)
{
    int rc = parent_fd < 0 ? parent_fd : layer_renew(parent_fd, name);
    return rc < 0 ? rc : os_open_directory(parent_fd, name);
}

static int add_link(struct maker *maker, const char *tree, const char *target)
{
    /* An earlier command may have left links on the way. */
    const char *real = reach_resolve(&maker->reach, tree);
    const char *path = reach_join(&maker->reach, tree, ".git");
    if (!real || !path || strcmp(real, tree) != 0)
        return 0;
    int rc = os_remove_tree(AT_FDCWD, path);
    if (rc == 0)
        rc = os_make_link(AT_FDCWD, path, target);
    if (rc == 0)
        list_add(&maker->git->links, maker->reach.arena, path);
    return rc == -EACCES ? 0 : rc;
}

/* Beside the mirror of a subfolder there is nothing but git's rules, from the folders above it. */
static int add_rules_above(struct maker *maker, const char *top, const char *tree)
{
    struct reach *reach = &maker->reach;
    const char *root = maker->command->policy.root;
    int rc = 0;
    for (const char *end = path_within(root, top) ? strchr(root + strlen(top), '/') : NULL;
         rc == 0 && end; end = strchr(end + 1, '/')) {
        int size = (int)(end - root - (ptrdiff_t)strlen(top));
        for (const char *rest = ".gitignore .gitattributes", *name;
             rc == 0 && (name = reach_next(reach, &rest, ' '));) {
            const char *below = arena_format(reach->arena, "%.*s/%s", size, end - size, name);
            const char *path = below ? reach_join(reach, tree, below + 1) : NULL;
            if (!path)
                return -ENOMEM;
            struct bytes text =
                file_read(reach->arena, reach_join(reach, top, below + 1), O_NOFOLLOW);
            unlink(path);
            rc = text.data ? file_write(AT_FDCWD, path, 0, text) : 0;
        }
    }
    return rc;
}

static int make(struct maker *maker, struct folder *folder, int set_fd, int fixed_set_fd)
{
    struct reach *reach = &maker->reach;
    const struct confined_command *command = maker->command;
    const struct policy *policy = &command->policy;
    const char *name = folder->known->name;
    AUTO_CLOSE int fd = open_new(set_fd, name);
    AUTO_CLOSE int fixed_fd = open_new(fixed_set_fd, name);
    if (fd < 0 || fixed_fd < 0)
        return fd < 0 ? fd : fixed_fd;
    folder->seen.path = arena_format(reach->arena, "%s/%s/%s", maker->git->parent.path,
                                     command->is_trial ? TRIAL : WORK, name);
    folder->head = file_read(reach->arena, reach_join(reach, folder->seen.real, "HEAD"), 0);
    const struct private_git *common = folder->common ? &folder->common->seen : NULL;
    struct git_copy copy = {
        reach,
        policy,
        &folder->seen,
        fd,
        fixed_fd,
        arena_format(reach->arena, "%s%s/%s", policy->git.shown_under, policy->git.fixed, name),
        .common = !common            ? NULL
                  : maker->is_mirror ? common->path
                                     : common->real,
        .tree = maker->is_mirror ? git_paths_tree(reach->arena, command, folder->top) : NULL,
    };
    if (reach->arena->failed)
        return -ENOMEM;
    if (!command->is_trial)
        inherit(maker, folder, fd);
    int rc = git_copy_fill(&copy);
    /* The real one may have changed again by now. */
    folder->head =
        file_read(reach->arena, arena_format(reach->arena, "/proc/self/fd/%d/HEAD", fd), 0);
    if (rc == 0)
        rc = add_index(maker, folder, fd);
    folder->index_before = stat_index(fd);
    if (rc == 0 && copy.tree)
        rc = add_rules_above(maker, folder->top, copy.tree);
    if (rc < 0 || !copy.tree || git_copy_is_hidden(policy, reach_join(reach, folder->top, ".git")))
        return rc;
    return add_link(maker, copy.tree, folder->seen.path);
}

static int make_all(struct maker *maker)
{
    int parent_fd = maker->git->parent.fd;
    bool is_trial = maker->command->is_trial;
    int rc = is_trial ? 0 : os_remove_tree(parent_fd, EARLIER);
    if (rc == 0 && !is_trial)
        rc = os_rename(parent_fd, WORK, parent_fd, EARLIER, OS_RENAME_REPLACE);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    AUTO_CLOSE int set_fd = open_new(parent_fd, is_trial ? TRIAL : WORK);
    AUTO_CLOSE int fixed_fd = open_new(parent_fd, FIXED);
    rc = 0;
    for (size_t i = 0; rc == 0 && i < maker->git->folders.count; i++)
        rc = make(maker, maker->git->folders.items[i], set_fd, fixed_fd);
    return rc;
}

/* With the rules, since a file that was staged may be gone. */
static struct list list_hidden(struct maker *maker)
{
    struct list hidden = {0};
    list_add_all(&hidden, maker->reach.arena, maker->command->policy.absent);
    const struct subtx_scope *scope = NULL;
    for (size_t level = 0; (scope = transaction_scope_at(maker->transaction, level)); level++)
        for (size_t i = 0; i < scope_rule_count(scope); i++)
            if (scope_rule_at(scope, i).rule == SUBTX_RULE_HIDE)
                list_add(&hidden, maker->reach.arena, scope_rule_at(scope, i).pattern);
    return hidden;
}

/* True if any of it is new. */
static bool note_hidden(struct git_private *git, struct list hidden)
{
    size_t known = 0;
    for (size_t i = 0; i < hidden.count; i++)
        known += map_get(&git->hidden, bytes_of(hidden.items[i])) != NULL;
    arena_release(&git->hidden_arena);
    git->hidden_arena = (struct arena){0};
    git->hidden = (struct map){0};
    for (size_t i = 0; i < hidden.count; i++)
        map_put(&git->hidden, &git->hidden_arena, bytes_of(hidden.items[i]), git);
    return known < hidden.count;
}

enum subtx_status git_private_prepare(struct git_private *git,
                                      const struct subtx_transaction *transaction,
                                      struct folder_handle parent, struct confined_command *command,
                                      struct subtx_error *err)
{
    struct arena *arena = &git->command_arena;
    arena_release(arena);
    *arena = (struct arena){0};
    git->parent = parent;
    git->folders = git->links = (struct list){0};
    struct maker maker = {git,
                          transaction,
                          command,
                          {.arena = arena},
                          .is_mirror = command->view.kind == VIEW_MIRROR};
    maker.hides_more = !command->is_trial && note_hidden(git, list_hidden(&maker));
    find_all(&maker);
    command->policy.git = (struct private_gits){
        git->folders,
        arena_format(arena, "%s/" FIXED, parent.path),
        git_paths_shown_under(&command->view),
        maker.is_mirror
            ? git_paths_tree(arena, command, git_folder_outer_top(arena, command->policy.root))
            : NULL,
    };
    if (arena->failed || git->arena.failed)
        return error_memory(err);
    if (git->folders.count == 0)
        return SUBTX_OK;
    int rc = make_all(&maker);
    if (arena->failed || git->arena.failed)
        return error_memory(err);
    return rc < 0 ? error_io(err, rc, "prepare", "git's folder for the command") : SUBTX_OK;
}

void git_private_serve(struct git_private *git)
{
    for (size_t i = 0; i < git->folders.count; i++)
        index_copy_serve(&((struct folder *)git->folders.items[i])->index);
}

void git_private_look_again(struct git_private *git)
{
    for (size_t i = 0; i < git->folders.count; i++) {
        struct folder *folder = git->folders.items[i];
        AUTO_CLOSE int fd = open_private(git, WORK, folder);
        folder->index_before = stat_index(fd);
    }
}

/* Afterwards */

/* False if the command has put something else there, or has moved it. */
static bool remove_link(struct git_private *git, const char *path)
{
    AUTO_FREE char *real = NULL;
    struct os_info info;
    const char *tree = arena_bytes(&git->command_arena, path_parent(bytes_of(path)));
    return tree && os_real_path(tree, &real) == 0 && strcmp(real, tree) == 0 &&
           os_stat(AT_FDCWD, path, &info) == 0 && S_ISLNK(info.mode) &&
           os_unlink(AT_FDCWD, path) == 0;
}

enum subtx_status git_private_finish(struct git_private *git,
                                     const struct confined_command *command,
                                     struct subtx_error *err)
{
    const char *changed = NULL;
    for (size_t i = 0; i < git->links.count; i++)
        if (!remove_link(git, git->links.items[i]))
            changed = "folder";
    git->links.count = 0;
    git->has_staged &= command->is_trial;
    for (size_t i = 0; i < git->folders.count; i++) {
        struct folder *folder = git->folders.items[i];
        index_copy_end(&folder->index);
        AUTO_CLOSE int fd = open_private(git, command->is_trial ? TRIAL : WORK, folder);
        struct os_info index = stat_index(fd);
        if (fd >= 0 && !changed)
            changed = git_copy_find_change(fd, folder->head);
        git->has_staged |= !command->is_trial && index.mode &&
                           index.modified_ns != folder->index_before.modified_ns;
    }
    return changed ? error_path(err, SUBTX_DENIED, "protected", ".git",
                                "the command changed git's %s, but only the project's files are "
                                "kept; leave commits, branches and git's settings to the user",
                                changed)
                   : SUBTX_OK;
}

void git_private_take_back(struct git_private *git)
{
    for (size_t i = 0; i < git->folders.count; i++) {
        const struct folder *folder = git->folders.items[i];
        AUTO_CLOSE int fd = open_private(git, WORK, folder);
        AUTO_CLOSE int earlier_fd = open_private(git, EARLIER, folder);
        unlinkat(fd, "index", 0);
        if (folder->is_inherited)
            renameat(earlier_fd, "index", fd, "index");
    }
}

void git_private_release(struct git_private *git)
{
    arena_release(&git->command_arena);
    arena_release(&git->hidden_arena);
    arena_release(&git->arena);
}
