#include "engine/confine/policy/secret_files.h"

#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/os/file.h"

#include <fcntl.h>
#include <string.h>

enum {
    DEPTH_MAX = 4,
    NEIGHBOURS_MAX = 200,
    ENTRIES_MAX = 5000, /* the search is made for each command */
};

static bool is_secret(struct reach *reach, const char *path, const char *below)
{
    enum secrecy secrecy = sensitive_secrecy(below);
    if (secrecy == SECRET_NEVER || secrecy == SECRET_ALWAYS)
        return secrecy == SECRET_ALWAYS;
    const char *text = file_read(reach->arena, path, O_NOFOLLOW).data;
    return text && sensitive_holds_secret(secrecy, text);
}

static bool is_open(struct reach *reach, const char *folder)
{
    const struct reach_rule *around = reach_at(reach, folder);
    return !around || around->kind == REACH_READ;
}

void secret_files_mask(struct reach *reach, const char *real, const struct git_names *tracked)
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
        for (const struct reach_entry *entry = reach_list(reach, folders.items[i]); entry->path;
             entry++) {
            const char *path = entry->path;
            seen++;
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

/* Other names are left alone, since a toolchain may be among the neighbours, with its `go.env`. */
static void mask_dot_files(struct reach *reach, const char *folder, bool and_below)
{
    const struct reach_entry *first = reach_list(reach, is_open(reach, folder) ? folder : NULL);
    for (const struct reach_entry *entry = first; entry->path && entry - first < NEIGHBOURS_MAX;
         entry++) {
        if (S_ISDIR(entry->type) && and_below)
            mask_dot_files(reach, entry->path, false);
        else if (S_ISREG(entry->type) && entry->name[0] == '.' && is_open(reach, entry->path) &&
                 is_secret(reach, entry->path, entry->name) &&
                 !git_surely_tracks(repository_around(reach->arena, folder), entry->path))
            reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = entry->path});
    }
}

void secret_files_mask_around(struct reach *reach, const char *root)
{
    for (const struct reach_entry *entry = reach_list(reach, root); entry->path; entry++) {
        if (!S_ISLNK(entry->type) || sensitive_secrecy(entry->name) == SECRET_NEVER)
            continue;
        const char *real = reach_resolve(reach, entry->path);
        struct stat info;
        if (real && is_open(reach, real) && stat(real, &info) == 0 && S_ISREG(info.st_mode) &&
            !sensitive_is_example(path_name(real)) && is_secret(reach, real, entry->name))
            reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = real});
    }
    const char *above = arena_bytes(reach->arena, path_parent(bytes_of(root)));
    if (above && strlen(above) > 1)
        mask_dot_files(reach, above, true);
}
