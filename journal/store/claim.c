#include "journal/store/claim.h"

#include "journal/base/hash.h"
#include "journal/base/path.h"
#include "journal/store/schema.h"

#include <string.h>

enum {
    KEY_PATH_BYTES = 400, /* a longer path is cut there, and its hash added */
};

/* A claim's record is one of these letters and the whole path. */
#define EXCLUSIVE 'x'
#define SHARED 's'

static struct key claim_prefix(uint64_t number, struct bytes path)
{
    struct key key = key_numbered(TABLE_CLAIMS, number);
    key_add(&key,
            (struct bytes){path.data, path.size < KEY_PATH_BYTES ? path.size : KEY_PATH_BYTES});
    return key;
}

static struct key claim_key(uint64_t number, struct bytes path)
{
    struct key key = claim_prefix(number, path);
    if (path.size > KEY_PATH_BYTES)
        key_add(&key, (struct bytes){(const char *)hash_of(path).bytes, HASH_BYTES});
    return key;
}

static enum subtx_status holds_below(struct records *records, uint64_t number, struct bytes folder,
                                     bool *holds, struct subtx_error *err)
{
    struct scan scan = {.prefix = claim_prefix(number, folder)};
    if (folder.size < KEY_PATH_BYTES)
        key_add(&scan.prefix, bytes_of("/"));
    while (!*holds && records_next(records, &scan, err))
        *holds = scan.value.size > folder.size + 1 && scan.value.data[folder.size + 1] == '/' &&
                 memcmp(scan.value.data + 1, folder.data, folder.size) == 0;
    return scan.status;
}

static enum subtx_status is_in_the_way(struct records *records, uint64_t number,
                                       const struct claim *claim, bool *in_the_way,
                                       struct subtx_error *err)
{
    struct bytes whole = bytes_of(claim->path);
    for (struct bytes path = whole; path.size > 0; path = path_parent(path)) {
        struct key key = claim_key(number, path);
        struct bytes held;
        TRY(records_get(records, &key, &held, err));
        *in_the_way = held.size > 0 &&
                      (held.data[0] == EXCLUSIVE || (path.size == whole.size && !claim->shared));
        if (*in_the_way)
            return SUBTX_OK;
    }
    return claim->shared ? SUBTX_OK : holds_below(records, number, whole, in_the_way, err);
}

enum subtx_status claims_find_rival(struct records *records, uint64_t number, uint64_t excused,
                                    const struct list *claims, struct rival *rival,
                                    struct subtx_error *err)
{
    *rival = (struct rival){0};
    struct scan active = {.prefix = key_of(TABLE_ACTIVE)};
    while (claims->count > 0 && records_next(records, &active, err)) {
        uint64_t other = key_last_number(&active.key);
        for (size_t i = 0; other != number && other != excused && i < claims->count; i++) {
            bool in_the_way = false;
            TRY(is_in_the_way(records, other, claims->items[i], &in_the_way, err));
            if (in_the_way) {
                *rival = (struct rival){other, claims->items[i]};
                return SUBTX_OK;
            }
        }
    }
    return active.status;
}

enum subtx_status claims_put(struct records *records, uint64_t number, const struct list *claims,
                             struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer record = {0};
    for (size_t i = 0; i < claims->count; i++) {
        const struct claim *claim = claims->items[i];
        struct key key = claim_key(number, bytes_of(claim->path));
        struct bytes held;
        TRY(records_get(records, &key, &held, err));
        if (held.size > 0 && (claim->shared || held.data[0] == EXCLUSIVE))
            continue;
        buffer_resize(&record, 0);
        buffer_append_byte(&record, claim->shared ? SHARED : EXCLUSIVE);
        buffer_append_text(&record, claim->path);
        TRY(records_put_buffer(records, &key, &record, err));
    }
    return SUBTX_OK;
}

enum subtx_status claims_release(struct records *records, uint64_t number, struct subtx_error *err)
{
    struct key prefix = key_numbered(TABLE_CLAIMS, number);
    return records_delete_all(records, &prefix, err);
}

void claims_of_path(const struct map *held, const char *path, bool shared, struct arena *arena,
                    struct list *claims)
{
    for (struct bytes above = bytes_of(path); held && above.size > 0; above = path_parent(above))
        if (map_get(held, above))
            return;
    struct claim *claim = arena_alloc(arena, sizeof *claim);
    if (list_add(claims, arena, claim))
        *claim = (struct claim){path, shared};
}

void claims_of_steps(const struct map *held, const struct list *steps, struct arena *arena,
                     struct list *claims)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        claims_of_path(held, step->path, step_makes_folder(step), arena, claims);
        if (step->destination)
            claims_of_path(held, step->destination, false, arena, claims);
    }
}
