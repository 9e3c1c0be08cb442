/* projects.h: the config's `projects`: which entry is a project's, and what it adds to a request.
 */
#ifndef ENGINE_REQUEST_PROJECTS_H
#define ENGINE_REQUEST_PROJECTS_H

#include "engine/request/request.h"

/* The folder that a key names, without links. NULL if it is gone, or memory ran out. */
const char *projects_folder(struct arena *arena, const char *key);

/* `*entry` is NULL if `root` has none. Refuses a key that is relative, and two keys for `root`. */
MUST_CHECK enum subtx_status projects_find(const cJSON *projects, const char *root,
                                           const cJSON **entry, struct subtx_error *err);

/* Puts the settings that only a project can have under the flags that the request has already. */
MUST_CHECK enum subtx_status projects_fill_request(const cJSON *entry, struct request *request,
                                                   struct subtx_error *err);
/* Whether this verify command is the config's, and not also a flag's. */
bool projects_gave_verify(const struct request *request, const char *command);
/*
 * Takes back the settings that do not suit the work, once its kind and scope are known: nothing
 * that is configured keeps work that only reads, or an undo, from ending well at once.
 */
MUST_CHECK enum subtx_status projects_fit_request(struct request *request, struct subtx_error *err);

#endif
