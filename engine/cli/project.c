#include "engine/cli/project.h"

#include "journal/git/git.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

static enum subtx_status real_folder(const char *path, struct arena *arena, const char **folder,
                                     struct subtx_error *err)
{
    /* The slash makes anything but a folder fail. */
    AUTO_FREE char *as_folder = text_format("%s/", path);
    if (!as_folder)
        return error_memory(err);
    AUTO_FREE char *real = NULL;
    int rc = *path ? os_real_path(as_folder, &real) : -ENOENT;
    if (rc < 0)
        return error_path(err, SUBTX_NOT_FOUND, "no_project", path,
                          "cannot use the folder `%s`: %s", path, strerror(-rc));
    *folder = arena_text(arena, real);
    return *folder ? SUBTX_OK : error_memory(err);
}

enum subtx_status project_find(const char *given, struct request *request, struct subtx_error *err)
{
    TRY(real_folder(".", &request->arena, &request->folder, err));
    if (given)
        return real_folder(given, &request->arena, &request->root, err);
    const char *top = repository_around(&request->arena, request->folder).top;
    request->root = top && *top ? top : request->folder;
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}
