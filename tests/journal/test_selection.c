/* Showing, choosing and undoing the parts of unusual work. */
#include "journal/base/limits.h"
#include "journal/interface/by_path.h"
#include "journal/interface/parts.h"
#include "journal/interface/secrets.h"
#include "tests/support/agent.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

#define AUTO_PARTS AUTO(parts_close_pointer) struct parts *
#define PATHS(...)                                           \
    ((struct subtx_list){(const char *const[]){__VA_ARGS__}, \
                         sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)})

/* Of the work "job", only the item that ends up at `path`. */
static enum subtx_status pick_alone(struct subtx_journal *journal, const char *path,
                                    struct subtx_error *err)
{
    AUTO_PARTS parts = NULL;
    TRY(parts_open(journal, "job", &parts, err));
    for (size_t i = 0; i < parts_count(parts); i++) {
        const char *after = parts_item(parts, i)->after.path;
        struct selection selection = {.picks = &(struct pick){.item = i}, 1, parts_digest(parts)};
        if (after && strcmp(after, path) == 0)
            return parts_check(parts, &selection, NULL, err);
    }
    fail_test("%s is no item", path);
}

static void a_folder_cannot_go_into_one_that_is_still_inside_it(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("outer/inner/file", "");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "move outer/inner inner; move outer inner/outer");
    assert_ok(pick_alone(journal, "inner", &err));
    assert_error(pick_alone(journal, "inner/outer", &err), SUBTX_INVALID, "inseparable");
}

static void a_long_list_of_what_is_missing_is_cut_short(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_shell("mkdir d; cd d; touch $(seq 10)");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "delete d; write d file");
    assert_error(pick_alone(journal, "d", &err), SUBTX_INVALID, "inseparable");
    assert_contains(err.message, " and 2 more");
}

static void where_nothing_changed_there_is_nothing_to_show_or_undo(void **state)
{
    (void)state;
    struct subtx_error err;
    make_folder("d");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "mkdir d");
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_error(parts_diff(journal, &(struct showing){"job", .paths = PATHS("")}, &sink, &err),
                 SUBTX_INVALID, "not_in_work");
    struct subtx_transaction *undo = NULL;
    assert_status(parts_undo(journal, NULL, PATHS(""), NULL, &undo, &err), SUBTX_NOT_FOUND);
    assert_string_equal(err.message, "there is no committed work left to undo");
    assert_status(parts_undo(journal, NULL, PATHS("a", "b"), NULL, &undo, &err), SUBTX_NOT_FOUND);
    assert_contains(err.message, "at a or the other paths");
}

static void a_part_is_the_last_if_the_rest_was_taken_back_by_hand(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a ours; write b ours");
    remove_tree("b");
    assert_ok(agent_undo(journal, "job", "a", SUBTX_INFERRED_REFUSE, &err));
    assert_error(project_undo(journal, "job", &err), SUBTX_INVALID, "nothing_to_undo");

    project_commit(journal, "next", "write a ours; write b ours");
    write_file("b", "theirs");
    assert_ok(agent_undo(journal, "next", "a", SUBTX_INFERRED_REFUSE, &err));
    assert_error(project_undo(journal, "next", &err), SUBTX_CONFLICT, "conflict");
    assert_file("b", "theirs");
}

static void a_move_does_not_go_back_into_what_is_no_folder_any_more(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/a", "old");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "move d/a a");
    assert_shell("rmdir d; echo theirs >d");
    assert_error(project_undo(journal, "job", &err), SUBTX_CONFLICT, "conflict");
    assert_file("a", "old");
}

static void a_move_that_was_copied_back_by_hand_needs_no_rollback(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION live = project_begin(journal, ".");
    project_do(live, "move a b");
    write_file("a", "old");
    remove_tree("b");
    assert_ok(subtx_transaction_rollback(live, "failed", &err));
    assert_file("a", "old");
}

static bool add_id(void *ids, const struct subtx_report *report)
{
    buffer_printf(ids, "%s ", report->id);
    return true;
}

static void a_former_name_counts_only_while_it_was_that_files(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "other", "write a 1; write x 1");
    project_commit(journal, "left", "move x y; move a c");
    project_commit(journal, "made", "write a 2");
    project_commit(journal, "moved", "move a b");
    AUTO(buffer_release) struct buffer ids = {0};
    void *path = (char[]){"b"};
    assert_ok(history_list_by_path(journal, &(struct list){&path, 1, 1}, add_id, &ids, &err));
    assert_string_equal(buffer_text(&ids), "moved made ");
}

static void a_file_that_moved_into_or_out_of_hiding_is_not_shown(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("private/out", "1");
    write_file("in", "2");
    write_file("d/hidden", "3");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "move private/out out; move in private/in; move d e");
    AUTO(subtx_scope_free_pointer) struct subtx_scope *visible = NULL;
    assert_ok(subtx_scope_new(&visible, &err));
    assert_ok(subtx_scope_add(visible, SUBTX_RULE_HIDE, "{private,*/hidden}", &err));
    static const char *const paths[] = {"out", "in", "e/hidden"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO(arena_release) struct arena arena = {0};
        AUTO(buffer_release) struct buffer patch = {0};
        struct sink sink = sink_to_buffer(&patch);
        struct showing showing = {"job", {&paths[i], 1}, visible};
        assert_error(parts_diff(journal, &showing, &sink, &err), SUBTX_INVALID, "not_in_work");
        assert_error(parts_count_lines(journal, &showing, &arena, &(struct list){0}, &err),
                     SUBTX_INVALID, "not_in_work");
    }
}

static void recorded_changes_to_closed_folders_are_undone(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_shell("mkdir gone opens closes stays; touch gone/f opens/f closes/f stays/f; "
                 "chmod 500 gone opens stays");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "gone made opens closes stays",
              "chmod 700 gone opens; rm -r gone opens/f closes/f; mkdir made; echo >made/f; "
              "chmod 500 made closes; chmod 550 stays");
    assert_ok(agent_undo(journal, NULL, NULL, SUBTX_INFERRED_REFUSE, &err));
    assert_tree(".", &before);
}

static void a_patch_has_none_of_what_others_did_between_two_edits(void **state)
{
    (void)state;
    write_file("a", "1\n2\n3\n4\n5\n");
    make_link("b", "a");
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "a b c",
              "sed -i s/1/one/ a; rm b; echo 1 >b; echo 1 >c");
    assert_shell("chmod 755 a; echo theirs | tee -a b >>c");
    agent_run(journal, "turn", EVIDENCE_EXACT, "a b c",
              "sed -i s/5/five/ a; echo 2 | tee -a b >>c");
    AUTO(buffer_release) struct buffer patch = agent_diff(journal, NULL);
    assert_contains(buffer_text(&patch), "-1\n+one\n 2\n 3\n 4\n-5\n+five\n");
    assert_null(strstr(buffer_text(&patch), "+theirs"));
    assert_null(strstr(buffer_text(&patch), "new mode"));
}

static void the_last_memo_of_a_name_counts(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_RECORDING recording = NULL;
    assert_ok(recording_open(journal, UINT64_MAX, &recording, &err));
    AUTO_FREE char *long_name = text_format("%0*d", MEMO_NAME_MAX + 1, 0);
    const char *refused[] = {"", long_name, "\1parked"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_status(recording_drop_memo(recording, refused[i], &err), SUBTX_INVALID);
    assert_ok(recording_put_memo(recording, &(struct memo){"m", .text = "first"}, &err));
    assert_ok(recording_put_memo(recording, &(struct memo){"m", .text = "second"}, &err));
    assert_ok(recording_save(recording, &err));
    struct list memos = {0};
    assert_ok(recording_memos(recording, "m", &memos, &err));
    assert_int_equal(memos.count, 1);
    assert_string_equal(((const struct memo *)memos.items[0])->text, "second");
}

static void gits_own_files_and_special_ones_are_recorded_as_gaps(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_shell("mkdir d; mkfifo was; touch becomes");
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "d was becomes",
              "mkdir d/.git; touch d/.git/config; rm was becomes; mkfifo becomes");
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    assert_int_equal(report->gaps.count, 3);
    assert_int_equal(report->written.count + report->deleted.count, 0);
}

static void a_file_too_large_to_compare_is_only_named(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("large.key", "");
    assert_system(truncate("large.key", JOURNAL_TEXT_LIMIT_BYTES + 1) == 0);
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write large.key small");
    AUTO(arena_release) struct arena arena = {0};
    struct list counts = {0};
    assert_ok(parts_count_lines(journal, &(struct showing){.id = "job"}, &arena, &counts, &err));
    assert_int_equal(((const struct item_count *)counts.items[0])->counting, UNCOUNTED_LARGE);
    AUTO_PARTS parts = NULL;
    struct buffer unread = {0};
    assert_ok(parts_open(journal, "job", &parts, &err));
    assert_error(parts_read(parts, 0, &unread, &unread, &err), SUBTX_LIMIT, "file_too_large");
    struct exposure exposure;
    assert_ok(history_exposure(journal, "job", &arena, &exposure, &err));
    assert_int_equal(exposure.contents.count, 1);

    write_file("large.key", "theirs");
    assert_error(project_undo(journal, "job", &err), SUBTX_CONFLICT, "conflict");
}

static void recorded_edits_around_a_change_of_their_folder_are_undone(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/f", "old\n");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    AUTO_JOURNAL journal = project_open();
    static const char *const commands[] = {"echo 1 >d/f", "chmod 700 d", "echo 2 >d/f"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        agent_run(journal, "turn", EVIDENCE_EXACT, "d", commands[i]);
    assert_ok(agent_undo(journal, NULL, NULL, SUBTX_INFERRED_REFUSE, &err));
    assert_tree(".", &before);
}

static void undoing_a_deletion_brings_back_what_others_wrote_before_it(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "1\n2\n3\n");
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "a", "sed -i s/1/one/ a");
    write_file("a", "one\n2\ntheirs\n");
    agent_run(journal, "turn", EVIDENCE_EXACT, "a", "rm a");
    assert_ok(agent_undo(journal, NULL, NULL, SUBTX_INFERRED_REFUSE, &err));
    assert_file("a", "1\n2\ntheirs\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_folder_cannot_go_into_one_that_is_still_inside_it),
        fixture_test(a_long_list_of_what_is_missing_is_cut_short),
        fixture_test(where_nothing_changed_there_is_nothing_to_show_or_undo),
        fixture_test(a_part_is_the_last_if_the_rest_was_taken_back_by_hand),
        fixture_test(a_move_does_not_go_back_into_what_is_no_folder_any_more),
        fixture_test(a_move_that_was_copied_back_by_hand_needs_no_rollback),
        fixture_test(a_former_name_counts_only_while_it_was_that_files),
        fixture_test(a_file_that_moved_into_or_out_of_hiding_is_not_shown),
        fixture_test(recorded_changes_to_closed_folders_are_undone),
        fixture_test(a_patch_has_none_of_what_others_did_between_two_edits),
        fixture_test(the_last_memo_of_a_name_counts),
        fixture_test(gits_own_files_and_special_ones_are_recorded_as_gaps),
        fixture_test(a_file_too_large_to_compare_is_only_named),
        fixture_test(recorded_edits_around_a_change_of_their_folder_are_undone),
        fixture_test(undoing_a_deletion_brings_back_what_others_wrote_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
