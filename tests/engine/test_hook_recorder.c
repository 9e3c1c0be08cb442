/* What takes a clock, a crash or a hang to show. The rest is in e2e/test_hook.py. */
#include "tests/support/test.h"

#include "engine/hooks/recorder.h"
#include "engine/hooks/subprocess.h"
#include "engine/hooks/watch.h"
#include "journal/os/clock.h"
#include "tests/support/project.h"

#include <signal.h>

static void tell_command(struct subtx_journal *journal, enum hook_kind kind, int64_t ago_ms)
{
    struct hook_event event = {
        .kind = kind,
        .call = {TOOL_COMMAND, .id = "1", .tool = "Bash", .text = "make"},
        .ended_call = "",
    };
    struct actor actor = {"session", "", .work = {"session turn", "claude", "build"}, .task = ""};
    struct visit visit = {&event, &actor, .now_ms = clock_wall_ms() - ago_ms};
    struct subtx_error err;
    assert_ok(recorder_visit(journal, &visit, NULL, &err));
}

static void catch_up(struct subtx_journal *journal)
{
    struct subtx_error err;
    assert_ok(recorder_catch_up(journal, &err));
}

static struct subtx_report *newest(struct subtx_journal *journal)
{
    struct subtx_report *report = NULL;
    struct subtx_error err;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    return report;
}

static void an_old_command_takes_nothing_that_was_saved_long_after(void **state)
{
    (void)state;
    write_file("gone", "text");
    AUTO_JOURNAL journal = project_open();
    tell_command(journal, HOOK_CALL_STARTS, 2 * CALL_OPEN_MS);
    assert_int_equal(unlink("gone"), 0);
    write_file("mine", "text");
    catch_up(journal);
    AUTO_REPORT report = newest(journal);
    assert_list(report->inferred, "gone");
    assert_false(watch_has_calls(journal, false));

    /* It was running after all. */
    write_file("built", "text");
    tell_command(journal, HOOK_CALL_ENDS, 0);
    AUTO_REPORT later = newest(journal);
    assert_list(later->inferred, "built gone");
    assert_int_equal(later->gaps.count, 1);
}

static void no_call_is_kept_for_ever(void **state)
{
    (void)state;
    AUTO_JOURNAL journal = project_open();
    tell_command(journal, HOOK_CALL_STARTS, 2 * CALL_KEPT_MS);
    assert_true(watch_has_calls(journal, true));
    catch_up(journal);
    assert_false(watch_has_calls(journal, true));

    /* Nor one that had lapsed, when its agent never comes back. */
    tell_command(journal, HOOK_CALL_STARTS, 2 * CALL_KEPT_MS);
    tell_command(journal, HOOK_CALLS_OVER, 2 * CALL_KEPT_MS);
    assert_true(watch_has_calls(journal, true));
    catch_up(journal);
    assert_false(watch_has_calls(journal, true));
}

static enum subtx_status stop_by(void *signal_number, struct buffer *out, struct subtx_error *err)
{
    (void)err;
    buffer_append_text(out, "an answer");
    (void)raise(*(const int *)signal_number);
    return SUBTX_OK;
}

static void work_that_dies_or_hangs_is_only_a_failure(void **state)
{
    (void)state;
    AUTO(buffer_release) struct buffer out = {0};
    struct subtx_error err;
    int64_t now_ms = clock_monotonic_ms();
    assert_int_equal(subprocess_run(stop_by, &(int){SIGKILL}, now_ms + 60000, &out, &err),
                     SUBTX_IO);
    assert_int_equal(subprocess_run(stop_by, &(int){SIGSTOP}, now_ms + 50, &out, &err),
                     SUBTX_TIMEOUT);
    assert_int_equal(out.size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(an_old_command_takes_nothing_that_was_saved_long_after),
        fixture_test(no_call_is_kept_for_ever),
        cmocka_unit_test(work_that_dies_or_hangs_is_only_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
