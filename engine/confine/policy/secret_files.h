/* secret_files.h: secret files in folders beside the project that a command has to be able to read.
 */
#ifndef ENGINE_CONFINE_POLICY_SECRET_FILES_H
#define ENGINE_CONFINE_POLICY_SECRET_FILES_H

#include "engine/confine/policy/reach.h"
#include "journal/git/git.h"

/*
 * Masks the files under the folder `real` that would be hidden in a project, other than those in
 * `tracked`, which may be NULL. The search is for the usual case, and goes four folders deep and
 * through a few thousand entries, nearest first. It enters neither the project nor a masked folder.
 */
void secret_files_mask(struct reach *reach, const char *real, const struct git_names *tracked);

/*
 * Masks what the links with secret names in the project's top folder lead to, and such files as
 * `.env` in the folder above the project and in those beside it.
 */
void secret_files_mask_around(struct reach *reach, const char *root);

#endif
