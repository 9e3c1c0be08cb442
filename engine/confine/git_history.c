#include "engine/confine/git_history.h"

#include "engine/confine/git_folder.h"
#include "engine/workspace/layer.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/git/git.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

/* Among the layers. */
#define HISTORY_FOLDER "history"

/*
 * It takes git's own folder, the top of the working tree, and "tracked" if it need not search the
 * commits. `hidden` has paths from that top, and `tracked` those of them that are in the index.
 */
static const char script[] =
    "set -e; out=" POLICY_HISTORY "; export GIT_DIR=$1 GIT_WORK_TREE=$2; cd \"$2\"\n"
    "export GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none\n"
    "git() { command git -c core.fsmonitor= -c core.hooksPath=/dev/null \"$@\"; }\n"
    "export GIT_LITERAL_PATHSPECS=1\n"
    "if [ \"$3\" != tracked ]; then\n"
    "  git rev-list -n 10000 --all --reflog >/tmp/commits\n"
    "  xargs -0r sh -c 'git diff-tree --stdin --root -r --raw -- \"$@\" </tmp/commits' sh "
    "<$out/hidden >/tmp/found\n"
    "  grep -q ^: /tmp/found || { : >$out/unneeded; exit; }\n"
    "fi\n"
    "GIT_ALTERNATE_OBJECT_DIRECTORIES=$(git rev-parse --git-path objects)\n"
    "export GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_OBJECT_DIRECTORY=/tmp/objects\n"
    "export GIT_INDEX_FILE=$out/index; mkdir -p /tmp/objects; cp -p \"$1/index\" $out/index\n"
    "git update-index --no-split-index\n"
    "xargs -0r git ls-files -s -- <$out/tracked >/tmp/staged\n"
    "cut -d ' ' -f 2 /tmp/staged >/tmp/hidden\n"
    "git update-index -z --skip-worktree --stdin <$out/tracked || :\n"
    "{ git rev-list --all || :\n"
    "  git for-each-ref --format='%(objecttype) %(objectname)' | sed -n 's/^tag //p'\n"
    "  git rev-parse -q --verify 'HEAD^{tree}' || :\n"
    "  git ls-tree -r -d HEAD | sed -n 's/^040000 tree \\([0-9a-f]*\\).*/\\1/p'\n"
    "  git ls-files -s | grep -v ^160000 | cut -d ' ' -f 2 | grep -vxFf /tmp/hidden || :\n"
    "} | git cat-file --batch-check='%(objectname)' | sed '/ /d' >/tmp/kept\n"
    "GIT_OBJECT_DIRECTORY=$out/objects git pack-objects -q --window=0 $out/objects/pack/pack "
    "</tmp/kept\n";

/* Paths are from the top of the working tree, each with a NUL. */
struct findings {
    const char *git_folder; /* NULL if the project is in no repository */
    const char *top;
    bool is_tracked; /* something hidden is, perhaps by a submodule */
    struct buffer tracked;
    struct buffer hidden;
};

static void findings_release(struct findings *findings)
{
    buffer_release(&findings->tracked);
    buffer_release(&findings->hidden);
}

static bool hides_anything(const struct subtx_transaction *transaction)
{
    const struct subtx_scope *scope = NULL;
    for (size_t level = 0; (scope = transaction_scope_at(transaction, level)); level++)
        for (size_t i = 0; i < scope_rule_count(scope); i++)
            if (scope_rule_at(scope, i).rule == SUBTX_RULE_HIDE)
                return true;
    return false;
}

static bool is_hidden(const struct subtx_transaction *transaction, const char *path)
{
    const struct subtx_scope *scope = NULL;
    for (size_t level = 0; (scope = transaction_scope_at(transaction, level)); level++)
        if (!scope_allows(scope, ACCESS_READ, path))
            return true;
    return false;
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
        if (is_hidden(transaction, clean)) {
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

/* What changes when something is staged or committed, or another branch is checked out. */
static void append_state(struct arena *arena, const char *git_folder, struct buffer *state)
{
    static const char *const names[] = {"index", "HEAD", "logs/HEAD"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = arena_format(arena, "%s/%s", git_folder, names[i]);
        struct stat info;
        if (path && stat(path, &info) == 0)
            buffer_printf(state, "%ju %jd.%ld\n", (uintmax_t)info.st_ino,
                          (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    }
}

static int put_file(int folder_fd, const char *name, struct bytes content)
{
    AUTO_CLOSE int fd = os_open(folder_fd, name, O_WRONLY | O_CREAT, 0600);
    return fd < 0 ? fd : os_write_all(fd, content);
}

/* Until the script has run, it stands for a repository with no objects. */
static int lay_out(int layers_fd, const struct findings *findings)
{
    int rc = layer_renew(layers_fd, HISTORY_FOLDER);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open_directory(layers_fd, HISTORY_FOLDER);
    rc = fd < 0 ? fd : os_make_directory(fd, "objects", 0700);
    AUTO_CLOSE int objects_fd = rc < 0 ? rc : os_open_directory(fd, "objects");
    rc = objects_fd < 0 ? objects_fd : os_make_directory(objects_fd, "pack", 0700);
    rc = rc < 0 ? rc : put_file(fd, "index", bytes_of(""));
    rc = rc < 0 ? rc : put_file(fd, "tracked", buffer_bytes(&findings->tracked));
    return rc < 0 ? rc : put_file(fd, "hidden", buffer_bytes(&findings->hidden));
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
static enum subtx_status fill(const struct namespace *namespace,
                              const struct confined_command *command,
                              const struct findings *findings, struct subtx_error *err)
{
    const struct policy *policy = &command->policy;
    AUTO(arena_release) struct arena arena = {0};
    void *words[] = {"/usr/bin/env",
                     (void *)safe_path(&arena, policy->root),
                     "/bin/sh",
                     "-c",
                     (void *)script,
                     "subtx",
                     (void *)findings->git_folder,
                     (void *)findings->top,
                     findings->is_tracked ? "tracked" : ""};
    if (arena.failed)
        return error_memory(err);
    struct confined_command own = {
        {policy->root, policy->store, .absent = policy->absent, .history = policy->history,
         .makes_history = true},
        command->view,
        policy->root,
        {words, COUNT_OF(words), COUNT_OF(words)},
        .deadline_ms = command->deadline_ms,
        .cancel = command->cancel,
    };
    AUTO(command_result_release) struct command_result result = {0};
    return launch_run(namespace, &own, &result, err);
}

/* A linked worktree lacks the main one's secret files, but shares the history that held them. */
static void find_in_main_tree(struct arena *arena, const char *common_folder,
                              struct findings *findings)
{
    if (!common_folder || strcmp(common_folder, findings->git_folder) == 0)
        return;
    struct reach reach = {.arena = arena};
    for (const struct reach_entry *entry =
             reach_list(&reach, reach_join(&reach, common_folder, ".."));
         entry->path; entry++) {
        if (S_ISDIR(entry->type) || sensitive_secrecy(entry->name) != SECRET_ALWAYS ||
            reach_resolve(&reach, reach_join(&reach, findings->top, entry->name)))
            continue;
        buffer_append(&findings->hidden, entry->name, strlen(entry->name) + 1);
    }
}

static void find(const struct subtx_transaction *transaction, const struct policy *policy,
                 struct arena *arena, struct findings *findings)
{
    struct repository repository = git_folder_find(arena, policy->root);
    findings->top = repository.top;
    findings->git_folder = repository.git_folder;

    if (!findings->git_folder)
        return;
    if (hides_anything(transaction))
        findings->is_tracked =
            find_hidden(transaction, policy, arena, findings->top, &findings->tracked);
    find_in_main_tree(arena, repository.common_folder, findings);
    const char *below = policy->root + strlen(findings->top);
    for (size_t i = 0; i < policy->absent.count; i++) {
        const char *path = policy->absent.items[i];
        struct subtx_error err;
        if (transaction_check(transaction, ACCESS_READ, path, &err) == SUBTX_OK)
            continue;
        buffer_printf(&findings->hidden, ".%s/%s", below, path);
        buffer_append_byte(&findings->hidden, '\0');
    }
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
    buffer_release(&history->made_from);
}

static enum subtx_status renew(struct git_history *history, const struct findings *findings,
                               const struct namespace *namespace,
                               const struct confined_command *command, struct subtx_error *err)
{
    int rc = lay_out(command->view.layers.fd, findings);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");
    TRY(fill(namespace, command, findings, err));
    history->is_needed =
        faccessat(command->view.layers.fd, HISTORY_FOLDER "/unneeded", F_OK, 0) != 0;
    return SUBTX_OK;
}

enum subtx_status git_history_prepare(struct git_history *history,
                                      const struct subtx_transaction *transaction,
                                      const struct namespace *namespace,
                                      struct confined_command *command, struct subtx_error *err)
{
    struct policy *policy = &command->policy;
    if (!policy->can_leak)
        return SUBTX_OK;
    AUTO(arena_release) struct arena arena = {0};
    AUTO(findings_release) struct findings findings = {0};
    find(transaction, policy, &arena, &findings);
    arena_release(&history->arena);
    history->arena = (struct arena){0};
    const char *folder =
        arena_format(&history->arena, "%s/" HISTORY_FOLDER, command->view.layers.path);
    if (hides_anything(transaction))
        find_inner(transaction, policy, &history->arena);
    AUTO(buffer_release) struct buffer state = {0};
    buffer_printf(&state, "%d %zu ", findings.is_tracked, findings.tracked.size);
    buffer_append(&state, findings.tracked.data, findings.tracked.size);
    buffer_append(&state, findings.hidden.data, findings.hidden.size);
    if (findings.git_folder)
        append_state(&arena, findings.git_folder, &state);
    if (arena.failed || history->arena.failed || state.failed || findings.tracked.failed ||
        findings.hidden.failed)
        return error_memory(err);
    if (!findings.is_tracked && findings.hidden.size == 0)
        return SUBTX_OK;

    policy->history = folder;
    if (!bytes_equal(buffer_bytes(&state), buffer_bytes(&history->made_from))) {
        buffer_resize(&history->made_from, 0);
        TRY(renew(history, &findings, namespace, command, err));
        buffer_append(&history->made_from, state.data, state.size);
    }
    policy->history = history->is_needed ? folder : NULL;
    return SUBTX_OK;
}
