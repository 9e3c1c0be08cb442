#include "engine/scheduler/scheduler.h"

#include "engine/agent/scope_json.h"
#include "engine/request/cure.h"
#include "engine/worker/worker.h"
#include "journal/base/hash.h"
#include "journal/os/clock.h"

#include <poll.h>

enum {
    /* Each holds a few descriptors. Most of so many would be waiting for a slot or for a chat. */
    OCCURRENCE_LIMIT = 64,
    /* Other processes change schedules and free slots, and the clock is set, all without telling
     * us. */
    TICK_MS = 1000,
    SLOT_TICK_MS = 100,
    /* A clock that goes back further than this was wrong, so what it showed is forgotten. */
    CLOCK_CORRECTION_MS = 3 * 3600 * 1000,
};

struct entry {
    struct occurrence *occurrence;
    scheduler_listener *ended; /* NULL for one that was due */
    void *context;
};

struct scheduler {
    struct scheduler_options options;
    struct occurrence_context shared;
    struct entry entries[OCCURRENCE_LIMIT]; /* oldest first */
    size_t count;
    bool stopping;
    /* While the schedules have this revision and the time is in this span, nothing is due. */
    uint64_t revision;
    int64_t quiet_from_ms;
    int64_t quiet_until_ms;
    uint64_t last_trouble; /* a hash, so that a lasting fault is told once */
};

enum subtx_status scheduler_open(const struct scheduler_options *options,
                                 struct scheduler **scheduler, struct subtx_error *err)
{
    const struct request *defaults = options->defaults;
    TRY(worker_check_defaults(defaults, err));
    AUTO(scheduler_close_pointer) struct scheduler *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->options = *options;
    made->shared.defaults = defaults;
    made->shared.rules = (struct scheduled_rules){
        .root = defaults->root,
        .has_ceiling = options->role == SCHEDULER_SERVER || scope_grants_anything(defaults->scope),
        .ceiling = defaults->scope,
    };
    TRY(schedules_open(defaults, STORE_CREATE, &made->shared.schedules, err));
    *scheduler = take_pointer(&made);
    return SUBTX_OK;
}

void scheduler_close(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    scheduler->stopping = true;
    scheduler_finish(scheduler);
    schedules_close(scheduler->shared.schedules);
    free(scheduler);
}

struct schedules *scheduler_schedules(const struct scheduler *scheduler)
{
    return scheduler->shared.schedules;
}

static int64_t read_clock(const struct scheduler *scheduler)
{
    const struct scheduler_options *options = &scheduler->options;
    return options->clock ? options->clock(options->context) : clock_wall_ms();
}

struct change {
    const struct scheduler *scheduler;
    const cJSON *fields;
    struct arena *arena;
};

static enum subtx_status apply_change(struct scheduled *schedule, void *context,
                                      struct subtx_error *err)
{
    const struct change *change = context;
    return scheduled_change(schedule, change->fields, &change->scheduler->shared.rules,
                            read_clock(change->scheduler), change->arena, err);
}

enum subtx_status scheduler_add(struct scheduler *scheduler, const cJSON *fields,
                                struct arena *arena, struct scheduled *schedule,
                                struct subtx_error *err)
{
    struct scheduled made = {0};
    TRY(apply_change(&made, &(struct change){scheduler, fields, arena}, err));
    TRY(schedules_add(scheduler->shared.schedules, &made, arena, err));
    *schedule = made;
    return SUBTX_OK;
}

enum subtx_status scheduler_change(struct scheduler *scheduler, const char *id, const cJSON *fields,
                                   struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct scheduled schedule;
    return schedules_update(scheduler->shared.schedules, id, apply_change,
                            &(struct change){scheduler, fields, &arena}, &arena, &schedule, err);
}

enum subtx_status scheduler_run(struct scheduler *scheduler, const char *id,
                                scheduler_listener *ended, void *context, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct scheduled schedule;
    TRY(schedules_get(scheduler->shared.schedules, id, &arena, &schedule, err));
    if (scheduler->count == OCCURRENCE_LIMIT)
        return error_set(err, SUBTX_LIMIT, "too_many_runs",
                         "%d runs have not ended yet; try again later", OCCURRENCE_LIMIT);
    struct occurrence *occurrence = NULL;
    TRY(occurrence_open(&scheduler->shared, &schedule, OCCURRENCE_MANUAL, &occurrence, err));
    scheduler->entries[scheduler->count++] = (struct entry){occurrence, ended, context};
    return SUBTX_OK;
}

static void tell_trouble(struct scheduler *scheduler, const char *message)
{
    uint64_t hash = hash_short(bytes_of(message), 0);
    if (scheduler->options.trouble && hash != scheduler->last_trouble)
        scheduler->options.trouble(scheduler->options.context, message);
    scheduler->last_trouble = hash;
}

/* Returns whether the entry has ended, and then closes it. */
static bool advance(struct scheduler *scheduler, const struct entry *entry)
{
    if (scheduler->stopping)
        occurrence_cancel(entry->occurrence);
    const struct occurrence_report *report =
        occurrence_advance(entry->occurrence, read_clock(scheduler));
    if (!report)
        return false;
    if (report->started && scheduler->options.ended)
        scheduler->options.ended(scheduler->options.context, report);
    if (entry->ended)
        entry->ended(entry->context, report);
    else if (!report->started && !report->was_dropped)
        tell_trouble(scheduler, report->last.error);
    occurrence_close(entry->occurrence);
    return true;
}

/* A due schedule does not queue here, where it would keep another server from taking it. */
static enum subtx_status fire(struct scheduler *scheduler, const struct scheduled *schedule,
                              bool *has_room, struct subtx_error *err)
{
    struct entry entry = {0};
    enum subtx_status status =
        occurrence_open(&scheduler->shared, schedule, OCCURRENCE_DUE, &entry.occurrence, err);
    if (status != SUBTX_OK)
        return status == SUBTX_CLAIMED ? SUBTX_OK : status;
    if (advance(scheduler, &entry))
        return SUBTX_OK;
    *has_room = occurrence_fd(entry.occurrence) >= 0;
    if (*has_room)
        scheduler->entries[scheduler->count++] = entry;
    else
        occurrence_close(entry.occurrence);
    return SUBTX_OK;
}

static enum subtx_status restart_from(struct scheduled *schedule, void *now_ms,
                                      struct subtx_error *err)
{
    (void)err;
    schedule->since_ms = *(const int64_t *)now_ms;
    return SUBTX_OK;
}

/* The schedule that has waited longest goes first, so that frequent ones cannot starve it. */
static int by_wait(const void *a, const void *b)
{
    const struct scheduled *first = *(void *const *)a;
    const struct scheduled *second = *(void *const *)b;
    if (first->since_ms != second->since_ms)
        return first->since_ms < second->since_ms ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

static enum subtx_status fire_due(struct scheduler *scheduler, struct subtx_error *err)
{
    struct schedules *schedules = scheduler->shared.schedules;
    int64_t now_ms = read_clock(scheduler);
    uint64_t revision = 0;
    TRY(schedules_revision(schedules, &revision, err));
    if (revision == scheduler->revision && now_ms >= scheduler->quiet_from_ms &&
        now_ms < scheduler->quiet_until_ms)
        return SUBTX_OK;

    AUTO(arena_release) struct arena arena = {0};
    struct list all = {0};
    TRY(schedules_list(schedules, &arena, &all, err));
    list_sort(&all, by_wait);
    int64_t earliest_ms = INT64_MAX;
    bool has_room = true;
    for (size_t i = 0; i < all.count; i++) {
        struct scheduled *schedule = all.items[i];
        if (!schedule->enabled)
            continue;
        if (schedule->since_ms > now_ms + CLOCK_CORRECTION_MS)
            TRY(schedules_update(schedules, schedule->id, restart_from, &now_ms, &arena, schedule,
                                 err));
        int64_t next_ms = scheduled_next_ms(schedule);
        if (next_ms < earliest_ms)
            earliest_ms = next_ms;
        if (next_ms <= now_ms && has_room && scheduler->count < OCCURRENCE_LIMIT)
            TRY(fire(scheduler, schedule, &has_room, err));
    }
    scheduler->revision = revision;
    scheduler->quiet_from_ms = now_ms;
    scheduler->quiet_until_ms = earliest_ms;
    return SUBTX_OK;
}

void scheduler_step(struct scheduler *scheduler)
{
    scheduler->stopping |= subtx_cancel_requested(scheduler->options.cancel);
    size_t kept = 0;
    for (size_t i = 0; i < scheduler->count; i++)
        if (!advance(scheduler, &scheduler->entries[i]))
            scheduler->entries[kept++] = scheduler->entries[i];
    scheduler->count = kept;

    struct subtx_error err;
    if (scheduler->options.role == SCHEDULER_SERVER && !scheduler->stopping &&
        fire_due(scheduler, &err) != SUBTX_OK)
        tell_trouble(scheduler, error_with_cure(&err).message);
}

void scheduler_wait(const struct scheduler *scheduler, int fd, int64_t limit_ms)
{
    /* Once it is requested it stays readable, so it is watched only until the occurrences know. */
    int cancel_fd = scheduler->stopping ? -1 : subtx_cancel_fd(scheduler->options.cancel);
    struct pollfd watched[OCCURRENCE_LIMIT + 2] = {{fd, POLLIN, 0}, {cancel_fd, POLLIN, 0}};
    int64_t wait_ms = TICK_MS - read_clock(scheduler) % TICK_MS;
    for (size_t i = 0; i < scheduler->count; i++) {
        watched[i + 2] =
            (struct pollfd){occurrence_fd(scheduler->entries[i].occurrence), POLLIN, 0};
        if (watched[i + 2].fd < 0)
            wait_ms = SLOT_TICK_MS;
    }
    /* However it ends, the next step looks at everything. */
    (void)poll(watched, scheduler->count + 2, (int)(limit_ms < wait_ms ? limit_ms : wait_ms));
}

bool scheduler_is_busy(const struct scheduler *scheduler)
{
    return scheduler->count > 0;
}

void scheduler_finish(struct scheduler *scheduler)
{
    for (scheduler_step(scheduler); scheduler_is_busy(scheduler); scheduler_step(scheduler))
        scheduler_wait(scheduler, -1, TICK_MS);
}
