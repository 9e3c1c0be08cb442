#include "engine/confine/policy/git_folder.h"

#include "engine/confine/policy/secret_files.h"
#include "engine/confine/policy/settings.h"
#include "journal/base/path.h"
#include "journal/os/file.h"

#include <string.h>

enum {
    ALTERNATES_DEPTH_MAX = 6, /* as in git */
};

struct repository git_folder_find(struct arena *arena, const char *root)
{
    struct repository repository = repository_around(arena, root);
    return repository.git_folder && *repository.top ? repository : (struct repository){0};
}

/* For a mirror, at its own path. */
static void show(const struct policy *policy, struct reach *reach, const char *path,
                 bool is_writable)
{
    const char *under = policy->git.shown_under;
    if (path && *under)
        reach_add(reach, (struct reach_rule){REACH_STAND_IN,
                                             arena_format(reach->arena, "%s%s", under, path),
                                             .text = path, .is_writable = is_writable});
    else
        reach_add(reach,
                  (struct reach_rule){is_writable ? REACH_SHARED : REACH_READ, .path = path});
}

/* Objects that are borrowed from other repositories. */
static void add_alternates(const struct policy *policy, struct reach *reach,
                           const struct private_git *folder, const char *objects, int depth)
{
    const char *rest =
        file_read(reach->arena, reach_join(reach, objects, "info/alternates"), 0).data;
    for (const char *line;
         depth < ALTERNATES_DEPTH_MAX && (line = reach_next(reach, &rest, '\n'));) {
        const char *path = *line == '/' ? line : reach_join(reach, objects, line);
        const char *real = reach_resolve(reach, path);
        if (folder->hides_history)
            reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = real});
        else if (*line == '/')
            reach_reveal(reach, path);
        else if (!reach_is_blank(reach_at(reach, real)) || reach_is_personal(reach, real))
            show(policy, reach, real, false);
        add_alternates(policy, reach, folder, real, depth + 1);
    }
}

static void drop_rules_within(struct reach *reach, const char *folder)
{
    size_t kept = 0;
    for (size_t i = 0; i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        if (!path_within(rule->path, folder))
            reach->rules.items[kept++] = reach->rules.items[i];
    }
    reach->rules.count = kept;
}

void git_folder_add_private(const struct policy *policy, struct reach *reach)
{
    struct list folders = {0};
    for (size_t i = 0; i < policy->git.folders.count; i++) {
        const struct private_git *folder = policy->git.folders.items[i];
        if (reach_is_blank(reach_at(reach, folder->real)))
            continue;
        list_add(&folders, reach->arena, folder);
        add_alternates(policy, reach, folder,
                       reach_resolve(reach, reach_join(reach, folder->real, "objects")), 0);
    }
    for (size_t i = 0; i < folders.count; i++)
        drop_rules_within(reach, ((const struct private_git *)folders.items[i])->real);
    for (size_t i = 0; i < folders.count; i++) {
        const struct private_git *folder = folders.items[i];
        if (*policy->git.shown_under) {
            reach_add(reach, (struct reach_rule){REACH_STAND_IN, folder->real, .text = folder->path,
                                                 .is_writable = true});
        } else {
            reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = folder->real});
            show(policy, reach, folder->path, true);
        }
    }
    for (size_t i = 0; i < folders.count; i++) {
        const struct private_git *folder = folders.items[i];
        for (size_t j = 0; j < folder->shown.count; j++)
            show(policy, reach, folder->shown.items[j], false);
    }
    if (folders.count > 0)
        show(policy, reach, policy->git.fixed, false);
    reach_add(reach, (struct reach_rule){REACH_READ, .path = policy->git.mirror_top});
    if (policy->output)
        show(policy, reach, policy->output, true);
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
    if (policy->can_leak && repository.git_folder && strcmp(top, policy->root) != 0) {
        struct git_names tracked = git_names_read(reach->arena, repository.git_folder);
        secret_files_mask(reach, top, tracked.unknown ? NULL : &tracked);
    }
    for (size_t i = 0; i < policy->git.folders.count; i++) {
        const struct private_git *folder = policy->git.folders.items[i];
        if (reach_is_blank(reach_at(reach, folder->real)))
            continue;
        const char *objects = reach_resolve(reach, reach_join(reach, folder->real, "objects"));
        /* Either may be a link that leads out of the folder. */
        if (folder->hides_history)
            reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = objects});
        if (policy->can_leak) {
            reach_add(reach, (struct reach_rule){
                                 REACH_EMPTY, .path = reach_resolve(
                                                  reach, reach_join(reach, folder->real, "logs"))});
            settings_add_git(reach, reach_join(reach, folder->real, "config"));
            settings_add_git(reach, reach_join(reach, folder->real, "config.worktree"));
        }
    }
    return folders;
}
