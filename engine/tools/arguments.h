/* arguments.h: a tool's parameters as one table, which gives both its schema and its checks. */
#ifndef ENGINE_TOOLS_ARGUMENTS_H
#define ENGINE_TOOLS_ARGUMENTS_H

#include "engine/json/json.h"
#include "journal/base/hash.h"

enum boolean {
    BOOLEAN_ABSENT,
    BOOLEAN_FALSE,
    BOOLEAN_TRUE,
};

/* The arguments of every tool. What was not given is zero. */
struct arguments {
    const char *path; /* also a move's source */
    const char *destination;
    const char *glob;
    const char *pattern;
    const char *content;
    const char *content_base64;
    const char *old;
    const char *new;
    const char *encoding;
    struct hash if_hash;
    int64_t offset;
    int64_t limit;
    int64_t context;
    enum boolean executable;
    enum boolean all;
    enum boolean recursive;
    enum boolean files_only;
};

enum parameter_kind {
    PARAMETER_TEXT,
    PARAMETER_WORD, /* text that says nothing when empty: then it is absent, or refused */
    PARAMETER_PATH, /* such a word, which may be quoted (engine/text/name.h) */
    PARAMETER_HASH,
    PARAMETER_COUNT,  /* from 1 */
    PARAMETER_AMOUNT, /* from 0 */
    PARAMETER_BOOLEAN,
};

/* A table of these ends with one that has no name. */
struct parameter {
    const char *name;
    size_t field; /* its offset in struct arguments */
    enum parameter_kind kind;
    enum json_need need;
    const char *description;
};

#define PARAMETER(name, kind, need, description)                                            \
    {                                                                                       \
#name, offsetof(struct arguments, name), PARAMETER_##kind, JSON_##need, description \
    }
#define ENCODING_PARAMETER              \
    PARAMETER(encoding, WORD, OPTIONAL, \
              "Only for text that is not UTF-8 and has no mark, such as shift_jis")
#define IF_HASH_PARAMETER \
    PARAMETER(if_hash, HASH, OPTIONAL, "Fail unless the file has this hash. Rarely needed.")

/* Strings are borrowed from `object` or live in `arena`. */
MUST_CHECK enum subtx_status arguments_parse(const char *tool, const struct parameter *parameters,
                                             const cJSON *object, struct arena *arena,
                                             struct arguments *arguments, struct subtx_error *err);
/* For the caller to delete. See json_is_whole(). */
cJSON *arguments_schema(const struct parameter *parameters);

#endif
