#include "journal/base/codec.h"

#include <string.h>

void encode_number(struct buffer *record, uint64_t number)
{
    unsigned char bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (unsigned char)(number | 0x80);
    bytes[size++] = (unsigned char)number;
    buffer_append(record, bytes, size);
}

void encode_bytes(struct buffer *record, struct bytes bytes)
{
    encode_number(record, bytes.size);
    buffer_append(record, bytes.data, bytes.size);
}

void encode_text(struct buffer *record, const char *text)
{
    encode_bytes(record, bytes_of(text ? text : ""));
}

void encode_hash(struct buffer *record, const struct hash *hash)
{
    encode_bytes(record,
                 (struct bytes){(const char *)hash->bytes, hash_is_set(hash) ? HASH_BYTES : 0});
}

uint64_t decode_number(struct decoder *decoder)
{
    uint64_t number = 0;
    if (decoder->in_tail && decoder->rest.size == 0)
        return 0;
    for (unsigned shift = 0; !decoder->failed && decoder->rest.size > 0; shift += 7) {
        unsigned char byte = (unsigned char)*decoder->rest.data++;
        decoder->rest.size--;
        if (shift == 63 && byte > 1)
            break;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    decoder->failed = true;
    return 0;
}

static uint64_t bounded(struct decoder *decoder, uint64_t number, uint64_t largest)
{
    decoder->failed |= number > largest;
    return decoder->failed ? 0 : number;
}

uint64_t decode_at_most(struct decoder *decoder, uint64_t largest)
{
    return bounded(decoder, decode_number(decoder), largest);
}

size_t decode_count(struct decoder *decoder)
{
    uint64_t count = decode_number(decoder);
    return (size_t)bounded(decoder, count, decoder->rest.size);
}

struct bytes decode_bytes(struct decoder *decoder)
{
    size_t size = decode_count(decoder);
    if (size == 0)
        return bytes_of("");
    struct bytes bytes = {decoder->rest.data, size};
    decoder->rest.data += size;
    decoder->rest.size -= size;
    return bytes;
}

const char *decode_text(struct decoder *decoder, struct arena *arena)
{
    struct bytes bytes = decode_bytes(decoder);
    decoder->failed |= memchr(bytes.data, '\0', bytes.size) != NULL;
    const char *text = bytes.size > 0 ? arena_bytes(arena, bytes) : NULL;
    return text ? text : "";
}

struct hash decode_hash(struct decoder *decoder)
{
    struct hash hash = {{0}};
    struct bytes bytes = decode_bytes(decoder);
    if (bytes.size == HASH_BYTES)
        memcpy(hash.bytes, bytes.data, HASH_BYTES);
    else if (bytes.size != 0)
        decoder->failed = true;
    return hash;
}

bool decode_finished(const struct decoder *decoder)
{
    return !decoder->failed && decoder->rest.size == 0;
}
