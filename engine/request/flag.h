/*
 * flag.h: a setting described once, for the command line, for help, for MCP and for JSON.
 *
 * A table of flags ends with one that has no name. A request's flag fills one field of a struct,
 * whose zero means "not given"; a verb's parameter fills a member of the object of its arguments.
 * Its JSON key is its name with `_` for `-`.
 */
#ifndef ENGINE_REQUEST_FLAG_H
#define ENGINE_REQUEST_FLAG_H

#include "engine/json/value.h"

enum flag_type {
    FLAG_SWITCH,  /* bool */
    FLAG_TEXT,    /* const char * */
    FLAG_CHOICE,  /* const char *: one of the words in `value`, which `|` separates */
    FLAG_FILE,    /* const char *, made absolute */
    FLAG_COUNT,   /* uint64_t, from 1 to `maximum` */
    FLAG_SECONDS, /* uint64_t, in milliseconds; fractions are accepted */
    FLAG_SIZE,    /* uint64_t, in bytes, from 1M; K, M, G and T are powers of 1024 */
    FLAG_OBJECT,  /* only for parameters, like the next */
    FLAG_ARRAY,
    FLAG_TEXTS,    /* struct list; it and those below may be repeated */
    FLAG_FILES,    /* struct list, made absolute */
    FLAG_PATTERNS, /* struct list, made relative to the root */
    FLAG_RULE,     /* struct subtx_scope *, which is made if NULL; not part of the JSON */
    FLAG_MOVE,     /* likewise, and takes two values */
};

/* On the command line. Words go to the places in order; those after `--` go to a list first. */
enum flag_place {
    PLACE_NAMED, /* --NAME, if it has `help` */
    PLACE_REQUIRED,
    PLACE_OPTIONAL,
};

struct flag {
    const char *name; /* without the dashes */
    enum flag_type type;
    size_t offset;
    const char *value; /* its placeholder in help; NULL for a switch */
    const char *help;
    uint64_t maximum; /* 0 for INT32_MAX */
    bool allows_zero;
    enum subtx_rule rule;
    bool configurable; /* config.json may give its default */
    bool per_project;  /* only an entry of its `projects` may */
    enum flag_place place;
    const char *tool_help;             /* NULL unless MCP offers it; "" if its name says all */
    bool required;                     /* by MCP */
    void (*add_schema)(cJSON *schema); /* what is inside an object or an array; may be NULL */
    const char *key;                   /* in JSON, if that is not made from its name */
    /* Refuses a bad text for a request's flag, which `label` names. May be NULL. */
    enum subtx_status (*check)(const char *label, const char *text, struct subtx_error *err);
};

/* The first five fields, so that any others can follow by name. */
#define FLAG(flag_name, flag_type, holder, field, placeholder, text)             \
    .name = (flag_name), .type = (flag_type), .offset = offsetof(holder, field), \
    .value = (placeholder), .help = (text)

struct flag_group {
    const char *title;
    const struct flag *flags;
};

struct flag_context {
    struct arena *arena; /* for what is stored */
    const char *root;    /* absolute; needed only for paths and patterns, like `folder` */
    const char *folder;
};

size_t flag_value_count(const struct flag *flag);
bool flag_is_set(const struct flag *flag, const void *holder);

struct flag_key {
    char text[48];
};

struct flag_key flag_key(const struct flag *flag);

/* Stores the words that followed the flag. An error names the flag and what it takes. */
MUST_CHECK enum subtx_status flag_set(const struct flag *flag, const char *const *values,
                                      const struct flag_context *context, void *holder,
                                      struct subtx_error *err);

/* Adds the flag's member to the object, if it is set. */
void flag_add_json(cJSON *object, const struct flag *flag, const void *holder);
/* Reads the flag's member, if it is there. Paths and patterns are taken as they are. */
MUST_CHECK enum subtx_status flag_read_json(const struct flag *flag, const cJSON *object,
                                            struct arena *arena, void *holder,
                                            struct subtx_error *err);

/* Parameters. */

/* Adds a word of the command line, which is NULL for a switch. It keeps every byte. */
MUST_CHECK enum subtx_status flag_add_word(const struct flag *flag, const char *word,
                                           cJSON *arguments, struct subtx_error *err);
/*
 * Refuses an argument that MCP does not offer, a missing one and a value of the wrong type.
 * `arguments` may be NULL. It does not look inside an object or an array.
 */
MUST_CHECK enum subtx_status flags_check_arguments(const struct flag *flags, const cJSON *arguments,
                                                   struct subtx_error *err);

#endif
