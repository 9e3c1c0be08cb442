/* Transactions that share a project, with nobody else in it. */
#include "journal/interface/project.h"
#include "recover/recovery.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <signal.h>
#include <sys/wait.h>

static void a_new_folder_stays_for_what_a_sibling_may_have_to_put_back(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION maker = project_begin(journal, ".");
    project_do(maker, "write deleted/a ours; write moved/a ours; write unused/a ours");
    project_commit(journal, "filler", "write deleted/b kept; write moved/b kept");
    AUTO_TRANSACTION taker = project_begin(journal, ".");
    project_do(taker, "delete deleted/b; move moved/b b");

    assert_ok(subtx_transaction_rollback(maker, "failed", &err));
    assert_ok(subtx_transaction_rollback(taker, "failed", &err));
    assert_file("deleted/b", "kept");
    assert_file("moved/b", "kept");
    assert_absent("unused");
}

/* Runs `act` in a process of its own, which must end by being killed. */
static void die_in(void (*act)(struct subtx_journal *journal))
{
    pid_t child = fork();
    assert_system(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        act(project_open());
        _exit(1);
    }
    int status = 0;
    assert_system(waitpid(child, &status, 0) == child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void fill_each_others_folders(struct subtx_journal *journal)
{
    struct subtx_transaction *older = project_begin(journal, ".");
    struct subtx_transaction *newer = project_begin(journal, ".");
    project_do(newer, "write a/x newer");
    project_do(older, "write a/b/x older");
    project_do(newer, "write a/b/c/x newer");
    project_do(older, "write a/b/c/d/x older");
    raise(SIGKILL);
}

static void folders_that_only_dead_siblings_filled_go_with_them(void **state)
{
    (void)state;
    struct subtx_error err;
    die_in(fill_each_others_folders);
    AUTO_JOURNAL journal = project_open();
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    assert_ok(subtx_recover(journal, NULL, &recovery, &err));
    assert_int_equal(recovery->finished.count, 2);
    assert_list(recovery->restored, "a/b/c/d/x a/b/c/x a/b/x a/x");
    assert_absent("a");
}

static void an_undo_does_not_take_a_siblings_unfinished_work_for_its_own(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "made", "write a work");
    AUTO_TRANSACTION sibling = project_begin(journal, ".");
    project_do(sibling, "delete a");
    assert_error(project_undo(journal, "made", &err), SUBTX_CLAIMED, "claimed");

    assert_ok(subtx_transaction_rollback(sibling, "failed", &err));
    assert_ok(project_undo(journal, NULL, &err));
    assert_absent("a");
}

static bool roll_back_sibling(void *sibling)
{
    struct subtx_error err;
    assert_ok(subtx_transaction_rollback(sibling, "failed", &err));
    return false;
}

static void an_undo_waits_for_a_sibling_whose_edit_is_in_its_way(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_JOURNAL other = project_open();
    project_commit(journal, "work", "write a new");
    AUTO_TRANSACTION sibling = project_begin(other, ".");
    project_do(sibling, "write a unfinished");
    assert_error(project_undo(journal, "work", &err), SUBTX_CLAIMED, "claimed");
    assert_string_equal(err.holder, subtx_transaction_id(sibling));

    struct subtx_transaction_options options = {.size = sizeof options,
                                                .wait_claims_ms = 60000,
                                                .cancelled = roll_back_sibling,
                                                .context = sibling};
    AUTO_TRANSACTION undo = NULL;
    assert_ok(subtx_history_undo(journal, "work", &options, &undo, &err));
    assert_ok(subtx_transaction_commit(undo, &err));
    assert_file("a", "old");
}

static bool prune_everything(void *other_journal)
{
    struct subtx_error err;
    struct pruning pruning = {.everything = true};
    assert_ok(history_prune(other_journal, &pruning, &err));
    return false;
}

static void history_is_not_pruned_from_under_an_undo(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_JOURNAL other = project_open();
    project_commit(journal, "work", "write a new");

    struct subtx_transaction_options options = {
        .size = sizeof options, .cancelled = prune_everything, .context = other};
    AUTO_TRANSACTION undo = NULL;
    assert_ok(subtx_history_undo(journal, "work", &options, &undo, &err));
    assert_ok(subtx_transaction_commit(undo, &err));
    assert_file("a", "old");
}

/* The polls come from the change, and then from each moment of the wait. */
static bool die_once_waiting(void *polls_left)
{
    if (*(int *)polls_left > 0 && --*(int *)polls_left == 0)
        raise(SIGKILL);
    return false;
}

static void wait_for_a_and_die(int ready_fd)
{
    char ready = 0;
    int polls_left = 0;
    struct subtx_error err;
    struct subtx_transaction *waiter = NULL;
    struct subtx_transaction_options options = {
        .wait_claims_ms = 60000, .cancelled = die_once_waiting, .context = &polls_left};
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    assert_system(read(ready_fd, &ready, 1) == 1);
    assert_ok(project_try_begin(project_open(), ".", &options, &waiter, &err));
    project_do(waiter, "write b waiter");
    polls_left = 4;
    project_do(waiter, "write a waiter");
    _exit(1);
}

static void a_waiter_that_has_died_closes_no_circle(void **state)
{
    (void)state;
    int ready[2];
    assert_system(pipe(ready) == 0);
    AUTO_CLOSE int read_fd = ready[0];
    AUTO_CLOSE int write_fd = ready[1];
    pid_t child = fork();
    assert_system(child >= 0);
    if (child == 0) {
        close(write_fd);
        wait_for_a_and_die(read_fd);
    }

    struct subtx_error err;
    struct subtx_transaction_options options = {.wait_claims_ms = 60000};
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION holder = NULL;
    assert_ok(project_try_begin(journal, ".", &options, &holder, &err));
    project_do(holder, "write a holder");
    int status = 0;
    assert_system(write(write_fd, "", 1) == 1 && waitpid(child, &status, 0) == child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    project_do(holder, "write b holder");
    assert_file("b", "holder");
}

static void others_see_a_retraction_as_soon_as_it_returns(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write a stays");
    assert_ok(subtx_transaction_nest(transaction, NULL, &err));
    project_do(transaction, "write b goes");
    assert_ok(subtx_transaction_retract(transaction, &err));

    AUTO_REPORT stored = NULL;
    assert_ok(subtx_history_find(journal, subtx_transaction_id(transaction), &stored, &err));
    assert_list(stored->written, "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_new_folder_stays_for_what_a_sibling_may_have_to_put_back),
        fixture_test(folders_that_only_dead_siblings_filled_go_with_them),
        fixture_test(an_undo_does_not_take_a_siblings_unfinished_work_for_its_own),
        fixture_test(an_undo_waits_for_a_sibling_whose_edit_is_in_its_way),
        fixture_test(history_is_not_pruned_from_under_an_undo),
        fixture_test(a_waiter_that_has_died_closes_no_circle),
        fixture_test(others_see_a_retraction_as_soon_as_it_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
