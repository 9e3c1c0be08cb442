/* SIGKILL before every file-changing system call, and again during the recovery. */
#include "tests/crash/rig/disk.h"
#include "tests/crash/rig/suite.h"

static void a_kill_at_any_call_leaves_all_or_nothing(void **state)
{
    struct suite *suite = *state;
    size_t kills = 0;
    for (size_t i = 0; i < scenario_count; i++) {
        if (i > 0 && !suite_takes_scenario(suite))
            continue;
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenarios[i]);
        size_t calls = suite_count_calls(&scene);
        assert_recovers(&scene, "undisturbed");
        for (size_t call = 1; call <= calls; call++) {
            if (!suite_takes_trial(suite, &scene, 3))
                continue;
            tracee_kill(suite_stop_at(&scene, call));
            assert_recovers(&scene, "killed before call %zu", call);
            kills++;
        }
    }
    print_message("%zu kills\n", kills);
}

/* False once the recovery ends before its call number `second`. */
static bool kill_twice(const struct scene *scene, size_t first, size_t second)
{
    tracee_kill(suite_stop_at(scene, first));
    struct tracee *recovery = scene_start_recovery(scene);
    bool reached = tracee_skip_to(recovery, second);
    tracee_kill(recovery);
    assert_recovers(scene, "killed before call %zu, and its recovery before %zu", first, second);
    return reached;
}

static void a_second_kill_during_recovery_changes_nothing(void **state)
{
    struct suite *suite = *state;
    size_t pairs = 0;
    for (size_t i = 0; i < scenario_count; i++) {
        if (i > 0 && !suite_takes_scenario(suite))
            continue;
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenarios[i]);
        size_t calls = suite_count_calls(&scene);
        for (size_t first = 1; first <= calls; first++) {
            if (!suite_takes_trial(suite, &scene, 16))
                continue;
            size_t stride = test_rounds(10, 1);
            for (size_t second = 1 + random_below(&suite->random, stride);
                 kill_twice(&scene, first, second); second += stride)
                pairs++;
        }
    }
    print_message("%zu pairs of kills\n", pairs);
}

static void a_batch_of_several_waves_is_all_or_nothing(void **state)
{
    static const struct scenario scenario = {.name = "several waves",
                                             .acts = {"spread 280; rollback"}};
    struct suite *suite = *state;
    if (disk_in_use != DISK_USUAL && !test_rounds(0, 1))
        skip();
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    size_t calls = suite_count_calls(&scene);
    size_t kills = test_rounds(2, 40);
    for (size_t i = 0; i < kills; i++) {
        size_t call = 1 + random_below(&suite->random, calls);
        tracee_kill(suite_stop_at(&scene, call));
        assert_recovers(&scene, "killed before call %zu", call);
    }
    print_message("%zu kills among %zu calls\n", kills, calls);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_kill_at_any_call_leaves_all_or_nothing),
        crash_test(a_second_kill_during_recovery_changes_nothing),
        crash_test(a_batch_of_several_waves_is_all_or_nothing),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
