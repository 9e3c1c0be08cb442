#include "journal/publish/temporaries.h"

#include "journal/base/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct temporary temporary_of(const char *nonce, size_t step_index)
{
    struct temporary temporary;
    snprintf(temporary.name, sizeof temporary.name, PATH_TEMPORARY_PREFIX "%.32s-%zu", nonce,
             step_index);
    return temporary;
}

struct temporary temporary_beside(const struct temporary *temporary, const char *suffix)
{
    struct temporary other;
    snprintf(other.name, sizeof other.name, "%.70s.%.8s", temporary->name, suffix);
    return other;
}

static struct bytes without_suffix(const char *name)
{
    return (struct bytes){name, 1 + strcspn(name + 1, ".")};
}

static bool is_out_of_reach(int rc)
{
    return os_is_missing(rc) || rc == -EACCES || rc == -EPERM || rc == -ENAMETOOLONG;
}

enum subtx_status temporaries_search(const struct tree *tree, const char *nonce,
                                     struct arena *arena, struct map *paths,
                                     struct subtx_error *err)
{
    AUTO(arena_release) struct arena walk = {0};
    struct list folders = {0};
    list_add(&folders, &walk, "");
    while (folders.count > 0) {
        const char *folder = folders.items[--folders.count];
        AUTO(arena_release) struct arena scratch = {0};
        struct list entries = {0};
        int rc = tree_list(tree, folder, &scratch, &entries);
        if (rc < 0 && !is_out_of_reach(rc))
            return error_io(err, rc, "list", folder[0] ? folder : ".");
        for (size_t i = 0; i < entries.count; i++) {
            const struct os_entry *entry = entries.items[i];
            if (path_is_temporary(entry->name) && strstr(entry->name, nonce))
                map_put(paths, arena, without_suffix(entry->name),
                        path_join(arena, folder, entry->name));
            else if (S_ISDIR(entry->type) && !path_in_git(entry->name))
                list_add(&folders, &walk, path_join(&walk, folder, entry->name));
        }
    }
    return walk.failed || arena->failed ? error_memory(err) : SUBTX_OK;
}
