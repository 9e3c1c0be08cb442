/* What the journal's interface refuses, and that a refusal changes nothing. */
#include "journal/interface/former.h"
#include "journal/interface/parts.h"
#include "journal/interface/waiting.h"
#include "tests/support/agent.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

#define assert_invalid(call) assert_error(call, SUBTX_INVALID, "invalid_argument")
#define AUTO_PARTS AUTO(parts_close_pointer) struct parts *

static const struct recorded_work work = {"turn", "claude", NULL};

static struct subtx_transaction *begin_draft(struct subtx_journal *journal, const char *id)
{
    struct subtx_error err;
    struct subtx_transaction *draft = NULL;
    struct subtx_transaction_options options = {
        .id = id, .mode = SUBTX_MODE_DRAFT, .on_conflict = SUBTX_ON_CONFLICT_MERGE};
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    return draft;
}

static uint64_t make_waiting(struct subtx_journal *journal, const char *id, const char *script)
{
    struct subtx_error err;
    AUTO_TRANSACTION draft = begin_draft(journal, id);
    project_do(draft, script);
    assert_ok(transaction_wait(draft, &err));
    return transaction_number(draft);
}

static void options_of_a_later_release_or_at_odds(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *transaction = NULL;
    const struct subtx_transaction_options newer[] = {
        {.guard = SUBTX_GUARD_MODEL + 1},
        {.mode = SUBTX_MODE_DRAFT + 1},
        {.on_conflict = SUBTX_ON_CONFLICT_MERGE + 1},
        {.inferred = SUBTX_INFERRED_LEAVE + 1},
    };
    for (size_t i = 0; i < COUNT_OF(newer); i++)
        assert_error(project_try_begin(journal, ".", &newer[i], &transaction, &err),
                     SUBTX_UNSUPPORTED, "newer_caller");
    struct subtx_transaction_options live = {.on_conflict = SUBTX_ON_CONFLICT_MERGE};
    assert_invalid(project_try_begin(journal, ".", &live, &transaction, &err));
    assert_null(transaction);
}

static void only_a_whole_draft_can_wait(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION live = project_begin(journal, "live");
    assert_invalid(transaction_wait(live, &err));
    AUTO_TRANSACTION draft = begin_draft(journal, NULL);
    assert_ok(subtx_transaction_nest(draft, NULL, &err));
    assert_invalid(transaction_wait(draft, &err));
    assert_ok(subtx_transaction_absorb(draft, &err));
    assert_ok(transaction_wait(draft, &err));
}

static void a_waiting_draft_is_not_taken_past_a_ceiling(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "a");
    AUTO_JOURNAL journal = project_open();
    AUTO(subtx_scope_free_pointer) struct subtx_scope *ceiling = NULL;
    assert_ok(subtx_scope_new(&ceiling, &err));
    assert_ok(subtx_scope_add(ceiling, SUBTX_RULE_WRITE, "{a,b}", &err));
    struct subtx_transaction_options options = {.size = sizeof options, .ceiling = ceiling};
    static const char *const scripts[] = {"delete a", "move a b", "write c x", "write a x"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        AUTO_TRANSACTION taken = NULL;
        uint64_t number = make_waiting(journal, NULL, scripts[i]);
        assert_status(waiting_take(journal, number, &options, &taken, &err),
                      i < 3 ? SUBTX_DENIED : SUBTX_OK);
    }
    assert_file("a", "a");
}

static void picks_that_the_work_does_not_have(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    write_file("d/x", "x");
    write_file("m", "m");
    AUTO_JOURNAL journal = project_open();
    make_waiting(journal, "job", "write a new; write b new; move d e; move m n");
    AUTO_PARTS parts = NULL;
    assert_ok(parts_open(journal, "job", &parts, &err));
    const struct pick bad[][2] = {
        {{.item = 0}, {.item = 99}},
        {{.item = 0}, {.item = 0}},
        {{.item = 0}, {.item = 1, .has_content = true}},
        {{.item = 0}, {.item = 3, .has_content = true}},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct selection picked = {.picks = bad[i], .pick_count = 2, .digest = parts_digest(parts)};
        assert_invalid(parts_check(parts, &picked, NULL, &err));
    }
    struct selection named = {.paths = {(const char *[]){"nowhere"}, 1}};
    assert_error(parts_check(parts, &named, NULL, &err), SUBTX_INVALID, "not_in_work");
}

static void a_file_that_was_carried_along_can_be_chosen(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/x", "x");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "move d e; write other x");
    assert_ok(agent_undo(journal, "job", "e/x", SUBTX_INFERRED_REFUSE, &err));
    assert_file("d/x", "x");
    assert_file("other", "x");
}

static void only_stopped_work_is_resumed(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "landed", "write a x");
    AUTO_TRANSACTION open = begin_draft(journal, "open");
    project_do(open, "write b x");
    AUTO(former_release) struct former former = {0};
    assert_error(former_read(journal, "open", &former, &err), SUBTX_INVALID, "not_ended");
    assert_error(former_read(journal, "landed", &former, &err), SUBTX_INVALID, "nothing_to_resume");
    assert_ok(project_undo(journal, "landed", &err));
    assert_ok(former_read(journal, "landed", &former, &err));
}

static void a_recording_checks_what_it_is_given(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_RECORDING recording = agent_open(journal);
    const struct recorded_work nameless[] = {
        {NULL, "claude", NULL}, {"", "claude", NULL}, {"turn", NULL, NULL}, {"turn", "", NULL}};
    for (size_t i = 0; i < COUNT_OF(nameless); i++)
        assert_invalid(recording_note_gap(recording, &nameless[i], "a gap", &err));

    struct list list = {0};
    char long_name[MEMO_NAME_MAX + 2] = "";
    memset(long_name, 'x', MEMO_NAME_MAX + 1);
    assert_invalid(recording_put_memo(recording, &(struct memo){"", .text = ""}, &err));
    assert_invalid(recording_put_memo(recording, &(struct memo){long_name, .text = ""}, &err));
    assert_ok(recording_memos(recording, long_name, &list, &err));
    assert_invalid(recording_keep(recording, "", &list, &err));
    assert_int_equal(list.count, 0);

    void *unclean = &(struct recorded_change){.path = "a//b"};
    assert_invalid(
        recording_adopt(recording, &work, &(struct list){&unclean, 1, 1}, EVIDENCE_EXACT, &err));

    struct recording *second = NULL;
    assert_error(recording_open(journal, 1, &second, &err), SUBTX_TIMEOUT, "store_busy");
}

static void gaps_are_told_once_and_not_without_end(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_RECORDING recording = agent_open(journal);
    for (int i = 0; i < 600; i++) {
        AUTO_FREE char *gap = text_format("gap %d", i / 2);
        assert_ok(recording_note_gap(recording, &work, gap, &err));
    }
    assert_ok(recording_save(recording, &err));
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    assert_string_equal(report->gaps.items[1], "gap 1");
    assert_string_equal(report->gaps.items[report->gaps.count - 1], "there were more gaps");
}

static void gits_files_and_temporaries_are_never_adopted(void **state)
{
    (void)state;
    struct subtx_error err;
    make_folder("d");
    assert_system(mkfifo("pipe", 0600) == 0);
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "d d pipe",
              "touch d/.git d/.subtx-tmp-0123456789abcdef-0 d/x; chmod 700 d; rm pipe");
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    assert_list(report->written, "d d/x");
    assert_int_equal(report->gaps.count, 2);
}

static void a_refused_undo_names_some_of_many_inferred_paths(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_INFERRED, "d", "mkdir d; cd d; touch $(seq -f %0200g 12)");
    assert_error(agent_undo(journal, NULL, NULL, SUBTX_INFERRED_REFUSE, &err), SUBTX_INVALID,
                 "inferred");
    assert_contains(err.message, " more changed while");
    assert_true(file_exists("d"));
}

static void committed_work_that_stands_is_not_redone(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a x; write b x");
    write_file("a", "theirs");
    struct subtx_transaction *redo = NULL;
    assert_status(parts_redo(journal, "job", (struct subtx_list){(const char *[]){"a"}, 1}, NULL,
                             &redo, &err),
                  SUBTX_INVALID);
    assert_status(project_redo(journal, "job", &err), SUBTX_INVALID);
    assert_file("a", "theirs");
}

static void a_folder_that_somebody_removes_stays_for_what_the_draft_has_in_it(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/deep/old", "x");
    write_file("e/old", "x");
    write_file("f/old", "x");
    write_file("loose", "x");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, NULL);
    project_do(draft, "write d/deep/new x; delete e/old; move loose f/moved");
    assert_int_equal(run_shell("rm -r d e f"), 0);
    static const char *const folders[] = {"d", "d/deep", "f"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO(listing_release) struct listing listing = {0};
        assert_ok(transaction_list(draft, folders[i], &listing, &err));
        assert_int_equal(listing.entries.count, 1);
    }
    AUTO(listing_release) struct listing listing = {0};
    assert_status(transaction_list(draft, "e", &listing, &err), SUBTX_NOT_FOUND);
    assert_error(project_try(draft, "write d x", &err), SUBTX_INVALID, "is_directory");
}

static void a_conflict_that_was_not_mended_cannot_wait(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    write_file("d/x", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, NULL);
    project_do(draft, "write a ours; write made ours; delete d/x");
    assert_int_equal(run_shell("for f in a made d/x; do printf theirs >$f; done"), 0);
    bool any = false;
    assert_ok(transaction_set_conflicts_aside(draft, &any, &err));
    assert_true(any);
    AUTO(buffer_release) struct buffer own = {0};
    AUTO(buffer_release) struct buffer other = {0};
    assert_ok(transaction_diff_conflicts(draft, &own, &other, &err));
    assert_contains(buffer_text(&own), "b/made");
    assert_contains(buffer_text(&other), "b/d/x");
    assert_error(transaction_wait(draft, &err), SUBTX_CONFLICT, "conflict");
    assert_file("a", "theirs");
}

static void a_check_counts_only_for_what_it_saw(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    for (int who = 0; who < 2; who++) {
        write_file("a", "1\n2\n3\n4\n5\n");
        AUTO_TRANSACTION draft = begin_draft(journal, NULL);
        project_do(draft, "write a ours\n2\n3\n4\n5\n");
        bool again = false;
        assert_ok(transaction_begin_check(draft, CHECK_TO_LAND, &err));
        assert_ok(transaction_end_check(draft, true, &again, &err));
        if (who == 0)
            project_do(draft, "write later x");
        else
            write_file("a", "1\n2\n3\n4\ntheirs\n");
        assert_error(subtx_transaction_commit(draft, &err), SUBTX_CONFLICT, "unverified");
        assert_absent("later");
    }
}

static void only_a_waiting_draft_is_decided_on(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    for (int ending = 0; ending < 4; ending++) {
        AUTO_TRANSACTION draft = begin_draft(journal, NULL);
        if (ending > 0)
            project_do(draft, "write a x");
        if (ending < 2)
            assert_ok(subtx_transaction_rollback(draft, "failed", &err));
        if (ending == 3)
            assert_ok(subtx_transaction_commit(draft, &err));
        AUTO_REPORT report = NULL;
        assert_error(waiting_reject(journal, transaction_number(draft), "no", &report, &err),
                     SUBTX_INVALID, "not_waiting");
    }
    assert_file("a", "x");
}

static void work_that_has_landed_since_is_not_resumed(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, "job");
    project_do(draft, "write a x");
    assert_ok(subtx_transaction_rollback(draft, "failed", &err));
    assert_ok(project_redo(journal, "job", &err));
    AUTO(former_release) struct former former = {0};
    assert_ok(former_read(journal, "job", &former, &err));
    struct subtx_transaction_options options = {
        .size = sizeof options, .scope = former.scope, .mode = SUBTX_MODE_DRAFT};
    AUTO_TRANSACTION next = NULL;
    assert_error(former_go_on(journal, &former, &options, &next, &err), SUBTX_INVALID,
                 "nothing_to_resume");
}

static void a_draft_shows_nothing_where_it_has_deleted(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/x", "x");
    write_file("f", "x");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, NULL);
    project_do(draft, "delete d; mkdir made");
    static const char *const paths[] = {"d", "d/x", "made/x", "d/caf\xc3\xa9",
                                        "made/caf\xc3\xa9/x"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_FREE char *text = NULL;
        AUTO(listing_release) struct listing listing = {0};
        assert_status(subtx_transaction_read(draft, paths[i], &text, &(size_t){0}, &err),
                      SUBTX_NOT_FOUND);
        assert_status(transaction_list(draft, paths[i], &listing, &err), SUBTX_NOT_FOUND);
    }
    assert_true(project_try(draft, "write f/x/y x", &err) != SUBTX_OK);
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("f", "x");
}

static void an_undo_spares_several_ignored_files_and_says_so(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file(".gitignore", "*.o\n");
    assert_int_equal(run_shell("git init -q --template="), 0);
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_INFERRED, "a a.o b.o", "echo 1 | tee a a.o >b.o");
    assert_int_equal(run_shell("echo 2 | tee a.o >b.o"), 0);
    assert_ok(agent_undo(journal, NULL, NULL, SUBTX_INFERRED_TAKE, &err));
    assert_absent("a");
    assert_file("b.o", "2\n");
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    assert_contains(report->notes.items[0], "like some other files");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        fixture_test(options_of_a_later_release_or_at_odds),
        fixture_test(only_a_whole_draft_can_wait),
        fixture_test(a_waiting_draft_is_not_taken_past_a_ceiling),
        fixture_test(picks_that_the_work_does_not_have),
        fixture_test(a_file_that_was_carried_along_can_be_chosen),
        fixture_test(only_stopped_work_is_resumed),
        fixture_test(a_recording_checks_what_it_is_given),
        fixture_test(gaps_are_told_once_and_not_without_end),
        fixture_test(gits_files_and_temporaries_are_never_adopted),
        fixture_test(a_refused_undo_names_some_of_many_inferred_paths),
        fixture_test(committed_work_that_stands_is_not_redone),
        fixture_test(a_folder_that_somebody_removes_stays_for_what_the_draft_has_in_it),
        fixture_test(a_conflict_that_was_not_mended_cannot_wait),
        fixture_test(a_check_counts_only_for_what_it_saw),
        fixture_test(only_a_waiting_draft_is_decided_on),
        fixture_test(work_that_has_landed_since_is_not_resumed),
        fixture_test(a_draft_shows_nothing_where_it_has_deleted),
        fixture_test(an_undo_spares_several_ignored_files_and_says_so),
    };
    fixture_prefer_memory();
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
