#include "journal/store/schema.h"

#include "journal/records/fields.h"

#include <string.h>

enum subtx_status counter_add(struct records *records, const char *name, int64_t change,
                              uint64_t *value, struct subtx_error *err)
{
    return records_count(records, key_named(TABLE_COUNTERS, name), change, value, err);
}

static void identity_fields(struct fields *fields, struct identity *identity)
{
    FIELD_NUMBER(fields, identity->inode, UINT64_MAX);
    FIELD_NUMBER(fields, identity->handle, UINT64_MAX);
    FIELD_NUMBER(fields, identity->birth_ns, UINT64_MAX);
    FIELD_NUMBER(fields, identity->provisional, true);
}

static void state_fields(struct fields *fields, struct state *state)
{
    FIELD_NUMBER(fields, state->kind, KIND_DIRECTORY);
    FIELD_NUMBER(fields, state->mode, 07777);
    FIELD_NUMBER(fields, state->owner, UINT32_MAX);
    FIELD_NUMBER(fields, state->group, UINT32_MAX);
    FIELD_NUMBER(fields, state->size, UINT64_MAX);
    field_hash(fields, &state->content);
    field_hash(fields, &state->attributes);
}

void state_encode(struct buffer *record, const struct state *state)
{
    state_fields(&(struct fields){.out = record}, (struct state *)state);
}

void version_fields(struct fields *fields, struct version *version)
{
    state_fields(fields, &version->state);
    identity_fields(fields, &version->identity);
}

bool header_is_final(const struct header *header)
{
    return header->phase == PHASE_COMMITTED || header->phase == PHASE_ROLLED_BACK;
}

bool header_is_active(const struct header *header)
{
    return !header_is_final(header) && header->phase != PHASE_WAITING;
}

static void checkout_fields(struct fields *fields, struct checkout *checkout)
{
    field_text(fields, &checkout->branch);
    field_text(fields, &checkout->commit);
    FIELD_NUMBER(fields, checkout->detached, true);
    field_text(fields, &checkout->git_folder);
    field_text(fields, &checkout->prefix);
}

static void header_fields(struct fields *fields, struct header *header)
{
    FIELD_NUMBER(fields, header->number, UINT64_MAX);
    field_text(fields, &header->id);
    field_text(fields, &header->nonce);
    field_text(fields, &header->description);
    field_text(fields, &header->reason);
    FIELD_NUMBER(fields, header->phase, PHASE_WAITING);
    FIELD_NUMBER(fields, header->purpose, PURPOSE_ANSWER);
    FIELD_NUMBER(fields, header->target, UINT64_MAX);
    FIELD_NUMBER(fields, header->standing, STANDING_REDONE);
    FIELD_NUMBER(fields, header->has_work, true);
    FIELD_NUMBER(fields, header->started_ms, UINT64_MAX);
    FIELD_NUMBER(fields, header->updated_ms, UINT64_MAX);
    FIELD_NUMBER(fields, header->end_order, UINT64_MAX);
    FIELD_NUMBER(fields, header->step_count, UINT64_MAX);
    identity_fields(fields, &header->root);

    size_t tail = field_tail_start(fields);
    FIELD_NUMBER(fields, header->mode, SUBTX_MODE_DRAFT);
    FIELD_NUMBER(fields, header->drafted_count, UINT64_MAX);
    FIELD_NUMBER(fields, header->landing, true);
    FIELD_NUMBER(fields, header->checkout.known, true);
    if (header->checkout.known)
        checkout_fields(fields, &header->checkout);
    FIELD_NUMBER(fields, header->guard, SUBTX_GUARD_MODEL);
    FIELD_NUMBER(fields, header->by_model, true);
    field_texts(fields, &header->hidden);
    FIELD_NUMBER(fields, header->waits, true);
    FIELD_NUMBER(fields, header->is_partial, true);
    FIELD_NUMBER(fields, header->in_parts, true);
    field_optional(fields, &header->agent);
    field_optional(fields, &header->key);
    FIELD_NUMBER(fields, header->revision, UINT64_MAX);
    FIELD_NUMBER(fields, header->leaves_inferred, true);
    field_tail_end(fields, tail);
}

void header_encode(struct buffer *record, const struct header *header)
{
    header_fields(&(struct fields){.out = record}, (struct header *)header);
}

bool header_decode(struct bytes record, struct arena *arena, struct header *header)
{
    struct fields fields = {arena, .in.rest = record};
    *header = (struct header){0};
    header_fields(&fields, header);
    return decode_finished(&fields.in) && !arena->failed && strlen(header->id) <= SUBTX_ID_MAX &&
           header->nonce[strspn(header->nonce, "0123456789abcdef")] == '\0';
}

static void answered_fields(struct fields *fields, struct answered *answers)
{
    size_t count = field_count(fields, answers->count);
    if (count == 0)
        return;
    if (fields->arena) {
        answers->count = count;
        answers->indexes = arena_alloc(fields->arena, count * sizeof *answers->indexes);
    }
    for (size_t i = 0; answers->indexes && i < count; i++)
        FIELD_NUMBER(fields, ((uint64_t *)answers->indexes)[i], UINT64_MAX);
    FIELD_NUMBER(fields, answers->transaction, UINT64_MAX);
    FIELD_NUMBER(fields, answers->status, STEP_MERGED);
    fields->in.failed |= answers->status == STEP_PENDING;
}

/* `earlier` is for reading: the steps that this one may undo. */
static void step_fields(struct fields *fields, struct step *step, const struct list *earlier)
{
    FIELD_NUMBER(fields, step->status, STEP_MERGED);
    field_text(fields, &step->path);
    field_optional(fields, &step->destination);
    version_fields(fields, &step->before);
    version_fields(fields, &step->after);
    field_hash(fields, &step->manifest);
    FIELD_NUMBER(fields, step->implied, true);
    FIELD_NUMBER(fields, step->undo, true);
    identity_fields(fields, &step->stands_for);
    for (size_t i = 0, count = field_count(fields, step->undoes.count); i < count; i++) {
        uint64_t index = earlier ? 0 : ((const struct step *)step->undoes.items[i])->index;
        FIELD_NUMBER(fields, index, UINT64_MAX);
        if (earlier && (index >= earlier->count ||
                        !list_add(&step->undoes, fields->arena, earlier->items[index])))
            fields->in.failed = true;
    }

    size_t tail = field_tail_start(fields);
    FIELD_NUMBER(fields, step->modified_ns, UINT64_MAX);
    FIELD_NUMBER(fields, step->by_command, true);
    FIELD_NUMBER(fields, step->before.state.metadata, METADATA_MODE_ONLY);
    FIELD_NUMBER(fields, step->after.state.metadata, METADATA_MODE_ONLY);
    FIELD_NUMBER(fields, step->base_unknown, true);
    FIELD_NUMBER(fields, step->conflict, UINT64_MAX);
    FIELD_NUMBER(fields, step->taken_out, true);
    answered_fields(fields, &step->answers);
    FIELD_NUMBER(fields, step->inferred, true);
    field_tail_end(fields, tail);
}

void step_encode(struct buffer *record, const struct step *step)
{
    step_fields(&(struct fields){.out = record}, (struct step *)step, NULL);
}

/* A stored path is acted on, so it must not be able to leave the project. */
static bool path_is_sound(const char *path)
{
    for (const char *name = path; strlen(path) <= SUBTX_PATH_MAX; name++) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") >= length)
            return false;
        name += length;
        if (*name == '\0')
            return true;
    }
    return false;
}

static bool step_is_sound(const struct step *step)
{
    enum kind before = step->before.state.kind;
    enum kind after = step->after.state.kind;
    if (!path_is_sound(step->path) || (before == KIND_ABSENT && after == KIND_ABSENT))
        return false;
    if (step->destination)
        return before == after && path_is_sound(step->destination);
    return before == KIND_ABSENT || after == KIND_ABSENT ||
           (before == KIND_DIRECTORY) == (after == KIND_DIRECTORY);
}

bool step_decode(struct bytes record, const struct list *earlier, struct arena *arena,
                 struct step *step)
{
    struct fields fields = {arena, .in.rest = record};
    *step = (struct step){.index = earlier->count};
    step_fields(&fields, step, earlier);
    return decode_finished(&fields.in) && !arena->failed && step_is_sound(step);
}

static enum subtx_status undecodable(const struct records *records, const struct arena *arena,
                                     struct subtx_error *err)
{
    return arena->failed ? error_memory(err)
                         : records_damaged(records, "a record is malformed", err);
}

enum subtx_status header_put(struct records *records, const struct header *header,
                             struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_HEADERS, header->number);
    AUTO(buffer_release) struct buffer record = {0};
    header_encode(&record, header);
    return records_put_buffer(records, &key, &record, err);
}

enum subtx_status header_get(struct records *records, uint64_t number, struct arena *arena,
                             struct header *header, struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_HEADERS, number);
    struct bytes record;
    TRY(records_get(records, &key, &record, err));
    if (!record.data)
        return error_condition(err, SUBTX_NOT_FOUND, "unknown_transaction", NULL,
                               CONDITION_NOT_IN_HISTORY, NULL,
                               "that transaction is no longer in the history");
    return header_decode(record, arena, header) ? SUBTX_OK : undecodable(records, arena, err);
}

struct key growing_key(const char *key)
{
    struct hash hash = hash_of(bytes_of(key));
    struct key growing = key_of(TABLE_GROWING);
    key_add(&growing, BYTES_OF_VALUE(hash));
    return growing;
}

enum subtx_status header_stop_growing(struct records *records, const struct header *header,
                                      struct subtx_error *err)
{
    if (!header->key)
        return SUBTX_OK;
    struct key key = growing_key(header->key);
    uint64_t number = 0;
    TRY(records_get_number(records, &key, &number, err));
    return number == header->number ? records_delete(records, &key, err) : SUBTX_OK;
}

static struct key step_key(enum table table, uint64_t number, uint64_t index)
{
    struct key key = key_numbered((char)table, number);
    key_add_number(&key, index);
    return key;
}

enum subtx_status step_put(struct records *records, uint64_t number, const struct step *step,
                           struct subtx_error *err)
{
    struct key key = step_key(TABLE_STEPS, number, step->index);
    AUTO(buffer_release) struct buffer record = {0};
    step_encode(&record, step);
    return records_put_buffer(records, &key, &record, err);
}

enum subtx_status step_delete(struct records *records, uint64_t number, size_t index,
                              struct subtx_error *err)
{
    struct key key = step_key(TABLE_STEPS, number, index);
    return records_delete(records, &key, err);
}

enum subtx_status steps_get(struct records *records, const struct header *header,
                            struct arena *arena, struct list *steps, struct subtx_error *err)
{
    while (steps->count < header->step_count) {
        struct key key = step_key(TABLE_STEPS, header->number, steps->count);
        struct bytes record;
        TRY(records_get(records, &key, &record, err));
        if (!record.data)
            return records_damaged(records, "a step's record is missing", err);
        struct step *step = arena_alloc(arena, sizeof *step);
        if (!step || !step_decode(record, steps, arena, step) || !list_add(steps, arena, step))
            return undecodable(records, arena, err);
    }
    return SUBTX_OK;
}

enum subtx_status drafted_put(struct records *records, uint64_t number, const struct step *step,
                              struct subtx_error *err)
{
    struct key key = step_key(TABLE_DRAFTED, number, step->index);
    if (step->status != STEP_PENDING)
        return records_delete(records, &key, err);
    AUTO(buffer_release) struct buffer record = {0};
    step_encode(&record, step);
    return records_put_buffer(records, &key, &record, err);
}

enum subtx_status drafted_get(struct records *records, const struct header *header,
                              struct arena *arena, struct list *steps, struct subtx_error *err)
{
    struct scan scan = {.prefix = key_numbered(TABLE_DRAFTED, header->number)};
    while (steps->count < header->drafted_count) {
        if (!records_next(records, &scan, err)) {
            TRY(scan.status);
            return records_damaged(records, "a step's record is missing", err);
        }
        struct step *step = arena_alloc(arena, sizeof *step);
        if (!step || !step_decode(scan.value, &(struct list){0}, arena, step) ||
            step->status != STEP_PENDING || step->undo || !list_add(steps, arena, step))
            return undecodable(records, arena, err);
        step->index = key_last_number(&scan.key);
    }
    return SUBTX_OK;
}

enum subtx_status headers_get_active(struct records *records, struct arena *arena,
                                     struct list *headers, struct subtx_error *err)
{
    uint64_t expected = 0;
    TRY(counter_add(records, COUNTER_ACTIVE, 0, &expected, err));
    struct scan scan = {.prefix = key_of(TABLE_ACTIVE)};
    for (; records_next(records, &scan, err); expected--) {
        struct header *header = arena_alloc(arena, sizeof *header);
        if (!list_add(headers, arena, header))
            return error_memory(err);
        enum subtx_status status =
            header_get(records, key_last_number(&scan.key), arena, header, err);
        if (status == SUBTX_NOT_FOUND)
            return records_damaged(records, "an open transaction's header is missing", err);
        TRY(status);
    }
    TRY(scan.status);
    return expected == 0 ? SUBTX_OK
                         : records_damaged(records, "an open transaction's record is missing", err);
}

enum subtx_status header_get_ended(struct records *records, const struct scan *scan,
                                   struct arena *arena, struct header *header,
                                   struct subtx_error *err)
{
    struct decoder decoder = {.rest = scan->value};
    enum subtx_status status = header_get(records, decode_number(&decoder), arena, header, err);
    return status == SUBTX_NOT_FOUND ? records_damaged(records, "a header is missing", err)
                                     : status;
}
