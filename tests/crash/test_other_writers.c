/* Another program writes before each file-changing call, with and without a kill soon after. */
#include "journal/os/os.h"
#include "tests/crash/rig/disk.h"
#include "tests/crash/rig/stranger.h"
#include "tests/crash/rig/suite.h"

enum {
    NO_KILL = 1000,
};

struct race {
    const char *changes;
    const char *paths[3];
};

static const struct race races[] = {
    {"write a new, write b other", {"a"}},
    {"write c new", {"c"}},
    {"delete a", {"a"}},
    {"write n/m new", {"n/m", "n/o", "n"}},
    {"delete d", {"d/x", "d/y"}},
    {"move a c", {"a", "c"}},
    {"move d e; write e/x new", {"d/x", "e/x", "d"}},
    {"write a one; nest; write a new; retract", {"a"}},
};

struct tally {
    size_t writes;
    size_t killed;
};

static bool comes_to_a_rename(const struct tracee *tracee)
{
    return text_starts_with(tracee->call.kind->name, "renameat") ||
           (disk_in_use != DISK_USUAL && tracee->call.kind->effect == EFFECT_NAMES);
}

static void run_race(const struct scene *scene, const struct stranger *stranger, size_t call,
                     size_t calls_until_kill, struct tally *tally)
{
    struct tracee *tracee = suite_stop_at(scene, call);
    bool in_mid_swap = disk_is_in_mid_swap(stranger->path);
    bool wrote = !tracee->ended && stranger_write(stranger) == 0;
    /* A rename cannot be made to depend on what it moves, and a folder takes its files along. */
    struct stranger judged = *stranger;
    judged.may_travel =
        wrote && (strstr(scene->scenario->name, "move d") ||
                  (strstr(scene->scenario->name, "move a") && comes_to_a_rename(tracee)));
    bool killed = !wrote || tracee_skip_to(tracee, calls_until_kill);
    if (killed)
        tracee_kill(tracee);
    else
        tracee_finish(tracee);
    if (!wrote)
        return;

    /* Only a crash in mid-landing, or a save to a name that is missing for a moment, can leave a
     * draft with a question. */
    judged.leaves_no_question =
        scene->stage_count > 0 && (scene->progress->drafting || (!killed && !in_mid_swap));
    AUTO_FREE char *fault = stranger_judge(scene, &judged);
    if (fault)
        fail_test("%s, with \"%s\" written to %s %s before call %zu, and a kill %zu later: %s",
                  scene->scenario->name, stranger->word, stranger->path,
                  stranger->manner == MANNER_IN_PLACE ? "in place" : "by rename", call,
                  calls_until_kill, fault);
    tally->writes++;
    tally->killed += killed;
}

static void race_everywhere(struct suite *suite, const struct scene *scene, const char *path,
                            struct tally *tally)
{
    /* The last writes the very bytes that the transaction does. */
    const struct stranger strangers[] = {
        {path, MANNER_IN_PLACE, .word = "theirs"},
        {path, MANNER_BY_RENAME, .word = "theirs"},
        {path, MANNER_BY_RENAME, .word = "new"},
    };
    size_t calls = suite_count_calls(scene);
    for (size_t call = 1; call <= calls; call++)
        for (size_t i = 0; i < COUNT_OF(strangers); i++) {
            /* One call later is just after the swap, if the write came just before it. */
            size_t delays[] = {NO_KILL, 0, 1, 2 + random_below(&suite->random, 14)};
            for (size_t j = 0; j < COUNT_OF(delays); j++)
                if (suite_takes(suite, 30))
                    run_race(scene, &strangers[i], call, delays[j], tally);
        }
}

static void sweep(struct suite *suite, const char *start, const char *ending)
{
    struct tally tally = {0};
    for (size_t i = 0; i < COUNT_OF(races); i++) {
        if (i > 0 && !suite_takes_scenario(suite))
            continue;
        AUTO_FREE char *act = text_format("%s%s; %s", start, races[i].changes, ending);
        struct scenario scenario = {.name = act, .acts = {act}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        for (size_t j = 0; j < COUNT_OF(races[i].paths) && races[i].paths[j]; j++)
            race_everywhere(suite, &scene, races[i].paths[j], &tally);
    }
    print_message("%zu outside writes, %zu of them followed by a kill\n", tally.writes,
                  tally.killed);
}

static void an_outside_write_survives_a_commit(void **state)
{
    sweep(*state, "", "commit");
}

static void an_outside_write_survives_a_rollback(void **state)
{
    sweep(*state, "", "rollback");
}

static void an_outside_write_survives_a_draft_and_its_landing(void **state)
{
    sweep(*state, "draft; ", "commit");
}

static void an_outside_write_survives_a_partial_accept(void **state)
{
    struct suite *suite = *state;
    struct tally tally = {0};
    AUTO(scene_release)
    struct scene scene = scene_open(suite->fixture, scenario_named("partial accept"));
    /* One that lands in part, and one that goes on waiting. */
    race_everywhere(suite, &scene, "a", &tally);
    race_everywhere(suite, &scene, "b", &tally);
    print_message("%zu outside writes\n", tally.writes);
}

/* As a log or an editor may: it opens the file, and writes only when subtx has ended or died. */
static void a_late_write_through_an_open_descriptor_survives(void **state)
{
    static const char *const acts[] = {"write a new; rollback", "delete a; rollback"};
    struct suite *suite = *state;
    struct stranger stranger = {.path = "a", .word = "theirs, and longer"};
    AUTO(buffer_release) struct buffer content = {0};
    script_content(&content, stranger.word);
    size_t writes = 0;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        for (size_t trial = 2 * suite_count_calls(&scene); trial-- > 0;) {
            if (!suite_takes(suite, 12))
                continue;
            struct tracee *tracee = suite_stop_at(&scene, 1 + trial / 2);
            int fd = open(stranger.path, O_WRONLY | O_CLOEXEC);
            tracee_skip_to(tracee, trial % 2 ? NO_KILL : 1);
            tracee_kill(tracee);
            if (fd < 0)
                continue;
            assert_true(os_write_all(fd, buffer_bytes(&content)) == 0 && close(fd) == 0);
            AUTO_FREE char *fault = stranger_judge(&scene, &stranger);
            if (fault)
                fail_test("%s, opened before call %zu: %s", acts[i], 1 + trial / 2, fault);
            writes++;
        }
    }
    print_message("%zu late writes\n", writes);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(an_outside_write_survives_a_commit),
        crash_test(an_outside_write_survives_a_rollback),
        crash_test(an_outside_write_survives_a_draft_and_its_landing),
        crash_test(an_outside_write_survives_a_partial_accept),
        crash_test(a_late_write_through_an_open_descriptor_survives),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
