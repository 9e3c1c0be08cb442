#include "engine/hooks/places.h"

#include "journal/git/git.h"
#include "journal/interface/project.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    LINKS_MAX = 40,
};

static const char *parent_of(struct arena *arena, const char *path)
{
    return arena_bytes(arena, path_parent(bytes_of(path)));
}

/* While the walk lasts, "/" is written "". */
const char *places_resolve(struct arena *arena, const char *folder, const char *path,
                           enum follow follow)
{
    const char *reached = "";
    const char *rest = *path == '/' ? path : arena_format(arena, "%s/%s", folder, path);
    for (int links = 0; reached && rest && *(rest += strspn(rest, "/"));) {
        struct bytes name = {rest, strcspn(rest, "/")};
        rest += name.size;
        if (bytes_equal(name, bytes_of(".")))
            continue;
        if (bytes_equal(name, bytes_of(".."))) {
            reached = parent_of(arena, reached);
            continue;
        }
        const char *next = arena_format(arena, "%s/%.*s", reached, (int)name.size, name.data);
        AUTO(buffer_release) struct buffer link = {0};
        if (!next || (!*rest && follow == FOLLOW_PARENTS) ||
            os_read_link(AT_FDCWD, next, &link) < 0) {
            reached = next;
            continue;
        }
        if (++links > LINKS_MAX)
            return NULL;
        reached = *buffer_text(&link) == '/' ? "" : reached;
        rest = arena_format(arena, "%s%s", buffer_text(&link), rest);
    }
    return !rest || !reached ? NULL : *reached ? reached : "/";
}

static bool may_be_project(struct arena *arena, const char *root)
{
    struct subtx_error ignored;
    AUTO_FREE char *stores = NULL;
    if (!root || strlen(root) <= 1 || journal_home(NULL, &stores, &ignored) != SUBTX_OK)
        return false;
    const char *others[] = {os_variable("HOME"), stores, "/tmp", "/var/tmp"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const char *other = others[i] ? places_resolve(arena, "/", others[i], FOLLOW_ALL) : NULL;
        if (other && path_within(other, root))
            return false;
    }
    return true;
}

const char *places_project(struct arena *arena, const char *folder, const char *fallback)
{
    struct repository repository = repository_around(arena, folder);
    if (repository.git_folder && may_be_project(arena, repository.top))
        return repository.top;
    return may_be_project(arena, fallback) ? fallback : NULL;
}

const char *places_project_of_file(struct arena *arena, const char *path, const char *own)
{
    const char *folder = parent_of(arena, path);
    while (folder && *folder && access(folder, F_OK) != 0)
        folder = parent_of(arena, folder);
    if (!folder || !*folder || path_in_git(path))
        return NULL;
    struct repository repository = repository_around(arena, folder);
    bool is_linked = repository.git_folder && repository.common_folder &&
                     strcmp(repository.git_folder, repository.common_folder) != 0;
    if (own && path_within(folder, own) && !(is_linked && path_within(repository.top, own)))
        return own;
    return repository.git_folder && may_be_project(arena, repository.top) ? repository.top : NULL;
}
