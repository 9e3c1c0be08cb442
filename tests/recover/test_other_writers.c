/* Somebody else writes in the project while a transaction is open, or after it has died. */
#include "journal/base/hash.h"
#include "recover/recovery.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

static struct subtx_report *roll_back_held(struct subtx_transaction *transaction)
{
    struct subtx_error err;
    assert_error(subtx_transaction_rollback(transaction, "failed", &err), SUBTX_CONFLICT,
                 "unrecovered");
    struct subtx_report *report = project_report(transaction);
    assert_int_equal(report->outcome, SUBTX_OUTCOME_UNRECOVERED);
    return report;
}

static void a_shared_file_is_left_and_named_and_the_rest_goes_back(void **state)
{
    (void)state;
    write_file("a", "old a");
    write_file("b", "old b");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write a ours; write b ours; write new/c ours");
    write_file("a", "theirs");

    AUTO_REPORT report = roll_back_held(transaction);
    assert_list(report->unrecovered, "a");
    assert_list(report->restored, "b new/c");
    assert_file("a", "theirs");
    assert_file("b", "old b");
    assert_absent("new");

    /* Only the held path stays claimed. */
    struct subtx_error err;
    AUTO_TRANSACTION next = project_begin(journal, ".");
    assert_error(project_try(next, "write a next", &err), SUBTX_CLAIMED, "claimed");
    assert_string_equal(err.holder, report->id);
    project_do(next, "write b next");
}

static void undoing_one_transaction_leaves_the_others_and_new_files(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old a");
    write_file("b", "old b");
    write_file(".gitignore", "*.o\n");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "A", "write a by A; write made/x by A");
    project_commit(journal, "B", "write b by B");
    write_file("made/ignored.o", "object");
    write_file("unrelated", "notes");

    assert_ok(project_undo(journal, "A", &err));
    assert_file("a", "old a");
    assert_absent("made/x");
    assert_file("b", "by B");
    assert_file("made/ignored.o", "object");
    assert_file("unrelated", "notes");
}

static void identical_bytes_on_another_inode_are_never_removed(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");

    assert_ok(project_try_queue(transaction, "write before same", &err));
    write_file("before", "same");
    assert_status(subtx_transaction_flush(transaction, &err), SUBTX_CONFLICT);

    project_do(transaction, "write after same; write rewritten same");
    assert_system(unlink("after") == 0); /* so that the inode number can be reused */
    write_file("after", "same");
    replace_file("rewritten", "same");
    project_do(transaction, "write rewritten more");

    AUTO_REPORT report = roll_back_held(transaction);
    assert_list(report->unrecovered, "after rewritten");
    assert_file("before", "same");
    assert_file("after", "same");
    assert_true(file_exists("rewritten"));
}

static void our_own_lookalikes_are_not_taken_for_a_strangers(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("b", "x");
    write_file("twin", "x");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "move b a; write a y; write a x; write c x; mkdir d");
    assert_ok(subtx_transaction_nest(transaction, NULL, &err));
    project_do(transaction, "write c x; delete d; mkdir d; move a t; move twin a; move t twin");
    assert_ok(subtx_transaction_retract(transaction, &err));
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_tree(".", &before);
}

static void a_changed_declared_file_stops_the_commit_and_stays(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("declared", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, "declared");
    write_file("declared", "theirs");

    assert_error(project_try(transaction, "write declared blind", &err), SUBTX_CONFLICT,
                 "conflict");
    assert_error(subtx_transaction_commit(transaction, &err), SUBTX_CONFLICT, "conflict");
    assert_ok(subtx_transaction_rollback(transaction, "conflict", &err));
    AUTO_REPORT report = project_report(transaction);
    assert_list(report->changed_by_others, "declared");
    assert_file("declared", "theirs");
}

static enum subtx_status write_if(struct subtx_transaction *transaction, const char *path,
                                  const char *seen, const char *text, struct subtx_error *err)
{
    struct hash hash = hash_of(bytes_of(seen));
    struct hash_text hex = hash_format(&hash);
    struct subtx_change change = {.size = sizeof change,
                                  .path = path,
                                  .content = text,
                                  .content_size = strlen(text),
                                  .if_hash = hex.text};
    return subtx_transaction_change(transaction, &change, err);
}

static void the_second_of_two_that_read_a_file_is_refused(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION first = project_begin(journal, ".");
    AUTO_TRANSACTION second = project_begin(journal, ".");
    assert_ok(write_if(first, "a", "old", "first", &err));
    assert_error(write_if(second, "a", "old", "second", &err), SUBTX_CLAIMED, "claimed");
    assert_ok(subtx_transaction_commit(first, &err));
    assert_error(write_if(second, "a", "old", "second", &err), SUBTX_CONFLICT, "stale");
    assert_file("a", "first");
}

static void a_version_that_was_built_on_is_not_rolled_past(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = NULL;
    struct subtx_transaction_options options = {.on_conflict = SUBTX_ON_CONFLICT_ACCEPT};
    assert_ok(project_try_begin(journal, ".", &options, &transaction, &err));
    project_do(transaction, "write a ours");
    write_file("a", "formatted");
    assert_ok(write_if(transaction, "a", "formatted", "formatted and more", &err));

    AUTO_REPORT report = roll_back_held(transaction);
    assert_list(report->changed_by_others, "a");
    assert_file("a", "formatted and more");
}

static void nothing_is_written_through_a_replaced_or_departed_folder(void **state)
{
    (void)state;
    write_file("linked/a", "old");
    write_file("linked/gone", "old");
    write_file("left/a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write linked/a ours; delete linked/gone; write left/a ours");
    make_folder("../outside");
    assert_system(rename("linked", "../outside/linked") == 0);
    assert_system(rename("left", "../outside/left") == 0);
    make_link("linked", "../outside/linked");
    AUTO(snapshot_release) struct snapshot outside = snapshot_take("../outside");

    AUTO_REPORT report = roll_back_held(transaction);
    assert_list(report->unrecovered, "left/a linked/a linked/gone");
    assert_tree("../outside", &outside);
    assert_absent("left");
}

static void records_follow_the_store_when_its_folder_is_swapped(void **state)
{
    (void)state;
    struct subtx_error err;
    struct subtx_journal *journal = project_open();
    AUTO_FREE char *store = text_format("%s", subtx_journal_store(journal));
    AUTO(buffer_release) struct buffer large = {0};
    buffer_printf(&large, "write large %*d", 2 << 20, 7);
    {
        AUTO_TRANSACTION transaction = project_begin(journal, ".");
        assert_system(rename(store, "../original") == 0);
        make_folder(store);
        project_do(transaction, buffer_text(&large));
        assert_ok(subtx_transaction_commit(transaction, &err));
    }
    subtx_journal_close(journal);

    assert_system(rmdir(store) == 0);
    assert_system(rename("../original", store) == 0);
    AUTO_JOURNAL reopened = project_open();
    assert_ok(project_undo(reopened, NULL, &err));
    assert_ok(project_redo(reopened, NULL, &err));
    assert_file("large", large.data + strlen("write large "));
}

static void a_file_that_is_open_for_writing_is_left_until_it_is_closed(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("log", "old");
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    AUTO_CLOSE int log_fd = open("log", O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_error(project_try(transaction, "write log ours", &err), SUBTX_CONFLICT, "busy");
    assert_error(project_try(transaction, "delete log", &err), SUBTX_CONFLICT, "busy");

    project_do(transaction, "write a ours");
    int fd = open("a", O_WRONLY | O_APPEND | O_CLOEXEC);
    AUTO_REPORT report = roll_back_held(transaction);
    assert_list(report->unrecovered, "a");
    close(fd);
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_file("a", "old");
    (void)log_fd;
}

static void a_folder_that_others_have_filled_stays_and_the_rollback_is_clean(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write new/deep/ours x; write new/other/ours x");
    write_file("new/deep/theirs", "theirs");
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_file("new/deep/theirs", "theirs");
    assert_absent("new/deep/ours");
    assert_absent("new/other");
}

static void what_others_put_in_a_new_folder_comes_back_after_its_deletion(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write new/ours x");
    write_file("new/theirs", "theirs");
    project_do(transaction, "delete new");
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_file("new/theirs", "theirs");
    assert_absent("new/ours");
}

static void a_replaced_root_holds_every_path(void **state)
{
    const struct fixture *fixture = *state;
    struct subtx_error err;
    write_file("a", "old");
    project_crash("dead", "write a ours; write b ours");
    assert_int_equal(run_shell("cd .. && cp -a '%s' copy && rm -r '%s' && mv copy '%s'",
                               fixture->root, fixture->root, fixture->root),
                     0);
    assert_system(chdir(fixture->root) == 0);

    AUTO_JOURNAL journal = project_open();
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    assert_ok(subtx_recover(journal, NULL, &recovery, &err));
    assert_list(recovery->unrecovered, "a b");
    assert_file("a", "ours");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_shared_file_is_left_and_named_and_the_rest_goes_back),
        fixture_test(undoing_one_transaction_leaves_the_others_and_new_files),
        fixture_test(identical_bytes_on_another_inode_are_never_removed),
        fixture_test(our_own_lookalikes_are_not_taken_for_a_strangers),
        fixture_test(a_changed_declared_file_stops_the_commit_and_stays),
        fixture_test(the_second_of_two_that_read_a_file_is_refused),
        fixture_test(a_version_that_was_built_on_is_not_rolled_past),
        fixture_test(nothing_is_written_through_a_replaced_or_departed_folder),
        fixture_test(records_follow_the_store_when_its_folder_is_swapped),
        fixture_test(a_file_that_is_open_for_writing_is_left_until_it_is_closed),
        fixture_test(a_folder_that_others_have_filled_stays_and_the_rollback_is_clean),
        fixture_test(what_others_put_in_a_new_folder_comes_back_after_its_deletion),
        fixture_test(a_replaced_root_holds_every_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
