/* Adopting another program's changes, and what history then does with them. */
#include "journal/base/codec.h"
#include "journal/interface/by_path.h"
#include "journal/interface/parts.h"
#include "journal/store/journal.h"
#include "journal/store/schema.h"
#include "tests/support/agent.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#define EXACT EVIDENCE_EXACT
#define INFERRED EVIDENCE_INFERRED
#define REFUSE SUBTX_INFERRED_REFUSE
#define TAKE SUBTX_INFERRED_TAKE
#define LEAVE SUBTX_INFERRED_LEAVE
#define LINES "1\n2\n3\n4\n5\n6\n7\n"

static struct subtx_report *last(struct subtx_journal *journal)
{
    struct subtx_error err;
    struct subtx_report *report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    return report;
}

static bool add_description(void *text, const struct subtx_report *report)
{
    buffer_printf(text, "%s;", report->agent[0] ? report->description : "-");
    return true;
}

static void expect_history(struct subtx_journal *journal, const char *path, const char *expected)
{
    struct subtx_error err;
    AUTO(buffer_release) struct buffer text = {0};
    struct list paths = {(void **)&path, 1, 1};
    assert_ok(path ? history_list_by_path(journal, &paths, add_description, &text, &err)
                   : subtx_history_list(journal, add_description, &text, &err));
    assert_string_equal(buffer_text(&text), expected);
}

static void prune_everything(struct subtx_journal *journal)
{
    struct subtx_error err;
    assert_ok(history_prune(journal, &(struct pruning){.everything = true}, &err));
}

static void a_key_grows_one_transaction_that_keeps_first_and_last_versions(void **state)
{
    (void)state;
    write_file("a", "0\n");
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "one", EXACT, "a", "true");
    expect_history(journal, NULL, "");
    agent_run(journal, "one", EXACT, "a", "echo 1 >a");
    agent_run(journal, "two", EXACT, "b", "echo b >b");
    agent_run(journal, "one", EXACT, "a new/deep/c",
              "echo 2 >a; mkdir -p new/deep; echo c >new/deep/c");
    agent_run(journal, "one", EXACT, "a t/t", "echo 3 >a; mkdir t; echo t >t/t");
    agent_run(journal, "one", EXACT, "t", "rm -r t");

    AUTO_REPORT report = last(journal);
    assert_int_equal(report->outcome, SUBTX_OUTCOME_COMMITTED);
    assert_string_equal(report->agent, "claude");
    assert_list(report->written, "a new/deep/c");
    assert_list(report->deleted, "");
    expect_history(journal, NULL, "one;two;");
    expect_history(journal, "a", "one;");
    expect_history(journal, "t", "");
    assert_int_equal(agent_audit(journal), 4); /* 0, 3, b and c */
    prune_everything(journal);
    assert_int_equal(agent_audit(journal), 0);
    agent_run(journal, "one", EXACT, "a", "echo 4 >a");
    expect_history(journal, NULL, "one;");
}

static void work_that_was_undone_grows_no_more(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    uint64_t place = 0;
    agent_run(journal, "turn", EXACT, "a", "echo a >a");
    assert_ok(project_undo(journal, NULL, &err));
    agent_run(journal, "turn", EXACT, "b", "echo b >b");
    expect_history(journal, NULL, "turn;-;turn;");

    AUTO_RECORDING recording = agent_open(journal);
    struct list ended = {0};
    for (int again = 0; again < 2; again++) {
        assert_ok(recording_ended_since(recording, &place, &ended, &err));
        assert_int_equal(ended.count, 1);
    }
    const struct ended_work *undo = ended.items[0];
    assert_true(undo->is_undo);
    assert_string_equal(undo->target_key, "turn");
    assert_list(undo->report->deleted, "a");
}

static void every_kind_of_thing_comes_back(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_int_equal(
        run_shell("mkdir -p d/e/empty d/shut; echo x >d/e/x; echo s >d/shut/s; chmod 555 d/shut;"
                  "ln -s e/x d/l; head -c 3000000 /dev/urandom >d/big; echo f >f; echo m >m; echo "
                  "r >r; mkdir g"),
        0);
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    AUTO_JOURNAL journal = project_open();
    agent_before(journal, "d f g m r to/r");
    prune_everything(journal);
    assert_int_equal(run_shell("chmod 755 d/shut; rm -r d f; echo d >d; mkdir f to; echo i >f/i; "
                               "chmod 700 m g; mv r to/r"),
                     0);
    agent_after(journal, "turn", EXACT);
    AUTO(snapshot_release) struct snapshot after = snapshot_take(".");
    AUTO_REPORT report = last(journal);
    assert_int_equal(report->moved.count, 1);
    assert_string_equal(report->moved.items[0]->destination, "to/r");
    agent_audit(journal);

    assert_ok(project_undo(journal, NULL, &err));
    assert_tree(".", &before);
    assert_ok(project_redo(journal, NULL, &err));
    assert_tree(".", &after);
    prune_everything(journal);
    assert_int_equal(agent_audit(journal), 0);
}

static void copies_past_the_memory_limit_are_parked_and_released(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_int_equal(
        run_shell("mkdir d; for i in $(seq 36); do echo $i >d/$i; done; truncate -s 1000000 d/*"),
        0);
    AUTO_JOURNAL journal = project_open();
    struct recording *abandoned = agent_open(journal);
    assert_ok(recording_keep(abandoned, "d", &(struct list){0}, &err));
    recording_close(abandoned);
    assert_true(agent_audit(journal) > 0);
    agent_run(journal, "turn", EXACT, "d", "rm d/1");
    assert_int_equal(agent_audit(journal), 1);
}

static void only_the_folders_on_the_way_come_with_a_new_file(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EXACT, "d/mine e/failed",
              "mkdir d e; echo 1 >d/mine; echo 2 >d/theirs");
    assert_ok(project_undo(journal, NULL, &err));
    assert_absent("d/mine");
    assert_file("d/theirs", "2\n");
    assert_true(file_exists("e"));
}

static void what_cannot_be_kept_is_a_gap(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EXACT, "pipe", "mkfifo pipe");
    AUTO_RECORDING recording = agent_open(journal);
    struct recorded_work work = {"turn", "claude", NULL};
    struct recorded_change lost = {
        "lost", .before.state = {KIND_FILE, .size = 1, .content = hash_of(LITERAL("x"))}};
    struct list changes = {(void *[]){&lost}, 1, 1};
    assert_ok(recording_adopt(recording, &work, &changes, EXACT, &err));
    for (int again = 0; again < 2; again++)
        assert_ok(recording_note_gap(recording, &work, "a hook failed", &err));
    lost.path = "../out";
    assert_status(recording_adopt(recording, &work, &changes, EXACT, &err), SUBTX_DENIED);
    assert_ok(recording_save(recording, &err));

    AUTO_REPORT report = last(journal);
    assert_string_equal(report->description, "turn");
    assert_list(report->deleted, "");
    assert_int_equal(report->gaps.count, 3);
    assert_contains(report->gaps.items[0], "pipe");
    assert_contains(report->gaps.items[1], "lost");
    agent_audit(journal);
}

static void expect_counts(struct subtx_journal *journal, size_t added, size_t removed)
{
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    struct list counts = {0};
    assert_ok(parts_count_lines(journal, &(struct showing){0}, &arena, &counts, &err));
    assert_int_equal(counts.count, 1);
    assert_int_equal(((const struct item_count *)counts.items[0])->added, added);
    assert_int_equal(((const struct item_count *)counts.items[0])->removed, removed);
}

static void a_diff_has_none_of_the_persons_lines(void **state)
{
    (void)state;
    write_file("f", LINES);
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "apart", EXACT, "f", "sed -i s/1/one/ f");
    assert_int_equal(run_shell("sed -i s/4/mine/ f"), 0);
    agent_run(journal, "apart", EXACT, "f", "sed -i s/7/seven/ f");
    AUTO(buffer_release) struct buffer apart = agent_diff(journal, NULL);
    assert_contains(buffer_text(&apart), "-1\n+one\n 2\n 3\n mine\n 5\n 6\n-7\n+seven\n");
    expect_counts(journal, 2, 2);

    agent_run(journal, "close", EXACT, "f", "sed -i s/2/two/ f");
    assert_int_equal(run_shell("sed -i s/two/too/ f"), 0);
    agent_run(journal, "close", EXACT, "f", "sed -i s/5/five/ f");
    AUTO(buffer_release) struct buffer close = agent_diff(journal, NULL);
    assert_contains(buffer_text(&close), "-2\n+two\n");
    assert_contains(buffer_text(&close), "-5\n+five\n");
    assert_null(strstr(buffer_text(&close), "+too"));
    expect_counts(journal, 2, 2);
}

static void lines_that_the_agent_wiped_out_come_back(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("f", LINES);
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EXACT, "f new", "sed -i s/1/one/ f; echo new >new");
    assert_int_equal(run_shell("echo mine | tee -a f >>new"), 0);
    agent_run(journal, "turn", EXACT, "f new", "seq 7 >f; rm new");
    AUTO(buffer_release) struct buffer patch = agent_diff(journal, NULL);
    assert_contains(buffer_text(&patch), " 7\n-mine\n");
    assert_ok(agent_undo(journal, NULL, "f", REFUSE, &err));
    assert_file("f", LINES "mine\n");
    assert_ok(project_undo(journal, NULL, &err));
    assert_file("f", LINES "mine\n");
    assert_file("new", "new\nmine\n");
}

/* `exact` and `gone` are of one kind each; in `both` the kinds can be parted, and in `made` not. */
static struct subtx_report *do_mixed_work(struct subtx_journal *journal)
{
    write_file("both", LINES);
    write_file("gone", "gone\n");
    agent_run(journal, "turn", EXACT, "exact both made",
              "echo e >exact; sed -i s/1/one/ both; echo m >made");
    agent_run(journal, "turn", INFERRED, "gone both made",
              "rm gone; sed -i s/4/four/ both; echo n >>made");
    agent_run(journal, "turn", EXACT, "both", "sed -i s/7/seven/ both");
    return last(journal);
}

static void inferred_steps_are_never_taken_unasked(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_REPORT report = do_mixed_work(journal);
    assert_list(report->inferred, "both gone made");
    AUTO(snapshot_release) struct snapshot after = snapshot_take(".");
    assert_error(project_undo(journal, NULL, &err), SUBTX_INVALID, "inferred");
    assert_contains(err.message, "both, gone, made");
    assert_error(agent_undo(journal, NULL, "both", REFUSE, &err), SUBTX_INVALID, "inferred");
    assert_tree(".", &after);
    assert_ok(agent_undo(journal, NULL, "exact", REFUSE, &err));
    assert_absent("exact");
    assert_error(project_undo(journal, NULL, &err), SUBTX_INVALID, "inferred");
}

static void expect_left(void)
{
    assert_absent("exact");
    assert_file("both", "1\n2\n3\nfour\n5\n6\n7\n");
    assert_file("made", "m\nn\n");
}

static void expect_taken(void)
{
    assert_absent("exact");
    assert_absent("made");
    assert_file("both", LINES);
    assert_file("gone", "gone\n");
}

static void leaving_takes_back_only_what_can_be_parted(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_REPORT work = do_mixed_work(journal);
    assert_ok(agent_undo(journal, NULL, NULL, LEAVE, &err));
    expect_left();
    assert_absent("gone");
    AUTO_REPORT undo = last(journal);
    assert_list(undo->changed_by_others, "made");
    assert_error(agent_undo(journal, NULL, NULL, LEAVE, &err), SUBTX_NOT_FOUND, "nothing_to_undo");

    /* A redo brings back only what went, and so does not delete this again. */
    write_file("gone", "gone\n");
    assert_ok(project_redo(journal, NULL, &err));
    assert_file("both", "one\n2\n3\nfour\n5\n6\nseven\n");
    assert_file("gone", "gone\n");
    remove_tree("gone");

    assert_ok(agent_undo(journal, work->id, NULL, LEAVE, &err));
    assert_ok(agent_undo(journal, work->id, "gone", TAKE, &err));
    assert_file("gone", "gone\n");
    assert_ok(agent_undo(journal, work->id, NULL, TAKE, &err));
    expect_taken();
}

static void parts_may_get_different_answers(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_REPORT work = do_mixed_work(journal);
    assert_ok(agent_undo(journal, NULL, "gone", TAKE, &err));
    assert_ok(agent_undo(journal, NULL, "both", LEAVE, &err));
    assert_ok(agent_undo(journal, NULL, NULL, LEAVE, &err));
    expect_left();
    assert_file("gone", "gone\n");
    assert_ok(agent_undo(journal, work->id, NULL, TAKE, &err));
    expect_taken();
}

static void an_undo_that_is_tried_again_keeps_its_answer(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    subtx_report_free(do_mixed_work(journal));
    struct subtx_transaction_options options = {
        .size = sizeof options, .mode = SUBTX_MODE_DRAFT, .inferred = LEAVE};
    struct subtx_transaction *attempt = NULL;
    assert_ok(subtx_history_undo(journal, NULL, &options, &attempt, &err));
    assert_ok(subtx_transaction_rollback(attempt, "dry_run", &err));
    subtx_transaction_close(attempt);
    assert_ok(project_redo(journal, NULL, &err));
    expect_left();
    assert_absent("gone");
}

static enum subtx_status make_first_old(struct records *records, void *context,
                                        struct subtx_error *err)
{
    (void)context;
    struct scan first = {.prefix = key_of(TABLE_ENDED)};
    assert_true(records_next(records, &first, err));
    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, decode_number(&(struct decoder){.rest = first.value}));
    encode_number(&record, 1);
    return records_put_buffer(records, &first.key, &record, err);
}

static void a_deletion_that_was_left_is_not_trimmed_as_undone(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_REPORT work = do_mixed_work(journal);
    assert_ok(agent_undo(journal, NULL, NULL, LEAVE, &err));
    assert_ok(database_write(journal->store.database, make_first_old, NULL, &err));
    project_commit(journal, "later", "write later x");
    assert_ok(agent_undo(journal, work->id, NULL, TAKE, &err));
    expect_taken();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_key_grows_one_transaction_that_keeps_first_and_last_versions),
        fixture_test(work_that_was_undone_grows_no_more),
        fixture_test(every_kind_of_thing_comes_back),
        fixture_test(copies_past_the_memory_limit_are_parked_and_released),
        fixture_test(only_the_folders_on_the_way_come_with_a_new_file),
        fixture_test(what_cannot_be_kept_is_a_gap),
        fixture_test(a_diff_has_none_of_the_persons_lines),
        fixture_test(lines_that_the_agent_wiped_out_come_back),
        fixture_test(inferred_steps_are_never_taken_unasked),
        fixture_test(leaving_takes_back_only_what_can_be_parted),
        fixture_test(parts_may_get_different_answers),
        fixture_test(an_undo_that_is_tried_again_keeps_its_answer),
        fixture_test(a_deletion_that_was_left_is_not_trimmed_as_undone),
    };
    fixture_prefer_memory();
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
