/* The dialogue over files and pipes. At a real terminal, the end-to-end tests drive it. */
#include "recover/dialogue.h"
#include "tests/support/test.h"

#include <fcntl.h>

static const struct subtx_report task = {.id = "job", .description = "work", .reason = "crashed"};
static const struct subtx_question plain = {.transaction = &task,
                                            .path = "a",
                                            .reason = "changed",
                                            .own_patch = "",
                                            .other_patch = "",
                                            .can_restore = true};

static struct dialogue dialogue_with(const char *typed)
{
    write_file("typed", typed);
    return (struct dialogue){
        .input_fd = open("typed", O_RDONLY | O_CLOEXEC),
        .output_fd = open("shown", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
        .cancel_fd = -1,
    };
}

static void dialogue_close(const struct dialogue *dialogue)
{
    cleanup_close(&dialogue->input_fd);
    cleanup_close(&dialogue->output_fd);
}

static void assert_shown(const char *part)
{
    AUTO(buffer_release) struct buffer shown = read_file("shown");
    assert_contains(buffer_text(&shown), part);
}

static void blanks_do_not_count_and_either_line_ending_does(void **state)
{
    (void)state;
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with(" \tkeep \rre\nleft over");
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_KEEP);
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_RESTORE);
    assert_int_equal(lseek(dialogue.input_fd, 0, SEEK_CUR), strlen(" \tkeep \rre\n"));
    assert_shown("(nothing that a diff can show)");
}

static void an_overlong_or_impossible_reply_is_asked_for_again(void **state)
{
    (void)state;
    AUTO_FREE char *typed = text_format("keep%01000d\nmerge\nrestore\n", 0);
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with(typed);
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_RESTORE);
    assert_shown("That is not an answer here.");
}

static void a_reply_without_its_line_ending_is_no_answer(void **state)
{
    (void)state;
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with("restore");
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_DEFER);
    assert_shown("The rest is deferred.");
}

static void inferred_changes_need_a_clear_answer(void **state)
{
    (void)state;
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with("yes\nL\nt\n\nta");
    const struct subtx_list paths = {(const char *[]){"a"}, 1};
    const struct subtx_report work = {.id = "job", .description = "work", .agent = "claude"};
    static const enum subtx_inferred answers[] = {SUBTX_INFERRED_LEAVE, SUBTX_INFERRED_TAKE,
                                                  SUBTX_INFERRED_REFUSE, SUBTX_INFERRED_REFUSE};
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        assert_int_equal(dialogue_ask_inferred(&dialogue, &work, paths), answers[i]);
}

static void an_unreadable_input_defers(void **state)
{
    (void)state;
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with("");
    close(dialogue.input_fd);
    dialogue.input_fd = open(".", O_RDONLY | O_CLOEXEC);
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_DEFER);
    assert_shown("The rest is deferred.");
}

static void no_answer_is_taken_for_a_question_that_was_not_shown(void **state)
{
    (void)state;
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with("restore\nrestore\n");
    close(take_fd(&dialogue.output_fd));
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_DEFER);
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_DEFER);
    assert_int_equal(lseek(dialogue.input_fd, 0, SEEK_CUR), 0);
}

static void cancelling_ends_the_wait_for_a_full_output(void **state)
{
    (void)state;
    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with("restore\n");
    int ends[2];
    assert_system(pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0);
    AUTO_CLOSE int unread = ends[0];
    close(dialogue.output_fd);
    dialogue.output_fd = ends[1];
    while (write(dialogue.output_fd, "........", 8) > 0)
        continue;
    dialogue.cancel_fd = unread;
    assert_int_equal(dialogue_ask(&dialogue, &plain), SUBTX_CHOICE_DEFER);
    assert_int_equal(lseek(dialogue.input_fd, 0, SEEK_CUR), 0);
}

static void long_lists_are_cut_with_a_count(void **state)
{
    (void)state;
    const struct subtx_move move = {"from", "to\033", "", .resumes = true};
    const struct subtx_move *moves[13];
    const char *paths[COUNT_OF(moves)];
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        moves[i] = &move;
        paths[i] = "path";
    }
    struct subtx_report failed = task;
    failed.reason = "timeout";
    failed.restored = (struct subtx_list){paths, 12};
    struct subtx_question question = plain;
    question.transaction = &failed;
    question.moves = (struct subtx_moves){moves, 13};

    AUTO(dialogue_close) struct dialogue dialogue = dialogue_with("\n");
    assert_int_equal(dialogue_ask(&dialogue, &question), SUBTX_CHOICE_DEFER);
    assert_shown("Task job was rolled back (timeout) at ");
    assert_shown("  put back   path\n  put back   ... and 2 more\n");
    assert_shown("from -> to\\x1b\n  moved      ... and 3 more\n");
    assert_shown("Some of this group has gone back already.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(blanks_do_not_count_and_either_line_ending_does),
        fixture_test(an_overlong_or_impossible_reply_is_asked_for_again),
        fixture_test(a_reply_without_its_line_ending_is_no_answer),
        fixture_test(inferred_changes_need_a_clear_answer),
        fixture_test(an_unreadable_input_defers),
        fixture_test(no_answer_is_taken_for_a_question_that_was_not_shown),
        fixture_test(cancelling_ends_the_wait_for_a_full_output),
        fixture_test(long_lists_are_cut_with_a_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
