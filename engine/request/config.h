/*
 * config.h: the user's settings, from $XDG_CONFIG_HOME/subtx/config.json.
 *
 * Flags come first, then the environment, then the project's entry in this file, then its top
 * level. Nothing is ever read from a project.
 * The members `history` and `channels` are sections: objects that their readers check.
 */
#ifndef ENGINE_REQUEST_CONFIG_H
#define ENGINE_REQUEST_CONFIG_H

#include "engine/request/request.h"

/* Zero is a config with no settings. */
struct config {
    char *path;         /* NULL if there is no home folder */
    cJSON *file;        /* NULL if there is none */
    const cJSON *entry; /* the project's, in its `projects`; or NULL */
    cJSON *json;        /* the file with that entry laid over its top level */
};

/* An absent file is no error. Release the config even after a failure. */
MUST_CHECK enum subtx_status config_load(const char *root, struct config *config,
                                         struct subtx_error *err);
void config_release(struct config *config);

/* NULL if it is absent. */
const cJSON *config_section(const struct config *config, const char *name);
/* Rewrites an error about a setting so that it names the file; passes SUBTX_OK through. */
MUST_CHECK enum subtx_status config_blame(const struct config *config, enum subtx_status status,
                                          struct subtx_error *err);

/*
 * Gives what the request leaves unset its value from the environment, else from the file.
 * Once the work is known, call projects_fit_request().
 */
MUST_CHECK enum subtx_status config_fill_request(const struct config *config,
                                                 struct request *request, struct subtx_error *err);

#endif
