#include "journal/store/schema.h"

#include "journal/base/codec.h"

#include <string.h>

enum subtx_status counter_add(struct records *records, const char *name, int64_t change,
                              uint64_t *value, struct subtx_error *err)
{
    return records_count(records, key_named(TABLE_COUNTERS, name), change, value, err);
}

static void identity_encode(struct buffer *record, const struct identity *identity)
{
    encode_number(record, identity->inode);
    encode_number(record, identity->handle);
    encode_number(record, identity->birth_ns);
    encode_number(record, identity->provisional);
}

static void identity_decode(struct decoder *decoder, struct identity *identity)
{
    identity->inode = decode_number(decoder);
    identity->handle = decode_number(decoder);
    identity->birth_ns = decode_number(decoder);
    identity->provisional = decode_at_most(decoder, 1);
}

void state_encode(struct buffer *record, const struct state *state)
{
    encode_number(record, state->kind);
    encode_number(record, state->mode);
    encode_number(record, state->owner);
    encode_number(record, state->group);
    encode_number(record, state->size);
    encode_hash(record, &state->content);
    encode_hash(record, &state->attributes);
}

static void version_encode(struct buffer *record, const struct version *version)
{
    state_encode(record, &version->state);
    identity_encode(record, &version->identity);
}

static void version_decode(struct decoder *decoder, struct version *version)
{
    struct state *state = &version->state;
    state->kind = (enum kind)decode_at_most(decoder, KIND_DIRECTORY);
    state->mode = (uint32_t)decode_at_most(decoder, 07777);
    state->owner = (uint32_t)decode_at_most(decoder, UINT32_MAX);
    state->group = (uint32_t)decode_at_most(decoder, UINT32_MAX);
    state->size = decode_number(decoder);
    state->content = decode_hash(decoder);
    state->attributes = decode_hash(decoder);
    identity_decode(decoder, &version->identity);
}

bool header_is_final(const struct header *header)
{
    return header->phase == PHASE_COMMITTED || header->phase == PHASE_ROLLED_BACK;
}

void header_encode(struct buffer *record, const struct header *header)
{
    encode_number(record, header->number);
    encode_text(record, header->id);
    encode_text(record, header->nonce);
    encode_text(record, header->description);
    encode_text(record, header->reason);
    encode_number(record, header->phase);
    encode_number(record, header->purpose);
    encode_number(record, header->target);
    encode_number(record, header->standing);
    encode_number(record, header->has_work);
    encode_number(record, (uint64_t)header->started_ms);
    encode_number(record, (uint64_t)header->updated_ms);
    encode_number(record, header->end_order);
    encode_number(record, header->step_count);
    identity_encode(record, &header->root);
    if (header->guard == SUBTX_GUARD_NONE && !header->by_model && !header->checkout.known)
        return;
    encode_number(record, header->guard);
    encode_number(record, header->by_model);
    if (header->by_model)
        encode_number(record, header->hidden.count);
    for (size_t i = 0; header->by_model && i < header->hidden.count; i++)
        encode_text(record, header->hidden.items[i]);
    if (header->checkout.known)
        checkout_encode(record, &header->checkout);
}

bool header_decode(struct bytes record, struct arena *arena, struct header *header)
{
    struct decoder decoder = {.rest = record};
    header->number = decode_number(&decoder);
    header->id = decode_text(&decoder, arena);
    header->nonce = decode_text(&decoder, arena);
    header->description = decode_text(&decoder, arena);
    header->reason = decode_text(&decoder, arena);
    header->phase = (enum phase)decode_at_most(&decoder, PHASE_ROLLED_BACK);
    header->purpose = (enum purpose)decode_at_most(&decoder, PURPOSE_ANSWER);
    header->target = decode_number(&decoder);
    header->standing = (enum standing)decode_at_most(&decoder, STANDING_REDONE);
    header->has_work = decode_at_most(&decoder, 1);
    header->started_ms = (int64_t)decode_number(&decoder);
    header->updated_ms = (int64_t)decode_number(&decoder);
    header->end_order = decode_number(&decoder);
    header->step_count = decode_number(&decoder);
    identity_decode(&decoder, &header->root);
    bool extended = decoder.rest.size > 0;
    header->guard = (enum subtx_guard)(extended ? decode_at_most(&decoder, SUBTX_GUARD_MODEL) : 0);
    header->by_model = extended && decode_at_most(&decoder, 1);
    header->hidden = (struct list){0};
    for (size_t left = header->by_model ? decode_count(&decoder) : 0; left > 0; left--)
        list_add(&header->hidden, arena, decode_text(&decoder, arena));
    header->checkout =
        decoder.rest.size > 0 ? checkout_decode(&decoder, arena) : (struct checkout){0};
    decoder.failed |= extended && header->guard == SUBTX_GUARD_NONE && !header->by_model &&
                      !header->checkout.known;
    return decode_finished(&decoder) && !arena->failed && strlen(header->id) <= SUBTX_ID_MAX &&
           header->nonce[strspn(header->nonce, "0123456789abcdef")] == '\0';
}

void step_encode(struct buffer *record, const struct step *step)
{
    encode_number(record, step->status);
    encode_text(record, step->path);
    encode_text(record, step->destination);
    version_encode(record, &step->before);
    version_encode(record, &step->after);
    encode_hash(record, &step->manifest);
    encode_number(record, step->implied);
    encode_number(record, step->undo);
    identity_encode(record, &step->stands_for);
    encode_number(record, step->undoes.count);
    for (size_t i = 0; i < step->undoes.count; i++)
        encode_number(record, ((const struct step *)step->undoes.items[i])->index);
    if (!step->taken_out && step->answers.count == 0)
        return;
    encode_number(record, step->taken_out);
    encode_number(record, step->answers.transaction);
    encode_number(record, step->answers.status);
    encode_number(record, step->answers.count);
    for (size_t i = 0; i < step->answers.count; i++)
        encode_number(record, step->answers.indexes[i]);
}

static void answered_decode(struct decoder *decoder, struct arena *arena, struct step *step)
{
    struct answered *answers = &step->answers;
    step->taken_out = decode_at_most(decoder, 1);
    answers->transaction = decode_number(decoder);
    answers->status = (enum step_status)decode_at_most(decoder, STEP_MERGED);
    answers->count = decode_count(decoder);
    uint64_t *indexes = arena_alloc(arena, answers->count * sizeof *indexes);
    for (size_t i = 0; indexes && i < answers->count; i++)
        indexes[i] = decode_number(decoder);
    answers->indexes = indexes;
    decoder->failed |= answers->count > 0 ? answers->status == STEP_PENDING : !step->taken_out;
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
    struct decoder decoder = {.rest = record};
    *step = (struct step){.index = earlier->count};
    step->status = (enum step_status)decode_at_most(&decoder, STEP_MERGED);
    step->path = decode_text(&decoder, arena);
    const char *destination = decode_text(&decoder, arena);
    step->destination = destination[0] ? destination : NULL;
    version_decode(&decoder, &step->before);
    version_decode(&decoder, &step->after);
    step->manifest = decode_hash(&decoder);
    step->implied = decode_at_most(&decoder, 1);
    step->undo = decode_at_most(&decoder, 1);
    identity_decode(&decoder, &step->stands_for);
    for (size_t count = decode_count(&decoder); count > 0; count--) {
        uint64_t index = decode_number(&decoder);
        if (index >= earlier->count || !list_add(&step->undoes, arena, earlier->items[index]))
            return false;
    }
    if (decoder.rest.size > 0)
        answered_decode(&decoder, arena, step);
    return decode_finished(&decoder) && !arena->failed && step_is_sound(step);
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

static struct key step_key(uint64_t number, uint64_t index)
{
    struct key key = key_numbered(TABLE_STEPS, number);
    key_add_number(&key, index);
    return key;
}

enum subtx_status step_put(struct records *records, uint64_t number, const struct step *step,
                           struct subtx_error *err)
{
    struct key key = step_key(number, step->index);
    AUTO(buffer_release) struct buffer record = {0};
    step_encode(&record, step);
    return records_put_buffer(records, &key, &record, err);
}

enum subtx_status steps_get(struct records *records, const struct header *header,
                            struct arena *arena, struct list *steps, struct subtx_error *err)
{
    while (steps->count < header->step_count) {
        struct key key = step_key(header->number, steps->count);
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
