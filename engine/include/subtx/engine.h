/*
 * subtx/engine.h: running a bounded child agent.
 *
 * A child is a private conversation with a model. It asks a provider for a turn, hands the turn's
 * calls to a dispatcher in order, and repeats until a reply has no calls or a cap is reached. The
 * child has no authority of its own: it can do what its dispatcher does, and nothing else. A child
 * with tools is also offered `give_up`, which ends it, unless one of them has that name.
 *
 * To let a child change files, begin a transaction (subtx/journal.h), open the file dispatcher
 * over it, run the child, and commit only if its reason is SUBTX_REASON_COMPLETED.
 *
 * The conventions of subtx/journal.h apply, and text is UTF-8.
 *
 * Callbacks  They run on the thread that called subtx_child_run(), and must return to it: no
 *            longjmp and no C++ exception. They may run another child, but neither run nor free
 *            their own. What they are given is valid until they return.
 * Threads    A child, an opened provider and an opened dispatcher each belong to one thread at a
 *            time; children that share none of them may run side by side. A subtx_cancel is for
 *            sharing. Environment variables are read, so do not change them meanwhile.
 * Structs    subtx_tool, subtx_call and the lists (`items` and `count`) never grow, so callers may
 *            make their own. A provider that wraps another passes on the very prompt it was given.
 */
#ifndef SUBTX_ENGINE_H
#define SUBTX_ENGINE_H

#include <subtx/journal.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Cancellation */

struct subtx_cancel;

SUBTX_API enum subtx_status subtx_cancel_new(struct subtx_cancel **cancel, struct subtx_error *err);
/* Only once no thread, signal handler or running child can still use it. */
SUBTX_API void subtx_cancel_free(struct subtx_cancel *cancel);
/* Safe from any thread and in a signal handler. It cannot be taken back. */
SUBTX_API void subtx_cancel_request(struct subtx_cancel *cancel);
/* False for NULL. */
SUBTX_API bool subtx_cancel_requested(const struct subtx_cancel *cancel);
/* A descriptor for poll(), readable for good once cancelled; -1 for NULL. Do not read it. */
SUBTX_API int subtx_cancel_fd(const struct subtx_cancel *cancel);

/* Tools */

struct subtx_tool {
    const char *name;
    const char *description;
    const char *schema; /* a JSON Schema of the arguments, as text */
};

struct subtx_tools {
    const struct subtx_tool *const *items;
    size_t count;
};

struct subtx_call {
    const char *id;
    const char *name;      /* as the model gave it: it may be no tool's */
    const char *arguments; /* JSON text, as the model gave it */
};

struct subtx_calls {
    const struct subtx_call *const *items;
    size_t count;
};

enum subtx_verdict {
    SUBTX_CALL_DONE = 0,
    SUBTX_CALL_REFUSED = 1, /* the answer goes to the model as an error, and the child goes on */
    SUBTX_CALL_DENIED = 2,  /* the answer says why, and the child ends */
};

/* What a call returns to the model. It is made valid UTF-8, and cut with a notice past 64 KiB. */
struct subtx_answer;

SUBTX_API void subtx_answer_add(struct subtx_answer *answer, const char *text, size_t size);

struct subtx_dispatcher {
    size_t size;
    struct subtx_tools tools; /* what the model is offered; it must not change during a run */
    /* A long call should watch the task's `cancel`: the child stops only between calls. */
    enum subtx_verdict (*call)(void *context, const struct subtx_call *call,
                               struct subtx_answer *answer);
    void (*close)(void *context); /* optional */
    void *context;
    const char *guidance; /* optional: joins the system prompt, to say what the tools may do */
};

/*
 * The file tools (read, list, search, write, edit, delete, move, mkdir) over `transaction`, which
 * must outlive the dispatcher. Its guidance gives the scope and the project's AGENTS.md. To add
 * tools, write a dispatcher that passes on the calls that are not its own, with their `answer`.
 */
SUBTX_API enum subtx_status subtx_dispatcher_open(struct subtx_transaction *transaction,
                                                  struct subtx_dispatcher **dispatcher,
                                                  struct subtx_error *err);
/* Calls its `close`, which frees an opened one. A child never closes what it is given. */
SUBTX_API void subtx_dispatcher_close(struct subtx_dispatcher *dispatcher);

/* Providers */

/* Later releases add a role only for callers that ask for it. */
enum subtx_role {
    SUBTX_ROLE_USER = 0,
    SUBTX_ROLE_ASSISTANT = 1,
    SUBTX_ROLE_TOOL = 2,
};

/*
 * Each call of an assistant message is followed by one tool message, in order. User messages may
 * follow tool messages and one another.
 */
struct subtx_message {
    enum subtx_role role;
    const char *text;         /* never NULL */
    struct subtx_calls calls; /* assistant; each one's arguments are a valid JSON object */
    const char *native;       /* assistant: see subtx_turn_set_native(); or NULL */
    const char *call_id;      /* tool */
    bool is_error;            /* tool */
};

struct subtx_messages {
    const struct subtx_message *const *items;
    size_t count;
};

struct subtx_prompt {
    const char *system;
    struct subtx_messages messages; /* only ever appended to, so prefixes can be cached */
    struct subtx_tools tools;
    int64_t deadline_ms;               /* on CLOCK_MONOTONIC; 0 for none */
    const struct subtx_cancel *cancel; /* may be NULL */
};

enum subtx_stop {
    SUBTX_STOP_CUT = 0,     /* the default: the turn did not end, so nothing in it is used */
    SUBTX_STOP_END = 1,     /* it ended cleanly, with or without calls */
    SUBTX_STOP_LENGTH = 2,  /* the output limit or the context window stopped it */
    SUBTX_STOP_REFUSAL = 3, /* the model or a filter declined */
    SUBTX_STOP_PAUSE = 4,   /* the model asks to be sent its own turn, to go on from there */
};

/* The model's reply, for a provider to fill. All is copied; lack of memory fails the turn. */
struct subtx_turn;

SUBTX_API void subtx_turn_add_text(struct subtx_turn *turn, const char *text, size_t size);
/* A missing or empty id is made up. Missing or empty arguments mean `{}`. */
SUBTX_API void subtx_turn_add_call(struct subtx_turn *turn, const struct subtx_call *call);
/* Text of the provider's own, such as reasoning blocks, which comes back with this message. */
SUBTX_API void subtx_turn_set_native(struct subtx_turn *turn, const char *native);
/* It counts even if the turn fails. */
SUBTX_API void subtx_turn_set_usage(struct subtx_turn *turn, uint64_t input_tokens,
                                    uint64_t output_tokens);
SUBTX_API void subtx_turn_set_stop(struct subtx_turn *turn, enum subtx_stop stop);

struct subtx_provider {
    size_t size;
    /*
     * One step, retries included: fill `turn`, ending with subtx_turn_set_stop(). Return
     * SUBTX_CANCELLED or SUBTX_TIMEOUT when the prompt says so. `err` comes filled with a general
     * SUBTX_PROVIDER error, so after any other failure it is enough to write its `message`.
     */
    enum subtx_status (*complete)(void *context, const struct subtx_prompt *prompt,
                                  struct subtx_turn *turn, struct subtx_error *err);
    void (*close)(void *context); /* optional */
    void *context;
};

struct subtx_provider_options {
    size_t size;
    /* PROTOCOL/NAME, where PROTOCOL is openai, openai-responses, anthropic or script; required. */
    const char *model;
    const char *base_url; /* else from the environment; a server named here needs no key */
    const char *key;      /* else from `key_env` */
    const char *effort;
    uint64_t max_output_tokens;   /* per turn */
    const char *max_output_field; /* its name in requests, for servers that know only another */
    uint64_t idle_timeout_ms;     /* how long a server may stay silent */
    /*
     * The variable that holds the key. Without it and `key`, the vendor's usual variable serves,
     * but only for the vendor's own server or the one in its *_BASE_URL variable.
     */
    const char *key_env;
};

/*
 * Checks the options and the key, and connects to nothing yet. The protocols that use HTTP load
 * libcurl; ignore SIGPIPE in a program that uses them.
 */
SUBTX_API enum subtx_status subtx_provider_open(const struct subtx_provider_options *options,
                                                struct subtx_provider **provider,
                                                struct subtx_error *err);
/* Calls its `close`, which frees an opened one. Free its children first. */
SUBTX_API void subtx_provider_close(struct subtx_provider *provider);

/* Children */

/* Later releases may add reasons: only the first means that the work is done. */
enum subtx_reason {
    SUBTX_REASON_COMPLETED = 0,
    SUBTX_REASON_STEP_CAP = 1,
    SUBTX_REASON_CANCELLED = 2,
    SUBTX_REASON_FAILED = 3,
    SUBTX_REASON_TIMEOUT = 4,
    SUBTX_REASON_TOKEN_CAP = 5,
    SUBTX_REASON_DENIED = 6,
    SUBTX_REASON_VERIFY_FAILED = 7,
    SUBTX_REASON_GAVE_UP = 8, /* the model called `give_up`, and the reply is its reason */
};

/* Such as "step_cap": fit for subtx_transaction_rollback(). */
SUBTX_API const char *subtx_reason_name(enum subtx_reason reason);

struct subtx_result {
    enum subtx_reason reason;
    const struct subtx_error *error; /* NULL if it completed */
    const char *reply;               /* the model's last words: at most 16 KiB, never NULL */
    bool reply_truncated;
    uint64_t provider_requests;
    struct subtx_list tool_names; /* every call in order, refused ones too */
    uint64_t input_tokens;
    uint64_t output_tokens;
    uint64_t duration_ms;
};

/* Later releases may add kinds: ignore unknown ones. */
enum subtx_event_kind {
    SUBTX_EVENT_STARTED = 0,
    SUBTX_EVENT_CALLS = 1,    /* a turn's calls have arrived */
    SUBTX_EVENT_CALLING = 2,  /* one of them is about to run */
    SUBTX_EVENT_ANSWERED = 3, /* it has run */
    SUBTX_EVENT_ENDED = 4,
    SUBTX_EVENT_RETRYING = 5, /* a built-in provider waits for its server; `text` says why */
};

/* Valid during the callback. */
struct subtx_event {
    enum subtx_event_kind kind;
    const char *invocation;
    const char *text;                  /* the instruction, the turn's text, the answer, the reply */
    struct subtx_calls calls;          /* the turn's, or the one concerned */
    enum subtx_verdict verdict;        /* of the one that was answered */
    const struct subtx_result *result; /* so far; `reason` and `error` count only at the end */
};

struct subtx_task {
    size_t size;
    const char *instruction;                   /* required */
    const struct subtx_dispatcher *dispatcher; /* NULL for no tools */
    const char *invocation;                    /* names this run in events */
    uint64_t max_steps;                        /* provider requests (12) */
    uint64_t timeout_ms;                       /* (30 minutes) */
    uint64_t max_tokens;                       /* input plus output (no cap) */
    const struct subtx_cancel *cancel;

    /* The rest is optional. */
    void (*activity)(void *context, const struct subtx_event *event);
    /*
     * The next message for the child, valid until the next callback, or NULL. It is asked before
     * each request, and with `finishing` as the very last thing before the child completes. If a
     * message comes then, the child goes on; with no step left it ends at its step cap.
     */
    const char *(*inbox)(void *context, bool finishing);
    /*
     * Judges the work when the model has finished. A refusal is shown to a child with steps left,
     * which goes on. Otherwise, or if denied, it ends with SUBTX_REASON_VERIFY_FAILED.
     */
    enum subtx_verdict (*verify)(void *context, struct subtx_answer *answer);
    void *context;
};

struct subtx_child;

struct subtx_child_options {
    size_t size;
    const struct subtx_provider *provider; /* required; must outlive the child */
    const char *system;                    /* joins the system prompt */
};

SUBTX_API enum subtx_status subtx_child_new(const struct subtx_child_options *options,
                                            struct subtx_child **child, struct subtx_error *err);
SUBTX_API void subtx_child_free(struct subtx_child *child);

/*
 * Runs one task to its end. SUBTX_OK means only that there is a result, which is valid until the
 * child is run again or freed. A later task continues the same conversation, with fresh caps.
 */
SUBTX_API enum subtx_status subtx_child_run(struct subtx_child *child,
                                            const struct subtx_task *task,
                                            const struct subtx_result **result,
                                            struct subtx_error *err);

#ifdef __cplusplus
}
#endif

#endif
