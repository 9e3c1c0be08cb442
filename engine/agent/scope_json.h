/* scope_json.h: the `scope` object of tools and requests. Its paths are relative to the root. */
#ifndef ENGINE_AGENT_SCOPE_JSON_H
#define ENGINE_AGENT_SCOPE_JSON_H

#include "engine/json/value.h"
#include "journal/scope/scope.h"

/* The JSON Schema of that object. */
/* clang-format off */
#define SCOPE_SCHEMA                                                                           \
    "{\"type\":\"object\",\"description\":\"What may be changed. Each entry is a path, which " \
    "covers all under it, or a glob. An empty object is read-only.\",\"properties\":{"         \
    SCOPE_SCHEMA_LIST("all", "write and delete")                                               \
    SCOPE_SCHEMA_LIST("write", "create or change")                                             \
    SCOPE_SCHEMA_LIST("delete", "delete")                                                      \
    SCOPE_SCHEMA_LIST("protect", "never change, whatever else is allowed")                     \
    SCOPE_SCHEMA_LIST("hide", "not even read")                                                 \
    "\"move\":{\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"             \
    "\"source\":{\"type\":\"string\"},\"destination\":{\"type\":\"string\"}},"                 \
    "\"required\":[\"source\",\"destination\"]}}}}"
/* clang-format on */
#define SCOPE_SCHEMA_LIST(key, meaning)                                                          \
    "\"" key "\":{\"type\":\"array\",\"items\":{\"type\":\"string\"},\"description\":\"" meaning \
    "\"},"

/* `root` is absolute, so that absolute paths inside it are accepted. The caller frees the scope. */
MUST_CHECK enum subtx_status scope_from_json(const cJSON *object, const char *root,
                                             struct subtx_scope **scope, struct subtx_error *err);
/* A NULL `scope` gives null. */
void scope_add_json(cJSON *parent, const char *key, const struct subtx_scope *scope);

/* Whether any rule allows a change, as opposed to protecting or hiding. */
bool scope_grants_anything(const struct subtx_scope *scope);

#endif
