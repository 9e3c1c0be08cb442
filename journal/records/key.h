/* key.h: the keys of records. */
#ifndef JOURNAL_RECORDS_KEY_H
#define JOURNAL_RECORDS_KEY_H

#include "journal/base/buffer.h"

#include <stdint.h>

enum {
    KEY_MAX_BYTES = 511,
};

/* Keys sort bytewise, and numbers in them by value. Table 0 is the database's own. */
struct key {
    size_t size;
    char data[KEY_MAX_BYTES];
};

struct key key_of(char table);
struct key key_numbered(char table, uint64_t number);
struct key key_named(char table, const char *name);
void key_add(struct key *key, struct bytes bytes);
void key_add_number(struct key *key, uint64_t number);
/* The number that ends the key. */
uint64_t key_last_number(const struct key *key);
/* As memcmp(). */
int key_compare(struct bytes found, const struct key *key);

#endif
