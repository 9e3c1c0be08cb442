/* The check of LMDB's pages: it passes whatever LMDB writes, and stops whatever would harm it. */
#include "tests/support/test.h"

#include "journal/os/os.h"
#include "journal/records/database.h"

#include <limits.h>

#define AUTO_DATABASE AUTO(database_close_pointer) struct database *

enum {
    META_BYTES = 152, /* what LMDB uses of each of its first two pages */
    LARGEST_VALUE_BYTES = 200000,
};

static enum subtx_status try_open(struct database **database, struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open_path(".");
    return database_open(fd, &(struct database_options){"here", 1, .create = true}, database, err);
}

struct churn {
    struct random random;
    size_t changes;
    size_t keys;
    size_t large_bytes; /* one value in ten is up to this long */
    size_t delete_percent;
};

static enum subtx_status churn_records(struct records *records, void *context,
                                       struct subtx_error *err)
{
    static char filler[LARGEST_VALUE_BYTES];
    struct churn *churn = context;
    struct random *random = &churn->random;
    for (size_t i = 0; i < churn->changes; i++) {
        size_t number = random_below(random, churn->keys);
        struct key key = key_numbered('X', number);
        key_add(&key, (struct bytes){filler, number % 7 == 0 ? number % 500 : 0});
        size_t size = random_below(random, random_one_in(random, 10) ? churn->large_bytes : 200);
        TRY(random_below(random, 100) < churn->delete_percent
                ? records_delete(records, &key, err)
                : records_put(records, &key, (struct bytes){filler, size}, err));
    }
    return SUBTX_OK;
}

/* A false alarm would keep a user from recovering. */
static void whatever_lmdb_writes_passes(void **state)
{
    (void)state;
    static const size_t change_counts[] = {1, 3, 30, 300, 3000};
    static const size_t delete_percents[] = {0, 50, 90, 100};
    struct churn churn = {random_start(), .keys = 2000};
    for (size_t round = 0; round < test_rounds(60, 3000); round++) {
        churn.changes = random_pick(&churn.random, change_counts);
        churn.delete_percent = random_pick(&churn.random, delete_percents);
        churn.large_bytes = churn.changes <= 30 ? LARGEST_VALUE_BYTES : 20000;
        struct subtx_error err;
        AUTO_DATABASE database = NULL;
        assert_ok(try_open(&database, &err));
        assert_ok(database_write(database, churn_records, &churn, &err));
        assert_ok(database_check(database, &err));
    }
}

/* Branches, overflow pages and free pages, in a file of some twenty pages. */
static struct buffer make_small_file(void)
{
    struct subtx_error err;
    struct churn churn = {
        {1}, .changes = 15, .keys = 60, .large_bytes = 5000, .delete_percent = 20};
    AUTO_DATABASE database = NULL;
    assert_ok(try_open(&database, &err));
    for (int round = 0; round < 6; round++)
        assert_ok(database_write(database, churn_records, &churn, &err));
    return read_file("data.mdb");
}

/* No signal handler helps here. Returns whether the file was refused. */
static bool is_refused_or_works(struct buffer *file, size_t bit)
{
    unsigned char *byte = (unsigned char *)file->data + bit / CHAR_BIT;
    *byte ^= (unsigned char)(1U << bit % CHAR_BIT);
    write_bytes("data.mdb", buffer_bytes(file));
    *byte ^= (unsigned char)(1U << bit % CHAR_BIT);
    remove_tree("receipt");

    struct subtx_error err;
    AUTO_DATABASE database = NULL;
    if (try_open(&database, &err) != SUBTX_OK) {
        assert_true(err.condition == CONDITION_STORE_DAMAGED ||
                    err.condition == CONDITION_STORE_SUSPECT);
        return true;
    }
    bool intact = database_check(database, &err) == SUBTX_OK;
    struct churn churn = {{bit}, .changes = 40, .keys = 60, .large_bytes = 5000};
    for (; churn.delete_percent <= 100; churn.delete_percent += 50)
        if ((database_write(database, churn_records, &churn, &err) != SUBTX_OK ||
             database_check(database, &err) != SUBTX_OK) &&
            intact)
            fail_test("with bit %zu flipped it passed the check, and then: %s", bit, err.message);
    return !intact;
}

static void no_flipped_bit_crashes_lmdb_or_passes_the_check_and_fails_later(void **state)
{
    (void)state;
    struct random random = random_start();
    AUTO(buffer_release) struct buffer file = make_small_file();
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t flips = 0;
    size_t refused = 0;
    for (size_t bit = 0; bit < CHAR_BIT * file.size; bit++) {
        size_t at = bit / CHAR_BIT;
        bool meta = at < 2 * page_bytes;
        if (meta ? at % page_bytes >= META_BYTES
                 : at + 8 <= file.size && memcmp(file.data + at - 8, (char[16]){0}, 16) == 0)
            continue;
        if (!random_one_in(&random, test_rounds(meta ? 16 : 200, 1)))
            continue;
        refused += is_refused_or_works(&file, bit);
        flips++;
    }
    print_message("%zu flipped bits, %zu of them reported and the others harmless\n", flips,
                  refused);
    assert_true(refused > 0 && refused < flips);
}

/* With a wrong depth LMDB wrote past its buffers, and with a low last page it reused live ones. */
static void a_wrong_depth_or_last_page_is_refused_at_opening(void **state)
{
    (void)state;
    enum {
        DEPTH_AT = 16 + 9 * sizeof(size_t) + 6,
        LAST_PAGE_AT = 32 + 13 * sizeof(size_t),
    };
    static const struct {
        size_t at;
        int change;
    } faults[] = {{DEPTH_AT, 128}, {DEPTH_AT, -1}, {LAST_PAGE_AT, -1}};
    AUTO(buffer_release) struct buffer file = make_small_file();
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        /* After seven commits, the second meta page is the newer. */
        char *byte = file.data + sysconf(_SC_PAGESIZE) + faults[i].at;
        *byte = (char)(*byte + faults[i].change);
        write_bytes("data.mdb", buffer_bytes(&file));
        *byte = (char)(*byte - faults[i].change);
        struct subtx_error err;
        AUTO_DATABASE database = NULL;
        assert_error(try_open(&database, &err), SUBTX_DAMAGED, "damaged_store");
    }
}

/* No signal handler helps here either, so the whole check must come before LMDB reads the page. */
static void the_whole_check_finds_a_garbled_page_that_opening_leaves_out(void **state)
{
    (void)state;
    struct subtx_error err;
    struct churn churn = {{1}, .changes = 8000, .keys = 100000, .large_bytes = 200};
    AUTO_DATABASE database = NULL;
    assert_ok(try_open(&database, &err));
    assert_ok(database_write(database, churn_records, &churn, &err));
    database_close(take_pointer(&database));

    AUTO(buffer_release) struct buffer file = read_file("data.mdb");
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t left_out = 0;
    for (size_t at = file.size - 16 * page_bytes; at < file.size; at += page_bytes) {
        char *first_offset = file.data + at + sizeof(size_t) + 9; /* its high byte */
        *first_offset = (char)~*first_offset;
        write_bytes("data.mdb", buffer_bytes(&file));
        *first_offset = (char)~*first_offset;
        if (try_open(&database, &err) != SUBTX_OK)
            continue;
        assert_error(database_check(database, &err), SUBTX_DAMAGED, "damaged_store");
        database_close(take_pointer(&database));
        left_out++;
    }
    assert_true(left_out > 0 || page_bytes > 4096);
}

static void no_page_with_a_wrong_header_is_used(void **state)
{
    (void)state;
    /* After the number and two spare bytes: the flags, and the two ends of the free space. */
    enum {
        FLAGS = CHAR_BIT * (sizeof(size_t) + 2),
        LOWER = FLAGS + 16,
        UPPER = LOWER + 16,
    };
    static const size_t bits[] = {0, FLAGS, LOWER, LOWER + 1, LOWER + 4, LOWER + 15, UPPER + 15};
    AUTO(buffer_release) struct buffer file = make_small_file();
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < COUNT_OF(bits); i++) {
        size_t refused = 0;
        for (size_t at = 2 * page_bytes; at < file.size; at += page_bytes)
            refused += is_refused_or_works(&file, CHAR_BIT * at + bits[i]);
        assert_true(refused > 0);
    }
}

int main(void)
{
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {
        fixture_test(whatever_lmdb_writes_passes),
        fixture_test(no_flipped_bit_crashes_lmdb_or_passes_the_check_and_fails_later),
        fixture_test(a_wrong_depth_or_last_page_is_refused_at_opening),
        fixture_test(the_whole_check_finds_a_garbled_page_that_opening_leaves_out),
        fixture_test(no_page_with_a_wrong_header_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
