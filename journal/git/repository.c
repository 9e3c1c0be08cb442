#include "journal/git/repository.h"

#include "journal/base/path.h"
#include "journal/git/libgit2.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <errno.h>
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
    return repository_at(arena, folder ? folder : join(arena, top, ".git"), top);
}

struct repository repository_at(struct arena *arena, const char *folder, const char *top)
{
    if (!file_read(arena, join(arena, folder, "HEAD"), 0).data)
        return (struct repository){.top = top};
    const char *common = read_pointer(arena, folder, "commondir", "");
    return (struct repository){top, folder, common ? common : folder};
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

struct repository repository_around(struct arena *arena, const char *folder)
{
    for (struct bytes at = bytes_of(folder);; at = path_parent(at)) {
        const char *top = arena_bytes(arena, at);
        if (!top || is_top(arena, top, folder))
            return repository_find(arena, top);
        if (at.size == 0)
            return repository_find(arena, folder);
    }
}

static const char *system_file(void)
{
    static const char *const denials[] = {"0", "false", "no", "off"};
    const char *skip = os_variable("GIT_CONFIG_NOSYSTEM");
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
    const char *folder = os_variable("XDG_CONFIG_HOME");
    return join(arena, folder ? folder : join(arena, os_variable("HOME"), ".config"), name);
}

struct setting {
    const char *name;
    bool is_switch; /* then the value is "true" or "false" */
    const char *value;
};

/* Most files say nothing of interest, and then libgit2 need not be loaded to parse them. */
static bool may_matter(const char *text, const struct setting *settings, size_t count)
{
    for (size_t i = 0; text && i < count; i++)
        if (strcasestr(text, strrchr(settings[i].name, '.') + 1))
            return true;
    return text && strcasestr(text, "[include");
}

static void take_setting(struct arena *arena, const struct libgit2 *git, const git_config *config,
                         struct setting *setting)
{
    int on = 0;
    git_buf text = {0};
    if (setting->is_switch && git->git_config_get_bool(&on, config, setting->name) == 0)
        setting->value = on ? "true" : "false";
    if (!setting->is_switch && git->git_config_get_string_buf(&text, config, setting->name) == 0)
        setting->value = arena_bytes(arena, (struct bytes){text.ptr, text.size});
    git->git_buf_dispose(&text);
}

/* Sets the values that the file at `path` gives, and leaves the others. */
static enum subtx_status read_file(const struct repository *repository, struct arena *arena,
                                   const char *path, struct setting *settings, size_t count,
                                   struct subtx_error *err)
{
    if (!may_matter(file_read(arena, path, 0).data, settings, count))
        return arena->failed ? error_memory(err) : SUBTX_OK;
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
        for (size_t i = 0; i < count; i++)
            take_setting(arena, &git, config, &settings[i]);
    git.git_config_free(config);
    git.git_repository_free(opened);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status repository_read_setting(const struct repository *repository, struct arena *arena,
                                          const char *name, const char **value,
                                          struct subtx_error *err)
{
    struct setting setting = {.name = name};
    TRY(read_file(repository, arena, join(arena, repository->common_folder, "config"), &setting, 1,
                  err));
    *value = setting.value;
    return SUBTX_OK;
}

static bool is_on(struct setting setting)
{
    return setting.value && strcmp(setting.value, "true") == 0;
}

static const char *path_in(struct arena *arena, struct setting setting, const char *top,
                           const char *otherwise)
{
    if (setting.value && strncmp(setting.value, "~/", 2) == 0)
        return join(arena, os_variable("HOME"), setting.value + 2);
    return setting.value ? join(arena, top, setting.value) : otherwise;
}

enum subtx_status repository_read_settings(const struct repository *repository, struct arena *arena,
                                           struct repository_settings *settings,
                                           struct subtx_error *err)
{
    enum {
        EXCLUDES,
        ATTRIBUTES,
        HOOKS,
        IGNORE_CASE,
        LINE_ENDS,
        PER_WORKTREE,
        COUNT
    };
    struct setting found[COUNT] = {
        [EXCLUDES] = {.name = "core.excludesfile"},
        [ATTRIBUTES] = {.name = "core.attributesfile"},
        [LINE_ENDS] = {.name = "core.autocrlf"},
        [HOOKS] = {.name = "core.hookspath"},
        [IGNORE_CASE] = {"core.ignorecase", .is_switch = true},
        [PER_WORKTREE] = {"extensions.worktreeconfig", .is_switch = true},
    };
    const char *global = os_variable("GIT_CONFIG_GLOBAL");
    const char *const weakest_first[] = {
        system_file(),
        global ? NULL : user_file(arena, "git/config"),
        global ? global : join(arena, os_variable("HOME"), ".gitconfig"),
        join(arena, repository->common_folder, "config"),
    };
    for (size_t i = 0; i < COUNT_OF(weakest_first); i++)
        TRY(read_file(repository, arena, weakest_first[i], found, COUNT, err));
    if (is_on(found[PER_WORKTREE]))
        TRY(read_file(repository, arena, join(arena, repository->git_folder, "config.worktree"),
                      found, COUNT, err));
    *settings = (struct repository_settings){
        path_in(arena, found[EXCLUDES], repository->top, user_file(arena, "git/ignore")),
        path_in(arena, found[ATTRIBUTES], repository->top, user_file(arena, "git/attributes")),
        path_in(arena, found[HOOKS], repository->top,
                join(arena, repository->common_folder, "hooks")),
        is_on(found[IGNORE_CASE]),
        found[LINE_ENDS].value && strcasecmp(found[LINE_ENDS].value, "false") != 0,
    };
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

/* NULL if there is nothing at the path. As for git, a relative one starts at the current folder. */
static const char *resolve(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = NULL;
    int rc = path && *path ? os_real_path(path, &real) : -ENOENT;
    arena->failed |= rc == -ENOMEM;
    return rc < 0 ? NULL : arena_text(arena, strcmp(real, "/") == 0 ? "" : real);
}

enum subtx_status repository_redirected(struct arena *arena, const char *root,
                                        struct repository *repository, const char **index,
                                        struct subtx_error *err)
{
    const char *folder = resolve(arena, getenv("GIT_DIR"));
    const char *top = resolve(arena, getenv("GIT_WORK_TREE"));
    *index = resolve(arena, getenv("GIT_INDEX_FILE"));
    *repository = (struct repository){0};
    if (!folder && !top && !*index)
        return SUBTX_OK;
    /* Without a named tree git takes the current folder, which may not be the project. */
    const char *current = resolve(arena, ".");
    if (!current || !(path_within(root, current) || path_within(current, root)))
        current = root;
    *repository =
        folder ? (struct repository){current, folder, folder} : repository_around(arena, current);
    const char *named = NULL;
    if (folder && !top)
        TRY(repository_read_setting(repository, arena, "core.worktree", &named, err));
    top = named ? resolve(arena, join(arena, folder, named)) : top;
    repository->top = top ? top : repository->top;
    return SUBTX_OK;
}
