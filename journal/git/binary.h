/* binary.h: the fields of git's binary files, taken with a decoder (base/codec.h). */
#ifndef JOURNAL_GIT_BINARY_H
#define JOURNAL_GIT_BINARY_H

#include "journal/base/codec.h"

enum {
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
};

/* Empty, from then on, past the end. */
static inline struct bytes binary_take(struct decoder *decoder, uint64_t size)
{
    decoder->failed |= size > decoder->rest.size;
    if (decoder->failed)
        return bytes_of("");
    struct bytes taken = {decoder->rest.data, (size_t)size};
    decoder->rest = (struct bytes){taken.data + taken.size, decoder->rest.size - taken.size};
    return taken;
}

/* Most significant byte first. */
static inline uint32_t binary_number(struct bytes field)
{
    uint32_t number = 0;
    for (size_t i = 0; i < field.size; i++)
        number = number << 8 | (unsigned char)field.data[i];
    return number;
}

static inline uint64_t binary_take_varint(struct decoder *decoder)
{
    uint32_t byte = binary_number(binary_take(decoder, 1));
    uint64_t number = byte & 0x7f;
    while (byte & 0x80) {
        decoder->failed |= number >> 56 != 0;
        byte = binary_number(binary_take(decoder, 1));
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

#endif
