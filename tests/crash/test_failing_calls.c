/* EIO and ENOSPC at every file-changing system call, once and from then on. */
#include "tests/crash/rig/suite.h"

#include <errno.h>

struct fault {
    const char *name;
    int error;
    bool lasts;
    bool takes_effect; /* as POSIX allows of a write or a rename that fails with EIO */
};

static const struct fault faults[] = {
    {"EIO once", EIO, false, false},
    {"EIO from then on", EIO, true, false},
    {"ENOSPC once", ENOSPC, false, false},
    {"ENOSPC from then on", ENOSPC, true, false},
    {"EIO after its effect, once", EIO, false, true},
    {"EIO after its effect and from then on", EIO, true, true},
};

static bool applies(const struct fault *fault, const struct scene *scene, enum effect effect)
{
    if (scene->watch == WATCH_LOOKS_TOO)
        return effect == EFFECT_NONE || effect == EFFECT_OPEN;
    return !fault->takes_effect || effect == EFFECT_WRITE_AT || effect == EFFECT_NAMES;
}

/* False if the fault does not apply to that call. */
static bool inject(const struct scene *scene, size_t call, const struct fault *fault)
{
    struct tracee *tracee = suite_stop_at(scene, call);
    if (tracee->ended || !applies(fault, scene, tracee->call.kind->effect)) {
        tracee_kill(tracee);
        return false;
    }
    const char *name = tracee->call.kind->name;
    bool sync = call_is_sync(&tracee->call);
    size_t act = scene->progress->ended;
    if (fault->takes_effect)
        tracee_perform(tracee);
    do
        tracee_fail(tracee, fault->error);
    while (fault->lasts && tracee_next(tracee));
    tracee_finish(tracee);

    const struct scenario *scenario = scene->scenario;
    /* Pruning syncs after the commit, and may fail without harm. */
    if (sync && !scenario->prunes && scene->progress->ended > act &&
        strstr(scenario->acts[act], "commit"))
        fail_test("%s committed although call %zu, %s, failed", scenario->name, call, name);
    if (scene->progress->leaked)
        fail_test("%s leaked after %s at call %zu, %s", scenario->name, fault->name, call, name);
    assert_recovers(scene, "%s at call %zu, %s (%s)", fault->name, call, name,
                    scene->progress->err.message);
    return true;
}

static void a_failing_call_gives_no_false_outcome(void **state)
{
    struct suite *suite = *state;
    size_t trials = 0;
    for (size_t i = 0; i < scenario_count; i++) {
        if (i > 0 && !suite_takes_scenario(suite))
            continue;
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenarios[i]);
        size_t calls = suite_count_calls(&scene);
        for (size_t call = 1; call <= calls; call++)
            for (size_t j = 0; j < COUNT_OF(faults); j++)
                if (suite_takes_trial(suite, &scene, 16))
                    trials += inject(&scene, call, &faults[j]);
    }
    print_message("%zu failing calls\n", trials);
}

static void a_failing_read_is_never_taken_for_an_answer(void **state)
{
    static const char *const names[] = {"commit",   "rollback",     "moves", "undo",
                                        "recovery", "answer merge", "draft", "merging draft"};
    struct suite *suite = *state;
    size_t trials = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (i > 0 && !suite_takes_scenario(suite))
            continue;
        AUTO(scene_release)
        struct scene scene = scene_open(suite->fixture, scenario_named(names[i]));
        scene.watch = WATCH_LOOKS_TOO;
        size_t calls = suite_count_calls(&scene);
        for (size_t call = 1; call <= calls; call++)
            if (suite_takes(suite, 20))
                trials += inject(&scene, call, &faults[0]);
    }
    print_message("%zu failing reads\n", trials);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_failing_call_gives_no_false_outcome),
        crash_test(a_failing_read_is_never_taken_for_an_answer),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
