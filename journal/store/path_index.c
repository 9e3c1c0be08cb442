#include "journal/store/path_index.h"

#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/store/report.h"

typedef enum subtx_status key_action(struct records *records, const struct key *key,
                                     struct subtx_error *err);

struct indexing {
    struct records *records;
    uint64_t order;
    key_action *act;
    struct arena arena;
    struct map folders; /* that have had their turn */
};

static void indexing_release(struct indexing *indexing)
{
    arena_release(&indexing->arena);
}

struct key path_index_prefix(struct bytes composed, enum path_mark mark)
{
    struct key key = key_numbered(TABLE_PATHS, hash_short(path_parent(composed), 0));
    key_add_number(&key, hash_short(composed, 0));
    key_add(&key, (struct bytes){&(char){(char)mark}, 1});
    return key;
}

static enum subtx_status act_on(const struct indexing *indexing, struct bytes composed,
                                enum path_mark mark, struct subtx_error *err)
{
    struct key key = path_index_prefix(composed, mark);
    key_add_number(&key, indexing->order);
    return indexing->act(indexing->records, &key, err);
}

static enum subtx_status act_with_folders(struct indexing *indexing, const char *path,
                                          enum path_mark mark, struct subtx_error *err)
{
    struct path_composed room;
    struct bytes composed = bytes_of(path_compose(path, &room));
    TRY(act_on(indexing, composed, mark, err));
    for (struct bytes folder = path_parent(composed);
         folder.size > 0 && !map_get(&indexing->folders, folder); folder = path_parent(folder)) {
        if (!map_put(&indexing->folders, &indexing->arena, folder, indexing))
            return error_memory(err);
        TRY(act_on(indexing, folder, PATH_CHANGED, err));
    }
    return SUBTX_OK;
}

static enum subtx_status act_on_all(struct records *records, uint64_t number, uint64_t order,
                                    key_action *act, struct subtx_error *err)
{
    AUTO(indexing_release) struct indexing indexing = {records, order, .act = act};
    const struct subtx_report *report = NULL;
    TRY(report_get(records, number, &indexing.arena, &report, NULL, err));
    for (size_t i = 0; i < report->written.count; i++)
        TRY(act_with_folders(&indexing, report->written.items[i], PATH_CHANGED, err));
    for (size_t i = 0; i < report->deleted.count; i++)
        TRY(act_with_folders(&indexing, report->deleted.items[i], PATH_CHANGED, err));
    for (size_t i = 0; i < report->moved.count; i++) {
        TRY(act_with_folders(&indexing, report->moved.items[i]->source, PATH_MOVED, err));
        TRY(act_with_folders(&indexing, report->moved.items[i]->destination, PATH_MOVED, err));
    }
    return SUBTX_OK;
}

static enum subtx_status put(struct records *records, const struct key *key,
                             struct subtx_error *err)
{
    struct bytes value;
    TRY(records_get(records, key, &value, err));
    return value.data ? SUBTX_OK : records_put(records, key, bytes_of(""), err);
}

static enum subtx_status expect(struct records *records, const struct key *key,
                                struct subtx_error *err)
{
    struct bytes value;
    TRY(records_get(records, key, &value, err));
    return value.data ? SUBTX_OK : records_damaged(records, "a path is not indexed", err);
}

enum subtx_status path_index_add(struct records *records, uint64_t number, uint64_t order,
                                 struct subtx_error *err)
{
    return act_on_all(records, number, order, put, err);
}

enum subtx_status path_index_remove(struct records *records, uint64_t number, uint64_t order,
                                    struct subtx_error *err)
{
    return act_on_all(records, number, order, records_delete, err);
}

enum subtx_status path_index_check(struct records *records, uint64_t number, uint64_t order,
                                   struct subtx_error *err)
{
    return act_on_all(records, number, order, expect, err);
}
