#include "engine/confine/git/sha1.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64,
    STATE_WORDS = 5,
};

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static void add_block(uint32_t state[STATE_WORDS], const char *block)
{
    uint32_t words[80];
    memcpy(words, block, BLOCK_BYTES);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (int i = 0; i < 80; i++) {
        words[i] = i < 16 ? be32toh(words[i])
                          : rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                         : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        uint32_t next = rotate(a, 5) + mixed + e + words[i];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = next;
    }
    const uint32_t sums[STATE_WORDS] = {a, b, c, d, e};
    for (int i = 0; i < STATE_WORDS; i++)
        state[i] += sums[i];
}

void sha1_of(struct bytes content, void *digest)
{
    uint32_t state[STATE_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint64_t bits = htobe64((uint64_t)content.size * 8);
    while (content.size >= BLOCK_BYTES)
        add_block(state, bytes_take(&content, BLOCK_BYTES).data);
    char last[2 * BLOCK_BYTES] = {0};
    memcpy(last, content.data, content.size);
    last[content.size] = '\x80';
    size_t size = content.size + sizeof bits < BLOCK_BYTES ? BLOCK_BYTES : sizeof last;
    memcpy(last + size - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < size; at += BLOCK_BYTES)
        add_block(state, last + at);
    for (int i = 0; i < STATE_WORDS; i++)
        state[i] = htobe32(state[i]);
    memcpy(digest, state, SHA1_BYTES);
}
