/*
 * A power cut at any moment after something else has gone wrong at some call.
 *
 * That is a kill, a failed sync or an outside write.
 */
#include "tests/crash/rig/cuts.h"
#include "tests/crash/rig/stranger.h"
#include "tests/crash/rig/suite.h"

#include <errno.h>

struct trial {
    const struct scene *scene;
    const struct stranger *stranger;
    size_t call;
    struct recording recording;
    size_t first_event;
};

/* Does the harm, with the tracee stopped, and records what follows. False if it does not apply. */
typedef bool mishap(struct trial *trial, struct tracee *tracee);

static bool recovers(void *context, const struct image *image, const struct progress *reported)
{
    (void)image;
    const struct trial *trial = context;
    AUTO_FREE char *fault = trial->stranger ? stranger_judge(trial->scene, trial->stranger)
                                            : judge(trial->scene, reported, SCRUTINY_TREE);
    if (fault)
        fail_test("%s, cut after a mishap at call %zu: %s", trial->scene->scenario->name,
                  trial->call, fault);
    return true;
}

static size_t run_trial(struct suite *suite, struct trial *trial, mishap *harm)
{
    scene_reset(trial->scene);
    recording_start(&trial->recording, trial->scene, 0);
    struct tracee *tracee = scene_start(trial->scene);
    bool applies = recording_follow(&trial->recording, tracee, trial->call - 1);
    trial->first_event = trial->recording.events.count;
    applies = applies && harm(trial, tracee);
    tracees_kill_all();

    struct cuts cuts = {&trial->recording, &suite->random,    trial->first_event,
                        test_rounds(3, 1), .visit = recovers, .context = trial};
    size_t disks = applies ? cuts_run(&cuts) : 0;
    recording_release(&trial->recording);
    return disks;
}

static void sweep(struct suite *suite, const char *const *acts, mishap *harm,
                  const struct stranger *stranger, size_t odds)
{
    size_t disks = 0;
    for (size_t i = 0; acts[i]; i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        for (size_t call = suite_count_calls(&scene); call > 0; call--)
            if (suite_takes(suite, odds))
                disks += run_trial(suite, &(struct trial){&scene, stranger, .call = call}, harm);
    }
    print_message("%zu distinct disks\n", disks);
}

static const char *const workloads[] = {
    "write a new, delete b, write c new; commit",
    "write a new, delete b, move d/x y; rollback",
    "chmod d 700; move d e; commit",
    "draft; write a new, delete b; commit",
    NULL,
};

static bool kill_and_recover(struct trial *trial, struct tracee *tracee)
{
    tracee_kill(tracee);
    recording_follow(&trial->recording, scene_start_recovery(trial->scene), SIZE_MAX);
    return true;
}

/* What the killed process left unsynced looks done to the recovery, but may still be lost. */
static void recovery_relies_on_nothing_that_a_killed_process_left_unsynced(void **state)
{
    sweep(*state, workloads, kill_and_recover, NULL, 16);
}

static bool fail_and_go_on(struct trial *trial, struct tracee *tracee)
{
    if (!call_is_sync(&tracee->call))
        return false;
    tracee_fail(tracee, EIO);
    recording_follow(&trial->recording, tracee, SIZE_MAX);
    return true;
}

static void nothing_relies_on_a_sync_that_failed(void **state)
{
    sweep(*state, workloads, fail_and_go_on, NULL, 3);
}

static bool write_and_go_on(struct trial *trial, struct tracee *tracee)
{
    recording_follow(&trial->recording, tracee_start(stranger_write, trial->stranger), SIZE_MAX);
    trial->first_event = trial->recording.events.count;
    recording_follow(&trial->recording, tracee, SIZE_MAX);
    return true;
}

static void an_outside_write_that_was_synced_survives_a_cut(void **state)
{
    static const char *const acts[] = {"write a new; rollback", "delete a; rollback",
                                       "draft; write b new, write a new; commit", NULL};
    sweep(*state, acts, write_and_go_on, &(struct stranger){"a", MANNER_IN_PLACE, .word = "theirs"},
          16);
    sweep(*state, acts, write_and_go_on,
          &(struct stranger){"a", MANNER_BY_RENAME, .word = "theirs"}, 16);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(recovery_relies_on_nothing_that_a_killed_process_left_unsynced),
        crash_test(nothing_relies_on_a_sync_that_failed),
        crash_test(an_outside_write_that_was_synced_survives_a_cut),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
