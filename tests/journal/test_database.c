/* Checksummed records in LMDB, and what the library itself makes of a damaged file. */
#include "tests/support/test.h"

#include "journal/os/os.h"
#include "journal/records/database.h"

#include <lmdb.h>

#define AUTO_DATABASE AUTO(database_close_pointer) struct database *

static enum subtx_status try_open(uint64_t format, struct database **database,
                                  struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open_path(".");
    return database_open(fd, &(struct database_options){"here", format, .create = true}, database,
                         err);
}

struct filling {
    uint64_t count;
    struct bytes value;
};

static enum subtx_status put_all(struct records *records, void *context, struct subtx_error *err)
{
    const struct filling *filling = context;
    for (uint64_t i = 1; i <= filling->count; i++) {
        struct key key = key_numbered('X', i);
        TRY(records_put(records, &key, filling->value, err));
    }
    return SUBTX_OK;
}

static void fill(uint64_t count, struct bytes value)
{
    struct subtx_error err;
    AUTO_DATABASE database = NULL;
    assert_ok(try_open(1, &database, &err));
    assert_ok(database_write(database, put_all, &(struct filling){count, value}, &err));
    assert_ok(database_check(database, &err));
}

static void assert_damaged(const char *cause)
{
    struct subtx_error err;
    AUTO_DATABASE database = NULL;
    enum subtx_status status = try_open(1, &database, &err);
    assert_error(status == SUBTX_OK ? database_check(database, &err) : status, SUBTX_DAMAGED,
                 "damaged_store");
    assert_contains(err.message, cause);
    assert_int_equal(err.condition, CONDITION_STORE_DAMAGED);
}

/* Changes one record behind the back of database.h, and without a commit. */
static void overwrite(const char *old, const char *new)
{
    AUTO(buffer_release) struct buffer file = read_file("data.mdb");
    char *at = memmem(file.data, file.size, old, strlen(old));
    assert_non_null(at);
    memcpy(at, new, strlen(old));
    write_bytes("data.mdb", buffer_bytes(&file));
}

static void the_map_grows_to_take_a_large_write(void **state)
{
    (void)state;
    AUTO_FREE char *value = calloc(1, 1 << 20);
    fill(40, (struct bytes){value, 1 << 20});
}

static enum subtx_status put_megabytes(struct records *records, void *runs, struct subtx_error *err)
{
    AUTO_FREE char *value = calloc(1, 1 << 20);
    ++*(int *)runs;
    for (uint64_t i = 0; i < 24; i++) {
        struct key key = key_numbered('x', i);
        TRY(records_put(records, &key, (struct bytes){value, 1 << 20}, err));
    }
    return SUBTX_OK;
}

static void a_large_write_runs_once_if_room_was_made(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(database_close_pointer) struct database *database = NULL;
    int runs = 0;
    assert_ok(try_open(1, &database, &err));
    database_make_room(database, 24 << 20);
    assert_ok(database_write(database, put_megabytes, &runs, &err));
    assert_int_equal(runs, 1);
}

static void a_changed_value_fails_its_checksum(void **state)
{
    (void)state;
    fill(1, bytes_of("precious"));
    overwrite("precious", "previous");
    assert_damaged("checksum");
}

static void a_cut_file_is_refused_at_opening_without_a_signal(void **state)
{
    (void)state;
    fill(400, bytes_of("some value that fills a few pages"));
    AUTO(buffer_release) struct buffer file = read_file("data.mdb");
    for (size_t size = 0; size < file.size; size += (size_t)sysconf(_SC_PAGESIZE)) {
        struct subtx_error err;
        struct database *database = NULL;
        write_bytes("data.mdb", (struct bytes){file.data, size});
        assert_status(try_open(1, &database, &err), SUBTX_DAMAGED);
    }
}

static void an_earlier_copy_of_the_file_is_not_taken_for_the_latest(void **state)
{
    (void)state;
    fill(1, bytes_of("first"));
    AUTO(buffer_release) struct buffer earlier = read_file("data.mdb");
    fill(1, bytes_of("second"));
    write_bytes("data.mdb", buffer_bytes(&earlier));
    assert_damaged("latest changes are missing");
}

static void a_lost_garbled_or_late_receipt_does_no_harm(void **state)
{
    (void)state;
    fill(1, bytes_of("first"));
    AUTO(buffer_release) struct buffer earlier = read_file("receipt");
    remove_tree("receipt");
    fill(1, bytes_of("second"));
    write_file("receipt", "~~~~~~~~~~~~~~~~");
    fill(1, bytes_of("third"));
    write_bytes("receipt", buffer_bytes(&earlier));
    fill(1, bytes_of("fourth"));
}

static void a_missing_file_is_no_fresh_start(void **state)
{
    (void)state;
    fill(1, bytes_of("first"));
    remove_tree("data.mdb");
    assert_damaged("empty or missing");
    remove_tree("lock.mdb");
    assert_damaged("empty or missing");
    assert_absent("data.mdb");
}

static void a_link_in_place_of_a_file_is_not_followed(void **state)
{
    (void)state;
    fill(1, bytes_of("first"));
    write_file("../other", "somebody's");
    remove_tree("lock.mdb");
    make_link("lock.mdb", "../other");
    assert_damaged("not a regular file");
    assert_file("../other", "somebody's");
}

static void delete_with_lmdb(struct key key)
{
    MDB_env *handle = NULL;
    MDB_txn *txn = NULL;
    MDB_dbi table = 0;
    assert_int_equal(mdb_env_create(&handle), 0);
    assert_int_equal(mdb_env_open(handle, ".", 0, 0600), 0);
    assert_int_equal(mdb_txn_begin(handle, NULL, 0, &txn), 0);
    assert_int_equal(mdb_dbi_open(txn, NULL, 0, &table), 0);
    assert_int_equal(mdb_del(txn, table, &(MDB_val){key.size, key.data}, NULL), 0);
    assert_int_equal(mdb_txn_commit(txn), 0);
    mdb_env_close(handle);
}

static void a_commit_by_another_program_breaks_the_seal(void **state)
{
    (void)state;
    fill(2, bytes_of("value"));
    delete_with_lmdb(key_numbered('X', 1));
    assert_damaged("not those of its last commit");
    delete_with_lmdb(key_named(0, "seal"));
    assert_damaged("seal is missing");
    delete_with_lmdb(key_named(0, "format"));
    assert_damaged("format record is missing");
}

static void a_record_from_an_older_page_breaks_the_digest(void **state)
{
    (void)state;
    fill(1, bytes_of("earlier!"));
    fill(1, bytes_of("latest!!"));
    AUTO(buffer_release) struct buffer file = read_file("data.mdb");
    const char *earlier = memmem(file.data, file.size, "earlier!", 8);
    char *latest = memmem(file.data, file.size, "latest!!", 8);
    assert_true(earlier && latest);
    memcpy(latest, earlier, 8 + sizeof(uint64_t));
    write_bytes("data.mdb", buffer_bytes(&file));
    assert_damaged("out of date");
}

static void a_newer_format_is_refused_and_left_as_it_is(void **state)
{
    (void)state;
    struct subtx_error err;
    struct database *database = NULL;
    assert_ok(try_open(2, &database, &err));
    database_close(database);
    AUTO(buffer_release) struct buffer before = read_file("data.mdb");
    assert_error(try_open(1, &database, &err), SUBTX_DAMAGED, "newer_store");
    assert_contains(err.message, "upgrade subtx");
    assert_file_bytes("data.mdb", buffer_bytes(&before));
}

static void assert_of_another_line(struct bytes file)
{
    struct subtx_error err;
    struct database *database = NULL;
    write_bytes("data.mdb", file);
    assert_error(try_open(1, &database, &err), SUBTX_UNSUPPORTED, "other_lmdb");
    assert_file_bytes("data.mdb", file);
}

static void a_file_of_another_line_of_lmdb_is_not_called_damaged(void **state)
{
    (void)state;
    fill(1, bytes_of("first"));
    AUTO(buffer_release) struct buffer file = read_file("data.mdb");
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t word = sizeof(size_t);
    size_t version_at = word + 8 + sizeof(uint32_t);
    memcpy(file.data + version_at, &(uint32_t){3}, sizeof(uint32_t));
    write_bytes("data.mdb", buffer_bytes(&file));
    assert_damaged("garbled");
    memcpy(file.data + page + version_at, &(uint32_t){3}, sizeof(uint32_t));
    assert_of_another_line(buffer_bytes(&file));

    /* As LMDB 1.0 has it, with a second word in each page's header. */
    for (char *meta = file.data; meta <= file.data + page; meta += page) {
        memmove(meta + 2 * word, meta + word, page - 2 * word);
        memset(meta + word, 0, word);
    }
    assert_of_another_line(buffer_bytes(&file));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_map_grows_to_take_a_large_write),
        fixture_test(a_large_write_runs_once_if_room_was_made),
        fixture_test(a_changed_value_fails_its_checksum),
        fixture_test(a_cut_file_is_refused_at_opening_without_a_signal),
        fixture_test(an_earlier_copy_of_the_file_is_not_taken_for_the_latest),
        fixture_test(a_lost_garbled_or_late_receipt_does_no_harm),
        fixture_test(a_missing_file_is_no_fresh_start),
        fixture_test(a_link_in_place_of_a_file_is_not_followed),
        fixture_test(a_commit_by_another_program_breaks_the_seal),
        fixture_test(a_record_from_an_older_page_breaks_the_digest),
        fixture_test(a_newer_format_is_refused_and_left_as_it_is),
        fixture_test(a_file_of_another_line_of_lmdb_is_not_called_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
