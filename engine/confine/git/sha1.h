/* sha1.h: SHA-1 (FIPS 180-4), only for the checksum that ends git's index. */
#ifndef ENGINE_CONFINE_GIT_SHA1_H
#define ENGINE_CONFINE_GIT_SHA1_H

#include "journal/base/buffer.h"

enum {
    SHA1_BYTES = 20,
};

void sha1_of(struct bytes content, void *digest);

#endif
