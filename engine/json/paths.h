/* paths.h: file names in JSON output, in the form of engine/text/name.h so that no byte is lost. */
#ifndef ENGINE_JSON_PATHS_H
#define ENGINE_JSON_PATHS_H

#include "engine/json/writer.h"

/* NULL gives null. */
void json_put_path(struct buffer *out, const char *key, const char *path);
void json_put_paths(struct buffer *out, const char *key, struct subtx_list paths);

#endif
