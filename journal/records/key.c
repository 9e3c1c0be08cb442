#include "journal/records/key.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

struct key key_of(char table)
{
    return (struct key){1, {table}};
}

struct key key_numbered(char table, uint64_t number)
{
    struct key key = key_of(table);
    key_add_number(&key, number);
    return key;
}

struct key key_named(char table, const char *name)
{
    struct key key = key_of(table);
    key_add(&key, bytes_of(name));
    return key;
}

void key_add(struct key *key, struct bytes bytes)
{
    assert(bytes.size <= KEY_MAX_BYTES - key->size);
    if (bytes.size > 0)
        memcpy(key->data + key->size, bytes.data, bytes.size);
    key->size += bytes.size;
}

void key_add_number(struct key *key, uint64_t number)
{
    uint64_t ordered = htobe64(number);
    key_add(key, (struct bytes){(const char *)&ordered, sizeof ordered});
}

uint64_t key_last_number(const struct key *key)
{
    uint64_t ordered = 0;
    if (key->size > sizeof ordered)
        memcpy(&ordered, key->data + key->size - sizeof ordered, sizeof ordered);
    return be64toh(ordered);
}

int key_compare(struct bytes found, const struct key *key)
{
    int order = memcmp(found.data, key->data, found.size < key->size ? found.size : key->size);
    return order != 0 ? order : (found.size > key->size) - (found.size < key->size);
}
