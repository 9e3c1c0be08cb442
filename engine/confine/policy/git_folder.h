/* git_folder.h: the policy for the repository's own files, wherever they are. */
#ifndef ENGINE_CONFINE_POLICY_GIT_FOLDER_H
#define ENGINE_CONFINE_POLICY_GIT_FOLDER_H

#include "engine/confine/policy/reach.h"
#include "journal/git/git.h"

/* The repository that holds the project at `root`; all NULL if there is none. */
struct repository git_folder_find(struct arena *arena, const char *root);

/*
 * Lets them be found, read-only, with what their settings name.
 * Returns the folders that hold them.
 */
struct list git_folder_add(const struct policy *policy, struct reach *reach);
/* Then, after all other rules: puts the private folders of git_private.h in their places. */
void git_folder_add_private(const struct policy *policy, struct reach *reach);

/* The top of the working tree, if the project is only one folder of it. Else NULL. */
const char *git_folder_outer_top(struct arena *arena, const char *root);
/* Lets git look past such a project, which is a mount of its own. Call it after all other rules. */
void git_folder_let_find(const struct policy *policy, struct reach *reach);

#endif
