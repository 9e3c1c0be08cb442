/*
 * verb.h: one thing that subtx can be asked to do, described once for every front.
 *
 * To add a verb, create engine/verbs/NAME.c and define `const struct verb verb_NAME` in it. With a
 * `name` it is a command, in help, the man page and the completions too; with a `tool.name` it is
 * an MCP tool; with a `route.method` it is in the HTTP API. A front turns its input into one object
 * of arguments, as `parameters` describe them, calls the verb, and prints the value that it gets.
 */
#ifndef ENGINE_VERBS_COMMON_VERB_H
#define ENGINE_VERBS_COMMON_VERB_H

#include "engine/request/config.h"
#include "engine/request/result.h"
#include "engine/scheduler/scheduler.h"

/* Holds the token of the HTTP API, which no worker may inherit. */
#define ACCESS_TOKEN_VARIABLE "SUBTX_TOKEN"

enum front {
    FRONT_COMMAND_LINE,
    FRONT_MCP,
    FRONT_HTTP,
};

/* One use of a verb. What a front does not offer is zero. */
struct call {
    enum front front;
    const cJSON *arguments;        /* by the parameters' keys; read them with lenient look-ups */
    const struct request *project; /* the root, and the flags of the command or of the server */
    struct arena *arena;           /* lasts until the result is printed */
    int64_t deadline_ms;           /* monotonic; a wait must end by then */

    /* The command line. */
    const struct config *config;
    bool in_words; /* no --json: a handler may print as it goes, and then gives no value */
    bool quiet;
    /* From then on the stop signals request `cancel`, instead of ending the process. */
    enum subtx_status (*catch_signals)(struct subtx_cancel **cancel, struct subtx_error *err);

    /* MCP. The caller is a model, so see withheld.h. */
    /* Whether a message may go to the live run with this whole id. NULL if one always may. */
    bool (*may_steer)(const void *context, const char *id);

    /* HTTP, which gives no `project`. */
    const cJSON *body;
    struct scheduler *scheduler;
    scheduler_listener *reply_later; /* for a handler that starts a run, and gives no value */

    void *context; /* for the front's functions above */
};

enum verb_group {
    GROUP_WORK,
    GROUP_HISTORY,
    GROUP_BACKGROUND,
    GROUP_SERVERS,
    GROUP_SETUP,
    GROUP_HIDDEN, /* for subtx's own use, such as workers */
};

enum verb_effect {
    EFFECT_REPLACES, /* or removes, even if history can bring it back */
    EFFECT_ADDS,
    EFFECT_READS,
};

enum verb_reach {
    REACH_LOCAL,
    REACH_RUNS_COMMANDS, /* which have the network under --net */
    REACH_ASKS_MODEL,
};

/* What a verb does to work that outlives one call, which its argument `id` names. */
enum verb_role {
    ROLE_NONE,
    ROLE_BEGINS,
    ROLE_JOINS, /* an open transaction, if there is an `id` */
    ROLE_COMMITS,
    ROLE_ROLLS_BACK,
    ROLE_WAITS,
    ROLE_STOPS,
};

enum {
    VERB_FLAG_GROUPS_MAX = 8,
    VERB_EXAMPLES_MAX = 6,
};

struct verb {
    const struct flag *parameters; /* may be NULL */
    enum verb_effect effect;
    enum verb_role role;

    /*
     * A verb has one of these three. `prepare` is for a transaction: it completes the request, and
     * the front runs that, in its own process or in a worker. It must not wait or look at the
     * project. `handle` does the work itself and fills an empty result; MCP forks for it.
     */
    enum subtx_status (*prepare)(const struct call *call, struct request *request,
                                 struct subtx_error *err);
    enum subtx_status (*handle)(struct call *call, struct result *result, struct subtx_error *err);
    const struct verb *const *subcommands; /* NULL-terminated */
    /* Prints what `handle` gave, for a person. */
    void (*show)(const struct call *call, const cJSON *value);

    /* As a command. */
    const char *name;
    enum verb_group group;
    int order;               /* within the group */
    const char *synopsis;    /* what follows the name */
    const char *summary;     /* one short line */
    const char *description; /* paragraphs, which are wrapped; may be NULL */
    const char *examples[VERB_EXAMPLES_MAX];
    const struct flag_group *request_flags[VERB_FLAG_GROUPS_MAX]; /* they fill `project` */
    bool stores_flags;   /* for later, when the config's defaults join them; so they do not now */
    bool skips_config;   /* it runs even if the config file is broken */
    bool has_no_project; /* nor a config; it runs even if the current folder is gone */
    bool is_hook;        /* a refusal exits with 1, since agents take 2 as a veto of their call */
    bool pages;          /* on a terminal, its words go through the pager */

    struct {
        const char *name;
        int order;
        enum verb_reach reach;
        const char *description; /* for a model */
        bool tells_state;        /* its exit status is the project's, and no failure of the call */
    } tool;

    /* Only for a verb that has `handle`. */
    struct {
        const char *method;
        const char *path; /* a part named ID is the argument `id` */
        bool has_body;
        bool replies_later;
    } route;
};

/* How long a call may wait: its argument `timeout`, but never more than `most_ms`. */
int64_t arguments_wait_ms(const cJSON *arguments, int64_t most_ms);

static inline bool argument_is_true(const struct call *call, const char *key)
{
    return cJSON_IsTrue(json_member(call->arguments, key));
}

/* NULL if it is absent. */
static inline const char *argument_text(const struct call *call, const char *key)
{
    return json_string(call->arguments, key);
}

/* The same as a copy, for a request that outlives the call. A failure shows in its arena. */
const char *argument_copy(const struct call *call, const char *key, struct request *request);

/* Calls the verb's `prepare`, and fails if such a copy has: a lost id would mean the latest work.
 */
MUST_CHECK enum subtx_status verb_prepare(const struct verb *verb, const struct call *call,
                                          struct request *request, struct subtx_error *err);

#endif
