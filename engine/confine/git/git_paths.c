#include "engine/confine/git/git_paths.h"

#include "engine/confine/policy/reach.h"
#include "journal/base/path.h"

#include <string.h>

const char *git_paths_shown_under(const struct project_view *view)
{
    return view->kind == VIEW_MIRROR ? "" : REACH_SHOWN;
}

const char *git_paths_tree(struct arena *arena, const struct confined_command *command,
                           const char *top)
{
    const char *root = command->policy.root;
    const char *mirror = command->view.mirror;
    if (!top || command->view.kind != VIEW_MIRROR)
        return top;
    if (path_within(top, root))
        return arena_format(arena, "%s%s", mirror, top + strlen(root));
    /* The mirror of a repository's subfolder has the same path below a top of its own. */
    const char *below = root + strlen(top);
    size_t size = strlen(mirror) > strlen(below) ? strlen(mirror) - strlen(below) : 0;
    return strcmp(mirror + size, below) == 0 ? arena_bytes(arena, (struct bytes){mirror, size})
                                             : NULL;
}
