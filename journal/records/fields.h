/*
 * fields.h: records that are structs. One function lists the fields, for writing and for reading:
 *
 *     static void note_fields(struct fields *fields, void *item)
 *     {
 *         struct note *note = item;
 *         field_text(fields, &note->text);
 *         FIELD_NUMBER(fields, note->colour, COLOUR_LAST);
 *     }
 */
#ifndef JOURNAL_RECORDS_FIELDS_H
#define JOURNAL_RECORDS_FIELDS_H

#include "journal/base/codec.h"
#include "journal/records/records.h"

struct fields {
    struct arena *arena; /* for what is read; NULL while writing */
    struct decoder in;
    struct buffer *out;
};

/* For any integer, enum or bool. */
#define FIELD_NUMBER(fields, number, largest)                                            \
    ((fields)->arena                                                                     \
         ? (void)((number) = (__typeof__(number))decode_at_most(&(fields)->in, largest)) \
         : encode_number((fields)->out, (uint64_t)(number)))

void field_text(struct fields *fields, const char **text);
/* NULL is stored as "", and "" reads as NULL. */
void field_optional(struct fields *fields, const char **text);
/* A list of texts. */
void field_texts(struct fields *fields, struct list *texts);
void field_hash(struct fields *fields, struct hash *hash);
/* Returns how many fields follow, which while writing is `count`. */
size_t field_count(struct fields *fields, size_t count);

/*
 * A record may end in a tail of numbers and texts, whose last fields are left out if they are zero
 * or empty. So fields can be added to a tail, and records without them read as they did.
 */
size_t field_tail_start(struct fields *fields);
void field_tail_end(struct fields *fields, size_t start);

struct record_type {
    const char *malformed; /* what to say of a record that does not fit */
    size_t size;
    void (*list_fields)(struct fields *fields, void *item);
};

MUST_CHECK enum subtx_status record_save(struct records *records, const struct record_type *type,
                                         struct key key, const void *item, struct subtx_error *err);
/* An absent record is damage, unless `found` is given. Members that are not stored become zero. */
MUST_CHECK enum subtx_status record_load(struct records *records, const struct record_type *type,
                                         struct key key, struct arena *arena, void *item,
                                         bool *found, struct subtx_error *err);
/* Adds an item for each record of the scan. */
MUST_CHECK enum subtx_status record_list(struct records *records, const struct record_type *type,
                                         struct scan scan, struct arena *arena, struct list *items,
                                         struct subtx_error *err);

#endif
