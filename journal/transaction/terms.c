#include "journal/transaction/terms.h"

#include "journal/base/codec.h"
#include "journal/interface/project.h"
#include "journal/transaction/bounds.h"

static void encode_scope(struct buffer *record, const struct subtx_scope *scope)
{
    encode_number(record, scope_rule_count(scope));
    for (size_t i = 0; i < scope_rule_count(scope); i++) {
        encode_number(record, scope_rule_at(scope, i).rule);
        encode_text(record, scope_rule_at(scope, i).pattern);
    }
    encode_number(record, scope_move_count(scope));
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        encode_text(record, scope_move_at(scope, i).source);
        encode_text(record, scope_move_at(scope, i).destination);
    }
}

/* Outermost first, each after a 1. */
static void encode_levels(struct buffer *record, const struct level *level)
{
    if (!level)
        return;
    encode_levels(record, level->outer);
    encode_number(record, 1);
    encode_number(record, level->nested);
    encode_number(record, level->start.published);
    encode_number(record, level->start.drafted);
    encode_number(record, level->scope != NULL);
    if (level->scope)
        encode_scope(record, level->scope);
}

enum subtx_status terms_put(struct records *records, void *context, struct subtx_error *err)
{
    const struct subtx_transaction *transaction = context;
    const struct subtx_transaction_options *options = &transaction->options;
    /* It has waited before, and one attempt to land it must bind no later one. */
    if (transaction->header.waits && hash_is_set(&transaction->remarks.stored))
        return SUBTX_OK;
    AUTO(buffer_release) struct buffer record = {0};
    encode_text(&record, transaction->settings);
    encode_number(&record, transaction->verifying.required);
    encode_number(&record, options->on_conflict);
    encode_number(&record, options->wait_claims_ms);
    encode_number(&record, options->scope_from_model);
    encode_number(&record, transaction->has_ceiling);
    encode_number(&record, transaction->reverses_models_work);
    encode_number(&record, options->exposed.count);
    for (size_t i = 0; i < options->exposed.count; i++)
        encode_text(&record, options->exposed.items[i]);
    encode_levels(&record, transaction->level);
    encode_number(&record, 0);
    struct key key = key_numbered(TABLE_TERMS, transaction->header.number);
    return records_put_buffer(records, &key, &record, err);
}

static enum subtx_status decode_scope(struct decoder *decoder, struct subtx_scope **scope,
                                      struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    TRY(subtx_scope_new(scope, err));
    for (size_t left = decode_count(decoder); left > 0; left--) {
        enum subtx_rule rule = (enum subtx_rule)decode_at_most(decoder, SUBTX_RULE_HIDE);
        TRY(subtx_scope_add(*scope, rule, decode_text(decoder, &arena), err));
    }
    for (size_t left = decode_count(decoder); left > 0; left--) {
        const char *source = decode_text(decoder, &arena);
        TRY(subtx_scope_add_move(*scope, source, decode_text(decoder, &arena), err));
    }
    return SUBTX_OK;
}

enum subtx_status terms_get(struct records *records, void *context, struct subtx_error *err)
{
    struct subtx_transaction *transaction = context;
    return terms_get_of(records, transaction->header.number, transaction, err);
}

enum subtx_status terms_get_of(struct records *records, uint64_t number,
                               struct subtx_transaction *transaction, struct subtx_error *err)
{
    struct subtx_transaction_options *options = &transaction->options;
    struct arena *arena = &transaction->arena;
    struct key key = key_numbered(TABLE_TERMS, number);
    struct decoder decoder = {0};
    TRY(records_get(records, &key, &decoder.rest, err));
    transaction->settings = decode_text(&decoder, arena);
    transaction->verifying.required = decode_at_most(&decoder, 1);
    options->on_conflict =
        (enum subtx_on_conflict)decode_at_most(&decoder, SUBTX_ON_CONFLICT_MERGE);
    options->wait_claims_ms = decode_number(&decoder);
    options->scope_from_model = decode_at_most(&decoder, 1);
    transaction->has_ceiling = decode_at_most(&decoder, 1);
    transaction->reverses_models_work = decode_at_most(&decoder, 1);
    struct list exposed = {0};
    for (size_t left = decode_count(&decoder); left > 0; left--)
        list_add(&exposed, arena, decode_text(&decoder, arena));
    options->exposed = (struct subtx_list){(const char *const *)exposed.items, exposed.count};

    while (decode_at_most(&decoder, 1)) {
        TRY(transaction_push_level(transaction, NULL, err));
        struct level *level = transaction->level;
        level->nested = decode_at_most(&decoder, 1);
        level->start.published = decode_at_most(&decoder, transaction->steps.count);
        level->start.drafted = decode_number(&decoder);
        /* The steps just before it may have been dropped, and new ones must come after it. */
        if (transaction->draft.next_index < level->start.drafted)
            transaction->draft.next_index = level->start.drafted;
        if (decode_at_most(&decoder, 1))
            TRY(decode_scope(&decoder, &level->scope, err));
    }
    if (arena->failed)
        return error_memory(err);
    return decode_finished(&decoder) && transaction->level
               ? SUBTX_OK
               : records_damaged(records, "a transaction's terms are missing", err);
}

enum subtx_status terms_need_check(struct records *records, uint64_t number, bool *needs,
                                   struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct key key = key_numbered(TABLE_TERMS, number);
    struct decoder decoder = {0};
    TRY(records_get(records, &key, &decoder.rest, err));
    decode_text(&decoder, &arena);
    *needs = decode_at_most(&decoder, 1);
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status transaction_set_terms(struct subtx_transaction *transaction, const char *settings,
                                        enum checking checking, struct subtx_error *err)
{
    const char *copy = arena_text(&transaction->arena, settings);
    if (!copy)
        return error_memory(err);
    transaction->settings = copy;
    transaction->verifying.required = checking == CHECK_REQUIRED;
    transaction->terms_unsaved = true;
    /* Now, since a claim can store steps before any checkpoint, and those could land unchecked. */
    if (checking == CHECK_REQUIRED && transaction->state == TRANSACTION_OPEN)
        transaction_checkpoint_terms(transaction);
    return SUBTX_OK;
}

const char *transaction_settings(const struct subtx_transaction *transaction)
{
    return transaction->settings;
}

static void save(struct subtx_transaction *transaction, bool terms_alone)
{
    struct subtx_error err;
    if (!transaction->unsaved && !draft_is_unsaved(&transaction->draft) &&
        !(terms_alone && transaction->terms_unsaved))
        return;
    if (transaction_save(transaction, transaction->terms_unsaved ? terms_put : NULL, transaction,
                         &err) != SUBTX_OK) {
        transaction_fail(transaction, &err);
        return;
    }
    transaction->terms_unsaved = false;
    if (transaction->draft.kept && transaction->view == &transaction->draft.view)
        new_blobs_clear(&transaction->blobs);
}

void transaction_checkpoint(struct subtx_transaction *transaction)
{
    save(transaction, false);
}

void transaction_checkpoint_terms(struct subtx_transaction *transaction)
{
    save(transaction, true);
}

enum subtx_status journal_requires_check(struct subtx_journal *journal, uint64_t number,
                                         bool *required, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *copy = NULL;
    TRY(transaction_load(journal, number, &copy, err));
    if (copy->header.phase == PHASE_OPEN && copy->header.mode == SUBTX_MODE_DRAFT)
        TRY(database_read(journal->store.database, terms_get, copy, err));
    *required = copy->verifying.required;
    return SUBTX_OK;
}
