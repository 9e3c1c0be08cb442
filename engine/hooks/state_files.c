#include "engine/hooks/state_files.h"

#include "journal/base/hash.h"
#include "journal/interface/project.h"
#include "journal/os/file.h"
#include "journal/os/os.h"
#include "journal/records/folder.h"

#include <errno.h>

const char *state_files_path(struct arena *arena, const char *folder)
{
    struct subtx_error ignored;
    AUTO_FREE char *home = NULL;
    if (journal_home(NULL, &home, &ignored) != SUBTX_OK)
        return NULL;
    return arena_format(arena, "%s/.hooks/%s", home, folder);
}

int state_files_open(const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *path = state_files_path(&arena, folder);
    return path ? folder_make_with_parents(path) : -ENOENT;
}

const char *state_files_name(struct arena *arena, const char *text)
{
    struct hash hash = hash_of(bytes_of(text));
    return arena_format(arena, "%.32s", hash_format(&hash).text);
}

int state_files_write(int folder_fd, const char *name, int flags, struct bytes text)
{
    if (folder_fd < 0 || !name)
        return folder_fd < 0 ? folder_fd : -ENOMEM;
    return file_write(folder_fd, name, O_NONBLOCK | flags, text);
}
