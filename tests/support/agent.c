#include "tests/support/agent.h"

#include "journal/interface/parts.h"
#include "journal/store/journal.h"
#include "journal/store/schema.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

struct recording *agent_open(struct subtx_journal *journal)
{
    struct subtx_error err;
    struct recording *recording = NULL;
    assert_ok(recording_open(journal, 10000, &recording, &err));
    return recording;
}

void agent_before(struct subtx_journal *journal, const char *paths)
{
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    AUTO_RECORDING recording = agent_open(journal);
    struct memo memo = {"call", .text = paths};
    for (struct bytes rest = bytes_of(paths); rest.size > 0;)
        assert_ok(recording_keep(recording, arena_bytes(&arena, bytes_take_until(&rest, ' ')),
                                 &memo.kept, &err));
    assert_ok(recording_put_memo(recording, &memo, &err));
    assert_ok(recording_save(recording, &err));
}

void agent_after(struct subtx_journal *journal, const char *key, enum evidence evidence)
{
    struct subtx_error err;
    AUTO_RECORDING recording = agent_open(journal);
    struct list memos = {0};
    struct list changes = {0};
    assert_ok(recording_memos(recording, "call", &memos, &err));
    if (memos.count == 0)
        return;
    assert_ok(
        recording_compare(recording, &((const struct memo *)memos.items[0])->kept, &changes, &err));
    assert_ok(recording_drop_memo(recording, "call", &err));
    assert_ok(recording_adopt(recording, &(struct recorded_work){key, "claude", key}, &changes,
                              evidence, &err));
    assert_ok(recording_save(recording, &err));
}

void agent_run(struct subtx_journal *journal, const char *key, enum evidence evidence,
               const char *paths, const char *command)
{
    agent_before(journal, paths);
    assert_int_equal(run_shell("%s", command), 0);
    agent_after(journal, key, evidence);
}

enum subtx_status agent_undo(struct subtx_journal *journal, const char *id, const char *path,
                             enum subtx_inferred inferred, struct subtx_error *err)
{
    struct subtx_transaction_options options = {.size = sizeof options, .inferred = inferred};
    AUTO_TRANSACTION undo = NULL;
    TRY(parts_undo(journal, id, (struct subtx_list){&path, path != NULL}, &options, &undo, err));
    return subtx_transaction_commit(undo, err);
}

struct buffer agent_diff(struct subtx_journal *journal, const char *id)
{
    struct subtx_error err;
    struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_ok(history_diff(journal, id, NULL, &sink, &err));
    return patch;
}

static enum subtx_status count_blobs(struct records *records, void *count, struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of(TABLE_BLOBS), .keys_only = true};
    while (records_next(records, &scan, err))
        *(size_t *)count += scan.key.size == 1 + HASH_BYTES;
    return scan.status;
}

size_t agent_audit(struct subtx_journal *journal)
{
    struct subtx_error err;
    struct audit audit;
    size_t count = 0;
    assert_ok(store_audit(subtx_journal_store(journal), &audit, &err));
    assert_int_equal(audit.running + audit.waiting, 0);
    assert_ok(database_read(journal->store.database, count_blobs, &count, &err));
    return count;
}
