#include "journal/store/queue.h"

#include "journal/records/fields.h"
#include "journal/store/schema.h"

int64_t queue_weight(uint64_t ticket)
{
    return (int64_t)(hash_short(BYTES_OF_VALUE(ticket), 0) >> 2) | 1;
}

static void member_fields(struct fields *fields, void *item)
{
    struct member *member = item;
    FIELD_NUMBER(fields, member->ticket, UINT64_MAX);
    FIELD_NUMBER(fields, member->number, UINT64_MAX);
    FIELD_NUMBER(fields, member->pid, INT32_MAX);
    FIELD_NUMBER(fields, member->patience_ms, INT32_MAX);
}

static const struct record_type member_type = {"a place in the queue is malformed",
                                               sizeof(struct member), member_fields};

static int by_ticket(const void *a, const void *b)
{
    uint64_t x = (*(const struct member *const *)a)->ticket;
    uint64_t y = (*(const struct member *const *)b)->ticket;
    return (x > y) - (x < y);
}

enum subtx_status queue_members(struct records *records, struct arena *arena, struct list *members,
                                struct subtx_error *err)
{
    TRY(record_list(records, &member_type, (struct scan){.prefix = key_of(TABLE_QUEUE)}, arena,
                    members, err));
    list_sort(members, by_ticket);
    return SUBTX_OK;
}

enum subtx_status queue_join(struct records *records, struct member *member,
                             struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_QUEUE, member->number);
    struct decoder stored = {0};
    TRY(records_get(records, &key, &stored.rest, err));
    if (member->ticket == 0 || decode_number(&stored) != member->ticket)
        TRY(counter_add(records, COUNTER_TICKETS, 1, &member->ticket, err));
    return record_save(records, &member_type, key, member, err);
}

enum subtx_status queue_leave(struct records *records, const struct member *member,
                              struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_QUEUE, member->number);
    struct decoder stored = {0};
    TRY(records_get(records, &key, &stored.rest, err));
    return member->ticket == 0 || decode_number(&stored) == member->ticket
               ? records_delete(records, &key, err)
               : SUBTX_OK;
}
