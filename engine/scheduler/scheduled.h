/* scheduled.h: one schedule, as the API shows it and as it is stored. */
#ifndef ENGINE_SCHEDULER_SCHEDULED_H
#define ENGINE_SCHEDULER_SCHEDULED_H

#include "engine/cron/cron.h"
#include "engine/request/request.h"
#include "journal/records/fields.h"

enum {
    SCHEDULED_ID_DIGITS = 12,
    SCHEDULED_NAME_LIMIT_BYTES = 200,
    SCHEDULED_LIMIT_BYTES = 1 << 20, /* of the fields that make or change one, as JSON */
};

/* These two are stored as numbers: add only at the end. */
enum last_status {
    LAST_NEVER,
    LAST_RUNNING,
    LAST_COMMITTED,
    LAST_DRY_RUN,
    LAST_ROLLED_BACK,
    LAST_UNRECOVERED,
    LAST_REFUSED,
    LAST_INTERRUPTED, /* whoever ran it was killed before it could say */
    LAST_WAITING,
};

enum last_delivery {
    DELIVERY_NONE,
    DELIVERY_SENDING,
    DELIVERY_SENT,
    DELIVERY_FAILED,
};

struct last_run {
    int64_t started_ms;
    enum last_status status;
    enum last_delivery delivery;
    const char *error;
    const char *transaction;
};

/* Strings are some arena's. Those that are optional are NULL when absent, and never empty. */
struct scheduled {
    uint64_t number; /* its key, which is never used again */
    const char *id;
    const char *name;
    const char *expression;
    struct cron cron;
    const char *prompt;
    bool enabled;
    const char *channel;
    const char *chat;
    const char *scope; /* as JSON */
    const char *verify;
    bool dry_run;
    bool review;
    int64_t created_ms;
    /*
     * Every occurrence up to here is dealt with. The next is worked out from this rather than
     * stored, so it is in the server's time zone even if a shell in another made the schedule.
     */
    int64_t since_ms;
    struct last_run last;
};

/* What a schedule is checked against. */
struct scheduled_rules {
    const char *root;
    bool has_ceiling; /* then a NULL `ceiling` allows reading only */
    const struct subtx_scope *ceiling;
};

/*
 * Sets the members that `fields` has, as POST and PATCH give them; null clears `target`, `scope`
 * or `verify`. A schedule without a name is taken as new. An error names the field, and leaves
 * `schedule` half changed.
 */
MUST_CHECK enum subtx_status scheduled_change(struct scheduled *schedule, const cJSON *fields,
                                              const struct scheduled_rules *rules, int64_t now_ms,
                                              struct arena *arena, struct subtx_error *err);

/* It may be in the past. 0 if the schedule is disabled. */
int64_t scheduled_next_ms(const struct scheduled *schedule);

/* Fills an empty request for one run. The scope of `defaults` is the ceiling, if `rules` has one.
 */
MUST_CHECK enum subtx_status scheduled_request(const struct scheduled *schedule,
                                               const struct request *defaults,
                                               const struct scheduled_rules *rules,
                                               struct request *request, struct subtx_error *err);

/* NULL for LAST_NEVER. */
const char *last_status_name(enum last_status status);
cJSON *scheduled_json(const struct scheduled *schedule);

/* It holds neither `number` nor `cron`. */
extern const struct record_type scheduled_record;

#endif
