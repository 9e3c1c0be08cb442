/* The baseline when files change or close as they are read, and when its records are wrong. */
#include "journal/base/codec.h"
#include "journal/records/database.h"
#include "tests/journal/meddler.h"
#include "tests/support/agent.h"
#include "tests/support/baseline.h"
#include "tests/support/project.h"
#include "tests/support/test.h"
#include "tests/support/user.h"

#include <errno.h>
#include <sys/stat.h>

static void start_and_edit(void)
{
    write_file("f", "old\n");
    assert_changes("");
    write_file("f", "edited\n");
}

static void a_file_that_changes_as_it_is_read_is_read_again(void **state)
{
    (void)state;
    start_and_edit();
    meddle((struct meddling){"openat64", "f", .command = "echo more >>f"});
    assert_changes("~f");
    meddle_end();
    assert_changes("");
    remove_tree("f");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_old(&found, "f", LITERAL("edited\nmore\n"));
}

static void one_that_keeps_changing_is_a_gap_later(void **state)
{
    (void)state;
    start_and_edit();
    meddle((struct meddling){"openat64", "f", .times = 3, .command = "echo more >>f"});
    assert_changes("~f");
    meddle_end();
    remove_tree("f");
    assert_gap(usual_limits, "f", "kept changing");
}

static void one_that_goes_as_it_is_read_was_deleted_or_never_there(void **state)
{
    (void)state;
    start_and_edit();
    write_file("new", "");
    meddle((struct meddling){"openat64", "f", .command = "rm f; mkdir f"});
    meddle((struct meddling){"openat64", "new", .command = "rm new"});
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    meddle_end();
    assert_found(&found, "-f");
    assert_old(&found, "f", LITERAL("old\n"));
    assert_changes("+f");
}

static void an_ignored_folder_that_turns_into_a_passing_file_is_no_change(void **state)
{
    (void)state;
    write_file(".gitignore", "build/\n");
    make_folder("build");
    assert_changes("");
    assert_shell("rmdir build; touch build");
    meddle((struct meddling){"openat64", "build", .command = "rm build"});
    assert_changes("");
    meddle_end();
}

static void a_lack_of_descriptors_fails_the_update_and_loses_no_change(void **state)
{
    (void)state;
    static const int causes[] = {EMFILE, ENFILE};
    start_and_edit();
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        struct subtx_error err;
        AUTO_JOURNAL journal = project_open();
        AUTO_RECORDING recording = agent_open(journal);
        struct baseline *baseline = NULL;
        meddle((struct meddling){"openat64", "f", .times = MEDDLE_ALWAYS, .error = causes[i]});
        assert_status(baseline_update(journal, recording, &baseline, &err), SUBTX_IO);
        meddle_end();
    }
    assert_changes("~f");
}

static void what_cannot_be_looked_at_for_a_while_is_found_afterwards(void **state)
{
    (void)state;
    static const int causes[] = {EACCES, ENOTCONN};
    start_and_edit();
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        meddle((struct meddling){"statx", "f", .times = MEDDLE_ALWAYS, .error = causes[i]});
        assert_changes("");
        meddle_end();
    }
    assert_changes("~f");
}

static void a_new_folder_that_goes_as_it_is_entered_is_soon_forgotten(void **state)
{
    (void)state;
    assert_changes("");
    write_file("d/f", "");
    meddle((struct meddling){"openat64", "d", .command = "rm -r d"});
    AUTO(found_release) struct found found = found_by_update(usual_limits, NOT_ADOPTED);
    meddle_end();
    assert_false(found.is_new);
    assert_changes("");
}

static void a_folder_that_is_closed_loses_no_files(void **state)
{
    write_file("listable/f", "");
    write_file("closed/f", "");
    user_become(*state);
    assert_changes("");
    assert_system(chmod("listable", 0400) == 0 && chmod("closed", 0) == 0);
    write_file(".gitignore", "closed/\n");
    assert_changes("+.gitignore ~closed ~listable");
    assert_system(chmod("listable", 0755) == 0 && chmod("closed", 0755) == 0);
    assert_changes("~listable");
}

static void what_lies_past_the_longest_path_is_left_out(void **state)
{
    (void)state;
    make_too_deep("deep");
    start_and_edit();
    assert_changes("~f");
}

/* Records with sound checksums and wrong contents. The tables are in baseline/tables.h. */

struct garbling {
    char table;
    bool cuts; /* its last byte; otherwise all is replaced */
};

static enum subtx_status garble(struct records *records, void *context, struct subtx_error *err)
{
    const struct garbling *garbling = context;
    struct scan scan = {.prefix = key_of(garbling->table)};
    while (records_next(records, &scan, err)) {
        AUTO(buffer_release) struct buffer value = {0};
        buffer_append(&value, scan.value.data, scan.value.size - 1);
        if (!garbling->cuts)
            memset(value.data, 0xff, value.size);
        TRY(records_put_buffer(records, &scan.key, &value, err));
    }
    return scan.status;
}

static void write_records(database_work *work, void *context)
{
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_CLOSE int fd = os_open_beneath(journal_store_fd(journal), "baseline/records");
    AUTO(database_close_pointer) struct database *database = NULL;
    struct database_options options = {"baseline", .format = 1};
    assert_ok(database_open(fd, &options, &database, &err));
    assert_ok(database_write(database, work, context, &err));
}

static void a_malformed_record_starts_a_new_baseline(void **state)
{
    (void)state;
    struct garbling cases[] = {{'H', false}, {'R', false}, {'R', true}, {'F', false}, {'F', true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_and_edit();
        AUTO(found_release) struct found standing = found_by_update(usual_limits, NOT_ADOPTED);
        assert_found(&standing, "~f");
        write_records(garble, &cases[i]);
        write_file("f", "old\n");
        AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
        if (!found.is_new)
            fail_test("case %zu was taken for sound", i);
    }
}

static void wrong_contents_are_a_gap(void **state)
{
    (void)state;
    start_and_edit();
    write_records(garble, &(struct garbling){'C', true});
    assert_gap(usual_limits, "f", "damaged");
}

static enum subtx_status write_ahead(struct records *records, void *context,
                                     struct subtx_error *err)
{
    (void)context;
    struct key key = key_of('H');
    struct decoder header = {0};
    TRY(records_get(records, &key, &header.rest, err));
    decode_number(&header); /* the mark, before the next number */
    key = key_numbered('C', decode_number(&header));
    key_add_number(&key, 1);
    return records_put(records, &key, LITERAL("of a killed update"), err);
}

static void contents_of_a_killed_update_do_not_join_the_next(void **state)
{
    (void)state;
    assert_changes("");
    write_records(write_ahead, NULL);
    write_file("f", "new\n");
    assert_changes("+f");
    remove_tree("f");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_old(&found, "f", LITERAL("new\n"));
}

static void removing_it_twice_is_harmless(void **state)
{
    (void)state;
    struct subtx_error err;
    uint64_t freed = 0;
    start_and_edit();
    AUTO_JOURNAL journal = project_open();
    assert_ok(baseline_remove(journal, &freed, &err));
    assert_true(freed > 0);
    assert_ok(baseline_remove(journal, &freed, &err));
    assert_int_equal(freed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_file_that_changes_as_it_is_read_is_read_again),
        fixture_test(one_that_keeps_changing_is_a_gap_later),
        fixture_test(one_that_goes_as_it_is_read_was_deleted_or_never_there),
        fixture_test(an_ignored_folder_that_turns_into_a_passing_file_is_no_change),
        fixture_test(a_lack_of_descriptors_fails_the_update_and_loses_no_change),
        fixture_test(what_cannot_be_looked_at_for_a_while_is_found_afterwards),
        fixture_test(a_new_folder_that_goes_as_it_is_entered_is_soon_forgotten),
        ordinary_user_test(a_folder_that_is_closed_loses_no_files),
        fixture_test(what_lies_past_the_longest_path_is_left_out),
        fixture_test(a_malformed_record_starts_a_new_baseline),
        fixture_test(wrong_contents_are_a_gap),
        fixture_test(contents_of_a_killed_update_do_not_join_the_next),
        fixture_test(removing_it_twice_is_harmless),
    };
    fixture_ignore_tmpdir();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
