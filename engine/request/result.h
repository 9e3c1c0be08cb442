/*
 * result.h: what became of a request, as every front prints it.
 *
 * A result is the journal's report joined with the engine's account. The account is attached to
 * the transaction before it ends, so history gives the same JSON as the run did.
 */
#ifndef ENGINE_REQUEST_RESULT_H
#define ENGINE_REQUEST_RESULT_H

#include "engine/json/value.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_ROLLED_BACK = 1,
    EXIT_REFUSED = 2,
    EXIT_UNRECOVERED = 3,
};

/* How a command ended. */
struct command_record {
    bool ran;
    int exit_code;
    const char *output; /* NULL for none */
};

/* Zero is empty. Strings are the arena's. */
struct account {
    struct arena arena;
    const char *reason;       /* NULL while all is well */
    struct subtx_error error; /* none if its status is SUBTX_OK */
    const char *reply;
    bool reply_truncated;
    uint64_t provider_requests;
    struct list tool_names;
    struct list discarded; /* paths */
    cJSON *results;        /* an array of strings, or NULL */
    size_t results_bytes;
    const char *sandbox; /* in which commands ran, or NULL; static */
    struct command_record command;
    struct command_record verify;
    uint64_t input_tokens;
    uint64_t output_tokens;
    int64_t started_ms; /* monotonic */
    cJSON *earlier;     /* see account_go_on_from() */
};

void account_release(struct account *account);
/* Records the first failure and ignores later ones. A NULL `reason` is chosen from the error. */
void account_fail(struct account *account, const char *reason, const struct subtx_error *error);
/* Records what a call of `apply` returned. Past 16 MiB in all, only a notice is kept. */
void account_add_result(struct account *account, const char *text);
/* The work was done earlier, as `attachment` tells. Only a new error and verdict replace that. */
MUST_CHECK enum subtx_status account_go_on_from(struct account *account, const char *attachment,
                                                struct subtx_error *err);
/* What is attached to the transaction. */
cJSON *account_json(const struct account *account);
void account_add_usage(cJSON *parent, const struct account *account);

/* Zero is empty. If memory ran out for `value` (json_is_whole), the exit status is still right. */
struct result {
    cJSON *value;
    enum exit_status exit_status;
};

void result_release(struct result *result);
/* Takes over `value`, and fills an empty result with it. */
MUST_CHECK enum subtx_status result_take(struct result *result, cJSON *value,
                                         struct subtx_error *err);
/* `account` may be NULL. `store` is the journal's path. */
cJSON *result_json(const struct subtx_report *report, const cJSON *account, const char *store);
/* The same with the report's attachment, which may be empty or somebody else's. */
cJSON *result_from_history(const struct subtx_report *report, const char *store);
enum exit_status result_exit_status(enum subtx_outcome outcome, const char *reason);

/* Other documents, and the pieces that they share. */

/* A document that we printed, for another process or a store. Past the parser's limits it is raw.
 */
cJSON *document_parse(struct bytes text);
/* {"error":…} */
cJSON *refusal_json(const struct subtx_error *error);
/* For work that goes on after its MCP call has had a reply. */
cJSON *running_json(const char *id);
/* Whether it tells of a run, or of other work, that has not ended. */
bool document_is_live(const cJSON *document);

const char *outcome_name(enum subtx_outcome outcome);
void json_add_held_moves(cJSON *parent, const char *key, struct subtx_moves moves);
/* The members from "write_targets" to "held_moves". */
void json_add_targets(cJSON *parent, const struct subtx_report *report);

#endif
