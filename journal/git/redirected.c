#include "journal/git/redirected.h"

#include "journal/base/path.h"
#include "journal/git/libgit2.h"
#include "journal/git/repository.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

void redirected_release(struct redirected *redirected)
{
    arena_release(&redirected->arena);
}

/* NULL if there is nothing at the path. As for git, a relative one starts at the current folder. */
static const char *resolve(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = NULL;
    int rc = path && *path ? os_real_path(path, &real) : -ENOENT;
    arena->failed |= rc == -ENOMEM;
    return rc < 0 ? NULL : arena_text(arena, real);
}

/* Sets `top` if the repository has core.worktree. */
static enum subtx_status read_top(struct arena *arena, const char *git_folder, const char **top,
                                  struct subtx_error *err)
{
    const char *path = arena_format(arena, "%s/config", git_folder);
    const char *text = file_read(arena, path, 0).data;
    if (!text || !strcasestr(text, "worktree"))
        return SUBTX_OK;
    AUTO(libgit2_close) struct libgit2 git = {0};
    TRY(libgit2_open(&git, err));
    git_config *config = NULL;
    if (git.git_config_new(&config) < 0)
        return libgit2_error(&git, "read git's settings", err);
    git_buf value = {0};
    if (git.git_config_add_file_ondisk(config, path, GIT_CONFIG_LEVEL_APP, NULL, 0) == 0 &&
        git.git_config_get_string_buf(&value, config, "core.worktree") == 0)
        *top = resolve(arena, value.ptr[0] == '/'
                                  ? value.ptr
                                  : arena_format(arena, "%s/%s", git_folder, value.ptr));
    git.git_buf_dispose(&value);
    git.git_config_free(config);
    return SUBTX_OK;
}

static enum subtx_status read_names(struct redirected *redirected, const char *root,
                                    struct subtx_error *err)
{
    struct arena *arena = &redirected->arena;
    const char *folder = resolve(arena, getenv("GIT_DIR"));
    const char *top = resolve(arena, getenv("GIT_WORK_TREE"));
    const char *index = resolve(arena, getenv("GIT_INDEX_FILE"));
    if (!folder && !top && !index)
        return SUBTX_OK;
    if (folder && !top)
        TRY(read_top(arena, folder, &top, err));
    /* Without a named tree git takes the current folder, which may not be the project. */
    const char *current = resolve(arena, ".");
    if (!current || !(path_within(root, current) || path_within(current, root)))
        current = root;
    const char *above = folder ? NULL : repository_find_top(arena, current);
    if (above) {
        folder = repository_find(arena, above).git_folder;
        top = top ? top : above;
    }
    if (!folder)
        return SUBTX_OK;
    redirected->top = top ? top : current;
    redirected->names =
        index ? git_names_read_index(arena, folder, index) : git_names_read(arena, folder);
    return SUBTX_OK;
}

enum subtx_status redirected_tracks(struct redirected *redirected, const char *root,
                                    const char *path, bool *tracked, struct subtx_error *err)
{
    if (!redirected->read)
        TRY(read_names(redirected, root, err));
    redirected->read = true;
    AUTO_FREE char *absolute = text_format("%s/%s", root, path);
    if (!absolute || redirected->arena.failed)
        return error_memory(err);
    const char *top = redirected->top;
    size_t size = top && strcmp(top, "/") != 0 ? strlen(top) : 0;
    *tracked = top && strncmp(absolute, top, size) == 0 && absolute[size] == '/' &&
               git_names_include(&redirected->names, absolute + size + 1);
    return SUBTX_OK;
}
