/*
 * A landing that meets somebody's edit, or other members of the merge queue, at each call.
 *
 * An edit of a distant line must land too. When a member is stopped or killed, each that lands must
 * do so on exactly what its check saw.
 */
#include "journal/records/lock.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/project.h"

enum {
    NO_KILL = 1000,
    MEMBERS = 3,
};

static bool has_committed(struct subtx_journal *journal, const char *id)
{
    struct subtx_error err;
    AUTO_REPORT report = NULL;
    return subtx_history_find(journal, id, &report, &err) == SUBTX_OK &&
           report->outcome == SUBTX_OUTCOME_COMMITTED;
}

static char trial[256];

static int name_the_trial(void **state)
{
    if (trial[0])
        print_error("%s\n", trial);
    trial[0] = '\0';
    return suite_teardown(state);
}

/* Merging */

/* Both at once, as an editor's "save all" does: one may have landed, and the other not yet. */
static const char *const edited[] = {"a", "b"};

static void append_to_each(void)
{
    for (size_t i = 0; i < COUNT_OF(edited); i++) {
        int fd = open(edited[i], O_WRONLY | O_APPEND | O_CLOEXEC);
        assert_system(write(fd, "theirs\n", 7) == 7 && close(fd) == 0);
    }
}

static void assert_appended(bool with_the_draft)
{
    for (size_t i = 0; i < COUNT_OF(edited); i++) {
        AUTO(buffer_release) struct buffer content = {0};
        script_content(&content, with_the_draft ? "new" : edited[i]);
        buffer_append_text(&content, "theirs\n");
        assert_file_bytes(edited[i], buffer_bytes(&content));
    }
}

static bool edit_at(const struct scene *scene, size_t call, size_t calls_until_kill)
{
    struct subtx_error err;
    struct tracee *tracee = suite_stop_at(scene, call);
    if (scene->progress->flushed == 0) {
        tracee_kill(tracee); /* it may not have read the file yet, and would replace all of it */
        return false;
    }
    snprintf(trial, sizeof trial, "%s: an edit before call %zu, and a kill %zu later",
             scene->scenario->name, call, calls_until_kill);
    append_to_each();
    bool killed = tracee_skip_to(tracee, calls_until_kill);
    if (killed)
        tracee_kill(tracee);
    else if (tracee_finish(tracee) != 0)
        fail_test("it did not land: %s", scene->progress->err.message);

    size_t retained = 0;
    AUTO_JOURNAL journal = project_open();
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err));
    assert_true(retained == 0 || (killed && !scene->progress->drafting));
    assert_ok(judge_recover(journal, SUBTX_CHOICE_MERGE, &retained, &err));
    assert_int_equal(retained, 0);
    bool committed = has_committed(journal, "t0");
    assert_true(committed || scene->progress->ended == 0);
    assert_appended(committed);
    if (!committed) {
        assert_ok(project_redo(journal, "t0", &err));
        assert_appended(true);
    }
    assert_ok(project_undo(journal, NULL, &err));
    assert_appended(false);
    for (size_t i = 0; i < COUNT_OF(edited); i++)
        assert_system(truncate(edited[i], strlen("b\n1\n2\n3\n4\n5\n")) == 0);
    assert_tree(".", &scene->milestones[0].tree);
    assert_ok(judge_store(journal, &err));
    trial[0] = '\0';
    return true;
}

static void an_edit_elsewhere_in_a_file_lands_with_the_draft(void **state)
{
    static const char *const acts[] = {"draft; write a new, write b new; commit",
                                       "draft; write a new, move d e, write b new; commit checked"};
    struct suite *suite = *state;
    size_t edits = 0;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        for (size_t call = suite_count_calls(&scene); call > 0; call--) {
            size_t delays[] = {NO_KILL,
                               0,
                               1,
                               2,
                               3 + random_below(&suite->random, 12),
                               15 + random_below(&suite->random, 40)};
            for (size_t j = 0; j < COUNT_OF(delays); j++)
                if (suite_takes(suite, 8))
                    edits += edit_at(&scene, call, delays[j]);
        }
    }
    print_message("%zu edits\n", edits);
}

/* The merge queue */

/* Member N has the id "N0", and makes the files Nx and Ny. The first is the scene's own. */
static const char letters[MEMBERS] = {'t', 'u', 'v'};

struct order {
    char landed[MEMBERS + 1]; /* letters, newest first */
};

static bool note_commit(void *context, const struct subtx_report *report)
{
    struct order *order = context;
    if (report->outcome == SUBTX_OUTCOME_COMMITTED)
        order->landed[strlen(order->landed)] = report->id[0];
    return true;
}

/* The project's names as a check tells them, once those members have landed. */
static void assert_names(const char *names, const char *landed, bool first_moves)
{
    AUTO(buffer_release) struct buffer expected = {0};
    buffer_append_text(&expected, first_moves && strchr(landed, 't') ? "a b e l " : "a b d l ");
    for (size_t i = 0; i < MEMBERS; i++)
        if (strchr(landed, letters[i]))
            buffer_printf(&expected, "%cx %cy ", letters[i], letters[i]);
    assert_bytes(bytes_of(names), buffer_bytes(&expected));
}

static void judge_queue(const struct scene *scene, const struct progress *const *members)
{
    struct subtx_error err;
    size_t retained = 0;
    struct order order = {""};
    bool moves = strstr(scene->scenario->name, "move");
    AUTO_JOURNAL journal = project_open();
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err));
    assert_int_equal(retained, 0);
    assert_ok(subtx_history_list(journal, note_commit, &order, &err));
    for (size_t i = 0; i < MEMBERS; i++) {
        const char *up_to_it = strchr(order.landed, letters[i]);
        assert_true(up_to_it || members[i]->ended == 0);
        if (up_to_it)
            assert_names(members[i]->seen, up_to_it, moves);
    }
    if (!strchr(order.landed, 't') && members[0]->flushed > 0) {
        assert_ok(project_redo(journal, "t0", &err));
        assert_true(file_exists("tx") && file_exists("ty"));
        assert_ok(project_undo(journal, NULL, &err));
    }
    for (const char *letter = order.landed; *letter; letter++)
        assert_ok(project_undo(journal, (char[]){*letter, '0', '\0'}, &err));
    assert_tree(".", &scene->milestones[0].tree);
    assert_ok(judge_store(journal, &err));
}

enum fate {
    KILLED_AT_ONCE,
    KILLED_LATER, /* it is stopped while the last member runs */
    GOES_ON,
    FATES,
};

/* So that it holds the others up as a member, and not as the writer of the store. */
static void step_out_of_locks(struct tracee *tracee, int store_fd)
{
    for (enum lock_kind kind = 0; kind <= LOCK_UPKEEP;)
        kind = lock_is_taken(store_fd, kind) && tracee_next(tracee) ? 0 : kind + 1;
}

static void finish_member(struct tracee *tracee, const struct progress *progress)
{
    if (!tracee->ended)
        tracee_finish(tracee);
    if (progress->ended == 0)
        fail_test("a member did not land: %s", progress->err.message);
}

/* The second member is stopped at one call, then the first at another, and the third runs. */
static void meet(const struct scene *scene, size_t first_call, size_t second_call, enum fate fate)
{
    static const char *const acts[MEMBERS][2] = {
        [1] = {"draft; write ux new, write uy new; commit checked"},
        [2] = {"draft; write vx new, write vy new; commit checked"}};
    snprintf(trial, sizeof trial, "%s: stopped before call %zu with fate %d, the other before %zu",
             scene->scenario->name, first_call, fate, second_call);
    scene_reset(scene);
    struct subtx_journal *journal = project_open();
    AUTO_CLOSE int store_fd = os_open_path(subtx_journal_store(journal));
    subtx_journal_close(journal);
    struct progress *progress = scene->progress;
    struct script scripts[MEMBERS];
    for (size_t i = 1; i < MEMBERS; i++) {
        progress[i] = (struct progress){0};
        scripts[i] = (struct script){acts[i], letters[i], .progress = &progress[i]};
    }

    /* A slot is reused once its tracee has ended, so all start before any runs. */
    struct tracee *first = scene_start(scene);
    struct tracee *second = tracee_start(script_run, &scripts[1]);
    struct tracee *third = tracee_start(script_run, &scripts[2]);
    tracee_skip_to(second, second_call);
    step_out_of_locks(second, store_fd);
    tracee_skip_to(first, first_call);
    if (fate == KILLED_AT_ONCE)
        tracee_kill(first);
    else
        step_out_of_locks(first, store_fd);
    tracee_release(third);
    if (fate == KILLED_LATER)
        tracee_kill(first);
    if (fate == GOES_ON)
        tracee_release(first);
    tracee_release(second);
    finish_member(third, &progress[2]);
    finish_member(second, &progress[1]);
    if (fate == GOES_ON)
        finish_member(first, &progress[0]);
    judge_queue(scene, (const struct progress *[]){progress, progress + 1, progress + 2});
    trial[0] = '\0';
}

static void each_member_lands_with_exactly_what_its_check_saw(void **state)
{
    static const char *const acts[] = {
        "draft; write tx new, write ty new; commit checked",
        "draft; write tx new, move d e, write ty new; commit checked"};
    struct suite *suite = *state;
    size_t meetings = 0;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        size_t calls = suite_count_calls(&scene);
        for (size_t call = 1; call <= calls; call++)
            for (size_t round = 0; round < FATES * test_rounds(1, 4); round++)
                if (suite_takes(suite, 6)) {
                    size_t other = round < FATES && random_one_in(&suite->random, 2)
                                       ? 0
                                       : random_below(&suite->random, calls);
                    meet(&scene, call, other, (enum fate)(round % FATES));
                    meetings++;
                }
    }
    print_message("%zu meetings of three members\n", meetings);
}

#define landing_test(test) cmocka_unit_test_setup_teardown(test, suite_setup, name_the_trial)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        landing_test(an_edit_elsewhere_in_a_file_lands_with_the_draft),
        landing_test(each_member_lands_with_exactly_what_its_check_saw),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
