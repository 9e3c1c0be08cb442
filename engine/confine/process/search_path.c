#include "engine/confine/process/search_path.h"

#include "journal/os/os.h"

#include <string.h>
#include <sys/stat.h>

static bool can_run(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

bool search_path_next(struct arena *arena, const char **folders, const char *name,
                      struct found_program *found)
{
    while (*folders && **folders) {
        const char *folder = *folders;
        size_t size = strcspn(folder, ":");
        *folders += size + (folder[size] == ':');
        const char *path = arena_format(arena, "%.*s/%s", (int)size, folder, name);
        AUTO_FREE char *real = NULL;
        if (*folder == '/' && path && can_run(path) && os_real_path(path, &real) == 0) {
            *found = (struct found_program){path, arena_text(arena, real)};
            return found->real != NULL;
        }
    }
    return false;
}
