/* git_paths.h: the paths at which a command finds a working tree, and what is shown to it. */
#ifndef ENGINE_CONFINE_GIT_GIT_PATHS_H
#define ENGINE_CONFINE_GIT_GIT_PATHS_H

#include "engine/confine/process/command.h"

/* Where a command finds the folder `top`, which holds the project or is in it; or NULL. */
const char *git_paths_tree(struct arena *arena, const struct confined_command *command,
                           const char *top);
/* What it finds in front of the real path of each thing that is shown to it. */
const char *git_paths_shown_under(const struct project_view *view);

#endif
