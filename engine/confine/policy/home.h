/* home.h: the policy for home folders: which parts can be read, and which take writes. */
#ifndef ENGINE_CONFINE_POLICY_HOME_H
#define ENGINE_CONFINE_POLICY_HOME_H

#include "engine/confine/policy/reach.h"

/* The user's home folders, without links: $HOME first, and that in the password file. */
struct list home_find(struct reach *reach);
/* Where the environment has stores kept, without links; NULL if nothing is there. */
const char *home_stores(struct reach *reach);
/* Whether the variable names a folder like those in a home folder, as CARGO_HOME does. */
bool home_is_folder_variable(const char *name);

/* Makes them read-only, or empty but for toolchains, and lets caches be written. */
void home_add(const struct policy *policy, const struct list *homes, struct reach *reach);
/* Empties the usual places of credentials, wherever their links lead. */
void home_mask_credentials(const struct policy *policy, const struct list *homes,
                           struct reach *reach);

#endif
