/*
 * request.h: one piece of work, as every front describes it. runner.h runs it.
 *
 * Zero is an empty request, and zero is the default in each field. Strings are the arena's, or
 * outlive the request. To add a setting, add a field here and a row to a table in request.c.
 */
#ifndef ENGINE_REQUEST_REQUEST_H
#define ENGINE_REQUEST_REQUEST_H

#include "engine/request/flag.h"
#include "engine/secrets/redactor.h"

#include <subtx/engine.h>

struct selection;

enum request_kind {
    REQUEST_RUN,
    REQUEST_APPLY,
    REQUEST_EXEC,
    REQUEST_UNDO,
    REQUEST_REDO,
    REQUEST_BEGIN, /* no work of its own: the transaction stays open for runner_call() */
    REQUEST_ACCEPT,
};

struct request {
    struct arena arena;
    enum request_kind kind;
    const char *root;   /* absolute, without links; required */
    const char *folder; /* likewise: where the caller stood. NULL for the root. */
    const char *description;
    bool for_model; /* a model, such as a parent over MCP, made it and will see its result */

    /* The work, by kind. */
    const char *instruction;
    struct list messages;  /* what was added to the instruction at each resuming */
    cJSON *changes;        /* owned: the array of calls */
    struct list arguments; /* the command and its arguments */
    const char *target; /* the transaction to undo, redo, accept or resume; NULL for the default */
    struct list paths; /* of its work, as in a selection (journal/interface/parts.h); none is all */
    const char *inferred;              /* of an undo: "take", "leave" or NULL */
    const struct selection *selection; /* to accept, in their place; not part of the JSON */
    const char *in;                    /* the waiting draft that an exec runs on */

    struct subtx_scope *scope;   /* owned */
    struct subtx_scope *ceiling; /* owned: a server's scope, which must allow it too */

    /* The transaction. */
    bool dry_run;
    bool review;            /* the work waits, instead of landing */
    bool configured_review; /* only the config said so */
    bool live;
    const char *on_conflict;
    uint64_t wait_claims_ms;
    uint64_t timeout_ms;
    const char *events;
    const char *invocation;
    uint64_t history_days;
    uint64_t history_bytes;

    /* Commands. */
    struct list verify;            /* all must pass */
    struct list configured_verify; /* those of them that only the config gave */
    bool no_verify;
    uint64_t command_timeout_ms;
    uint64_t max_memory_bytes;
    uint64_t max_processes;
    struct list allow_hosts; /* `net` overrides it */
    bool has_host_flag;      /* not only the config named hosts, so no `net` is inherited */
    const char *sandbox;     /* NULL is "auto" */
    bool net;
    struct list env;
    struct list expose;
    struct list share;
    struct list scratch;
    const char *ok_exit; /* of an exec: see request_accepts_exit() */

    /* The child. */
    const char *model;
    const char *base_url;
    const char *key_env;
    struct list key_variables; /* `key_env`, and the config's even where it does not apply */
    const char *effort;
    const char *system;
    uint64_t max_steps;
    uint64_t max_tokens;
    uint64_t max_depth;
    uint64_t max_output_tokens;
    const char *max_output_field;
    uint64_t idle_timeout_ms;
    bool commands;

    /* For the front that starts the worker; the runner ignores them. */
    bool background;
    const char *name;
    const char *team;
    const char *session; /* the board session that a teammate shares with its parent */

    /* The worker writes the last line of --events itself, to add the notification. */
    bool defers_ended;
};

/* The flags that fill a request. */
extern const struct flag_group request_scope_flags;
extern const struct flag_group request_model_flags;
extern const struct flag_group request_transaction_flags;
extern const struct flag_group request_command_flags;
extern const struct flag_group request_exec_flags;
extern const struct flag_group request_background_flags;
extern const struct flag_group request_teammate_flags;
/* All of those, then NULL. */
extern const struct flag_group *const request_flag_groups[];

void request_release(struct request *request);
/* "run", "apply" and so on. */
const char *request_kind_name(enum request_kind kind);
/* Whether it is a run that goes on from its `target`; see resumption.h. */
bool request_resumes(const struct request *request);
/* Whether a model is in the transaction: a child, or a parent over MCP. */
bool request_has_model(const struct request *request);
/* Whether its commands can reach any host. */
bool request_has_network(const struct request *request);
/* Whether what its tools and commands read can leave the machine: by a model, or by the network. */
bool request_can_leak(const struct request *request);
/* Whether it could leave a change in the project, if it joins no open transaction. */
bool request_may_change(const struct request *request);
/* Whether `on_conflict` is this word. */
bool request_on_conflict_is(const struct request *request, const char *word);
/* Turns off a `live` that is only a default, of a config or a server, if it needs a draft. */
void request_prefer_draft(struct request *request);
/* Whether an exec commits after this exit status. SUBTX_INVALID if `ok_exit` is malformed. */
MUST_CHECK enum subtx_status request_accepts_exit(const struct request *request, int exit_code,
                                                  bool *accepts, struct subtx_error *err);
/* Adds the model's keys, and the secret variables that it lets through. */
void request_add_secrets(const struct request *request, struct redactor *redactor);
/* Appends one short line, with those blanked, for history, for recovery's questions and for `ps`.
 */
void request_describe(const struct request *request, struct buffer *line);

MUST_CHECK enum subtx_status request_open_provider(const struct request *request,
                                                   struct subtx_provider **provider,
                                                   struct subtx_error *err);
/* The request's project, with its history settings. `flags` are subtx_journal_flags. */
MUST_CHECK enum subtx_status request_open_journal(const struct request *request, uint64_t flags,
                                                  struct subtx_journal **journal,
                                                  struct subtx_error *err);

/* The form in which a worker gets its request, with every byte of every string. */
cJSON *request_json(const struct request *request);
/* These fill an empty request, which is to be released even after a failure. */
MUST_CHECK enum subtx_status request_from_json(const cJSON *object, struct request *request,
                                               struct subtx_error *err);
/* `terms` is that form as text, which was stored when the project may have been elsewhere. */
MUST_CHECK enum subtx_status request_from_terms(const char *terms, const char *root,
                                                struct request *request, struct subtx_error *err);
MUST_CHECK enum subtx_status request_copy(const struct request *original, struct request *copy,
                                          struct subtx_error *err);

#endif
