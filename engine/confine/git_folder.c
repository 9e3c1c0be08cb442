#include "engine/confine/git_folder.h"

#include "engine/confine/secret_files.h"
#include "engine/confine/settings.h"
#include "engine/secrets/git_config.h"
#include "journal/base/path.h"
#include "journal/os/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum {
    REFLOGS_MAX = 64, /* that are read, in each repository */
    NESTING_MAX = 16, /* of submodules, whose names may have several parts */
};

/* Text in which git repeats a URL as it was typed, as it does in every reflog. */
static const char repeating_urls[] = "FETCH_HEAD MERGE_MSG logs/HEAD logs/refs/stash";
/* What can hold no credential, or is dealt with here. All else, such as a stored password, goes. */
static const char harmless_entries[] =
    "HEAD *_HEAD index sharedindex.* refs packed-refs reftable info shallow commondir gitdir "
    "logs description objects modules worktrees config config.worktree MERGE_MSG MERGE_MODE *.lock";
/* These hold no credential, but may hold the contents of files. */
static const char history_entries[] =
    "COMMIT_EDITMSG lfs rr-cache rebase-merge rebase-apply sequencer annex";

struct repository git_folder_find(struct arena *arena, const char *root)
{
    struct repository repository = repository_around(arena, root);
    return repository.git_folder && *repository.top ? repository : (struct repository){0};
}

static void clean_urls(struct reach *reach, const char *path)
{
    struct bytes text = file_read(reach->arena, path, O_NOFOLLOW);
    AUTO(buffer_release) struct buffer clean = {0};
    urls_without_credentials(text, &clean);
    reach->arena->failed |= clean.failed;
    if (text.data && (clean.size != text.size || reach_is_blank(reach_at(reach, path))))
        reach_add(reach,
                  (struct reach_rule){REACH_REPLACED, reach_resolve(reach, path),
                                      .text = arena_text(reach->arena, buffer_text(&clean))});
}

static void empty(struct reach *reach, const char *path)
{
    const char *real = reach_resolve(reach, path);
    const struct reach_rule *around = reach_at(reach, real);
    if (real && strcmp(real, path) == 0 && !(around && around->kind == REACH_REPLACED))
        reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = real});
}

/* False if there are more than `*left`. */
static bool clean_reflogs(struct reach *reach, const char *folder, int *left)
{
    for (const struct reach_entry *entry = reach_list(reach, folder); entry->path && --*left >= 0;
         entry++) {
        if (S_ISDIR(entry->type))
            clean_reflogs(reach, entry->path, left);
        else
            clean_urls(reach, entry->path);
    }
    return *left >= 0;
}

/* Each mount costs time at every start, and a project may have a hundred submodules. */
static bool holds_only_samples(struct reach *reach, const char *folder)
{
    for (const struct reach_entry *entry = reach_list(reach, folder); entry->path; entry++)
        if (fnmatch("*.sample", entry->name, 0) != 0)
            return false;
    return access(folder, R_OK) == 0;
}

/* Objects that are borrowed from other repositories. */
static void add_alternates(const struct policy *policy, struct reach *reach, const char *objects,
                           int depth)
{
    const char *rest =
        file_read(reach->arena, reach_join(reach, objects, "info/alternates"), 0).data;
    for (const char *line; depth < NESTING_MAX && (line = reach_next(reach, &rest, '\n'));) {
        const char *path = *line == '/' ? line : reach_join(reach, objects, line);
        if (policy->history)
            empty(reach, reach_resolve(reach, path));
        else
            reach_reveal(reach, path);
        add_alternates(policy, reach, path, depth + 1);
    }
}

static void clean_all_under(const struct policy *policy, struct reach *reach, const char *folder,
                            int depth);

static void clean_folder(const struct policy *policy, struct reach *reach, const char *folder,
                         int depth)
{
    settings_add_git(reach, reach_join(reach, folder, "config"));
    settings_add_git(reach, reach_join(reach, folder, "config.worktree"));
    for (const struct reach_entry *entry = reach_list(reach, folder); entry->path; entry++) {
        const char *name = entry->name;
        const char *path = entry->path;
        bool stays = (reach_is_among(harmless_entries, name) && strcmp(name, "config.lock") != 0) ||
                     (!policy->history && reach_is_among(history_entries, name));
        if (!stays && !(S_ISDIR(entry->type) && holds_only_samples(reach, path)))
            empty(reach, path);
    }
    const char *logs = reach_join(reach, folder, "logs");
    if (!clean_reflogs(reach, logs, &(int){REFLOGS_MAX}))
        empty(reach, logs);
    for (const char *rest = repeating_urls, *name; (name = reach_next(reach, &rest, ' '));)
        clean_urls(reach, reach_join(reach, folder, name));
    const char *objects = reach_resolve(reach, reach_join(reach, folder, "objects"));
    add_alternates(policy, reach, objects, 0);
    if (policy->history)
        empty(reach, objects);
    else
        reach_reveal(reach, reach_join(reach, folder, "objects"));
    clean_all_under(policy, reach, reach_join(reach, folder, "modules"), depth + 1);
}

/* Each folder there that git keeps for a submodule. */
static void clean_all_under(const struct policy *policy, struct reach *reach, const char *folder,
                            int depth)
{
    for (const struct reach_entry *entry = reach_list(reach, depth < NESTING_MAX ? folder : NULL);
         entry->path; entry++) {
        const char *path = entry->path;
        if (reach_resolve(reach, reach_join(reach, path, "HEAD"))) {
            clean_folder(policy, reach, path, depth);
            empty(reach, reach_join(reach, path, "worktrees"));
        } else {
            clean_all_under(policy, reach, path, depth + 1);
        }
    }
}

static void stand_in(const struct policy *policy, struct reach *reach, const char *folder,
                     const char *name)
{
    reach_add(reach, (struct reach_rule){REACH_STAND_IN,
                                         reach_resolve(reach, reach_join(reach, folder, name)),
                                         .text = reach_join(reach, policy->history, name)});
}

static void hide_history(const struct policy *policy, struct reach *reach, const char *own,
                         const char *common)
{
    stand_in(policy, reach, common, "objects");
    stand_in(policy, reach, own, "index");
    const char *path = reach_resolve(reach, reach_join(reach, common, "config"));
    struct reach_rule *config = (struct reach_rule *)reach_at(reach, path);
    /* Each of these would have git look for what is not there. */
    if (!config || config->kind != REACH_REPLACED)
        return;
    config->is_unchanged = false;
    config->text = arena_format(reach->arena,
                                "%s[status]\n\trenames = false\n"
                                "[diff]\n\tignoreSubmodules = all\n",
                                config->text);
}

static void clean_repository(const struct policy *policy, struct reach *reach, const char *own,
                             const char *common)
{
    clean_folder(policy, reach, common, 0);
    /* Other worktrees' files are of no use here. */
    empty(reach, reach_join(reach, common, "worktrees"));
    if (strcmp(own, common) != 0) {
        reach_add(reach, (struct reach_rule){REACH_READ, .path = own});
        clean_folder(policy, reach, own, 0);
    }
    if (policy->history)
        hide_history(policy, reach, own, common);
}

static void clean_inner_repositories(const struct policy *policy, struct reach *reach)
{
    for (size_t i = 0; i < policy->repositories.count; i++) {
        const char *path = policy->repositories.items[i];
        struct policy inner = {0};
        for (size_t j = 0; j < policy->without_history.count; j++)
            inner.history = policy->without_history.items[j] == path ? "" : inner.history;
        clean_folder(&inner, reach, reach_join(reach, policy->root, path), 0);
    }
}

const char *git_folder_outer_top(struct arena *arena, const char *root)
{
    const char *top = git_folder_find(arena, root).top;
    return top && strcmp(top, root) != 0 ? top : NULL;
}

void git_folder_let_find(const struct policy *policy, struct reach *reach)
{
    /* Git would take all the files of a closed folder for deleted. */
    const char *top = git_folder_outer_top(reach->arena, policy->root);
    if (top && !reach_is_blank(reach_at(reach, top)))
        list_add(&reach->variables, reach->arena, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
}

struct list git_folder_add(const struct policy *policy, struct reach *reach)
{
    struct list folders = {0};
    const char *entry = reach_join(reach, policy->root, ".git");
    struct stat info;
    bool is_here = entry && lstat(entry, &info) == 0;
    if (is_here && !S_ISLNK(info.st_mode))
        reach_add(reach, (struct reach_rule){REACH_PROJECT_READ, .path = entry});

    struct repository repository = git_folder_find(reach->arena, policy->root);
    const char *top = repository.top;
    /* A repository of a whole home folder is not the project's. */
    bool is_own =
        repository.git_folder && (strcmp(top, policy->root) == 0 || reach_is_personal(reach, top));
    const char *paths[] = {repository.common_folder, repository.git_folder,
                           is_own ? reach_join(reach, top, ".git") : NULL};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        /* A linked worktree keeps its repository elsewhere, perhaps under /tmp. */
        paths[i] = reach_follow(reach, paths[i]);
        const struct reach_rule *around = reach_at(reach, paths[i]);
        if (is_own && reach_is_blank(around))
            reach_add(reach, (struct reach_rule){REACH_READ, .path = paths[i]});
        else if (around && around->kind == REACH_PROJECT)
            reach_add(reach, (struct reach_rule){REACH_PROJECT_READ, .path = paths[i]});
        if (paths[i])
            list_add(&folders, reach->arena, paths[i]);
    }
    if (!policy->can_leak)
        return folders;
    if (repository.git_folder && strcmp(top, policy->root) != 0) {
        struct git_names tracked = git_names_read(reach->arena, repository.git_folder);
        secret_files_mask(reach, top, tracked.unknown ? NULL : &tracked);
    }
    if (paths[0] && paths[1] && !reach_is_blank(reach_at(reach, paths[0])))
        clean_repository(policy, reach, paths[1], paths[0]);
    clean_inner_repositories(policy, reach);
    /* What git no longer takes for a repository still holds its settings. */
    if (is_here && S_ISDIR(info.st_mode) &&
        !(repository.git_folder && strcmp(top, policy->root) == 0))
        clean_folder(policy, reach, entry, 0);
    return folders;
}
