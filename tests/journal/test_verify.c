/* Checks that have to wait for a draft ahead, and drafts that go on in another process. */
#include "journal/interface/waiting.h"
#include "journal/store/blob.h"
#include "journal/transaction/orphan.h"
#include "journal/transaction/resume.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <errno.h>

enum {
    POLLS_OF_A_WAIT = 8, /* more than a check makes that does not wait */
};

enum fate {
    LANDS,
    DROPS_OUT,
    OUTLASTS, /* the patience of the one behind, which is cancelled */
};

struct rival {
    struct subtx_transaction *draft;
    enum fate fate;
    int polls;
};

/* The `cancelled` of the draft behind. */
static bool end_rival(void *context)
{
    struct subtx_error err;
    struct rival *rival = context;
    bool again = false;
    if (!rival->draft || ++rival->polls != POLLS_OF_A_WAIT)
        return false;
    if (rival->fate == LANDS) {
        assert_ok(transaction_end_check(rival->draft, true, &again, &err));
        assert_ok(subtx_transaction_commit(rival->draft, &err));
    } else if (rival->fate == DROPS_OUT) {
        assert_ok(subtx_transaction_rollback(rival->draft, "failed", &err));
    }
    return rival->fate == OUTLASTS;
}

static struct subtx_transaction *draft_of(struct subtx_journal *journal, const char *script,
                                          struct rival *rival)
{
    struct subtx_error err;
    struct subtx_transaction *draft = NULL;
    struct subtx_transaction_options options = {.mode = SUBTX_MODE_DRAFT,
                                                .on_conflict = SUBTX_ON_CONFLICT_MERGE,
                                                .cancelled = rival ? end_rival : NULL,
                                                .context = rival};
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    project_do(draft, script);
    return draft;
}

static void assert_reads(struct subtx_transaction *draft, const char *path, const char *expected)
{
    struct subtx_error err;
    AUTO_FREE char *content = NULL;
    assert_ok(subtx_transaction_read(draft, path, &content, &(size_t){0}, &err));
    assert_string_equal(content, expected);
}

static void a_check_waits_for_moves_and_conflicts_ahead(void **state)
{
    (void)state;
    static const char swap[] = "move a t; move b a; move t b";
    static const struct {
        const char *ahead, *behind;
        enum fate fate;
        enum subtx_status status;
        const char *a;
    } cases[] = {
        {swap, "write c 1", LANDS, SUBTX_OK, "b"},
        {swap, "write c 2", DROPS_OUT, SUBTX_OK, "a"},
        {swap, "write c 3", OUTLASTS, SUBTX_CANCELLED, "a"},
        {"write a first", "write a second", DROPS_OUT, SUBTX_OK, "second"},
        {"write a first", "write a second", LANDS, SUBTX_CONFLICT, "first"},
    };
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_JOURNAL other = project_open();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file("a", "a");
        write_file("b", "b");
        struct rival rival = {.fate = cases[i].fate};
        AUTO_TRANSACTION first = draft_of(other, cases[i].ahead, NULL);
        AUTO_TRANSACTION second = draft_of(journal, cases[i].behind, &rival);
        assert_ok(transaction_begin_check(first, CHECK_TO_LAND, &err));
        rival.draft = first;
        assert_status(transaction_begin_check(second, CHECK_TO_LAND, &err), cases[i].status);
        assert_true(rival.polls >= POLLS_OF_A_WAIT);
        if (cases[i].status == SUBTX_OK) {
            bool again = true;
            assert_reads(second, "a", cases[i].a);
            assert_ok(transaction_end_check(second, true, &again, &err));
            assert_false(again);
            assert_ok(subtx_transaction_commit(second, &err));
        }
        assert_file("a", cases[i].a);
    }
}

static void a_draft_ahead_that_cannot_land_is_left_out_of_the_check(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION first = draft_of(journal, "write a first; write b first", NULL);
    AUTO_TRANSACTION second = draft_of(journal, "write c second", NULL);
    assert_ok(transaction_begin_check(first, CHECK_TO_LAND, &err));
    write_file("a", "theirs");
    assert_ok(transaction_begin_check(second, CHECK_TO_LAND, &err));
    assert_ok(transaction_set_terms(second, "stored during the check", CHECK_REQUIRED, &err));
    assert_reads(second, "a", "theirs");
    assert_reads(second, "c", "second");
    assert_int_equal(draft_view_stat(transaction_view(second), "b", &(struct os_info){0}), -ENOENT);
}

static void a_draft_that_may_not_merge_sets_nothing_aside(void **state)
{
    (void)state;
    struct subtx_error err;
    bool any = true;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = NULL;
    struct subtx_transaction_options options = {.mode = SUBTX_MODE_DRAFT};
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    project_do(draft, "write a ours");
    write_file("a", "theirs");
    assert_status(transaction_set_conflicts_aside(draft, &any, &err), SUBTX_CONFLICT);
    assert_false(any);
}

static void live_work_that_changes_after_its_check_is_unverified(void **state)
{
    (void)state;
    struct subtx_error err;
    bool again = true;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION live = NULL;
    struct subtx_transaction_options options = {.on_conflict = SUBTX_ON_CONFLICT_ACCEPT};
    assert_ok(project_try_begin(journal, ".", &options, &live, &err));
    project_do(live, "write a ours");
    assert_ok(transaction_begin_check(live, CHECK_TO_LAND, &err));
    assert_ok(transaction_end_check(live, true, &again, &err));
    write_file("a", "theirs");
    assert_error(subtx_transaction_commit(live, &err), SUBTX_CONFLICT, "unverified");
}

static void work_that_has_ended_can_be_neither_checked_nor_kept(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "write a ours", NULL);
    uint64_t number = transaction_number(draft);
    assert_ok(subtx_transaction_rollback(draft, "failed", &err));
    assert_status(transaction_begin_check(draft, CHECK_TO_LAND, &err), SUBTX_INVALID);
    assert_status(transaction_set_conflicts_aside(draft, &(bool){false}, &err), SUBTX_INVALID);
    assert_status(transaction_wait(draft, &err), SUBTX_INVALID);
    assert_ok(transaction_set_terms(draft, "", CHECK_REQUIRED, &err));
    transaction_suspend(take_pointer(&draft));

    for (uint64_t asked = number; asked <= number + 1; asked++) { /* the second never was */
        uint64_t behind = 1;
        assert_ok(transaction_resume(journal, asked, NULL, &draft, &err));
        assert_null(draft);
        assert_ok(orphan_preview(journal, asked, &draft, &err));
        assert_null(draft);
        assert_ok(waiting_behind(journal, asked, &behind, &err));
        assert_int_equal(behind, 0);
    }
    transaction_suspend(NULL);
    assert_absent("a");
}

static uint64_t let_die(struct subtx_transaction *draft)
{
    uint64_t number = transaction_number(draft);
    transaction_suspend(draft);
    return number;
}

static void a_dead_draft_lands_with_its_open_levels_unless_it_needs_a_check(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *nested = draft_of(journal, "write a outer", NULL);
    assert_ok(subtx_transaction_nest(nested, NULL, &err));
    assert_ok(transaction_set_terms(nested, "", CHECK_OPTIONAL, &err));
    project_do(nested, "write b inner");
    AUTO_TRANSACTION orphan = NULL;
    assert_ok(orphan_adopt(journal, let_die(nested), &orphan, &err));
    assert_ok(orphan_land(orphan, &err));
    assert_file("b", "inner");

    struct subtx_transaction *unchecked = draft_of(journal, "write c ours", NULL);
    assert_ok(transaction_set_terms(unchecked, "", CHECK_REQUIRED, &err));
    AUTO_TRANSACTION refused = NULL;
    assert_ok(orphan_adopt(journal, let_die(unchecked), &refused, &err));
    assert_error(orphan_land(refused, &err), SUBTX_INVALID, "unverified");
    assert_absent("c");
}

static void work_whose_rollback_has_begun_does_not_go_on(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION live = project_begin(journal, ".");
    uint64_t number = transaction_number(live);
    project_do(live, "write a ours");
    replace_file("a", "theirs");
    assert_status(subtx_transaction_rollback(live, "failed", &err), SUBTX_CONFLICT);
    subtx_transaction_close(take_pointer(&live));
    assert_error(transaction_resume(journal, number, NULL, &live, &err), SUBTX_INVALID,
                 "partly_rolled_back");
    assert_ok(orphan_adopt(journal, number, &live, &err));
    assert_error(orphan_land(live, &err), SUBTX_INVALID, "partly_rolled_back");
    assert_int_equal(orphan_make_way(live), 0);
    assert_file("a", "theirs");
}

static void a_draft_does_not_go_on_in_another_folder_of_the_same_name(void **state)
{
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    uint64_t number = let_die(draft_of(journal, "write a ours", NULL));
    subtx_journal_close(take_pointer(&journal));
    assert_shell("cd .. && mkdir new && rmdir project && mv new project");
    assert_system(chdir(((const struct fixture *)*state)->root) == 0);
    journal = project_open();
    AUTO_TRANSACTION draft = NULL;
    assert_error(transaction_resume(journal, number, NULL, &draft, &err), SUBTX_CONFLICT,
                 "root_replaced");
}

static void a_waiting_deletion_needs_a_ceiling_that_allows_it(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, "write b new; delete a", NULL);
    uint64_t number = transaction_number(draft);
    assert_ok(transaction_wait(draft, &err));
    subtx_transaction_close(take_pointer(&draft));
    AUTO(subtx_scope_free_pointer) struct subtx_scope *ceiling = NULL;
    assert_ok(subtx_scope_new(&ceiling, &err));
    assert_ok(subtx_scope_add(ceiling, SUBTX_RULE_WRITE, ".", &err));
    struct subtx_transaction_options options = {.ceiling = ceiling};
    assert_status(waiting_take(journal, number, &options, &draft, &err), SUBTX_DENIED);
    assert_string_equal(err.path, "a");
}

static void a_large_version_that_is_not_stored_yet_merges_as_it_lands(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "1\n2\n3\n");
    AUTO_FREE char *script = text_format("write a 1\n2\n%0*d", BLOB_INLINE_BYTES, 3);
    AUTO_FREE char *merged = text_format("theirs\n2\n%0*d", BLOB_INLINE_BYTES, 3);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = draft_of(journal, script, NULL);
    write_file("a", "theirs\n2\n3\n");
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("a", merged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_check_waits_for_moves_and_conflicts_ahead),
        fixture_test(a_draft_ahead_that_cannot_land_is_left_out_of_the_check),
        fixture_test(a_draft_that_may_not_merge_sets_nothing_aside),
        fixture_test(live_work_that_changes_after_its_check_is_unverified),
        fixture_test(work_that_has_ended_can_be_neither_checked_nor_kept),
        fixture_test(a_dead_draft_lands_with_its_open_levels_unless_it_needs_a_check),
        fixture_test(work_whose_rollback_has_begun_does_not_go_on),
        fixture_test(a_draft_does_not_go_on_in_another_folder_of_the_same_name),
        fixture_test(a_waiting_deletion_needs_a_ceiling_that_allows_it),
        fixture_test(a_large_version_that_is_not_stored_yet_merges_as_it_lands),
    };
    fixture_prefer_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
