/* run.h: what is known of one background run, as a record and as JSON. */
#ifndef ENGINE_RUNS_RUN_H
#define ENGINE_RUNS_RUN_H

#include "engine/json/print.h"
#include "engine/request/request.h"
#include "engine/request/result.h"
#include "journal/records/fields.h"

enum {
    RUN_ID_DIGITS = 12,
};

/* The values of both are stored. */
enum run_type {
    RUN_SHELL,
    RUN_SUBAGENT,
    RUN_TEAMMATE,
};

enum run_status {
    RUN_PENDING,
    RUN_RUNNING,
    RUN_COMPLETED,
    RUN_FAILED,
    RUN_KILLED,
};

struct run_usage {
    uint64_t input_tokens;
    uint64_t output_tokens;
    uint64_t tool_uses;
};

/* No string is NULL: "" stands for none. Times are since the epoch, and 0 for not yet. */
struct run {
    uint64_t number;
    const char *id;
    enum run_type type;
    enum run_status status;
    const char *description;
    const char *work; /* the command or the prompt */
    const char *identity;
    const char *colour;
    const char *session;
    const char *events; /* the path of its --events file */
    uint64_t pid;       /* for people: it proves nothing */
    uint64_t created_ms;
    uint64_t started_ms;
    uint64_t ended_ms;
    struct run_usage usage;
    uint64_t output_bytes; /* once it has ended */

    const char *transaction; /* the latest; "" from the start of a turn until its own is open */
    bool idle;
    bool listening; /* a message would still reach the child */

    /* Of the latest transaction that ended. */
    enum exit_status exit_status;
    uint64_t exit_code;
    const char *error; /* JSON */

    bool died; /* not stored: the record says that it lives, and its lock says otherwise */
};

/* It starts with a letter, so that no prefix of it can be taken for the id of a board task. */
void run_new_id(char id[RUN_ID_DIGITS + 1]);
/* A pending run of this process, in the request's arena. Gives the request an id if it has none. */
MUST_CHECK enum subtx_status run_from_request(struct request *request, struct run *run,
                                              struct subtx_error *err);

bool run_has_ended(const struct run *run);
/* One that died is "failed". */
const char *run_status_name(const struct run *run);

extern const struct record_type run_record;

/* Takes over the exit status, the exit code and the error of a result, or of a refusal. */
void run_take_result(struct run *run, struct arena *arena, const cJSON *result,
                     enum exit_status exit_status);

/* `folder` is the path of the registry. */
cJSON *run_json(const struct run *run, const char *folder);
/* `result` may be NULL. */
void run_print_notification(struct buffer *out, const struct run *run, const char *folder,
                            const cJSON *result);

#endif
