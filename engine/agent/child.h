/* child.h: what the engine may ask of a child beyond the public header. */
#ifndef ENGINE_AGENT_CHILD_H
#define ENGINE_AGENT_CHILD_H

#include "engine/agent/conversation.h"
#include "engine/http/cancel.h"

enum {
    CHILD_DEFAULT_STEPS = 12,
    CHILD_DEFAULT_TIMEOUT_MS = 30 * 60 * 1000,
    CHILD_REPLY_LIMIT_BYTES = 16 << 10,
};

/* The time and tokens that a child shares with every child under it. */
struct budget {
    int64_t deadline_ms; /* monotonic */
    uint64_t max_tokens; /* 0 for no cap */
    uint64_t input_tokens;
    uint64_t output_tokens;
    uint64_t unreported_tokens; /* partly estimated, so they serve the cap only */
};

/* Starts the clock. A `timeout_ms` of 0 is the default. */
struct budget budget_start(uint64_t timeout_ms, uint64_t max_tokens);
/* SUBTX_CANCELLED or SUBTX_TIMEOUT if work must stop now. */
MUST_CHECK enum subtx_status budget_check(const struct budget *budget,
                                          const struct subtx_cancel *cancel,
                                          struct subtx_error *err);
/*
 * The layers below are only told to stop, and cannot tell a timeout from a cancellation. This puts
 * the cause into their SUBTX_CANCELLED, and returns its status.
 */
enum subtx_status budget_explain(const struct budget *budget, const struct subtx_cancel *cancel,
                                 struct subtx_error *err);

struct subtx_child {
    struct subtx_provider provider;
    const char *system;   /* the caller's part of the system prompt, or NULL */
    const char *prompt;   /* the whole system prompt, fixed by the first task */
    const char *guidance; /* the dispatcher's, as the child last heard it */
    struct conversation conversation;
    /* What outlasts a conversation that grew too long. The texts are its arena's. */
    struct list earlier_tasks;
    const char *last_words;

    /* Of the latest task. */
    struct subtx_result result;
    struct subtx_error error;
    struct buffer reply;
    struct list tool_names;
};

DEFINE_CLEANUP(struct subtx_child, subtx_child_free)

#endif
