#include "journal/transaction/claims.h"

#include "journal/base/path.h"
#include "journal/os/clock.h"
#include "journal/transaction/orphan.h"

#include <stdio.h>

enum {
    LONGEST_PAUSE_MS = 40,
    LONGEST_CHAIN = 100000,
    LANDING_WAIT_MS = 10000, /* for a draft that is landing, whatever the caller has asked for */
};

static enum subtx_status claims_check(struct records *records,
                                      struct subtx_transaction *transaction,
                                      const struct list *claims, struct subtx_error *err)
{
    struct rival rival;
    /* A number that an abandoned write gave a new transaction may be somebody else's by now. */
    uint64_t own = transaction->state == TRANSACTION_NEW ? 0 : transaction->header.number;
    TRY(claims_find_rival(records, own, transaction->claiming.excused, claims, &rival, err));
    if (rival.number == 0)
        return SUBTX_OK;

    AUTO(arena_release) struct arena arena = {0};
    struct header holder;
    bool lives = false;
    TRY(header_get(records, rival.number, &arena, &holder, err));
    TRY(store_owner_lives(&transaction->journal->store, records, rival.number, &lives, err));
    bool working = lives && holder.phase != PHASE_UNRECOVERED;
    error_fill(err, SUBTX_CLAIMED, "claimed", rival.claim->path,
               "%.1500s is claimed by transaction %s, %s", rival.claim->path, holder.id,
               working ? "which is still open" : "which needs recovery");
    error_mark(err, working ? CONDITION_HOLDER_OPEN : CONDITION_HOLDER_DEAD, holder.id);
    snprintf(err->holder, sizeof err->holder, "%s", holder.id);
    transaction->claiming.rival = holder.phase == PHASE_UNRECOVERED ? 0 : rival.number;
    transaction->claiming.rival_lands = holder.landing;
    return SUBTX_CLAIMED;
}

struct wait {
    uint64_t waiter;
    uint64_t holder; /* 0 when the wait is over */
    bool circular;
};

/* Whoever would close a circle of waiters finds it here, since writes take turns. */
static enum subtx_status record_wait(struct records *records, void *context,
                                     struct subtx_error *err)
{
    struct wait *wait = context;
    uint64_t next = wait->holder;
    for (int hops = 0; next != 0 && next != wait->waiter && hops < LONGEST_CHAIN; hops++) {
        struct key key = key_numbered(TABLE_ACTIVE, next);
        TRY(records_get_number(records, &key, &next, err));
    }
    wait->circular = next == wait->waiter;
    struct key key = key_numbered(TABLE_ACTIVE, wait->waiter);
    return records_put_number(records, &key, wait->circular ? 0 : wait->holder, err);
}

static enum subtx_status announce_wait(struct subtx_transaction *transaction, struct wait *wait,
                                       uint64_t holder, struct subtx_error *err)
{
    /* One that has not begun holds nothing, so nobody can be waiting for it. */
    if (wait->waiter == 0 || wait->holder == holder)
        return SUBTX_OK;
    wait->holder = holder;
    enum subtx_status status = transaction_write(transaction, record_wait, wait, err);
    if (status != SUBTX_OK)
        transaction_fail(transaction, err);
    return status;
}

/* `err` holds the refusal, and keeps it unless something else goes wrong. */
static enum subtx_status wait_a_moment(struct subtx_transaction *transaction, struct wait *wait,
                                       int64_t pause_ms, struct subtx_error *err)
{
    struct subtx_error refusal = *err;
    TRY(transaction_check_cancelled(transaction, err));
    transaction->claiming.waits++;
    /* First, since a dead holder's record may still say that it waits for us. */
    bool gone = false;
    TRY(orphan_clear_away(transaction, transaction->claiming.rival, &gone, err));
    if (gone)
        return SUBTX_OK;

    if (!transaction->claiming.rival_lands) /* which waits for nobody */
        TRY(announce_wait(transaction, wait, transaction->claiming.rival, err));
    if (wait->circular) {
        error_fill(
            err, SUBTX_CLAIMED, "claimed", refusal.path,
            "%.1500s is claimed by transaction %s, which is waiting for a path that this one "
            "holds; finish without it, or start again afterwards",
            refusal.path, refusal.holder);
        snprintf(err->holder, sizeof err->holder, "%s", refusal.holder);
        return SUBTX_CLAIMED;
    }
    clock_sleep_ms(pause_ms);
    return SUBTX_OK;
}

static void remember(struct subtx_transaction *transaction, const struct list *claims)
{
    /* Without memory a claim is only asked for again. */
    struct claiming *claiming = &transaction->claiming;
    struct arena *arena = &transaction->arena;
    for (size_t i = 0; i < claims->count; i++) {
        const struct claim *claim = claims->items[i];
        const char *path = transaction->draft.kept ? arena_text(arena, claim->path) : NULL;
        if (path)
            claims_of_path(NULL, path, claim->shared, arena, &claiming->taken);
        if (!claim->shared && !arena->failed)
            map_put(&claiming->held, arena, bytes_of(claim->path), transaction);
    }
}

struct wanted {
    struct subtx_transaction *transaction;
    struct list claims;
    database_work *work;
    void *context;
};

static enum subtx_status check_wanted(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct wanted *wanted = context;
    return claims_check(records, wanted->transaction, &wanted->claims, err);
}

/* The work comes in between, since that of a new transaction gives it its number. */
static enum subtx_status take_wanted(struct records *records, void *context,
                                     struct subtx_error *err)
{
    struct wanted *wanted = context;
    TRY(check_wanted(records, wanted, err));
    if (wanted->work)
        TRY(wanted->work(records, wanted->context, err));
    return claims_put(records, wanted->transaction->header.number, &wanted->claims, err);
}

/* Takes the claims, or only asks whether they are free, for as long as it may wait for them. */
static enum subtx_status insist(struct wanted *wanted, bool takes, struct subtx_error *err)
{
    struct subtx_transaction *transaction = wanted->transaction;
    const struct claiming *claiming = &transaction->claiming;
    int64_t start_ms = clock_monotonic_ms();
    struct wait wait = {.waiter = transaction->header.number};
    enum subtx_status status = SUBTX_OK;
    for (int64_t pause_ms = 1; status == SUBTX_OK; pause_ms += pause_ms < LONGEST_PAUSE_MS) {
        status = takes ? transaction_save(transaction, take_wanted, wanted, err)
                       : claims_probe(transaction, &wanted->claims, err);
        uint64_t waited_ms = (uint64_t)(clock_monotonic_ms() - start_ms);
        if (status != SUBTX_CLAIMED || claiming->rival == 0 ||
            (waited_ms >= transaction->options.wait_claims_ms &&
             (!claiming->rival_lands || waited_ms >= LANDING_WAIT_MS)))
            break;
        status = wait_a_moment(transaction, &wait, pause_ms, err);
    }
    /* If this fails, so has the transaction, and its end removes the record. */
    struct subtx_error ignored;
    announce_wait(transaction, &wait, 0, &ignored);
    return status;
}

enum subtx_status claims_save(struct subtx_transaction *transaction, const struct list *claims,
                              database_work *work, void *context, struct subtx_error *err)
{
    TRY(insist(&(struct wanted){transaction, *claims, work, context}, true, err));
    remember(transaction, claims);
    return SUBTX_OK;
}

enum subtx_status claims_await(struct subtx_transaction *transaction, const struct list *claims,
                               struct subtx_error *err)
{
    return insist(&(struct wanted){transaction, .claims = *claims}, false, err);
}

enum subtx_status claims_save_landing(struct subtx_transaction *transaction,
                                      const struct list *claims, database_work *work, void *context,
                                      struct subtx_error *err)
{
    return transaction_save(transaction, take_wanted,
                            &(struct wanted){transaction, *claims, work, context}, err);
}

enum subtx_status claims_drop_landing(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct subtx_transaction *transaction = context;
    TRY(claims_release(records, transaction->header.number, err));
    return claims_put(records, transaction->header.number, &transaction->claiming.taken, err);
}

enum subtx_status claims_probe(struct subtx_transaction *transaction, const struct list *claims,
                               struct subtx_error *err)
{
    struct wanted wanted = {transaction, .claims = *claims};
    return claims->count > 0
               ? database_read(transaction->journal->store.database, check_wanted, &wanted, err)
               : SUBTX_OK;
}

enum subtx_status claims_prepare(struct subtx_transaction *transaction, const char *path,
                                 bool shared, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct wanted wanted = {.transaction = transaction};
    claims_of_path(&transaction->claiming.held, path, shared, &arena, &wanted.claims);
    if (arena.failed)
        return error_memory(err);
    if (wanted.claims.count == 0 || transaction->only_for_history)
        return SUBTX_OK;
    if (transaction->options.wait_claims_ms == 0)
        return claims_await(transaction, &wanted.claims, err);
    return claims_save(transaction, &wanted.claims, NULL, NULL, err);
}
