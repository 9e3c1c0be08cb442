/* Recovery with several dead transactions, answers that fail, and a project that has moved. */
#include "recover/recovery.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <signal.h>
#include <sys/wait.h>

#define AUTO_RECOVERY AUTO(subtx_recovery_free_pointer) struct subtx_recovery *

static struct subtx_recovery *recover_with(struct subtx_recover_options options)
{
    struct subtx_error err;
    struct subtx_recovery *recovery = NULL;
    AUTO_JOURNAL journal = project_open();
    options.size = sizeof options;
    assert_ok(subtx_recover(journal, &options, &recovery, &err));
    return recovery;
}

static struct subtx_recovery *answer(enum subtx_choice choice)
{
    return recover_with((struct subtx_recover_options){.choice = choice});
}

static void one_undo_brings_back_what_was_restored_for_several_transactions(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    write_file("b", "old");
    project_crash("first", "write a ours");
    project_crash("second", "write b ours");
    write_file("a", "theirs");
    write_file("b", "theirs");
    AUTO_RECOVERY recovery = answer(SUBTX_CHOICE_RESTORE);
    assert_list(recovery->restored, "a b");
    assert_int_equal(recovery->finished.count, 2);
    assert_file("a", "old");
    assert_file("b", "old");

    AUTO_JOURNAL journal = project_open();
    assert_ok(project_undo(journal, "last", &err));
    assert_file("a", "theirs");
    assert_file("b", "theirs");
}

static void naming_the_root_answers_for_every_path(void **state)
{
    (void)state;
    write_file("d/a", "old");
    project_crash("dead", "write d/a ours");
    write_file("d/a", "theirs");
    AUTO_RECOVERY recovery = recover_with((struct subtx_recover_options){
        .choice = SUBTX_CHOICE_RESTORE, .paths = {(const char *[]){"."}, 1}});
    assert_list(recovery->restored, "d/a");
    assert_file("d/a", "old");
}

static void history_does_not_call_a_merged_path_restored(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "1\n2\n3\n4\n5\n");
    project_crash("dead", "write a ours\n2\n3\n4\n5\n; write b ours");
    write_file("a", "ours\n2\n3\n4\ntheirs\n");
    AUTO_RECOVERY recovery = answer(SUBTX_CHOICE_MERGE);
    assert_list(recovery->merged, "a");

    AUTO_JOURNAL journal = project_open();
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "dead", &report, &err));
    assert_list(report->restored, "b");
    assert_list(report->changed_by_others, "a");
}

static void an_answer_beyond_the_ceiling_is_dropped_and_stops_no_other(void **state)
{
    (void)state;
    write_file("a", "old");
    write_file("b", "old");
    project_crash("free", "write b ours");
    write_file("b", "theirs");
    project_crash("stuck", "write a ours");
    assert_int_equal(run_shell("rm a && mkdir -p a/inner"), 0);
    AUTO_RECOVERY deferred = answer(SUBTX_CHOICE_DEFER);
    assert_list(deferred->unrecovered, "a b");

    AUTO(subtx_scope_free_pointer) struct subtx_scope *ceiling = NULL;
    struct subtx_error err;
    assert_ok(subtx_scope_new(&ceiling, &err));
    assert_ok(subtx_scope_add(ceiling, SUBTX_RULE_ALL, ".", &err));
    assert_ok(subtx_scope_add(ceiling, SUBTX_RULE_PROTECT, "a/inner", &err));
    AUTO_RECOVERY failed = recover_with(
        (struct subtx_recover_options){.choice = SUBTX_CHOICE_RESTORE, .ceiling = ceiling});
    assert_true(file_exists("a/inner"));
    assert_list(failed->restored, "b");
    assert_list(failed->unrecovered, "a");

    AUTO_RECOVERY kept = answer(SUBTX_CHOICE_KEEP);
    assert_list(kept->kept, "a");
    assert_true(file_exists("a/inner"));
}

static void an_answer_that_the_store_cannot_serve_is_not_tried_for_ever(void **state)
{
    const struct fixture *fixture = *state;
    AUTO_FREE char *large = text_format("%*d", 2 << 20, 7);
    write_file("a", large);
    project_crash("dead", "write a ours");
    write_file("a", "theirs");
    assert_int_equal(run_shell("rm '%s'/*/blobs/*", fixture->home), 0);

    AUTO_RECOVERY failed = answer(SUBTX_CHOICE_RESTORE);
    assert_list(failed->unrecovered, "a");
    AUTO_RECOVERY kept = answer(SUBTX_CHOICE_KEEP);
    assert_list(kept->kept, "a");
    assert_int_equal(kept->retained.count, 0);
    assert_file("a", "theirs");
}

static void in_parent(const struct fixture *fixture, const char *command)
{
    assert_int_equal(run_shell("root='%s' && cd .. && %s", fixture->root, command), 0);
    assert_system(chdir(fixture->root) == 0);
}

static void a_fresh_clone_says_nothing_of_the_last_steps_in_the_real_project(void **state)
{
    write_file("a", "old");
    project_crash("dead", "write a ours");
    in_parent(*state,
              "mkdir far && mv \"$root\" far/away && mkdir \"$root\" && printf old >\"$root/a\"");
    AUTO_RECOVERY in_clone = answer(SUBTX_CHOICE_DEFER);
    assert_list(in_clone->unrecovered, "a");

    in_parent(*state, "rm -r \"$root\" && mv far/away \"$root\"");
    AUTO_RECOVERY back = answer(SUBTX_CHOICE_DEFER);
    assert_list(back->restored, "a");
    assert_file("a", "old");
}

static void work_that_was_answered_in_a_fresh_clone_can_be_redone_there(void **state)
{
    struct subtx_error err;
    write_file("a", "old");
    project_crash("dead", "write a ours");
    in_parent(*state, "rm -r \"$root\" && mkdir \"$root\" && printf old >\"$root/a\"");
    AUTO_RECOVERY recovery = answer(SUBTX_CHOICE_KEEP);
    assert_int_equal(recovery->finished.count, 1);
    AUTO_JOURNAL journal = project_open();
    assert_ok(project_redo(journal, "dead", &err));
    assert_file("a", "ours");
}

static void a_checkpoint_keeps_the_last_step_for_redo_whatever_becomes_of_its_file(void **state)
{
    (void)state;
    struct subtx_error err;
    pid_t child = fork();
    assert_system(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        struct subtx_transaction *transaction = project_begin(project_open(), ".");
        project_do(transaction, "write a work");
        transaction_checkpoint(transaction);
        raise(SIGKILL);
    }
    assert_system(waitpid(child, NULL, 0) == child && unlink("a") == 0);
    AUTO_RECOVERY recovery = answer(SUBTX_CHOICE_DEFER);
    assert_int_equal(recovery->finished.count, 1);
    AUTO_JOURNAL journal = project_open();
    assert_ok(project_redo(journal, NULL, &err));
    assert_file("a", "work");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(one_undo_brings_back_what_was_restored_for_several_transactions),
        fixture_test(naming_the_root_answers_for_every_path),
        fixture_test(history_does_not_call_a_merged_path_restored),
        fixture_test(an_answer_beyond_the_ceiling_is_dropped_and_stops_no_other),
        fixture_test(an_answer_that_the_store_cannot_serve_is_not_tried_for_ever),
        fixture_test(a_fresh_clone_says_nothing_of_the_last_steps_in_the_real_project),
        fixture_test(work_that_was_answered_in_a_fresh_clone_can_be_redone_there),
        fixture_test(a_checkpoint_keeps_the_last_step_for_redo_whatever_becomes_of_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
