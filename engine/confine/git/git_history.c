#include "engine/confine/git/git_history.h"

#include "engine/confine/git/git_paths.h"
#include "engine/confine/git/git_private.h"
#include "engine/confine/policy/git_folder.h"
#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/git/git.h"
#include "journal/interface/secrets.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

/* Among the layers. */
#define HISTORY_FOLDER "history"

/*
 * It takes its own folder, the top of the working tree, and "list" or "copy". The first writes
 * the paths that commits touched to `touched`. The second reads `tracked`: those of the index that
 * are hidden.
 */
static const char script[] =
    "set -e; out=$1; tmp=$out/tmp; mkdir \"$tmp\"; trap 'rm -rf \"$tmp\"' EXIT\n"
    "export GIT_DIR=$2/.git GIT_WORK_TREE=$2; cd \"$2\"\n"
    "export GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none\n"
    "git() { command git -c core.fsmonitor= -c core.hooksPath=/dev/null \"$@\"; }\n"
    "export GIT_LITERAL_PATHSPECS=1\n"
    "if [ \"$3\" = list ]; then\n"
    "  git rev-list -n 10000 --all --reflog >\"$tmp/commits\"\n"
    "  git diff-tree --stdin --root -r -c -z --name-only --no-commit-id <\"$tmp/commits\" "
    ">\"$tmp/all\"\n"
    "  LC_ALL=C sort -zu \"$tmp/all\" >\"$out/sorted\"; mv \"$out/sorted\" \"$out/touched\"; exit\n"
    "fi\n"
    "GIT_ALTERNATE_OBJECT_DIRECTORIES=$(git rev-parse --git-path objects)\n"
    "index=$(git rev-parse --git-path index)\n"
    "export GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_OBJECT_DIRECTORY=\"$tmp/objects\"\n"
    "export GIT_INDEX_FILE=\"$out/index\"; mkdir -p \"$tmp/objects\"; cp -p \"$index\" "
    "\"$out/index\"\n"
    "git update-index --no-split-index\n"
    "xargs -0r git ls-files -s -- <\"$out/tracked\" >\"$tmp/staged\"\n"
    "cut -d ' ' -f 2 \"$tmp/staged\" >\"$tmp/hidden\"\n"
    "git update-index -z --skip-worktree --stdin <\"$out/tracked\" || :\n"
    "{ git rev-list --all || :\n"
    "  git for-each-ref --format='%(objecttype) %(objectname)' | sed -n 's/^tag //p'\n"
    "  git rev-parse -q --verify 'HEAD^{tree}' || :\n"
    "  git ls-tree -r -d HEAD | sed -n 's/^040000 tree \\([0-9a-f]*\\).*/\\1/p'\n"
    "  git ls-files -s | grep -v ^160000 | cut -d ' ' -f 2 | grep -vxFf \"$tmp/hidden\" || :\n"
    "} | git cat-file --batch-check='%(objectname)' | sed '/ /d' >\"$tmp/kept\"\n"
    "GIT_OBJECT_DIRECTORY=\"$out/objects\" git pack-objects -q --window=0 "
    "\"$out/objects/pack/pack\" "
    "<\"$tmp/kept\"\n";

/* Paths are from the top of the working tree, each with a NUL. */
struct findings {
    const char *git_folder; /* NULL if the project is in no repository */
    const char *top;
    struct buffer tracked;
};

static void findings_release(struct findings *findings)
{
    buffer_release(&findings->tracked);
}

/* Whether git's versions of the absolute `path` are to be withheld. In doubt they are. */
static bool is_hidden(const struct subtx_transaction *transaction, const char *root,
                      const char *path)
{
    const char *clean = path + strlen(root) + 1;
    const struct subtx_scope *scope = NULL;
    for (size_t level = 0; (scope = transaction_scope_at(transaction, level)); level++)
        if (!scope_allows(scope, ACCESS_READ, clean))
            return true;
    bool hides = false;
    struct subtx_error err;
    return guard_hides_stored(transaction_guard(transaction), clean, &hides, &err) != SUBTX_OK ||
           hides;
}

/*
 * Whether the repository at `top`, or a submodule of it, tracks a hidden path. Appends its own,
 * each with a NUL, to `paths` unless that is NULL.
 */
static bool find_hidden(const struct subtx_transaction *transaction, const struct policy *policy,
                        struct arena *arena, const char *top, struct buffer *paths)
{
    struct repository repository = repository_find(arena, top);
    struct git_names names = git_names_read(arena, repository.git_folder);
    bool found = names.unknown;
    for (size_t i = 0; i < names.paths.count; i++) {
        const char *name = names.paths.items[i];
        AUTO_FREE char *path = text_format("%s/%s", top, name);
        arena->failed |= !path;
        if (!path || !path_within(path, policy->root) || !path[strlen(policy->root)])
            continue;
        const char *clean = path + strlen(policy->root) + 1;
        if (is_hidden(transaction, policy->root, path)) {
            found = true;
            if (paths)
                buffer_append(paths, name, strlen(name) + 1);
        }
        /* Only a submodule has a tracked name with something under it. */
        for (size_t j = 0; !found && j < policy->absent.count; j++)
            if (path_within(policy->absent.items[j], clean))
                found = find_hidden(transaction, policy, arena, path, NULL);
    }
    return found;
}

/* What changes when something is staged or committed, or another branch is checked out,
 * and by a stash or a fetch. */
static void append_state(struct arena *arena, const char *git_folder, struct buffer *state)
{
    static const char *const names[] = {"index", "HEAD", "logs/HEAD", "refs/stash", "FETCH_HEAD"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = arena_format(arena, "%s/%s", git_folder, names[i]);
        struct stat info;
        if (path && stat(path, &info) == 0)
            buffer_printf(state, "%ju %jd.%ld\n", (uintmax_t)info.st_ino,
                          (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    }
}

/* Until the script has run, it stands for a repository with no objects. */
static int lay_out(int layers_fd, const struct findings *findings)
{
    int rc = layer_renew(layers_fd, HISTORY_FOLDER);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open_directory(layers_fd, HISTORY_FOLDER);
    rc = fd < 0 ? fd : os_make_directory(fd, "objects", 0700);
    AUTO_CLOSE int objects_fd = rc < 0 ? rc : os_open_directory(fd, "objects");
    rc = objects_fd < 0 ? objects_fd : os_make_directory(objects_fd, "pack", 0700);
    rc = rc < 0 ? rc : file_write(fd, "index", 0, bytes_of(""));
    return rc < 0 ? rc : file_write(fd, "tracked", 0, buffer_bytes(&findings->tracked));
}

/* PATH=..., less what leads into the project, where a command could have put a `git`. */
static const char *safe_path(struct arena *arena, const char *root)
{
    struct reach reach = {.arena = arena};
    const char *setting = "PATH=/usr/bin:/bin";
    for (const char *rest = getenv("PATH"), *path;
         setting && (path = reach_next(&reach, &rest, ':'));) {
        const char *real = reach_resolve(&reach, path);
        if (real && !path_within(real, root))
            setting = arena_format(arena, "%s:%s", setting, real);
    }
    return setting;
}

/* If git is missing or fails, commands get less of the history, and never more. */
static enum subtx_status run_script(struct git_history_runner runner,
                                    const struct confined_command *command,
                                    const struct findings *findings, const char *job,
                                    struct subtx_error *err)
{
    int rc = lay_out(command->view.layers.fd, findings);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");
    const struct policy *policy = &command->policy;
    AUTO(arena_release) struct arena arena = {0};
    const char *top = git_paths_tree(&arena, command, findings->top);
    void *words[] = {"/usr/bin/env",
                     (void *)safe_path(&arena, policy->root),
                     "/bin/sh",
                     "-c",
                     (void *)script,
                     "subtx",
                     (void *)arena_format(&arena, "%s%s", git_paths_shown_under(&command->view),
                                          policy->history),
                     (void *)(top ? top : findings->top),
                     (void *)job};
    if (arena.failed)
        return error_memory(err);
    struct confined_command own = {
        {policy->root, policy->store, .expose = policy->expose, .absent = policy->absent,
         .output = policy->history},
        command->view,
        policy->root,
        {words, COUNT_OF(words), COUNT_OF(words)},
        .deadline_ms = command->deadline_ms,
        .cancel = command->cancel,
        .is_trial = true,
    };
    AUTO(command_result_release) struct command_result result = {0};
    return runner.run(runner.context, &own, &result, err);
}

/* `touched` holds paths from `top`, each with a NUL. */
static bool any_is_hidden(const struct subtx_transaction *transaction, const char *root,
                          const struct findings *findings, struct bytes touched,
                          struct arena *arena)
{
    struct git_names names = strcmp(findings->top, root) != 0
                                 ? git_names_read(arena, findings->git_folder)
                                 : (struct git_names){0};
    for (size_t at = 0; at < touched.size; at += strlen(touched.data + at) + 1) {
        const char *name = touched.data + at;
        AUTO_FREE char *path = text_format("%s/%s", findings->top, name);
        if (!path ||
            (path_within(path, root) && path[strlen(root)]
                 ? is_hidden(transaction, root, path)
                 : sensitive_secrecy(name) != SECRET_NEVER && !git_names_include(&names, name)))
            return true;
    }
    return false;
}

static void find_inner(const struct subtx_transaction *transaction, struct policy *policy,
                       struct arena *arena)
{
    for (size_t i = 0; i < policy->repositories.count; i++) {
        struct bytes folder = path_parent(bytes_of(policy->repositories.items[i]));
        const char *top =
            arena_format(arena, "%s/%.*s", policy->root, (int)folder.size, folder.data);
        if (top && find_hidden(transaction, policy, arena, top, NULL))
            list_add(&policy->without_history, arena, policy->repositories.items[i]);
    }
}

void git_history_release(struct git_history *history)
{
    arena_release(&history->arena);
    buffer_release(&history->touched);
    buffer_release(&history->listed_from);
    buffer_release(&history->made_from);
}

static enum subtx_status list_touched(struct git_history *history, const struct findings *findings,
                                      struct git_history_runner runner,
                                      const struct confined_command *command, struct arena *arena,
                                      struct subtx_error *err)
{
    TRY(run_script(runner, command, findings, "list", err));
    struct bytes touched = file_read(
        arena,
        arena_format(arena, "/proc/self/fd/%d/" HISTORY_FOLDER "/touched", command->view.layers.fd),
        0);
    buffer_resize(&history->touched, 0);
    buffer_append(&history->touched, touched.data, touched.size);
    history->is_listed = touched.data && !history->touched.failed;
    return arena->failed || history->touched.failed ? error_memory(err) : SUBTX_OK;
}

/* Whether `state` differs from `known`, which it then replaces. */
static bool is_news(struct buffer *known, const struct buffer *state)
{
    if (bytes_equal(buffer_bytes(state), buffer_bytes(known)))
        return false;
    buffer_resize(known, 0);
    buffer_append(known, state->data, state->size);
    return true;
}

enum subtx_status git_history_prepare(struct git_history *history,
                                      const struct subtx_transaction *transaction,
                                      struct git_history_runner runner,
                                      struct confined_command *command, struct subtx_error *err)
{
    struct policy *policy = &command->policy;
    if (!policy->can_leak)
        return SUBTX_OK;
    AUTO(arena_release) struct arena arena = {0};
    AUTO(findings_release) struct findings findings = {0};
    struct repository repository = git_folder_find(&arena, policy->root);
    findings.top = repository.top;
    findings.git_folder = repository.git_folder;
    bool is_needed = findings.git_folder &&
                     find_hidden(transaction, policy, &arena, findings.top, &findings.tracked);
    arena_release(&history->arena);
    history->arena = (struct arena){0};
    const char *folder =
        arena_format(&history->arena, "%s/" HISTORY_FOLDER, command->view.layers.path);
    find_inner(transaction, policy, &history->arena);
    AUTO(buffer_release) struct buffer state = {0};
    if (findings.git_folder)
        append_state(&arena, findings.git_folder, &state);
    buffer_append(&state, findings.tracked.data, findings.tracked.size);
    if (arena.failed || history->arena.failed || state.failed || findings.tracked.failed)
        return error_memory(err);
    if (!findings.git_folder)
        return SUBTX_OK;

    policy->history = folder;
    if (!is_needed && is_news(&history->listed_from, &state)) {
        history->is_listed = false;
        buffer_resize(&history->made_from, 0);
        TRY(list_touched(history, &findings, runner, command, &arena, err));
    }
    if (!is_needed && history->is_listed &&
        !any_is_hidden(transaction, policy->root, &findings, buffer_bytes(&history->touched),
                       &arena)) {
        policy->history = NULL;
        return arena.failed ? error_memory(err) : SUBTX_OK;
    }
    enum subtx_status status = is_news(&history->made_from, &state)
                                   ? run_script(runner, command, &findings, "copy", err)
                                   : SUBTX_OK;
    if (status != SUBTX_OK)
        buffer_resize(&history->made_from, 0);
    return status;
}
