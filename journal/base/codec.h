/* codec.h: the fields of stored records, independent of word size and byte order. */
#ifndef JOURNAL_BASE_CODEC_H
#define JOURNAL_BASE_CODEC_H

#include "journal/base/arena.h"
#include "journal/base/hash.h"

#include <stdint.h>

/* Numbers take seven bits to a byte, lowest first; the rest is a length and then the bytes. */
void encode_number(struct buffer *record, uint64_t number);
void encode_bytes(struct buffer *record, struct bytes bytes);
/* NULL is stored as "". */
void encode_text(struct buffer *record, const char *text);
void encode_hash(struct buffer *record, const struct hash *hash);

/* A malformed field sets `failed` and reads as zero or empty, so check once, after the last. */
struct decoder {
    struct bytes rest;
    bool failed;
    bool in_tail; /* past the end, every field reads as zero or empty */
};

uint64_t decode_number(struct decoder *decoder);
uint64_t decode_at_most(struct decoder *decoder, uint64_t largest);
/* A count of fields that follow, so never more than the bytes that are left. */
size_t decode_count(struct decoder *decoder);
struct bytes decode_bytes(struct decoder *decoder);
/* Never NULL: without memory it is "", and the arena has failed. */
const char *decode_text(struct decoder *decoder, struct arena *arena);
struct hash decode_hash(struct decoder *decoder);
/* Whether every field was sound and no byte is left over. */
bool decode_finished(const struct decoder *decoder);

#endif
