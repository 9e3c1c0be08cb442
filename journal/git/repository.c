#include "journal/git/repository.h"

#include "journal/base/path.h"
#include "journal/git/libgit2.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <string.h>

static const char *join(struct arena *arena, const char *folder, const char *path)
{
    if (*path == '/')
        return path;
    return folder ? arena_format(arena, "%s/%s", folder, path) : NULL;
}

/* The path that follows `label` in the file `folder`/`name`, or NULL. */
static const char *read_pointer(struct arena *arena, const char *folder, const char *name,
                                const char *label)
{
    struct bytes file = file_read(arena, join(arena, folder, name), 0);
    if (!file.data || !bytes_start_with(file, bytes_of(label)))
        return NULL;
    const char *start = file.data + strlen(label);
    const char *path = arena_bytes(arena, (struct bytes){start, strcspn(start, "\r\n")});
    return path ? join(arena, folder, path) : NULL;
}

struct repository repository_find(struct arena *arena, const char *top)
{
    const char *folder = read_pointer(arena, top, ".git", "gitdir: ");
    return repository_at(arena, folder ? folder : join(arena, top, ".git"));
}

struct repository repository_at(struct arena *arena, const char *folder)
{
    if (!file_read(arena, join(arena, folder, "HEAD"), 0).data)
        return (struct repository){0};
    const char *common = read_pointer(arena, folder, "commondir", "");
    return (struct repository){.git_folder = folder, .common_folder = common ? common : folder};
}

/* A file marks a worktree or a submodule, even if the repository that it names has gone. */
static bool is_top(struct arena *arena, const char *top, const char *folder)
{
    const char *marker = join(arena, top, ".git");
    struct os_info found;
    struct os_info here;
    if (!marker || os_stat(AT_FDCWD, marker, &found) < 0 ||
        (!S_ISREG(found.mode) && !repository_find(arena, top).git_folder))
        return false;
    /* Anybody can leave a repository in /tmp, and would then choose our root and our rules. */
    return found.owner == os_user() || strcmp(top, folder) == 0 ||
           (os_stat(AT_FDCWD, folder, &here) == 0 && found.owner == here.owner);
}

const char *repository_find_top(struct arena *arena, const char *folder)
{
    for (struct bytes at = bytes_of(folder);; at = path_parent(at)) {
        const char *top = arena_bytes(arena, at);
        if (!top || is_top(arena, top, folder))
            return top;
        if (at.size == 0)
            return folder;
    }
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *system_file(void)
{
    static const char *const denials[] = {"0", "false", "no", "off"};
    const char *skip = variable("GIT_CONFIG_NOSYSTEM");
    bool wanted = !skip;
    for (size_t i = 0; !wanted && i < COUNT_OF(denials); i++)
        wanted = strcasecmp(skip, denials[i]) == 0;
    if (!wanted)
        return NULL;
    const char *named = getenv("GIT_CONFIG_SYSTEM");
    return named ? named : "/etc/gitconfig";
}

static const char *user_file(struct arena *arena, const char *name)
{
    const char *folder = variable("XDG_CONFIG_HOME");
    return join(arena, folder ? folder : join(arena, variable("HOME"), ".config"), name);
}

/* Most files say nothing of interest, and then libgit2 need not be loaded to parse them. */
static bool may_matter(struct arena *arena, const char *path)
{
    const char *text = file_read(arena, path, 0).data;
    return text && (strcasestr(text, "excludesfile") || strcasestr(text, "ignorecase") ||
                    strcasestr(text, "hookspath") || strcasestr(text, "worktreeconfig") ||
                    strcasestr(text, "[include"));
}

static void take_path(struct arena *arena, const char *top, const struct libgit2 *git,
                      const git_config *config, const char *name, const char **setting)
{
    git_buf value = {0};
    if (git->git_config_get_string_buf(&value, config, name) != 0)
        return;
    const char *path = arena_bytes(arena, (struct bytes){value.ptr, value.size});
    git->git_buf_dispose(&value);
    if (path && strncmp(path, "~/", 2) == 0)
        *setting = join(arena, variable("HOME"), path + 2);
    else if (path)
        *setting = join(arena, top, path);
}

static void take_settings(struct repository *repository, struct arena *arena, const char *top,
                          const struct libgit2 *git, const git_config *config)
{
    int ignore_case = 0;
    if (git->git_config_get_bool(&ignore_case, config, "core.ignorecase") == 0)
        repository->ignore_case = ignore_case;
    int per_worktree = 0;
    if (git->git_config_get_bool(&per_worktree, config, "extensions.worktreeconfig") == 0)
        repository->has_worktree_settings = per_worktree;

    take_path(arena, top, git, config, "core.excludesfile", &repository->excludes_file);
    take_path(arena, top, git, config, "core.hookspath", &repository->hooks_folder);
}

static enum subtx_status read_file(struct repository *repository, struct arena *arena,
                                   const char *top, const char *path, struct subtx_error *err)
{
    if (!may_matter(arena, path))
        return SUBTX_OK;
    AUTO(libgit2_close) struct libgit2 git = {0};
    TRY(libgit2_open(&git, err));
    git_config *config = NULL;
    if (git.git_config_new(&config) < 0)
        return libgit2_error(&git, "read git's settings", err);
    /* Only conditional includes need it, so one that libgit2 cannot open is no failure. */
    git_repository *opened = NULL;
    if (repository->git_folder)
        git.git_repository_open_bare(&opened, repository->git_folder);
    if (git.git_config_add_file_ondisk(config, path, GIT_CONFIG_LEVEL_APP, opened, 0) == 0)
        take_settings(repository, arena, top, &git, config);
    git.git_config_free(config);
    git.git_repository_free(opened);
    return SUBTX_OK;
}

enum subtx_status repository_read_settings(struct repository *repository, struct arena *arena,
                                           const char *top, struct subtx_error *err)
{
    const char *global = variable("GIT_CONFIG_GLOBAL");
    const char *const weakest_first[] = {
        system_file(),
        global ? NULL : user_file(arena, "git/config"),
        global ? global : join(arena, variable("HOME"), ".gitconfig"),
        join(arena, repository->common_folder, "config"),
    };
    repository->excludes_file = user_file(arena, "git/ignore");
    repository->hooks_folder = join(arena, repository->common_folder, "hooks");
    for (size_t i = 0; i < COUNT_OF(weakest_first); i++)
        TRY(read_file(repository, arena, top, weakest_first[i], err));
    if (repository->has_worktree_settings)
        TRY(read_file(repository, arena, top,
                      join(arena, repository->git_folder, "config.worktree"), err));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
