/* Checking work as it would land, and the merge queue in which verified work takes its turn. */
#include "journal/os/clock.h"
#include "journal/transaction/landing.h"
#include "journal/transaction/orphan.h"
#include "journal/transaction/terms.h"

#include <unistd.h>

enum {
    GRACE_MS = 5000, /* a member ahead may take this much longer than we did, at least */
    LANDING_GRACE_MS = 60000,
    LONGEST_PAUSE_MS = 20,
};

/* A member ahead of us. */
struct ahead {
    struct member member;
    bool lives;
    bool landing;
    struct list work; /* only if it was asked for */
};

/* The queue at one instant. */
struct line {
    struct subtx_transaction *transaction;
    struct arena *arena;
    bool with_work;
    bool is_member;
    uint64_t landed;
    struct list ahead;
    struct list half_landed; /* with the work: lists of steps; see read_half_landed() */
};

static enum subtx_status read_ahead(struct records *records, const struct line *line,
                                    struct ahead *ahead, struct subtx_error *err)
{
    struct header header;
    struct draft draft = {0};
    TRY(header_get(records, ahead->member.number, line->arena, &header, err));
    TRY(store_owner_lives(&line->transaction->journal->store, records, header.number, &ahead->lives,
                          err));
    ahead->landing = header.landing;
    if (line->with_work)
        TRY(drafted_get(records, &header, line->arena, &draft.steps, err));
    return draft_work(&draft, line->arena, &ahead->work) ? SUBTX_OK : error_memory(err);
}

static bool is_ahead(const struct line *line, uint64_t number)
{
    for (size_t i = 0; i < line->ahead.count; i++)
        if (((const struct ahead *)line->ahead.items[i])->member.number == number)
            return true;
    return false;
}

/* One that was passed over in mid-landing has steps in the tree, which are bound to go back. */
static enum subtx_status read_half_landed(struct records *records, struct line *line,
                                          struct subtx_error *err)
{
    struct list headers = {0};
    TRY(headers_get_active(records, line->arena, &headers, err));
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = headers.items[i];
        bool needs_check = false;
        if (header->landing && !is_ahead(line, header->number))
            TRY(terms_need_check(records, header->number, &needs_check, err));
        if (!needs_check)
            continue;
        struct list *steps = arena_alloc(line->arena, sizeof *steps);
        if (!list_add(&line->half_landed, line->arena, steps))
            return error_memory(err);
        TRY(steps_get(records, header, line->arena, steps, err));
        /* The planner goes by contents, so it does nothing for one that was not made. */
        for (size_t j = 0; j < steps->count; j++) {
            struct step *step = steps->items[j];
            if (step->status == STEP_PENDING)
                step->status = STEP_RESOLVED;
        }
    }
    return SUBTX_OK;
}

static enum subtx_status read_line(struct records *records, void *context, struct subtx_error *err)
{
    struct line *line = context;
    struct list members = {0};
    TRY(counter_add(records, COUNTER_LANDED, 0, &line->landed, err));
    TRY(queue_members(records, line->arena, &members, err));
    for (size_t i = 0; i < members.count && !line->is_member; i++) {
        const struct member *member = members.items[i];
        line->is_member = member->ticket == line->transaction->verifying.member.ticket;
        if (line->is_member)
            break;
        struct ahead *ahead = arena_alloc(line->arena, sizeof *ahead);
        if (!list_add(&line->ahead, line->arena, ahead))
            return error_memory(err);
        ahead->member = *member;
        TRY(read_ahead(records, line, ahead, err));
    }
    return line->with_work ? read_half_landed(records, line, err) : SUBTX_OK;
}

static enum subtx_status write_leaving(struct records *records, void *member,
                                       struct subtx_error *err)
{
    return queue_leave(records, member, err);
}

static enum subtx_status leave(struct subtx_transaction *transaction, struct subtx_error *err)
{
    struct member *member = &transaction->verifying.member;
    if (member->ticket != 0)
        TRY(transaction_write(transaction, write_leaving, member, err));
    member->ticket = 0;
    return SUBTX_OK;
}

/* One that was passed over joins the end of the queue when it finds out. */
static enum subtx_status pass_over(struct subtx_transaction *transaction, struct ahead *ahead,
                                   struct subtx_error *err)
{
    /* A check must not see the half of its work that it had published. */
    bool gone = false;
    if (!ahead->lives && ahead->landing)
        TRY(orphan_clear_away(transaction, ahead->member.number, &gone, err));
    return gone ? SUBTX_OK : transaction_write(transaction, write_leaving, &ahead->member, err);
}

/* Reads the line, once those ahead that are dead or stopped have been passed over. */
static enum subtx_status look_ahead(struct line *line, struct subtx_error *err)
{
    for (bool passed_any = true; passed_any;) {
        *line = (struct line){line->transaction, line->arena, .with_work = line->with_work};
        TRY(transaction_check_cancelled(line->transaction, err));
        TRY(database_read(line->transaction->journal->store.database, read_line, line, err));
        passed_any = false;
        for (size_t i = 0; line->is_member && i < line->ahead.count; i++) {
            struct ahead *ahead = line->ahead.items[i];
            if (ahead->lives && !os_is_stopped(ahead->member.pid))
                continue;
            TRY(pass_over(line->transaction, ahead, err));
            passed_any = true;
        }
    }
    return SUBTX_OK;
}

/* Whether each member that it was checked with has landed or still may, and no other has. */
static bool is_as_expected(const struct verifying *verifying, const struct line *line)
{
    uint64_t landed = line->landed;
    for (size_t i = 0; i < verifying->ahead.count; i++) {
        uint64_t ticket = ((const struct member *)verifying->ahead.items[i])->ticket;
        for (size_t j = 0; j < line->ahead.count; j++)
            if (((const struct ahead *)line->ahead.items[j])->member.ticket == ticket)
                landed += (uint64_t)queue_weight(ticket);
    }
    return line->is_member && landed == verifying->landed;
}

/* Waits until nobody is ahead. With `outdated`, only until it is known that the check is. */
static enum subtx_status await_turn(struct subtx_transaction *transaction, int64_t took_ms,
                                    bool *outdated, struct subtx_error *err)
{
    uint64_t head = 0;
    int64_t since_ms = 0;
    for (int64_t pause_ms = 1;; pause_ms += pause_ms < LONGEST_PAUSE_MS) {
        AUTO(arena_release) struct arena arena = {0};
        struct line line = {transaction, .arena = &arena};
        TRY(look_ahead(&line, err));
        if (outdated)
            *outdated = !is_as_expected(&transaction->verifying, &line);
        if (!line.is_member || line.ahead.count == 0 || (outdated && *outdated))
            return SUBTX_OK;

        struct ahead *first = line.ahead.items[0];
        if (first->member.ticket != head) {
            head = first->member.ticket;
            since_ms = clock_monotonic_ms();
            pause_ms = 1;
        }
        int64_t patience_ms = first->landing
                                  ? LANDING_GRACE_MS
                                  : GRACE_MS + took_ms + (int64_t)first->member.patience_ms;
        if (clock_monotonic_ms() - since_ms > patience_ms)
            TRY(pass_over(transaction, first, err));
        else
            clock_sleep_ms(pause_ms);
    }
}

static enum subtx_status write_joining(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct subtx_transaction *transaction = context;
    if (transaction->terms_unsaved)
        TRY(terms_put(records, transaction, err));
    return queue_join(records, &transaction->verifying.member, err);
}

static enum subtx_status join(struct subtx_transaction *transaction, struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    /* Those behind it were checked with the draft as it was. */
    if (verifying->revision != transaction->draft.revision)
        verifying->member.ticket = 0;
    verifying->revision = transaction->draft.revision;
    verifying->member.number = transaction->header.number;
    verifying->member.pid = getpid();
    return transaction_save(transaction, write_joining, transaction, err);
}

static void drop_preview(struct subtx_transaction *transaction)
{
    struct verifying *verifying = &transaction->verifying;
    transaction->view = &transaction->draft.view;
    draft_view_clear(&verifying->preview);
    arena_release(&verifying->arena);
    verifying->ahead = (struct list){0};
}

/*
 * A draft ahead may land while it is being planned. Writes can be laid over a tree that has them
 * already, but moves cannot: `a` and `b` would swap back.
 */
static bool has_moves(const struct list *work)
{
    for (size_t i = 0; i < work->count; i++)
        if (((const struct step *)work->items[i])->destination)
            return true;
    return false;
}

/* Lays the drafts ahead over the preview. Sets `blocked` if one has to land or drop out first. */
static enum subtx_status add_those_ahead(struct subtx_transaction *transaction, bool *blocked,
                                         struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    struct line line = {transaction, &verifying->arena, .with_work = true};
    TRY(join(transaction, err));
    TRY(look_ahead(&line, err));
    verifying->landed = line.landed;
    *blocked = !line.is_member;
    for (size_t i = 0; i < line.half_landed.count; i++)
        TRY(landing_plan_other(transaction, line.half_landed.items[i], &verifying->preview,
                               line.arena, &(struct plan){0}, err));
    for (size_t i = 0; i < line.ahead.count && !*blocked; i++) {
        struct ahead *ahead = line.ahead.items[i];
        struct plan plan = {0};
        struct list mirrored = {0};
        if (!steps_mirror(&ahead->work, line.arena, &mirrored))
            return error_memory(err);
        enum subtx_status status =
            has_moves(&ahead->work)
                ? SUBTX_CONFLICT
                : landing_plan_other(transaction, &mirrored, &verifying->preview, line.arena, &plan,
                                     err);
        /* A version of theirs that has gone from the store was replaced just now. */
        *blocked = status == SUBTX_CONFLICT || status == SUBTX_DAMAGED;
        if (*blocked || plan.held.count > 0)
            continue;
        TRY(status);
        verifying->landed += (uint64_t)queue_weight(ahead->member.ticket);
        if (!list_add(&verifying->ahead, line.arena, &ahead->member))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status make_preview(struct subtx_transaction *transaction, enum check check,
                                      struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    for (;;) {
        drop_preview(transaction);
        bool blocked = false;
        if (check == CHECK_TO_LAND)
            TRY(add_those_ahead(transaction, &blocked, err));
        struct plan plan;
        enum subtx_status status = blocked ? SUBTX_CONFLICT
                                           : landing_plan_own(transaction, &verifying->preview,
                                                              &verifying->arena, &plan, err);
        /* A conflict with a draft ahead is none if that drops out. */
        if (!blocked && (status == SUBTX_OK || status == SUBTX_IO || verifying->ahead.count == 0))
            return status;
        TRY(await_turn(transaction, 0, NULL, err));
    }
}

enum subtx_status transaction_begin_check(struct subtx_transaction *transaction, enum check check,
                                          struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    TRY(transaction_end_batch(transaction, err));
    verifying->passed = false;
    if (check == CHECK_TO_LAND) {
        transaction->terms_unsaved |= !verifying->required;
        verifying->required = true;
    } else {
        /* A check without the drafts ahead must not count for a place behind them. */
        TRY(leave(transaction, err));
        transaction_checkpoint(transaction);
    }
    enum subtx_status status = make_preview(transaction, check, err);
    if (status == SUBTX_OK)
        status =
            landing_fingerprint(transaction, &verifying->preview, &verifying->fingerprint, err);
    if (status != SUBTX_OK) {
        transaction_abandon_check(transaction);
        return status;
    }
    transaction->view = &verifying->preview;
    verifying->started_ms = clock_monotonic_ms();
    return SUBTX_OK;
}

void transaction_abandon_check(struct subtx_transaction *transaction)
{
    /* If this fails, the others pass it over. */
    struct subtx_error ignored;
    drop_preview(transaction);
    leave(transaction, &ignored);
}

/* Whether what would land now is not what the check saw. */
static enum subtx_status compare_files(struct subtx_transaction *transaction, bool *changed,
                                       struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    struct plan plan;
    struct hash now = {{0}};
    drop_preview(transaction);
    enum subtx_status status =
        landing_plan_own(transaction, &verifying->preview, &verifying->arena, &plan, err);
    if (status == SUBTX_OK)
        status = landing_fingerprint(transaction, &verifying->preview, &now, err);
    *changed = !hash_equal(&now, &verifying->fingerprint);
    return status == SUBTX_CONFLICT ? SUBTX_OK : status;
}

enum subtx_status transaction_end_check(struct subtx_transaction *transaction, bool passed,
                                        bool *again, struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    int64_t took_ms = clock_monotonic_ms() - verifying->started_ms;
    enum subtx_status status = SUBTX_OK;
    *again = false;
    if (verifying->member.ticket != 0 && (passed || verifying->ahead.count > 0))
        status = await_turn(transaction, took_ms, again, err);
    if (status == SUBTX_OK && !*again)
        status = compare_files(transaction, again, err);
    /* So that a slow check is passed over once, and not for ever. */
    if (*again)
        verifying->member.patience_ms =
            (uint64_t)(took_ms < INT32_MAX / 2 ? 2 * took_ms : INT32_MAX);
    verifying->passed = status == SUBTX_OK && passed && !*again;
    if (status != SUBTX_OK || (!passed && !*again))
        transaction_abandon_check(transaction);
    drop_preview(transaction);
    return status;
}

enum subtx_status transaction_set_conflicts_aside(struct subtx_transaction *transaction, bool *any,
                                                  struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(draft_view_clear)
    struct draft_view view = {.tree = &transaction->journal->tree, .blobs = &transaction->blobs};
    struct plan plan;
    struct list conflicts = {0};
    TRY(transaction_end_batch(transaction, err));
    enum subtx_status status = landing_plan_own(transaction, &view, &arena, &plan, err);
    *any = plan.held.count > 0 && transaction->options.on_conflict != SUBTX_ON_CONFLICT_REFUSE;
    if (!*any)
        return status;
    for (size_t i = 0; i < plan.held.count; i++)
        if (!list_add(&conflicts, &arena, &((const struct unit *)plan.held.items[i])->steps))
            return error_memory(err);
    status = draft_set_aside(&transaction->draft, &conflicts, err);
    if (status != SUBTX_OK)
        transaction_fail(transaction, err);
    return status == SUBTX_OK ? subtx_transaction_flush(transaction, err) : status;
}
