/* project.h: which project a command line means. */
#ifndef ENGINE_CLI_PROJECT_H
#define ENGINE_CLI_PROJECT_H

#include "engine/request/request.h"

/*
 * Sets the request's `folder` to the current one, and its `root` to `given`, else to the nearest
 * folder upwards that has a repository (see repository_find_top()), else to the current one.
 */
MUST_CHECK enum subtx_status project_find(const char *given, struct request *request,
                                          struct subtx_error *err);

#endif
