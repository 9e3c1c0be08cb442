#include "tests/crash/rig/suite.h"

#include "journal/git/merge.h"
#include "tests/crash/rig/disk.h"

#ifdef __SANITIZE_ADDRESS__
enum {
    SLOWNESS = 8
};
#else
enum {
    SLOWNESS = 1
};
#endif

enum {
    LESSER_DISK_ODDS = 3,
    LESSER_DISK_SCENARIO_ODDS = 8,
};

/* So that each fork need not load libgit2, and its tables do not count as a leak. */
static void load_merging(void)
{
    struct subtx_error err;
    AUTO(buffer_release) struct buffer merged = {0};
    assert_ok(merge_three_way(LITERAL("1\n2\n3\n"), LITERAL("0\n2\n3\n"), LITERAL("1\n2\n4\n"),
                              &merged, &err));
}

int suite_setup(void **state)
{
    fixture_prefer_memory();
    struct suite *suite = malloc(sizeof *suite);
    assert_non_null(suite);
    *suite = (struct suite){fixture_new(), random_start()};
    *state = suite;
    disk_set_up(suite->fixture);
    load_merging();
    return 0;
}

int suite_teardown(void **state)
{
    struct suite *suite = *state;
    tracees_kill_all();
    disk_tear_down(suite->fixture);
    fixture_free(suite->fixture);
    free(suite);
    return 0;
}

size_t suite_odds(size_t odds)
{
    return test_rounds(disk_in_use == DISK_USUAL ? odds : LESSER_DISK_ODDS * odds, 1) * SLOWNESS;
}

bool suite_takes(struct suite *suite, size_t odds)
{
    return random_one_in(&suite->random, suite_odds(odds));
}

bool suite_takes_trial(struct suite *suite, const struct scene *scene, size_t odds)
{
    return suite_takes(suite, scene->scenario->slow ? 6 * odds : odds);
}

bool suite_takes_scenario(struct suite *suite)
{
    return disk_in_use == DISK_USUAL ||
           random_one_in(&suite->random, test_rounds(LESSER_DISK_SCENARIO_ODDS, 1));
}

size_t suite_count_calls(const struct scene *scene)
{
    scene_reset(scene);
    struct tracee *tracee = scene_start(scene);
    size_t count = 0;
    while (tracee_next(tracee))
        count++;
    assert_int_equal(tracee_finish(tracee), 0);
    return count;
}

struct tracee *suite_stop_at(const struct scene *scene, size_t call)
{
    scene_reset(scene);
    struct tracee *tracee = scene_start(scene);
    /* LMDB's writes vary a little with the random ids, so the last few may not come. */
    tracee_skip_to(tracee, call);
    return tracee;
}
