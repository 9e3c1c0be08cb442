#include "engine/confine/policy/editable.h"

#include "journal/base/path.h"
#include "journal/os/file.h"

#include <fcntl.h>
#include <string.h>

/* A .pth file has a folder on each line. Setuptools' finder maps names to quoted packages. */
static void read_install(struct reach *reach, const char *file, const char *root,
                         struct buffer *folders)
{
    bool is_finder = reach_is_among("__editable__*_finder.py", path_name(file));
    if (!is_finder && !reach_is_among("*.pth", path_name(file)))
        return;
    const char *rest = file_read(reach->arena, file, O_NOFOLLOW).data;
    if (is_finder && rest) {
        const char *mapping = strstr(rest, "\nMAPPING");
        rest = mapping ? reach_next(reach, &mapping, '\n') : NULL;
    }
    for (const char *path; (path = reach_next(reach, &rest, is_finder ? '\'' : '\n'));) {
        struct bytes folder = is_finder ? path_parent(bytes_of(path)) : bytes_of(path);
        if (path_within(path, root) && !strchr(path, ':'))
            buffer_printf(folders, ":%.*s", (int)folder.size, folder.data);
    }
}

void editable_find(struct reach *reach, const char *prefix, const char *root,
                   struct buffer *folders)
{
    const struct reach_entry *version = reach_list(reach, reach_join(reach, prefix, "lib"));
    for (; version->path; version++) {
        const char *packages = reach_join(reach, version->path, "site-packages");
        for (const struct reach_entry *entry = reach_list(reach, packages); entry->path; entry++)
            if (entry->type == S_IFREG)
                read_install(reach, entry->path, root, folders);
    }
}
