#include "engine/sandbox/strays.h"

#include "journal/git/file.h"
#include "journal/os/os.h"
#include "journal/scope/path.h"
#include "journal/scope/sensitive.h"

#include <string.h>

enum {
    DEPTH_MAX = 4,
    ENTRIES_MAX = 5000, /* the search is made for each command */
};

static bool is_secret(struct reach *reach, const char *path, const char *below)
{
    enum secrecy secrecy = sensitive_secrecy(below);
    if (secrecy == SECRET_NEVER || secrecy == SECRET_ALWAYS)
        return secrecy == SECRET_ALWAYS;
    const char *text = git_file_read(reach->arena, path, O_NOFOLLOW).data;
    return text && sensitive_holds_secret(secrecy, text);
}

static bool is_open(struct reach *reach, const char *folder)
{
    const struct reach_rule *around = reach_at(reach, folder);
    return !around || around->kind == REACH_READ;
}

void strays_mask(struct reach *reach, const char *real, const struct git_names *tracked)
{
    struct list folders = {0};
    if (real && is_open(reach, real))
        list_add(&folders, reach->arena, real);
    size_t seen = 0;
    size_t level_end = 1;
    for (size_t i = 0, depth = 0; i < folders.count && seen < ENTRIES_MAX; i++) {
        if (i == level_end) {
            level_end = folders.count;
            depth++;
        }
        struct list entries = reach_list(reach, folders.items[i]);
        seen += entries.count;
        for (size_t j = 0; j < entries.count; j++) {
            const struct os_entry *entry = entries.items[j];
            const char *path = reach_join(reach, folders.items[i], entry->name);
            if (!path)
                return;
            const char *below = path + strlen(real) + 1;
            if (S_ISDIR(entry->type) && depth < DEPTH_MAX && !path_in_git(entry->name) &&
                !sensitive_is_package_folder(entry->name) && is_open(reach, path))
                list_add(&folders, reach->arena, path);
            else if (S_ISREG(entry->type) && is_secret(reach, path, below) &&
                     !(tracked && git_names_include(tracked, below)))
                reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = path});
        }
    }
}
