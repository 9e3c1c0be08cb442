/*
 * Recovery from each disk that a power cut could leave. The model of the disk is in rig/cuts.h.
 *
 * It covers the scenarios, every short workload of a set of operations, seeded longer ones, and
 * cuts during a sample of the recoveries.
 */
#include "tests/crash/rig/cuts.h"
#include "tests/crash/rig/suite.h"

enum {
    FULL_RUN_DISKS = 100000,
};

struct survey {
    struct suite *suite;
    const struct scene *scene;
    size_t history_odds;  /* of the closer scrutiny, for each disk */
    size_t recovery_odds; /* of cutting its recovery too; 0 is never */
    size_t workloads;
    size_t disks;
    size_t recovery_disks;
};

static bool recovers(void *context, const struct image *image, const struct progress *reported);

static void cut_recovery(struct survey *survey, const struct image *image,
                         const struct progress *reported)
{
    image_install(image);
    *survey->scene->progress = *reported;
    AUTO(recording_release) struct recording recording;
    recording_start(&recording, survey->scene, reported->ended);
    recording_follow(&recording, scene_start_recovery(survey->scene), SIZE_MAX);
    if (recording.events.count == recording.settled)
        return;
    struct survey inner = {survey->suite, survey->scene, .history_odds = survey->history_odds};
    struct cuts cuts = {&recording, &survey->suite->random, .odds = test_rounds(4, 1),
                        .visit = recovers, .context = &inner};
    survey->recovery_disks += cuts_run(&cuts);
}

static bool recovers(void *context, const struct image *image, const struct progress *reported)
{
    struct survey *survey = context;
    struct random *random = &survey->suite->random;
    enum scrutiny scrutiny =
        random_one_in(random, survey->history_odds) ? SCRUTINY_HISTORY : SCRUTINY_TREE;
    AUTO_FREE char *fault = judge(survey->scene, reported, scrutiny);
    if (fault)
        fail_test("%s, cut with %zu acts reported: %s", survey->scene->scenario->name,
                  reported->ended, fault);
    if (survey->recovery_odds > 0 && random_one_in(random, survey->recovery_odds))
        cut_recovery(survey, image, reported);
    return true;
}

static void cut_everywhere(struct survey *survey, const struct scene *scene, size_t odds)
{
    scene_reset(scene);
    AUTO(recording_release) struct recording recording;
    recording_start(&recording, scene, 0);
    recording_follow(&recording, scene_start(scene), SIZE_MAX);
    assert_int_equal(recording.reported, scene->act_count);

    struct cuts cuts = {&recording, &survey->suite->random, .odds = odds, .visit = recovers,
                        .context = survey};
    survey->scene = scene;
    survey->disks += cuts_run(&cuts);
    survey->workloads++;
}

static void print_counts(const struct survey *survey)
{
    print_message("%zu workloads, %zu distinct disks, and %zu more from cut recoveries\n",
                  survey->workloads, survey->disks, survey->recovery_disks);
    assert_true(survey->disks > 0);
}

static void every_scenario_survives_a_cut_and_a_cut_of_its_recovery(void **state)
{
    struct survey survey = {*state, .history_odds = 1, .recovery_odds = test_rounds(24, 8)};
    for (size_t i = 0; i < scenario_count; i++) {
        if (i > 0 && !suite_takes_scenario(survey.suite))
            continue;
        AUTO(scene_release) struct scene scene = scene_open(survey.suite->fixture, &scenarios[i]);
        cut_everywhere(&survey, &scene, suite_odds(scenarios[i].slow ? 60 : 5));
    }
    print_counts(&survey);
}

/* Between them, they make each kind of step, on paths that the others then meet. */
static const char *const operations[] = {
    "write a W", "write c W", "write d/x W", "write e/x W", "link c a", "delete a",
    "delete d",  "move a c",  "move c a",    "move a d/y",  "move d e",
};

/*
 * As one batch that commits, one by one with a rollback, and as a draft of one batch that commits.
 * Impossible ones are left out.
 */
static void cut_workload(struct survey *survey, const size_t *chosen, size_t count)
{
    for (int way = 0; way < 3; way++) {
        bool commits = way > 0;
        AUTO(buffer_release) struct buffer act = {0};
        buffer_append_text(&act, way == 2 ? "draft; " : "");
        for (size_t i = 0; i < count; i++) {
            buffer_printf(&act, "%s%s", operations[chosen[i]],
                          commits && i + 1 < count ? ", " : "; ");
            char *word = strchr(act.data, 'W');
            if (word)
                *word = (char)('0' + i % 10);
        }
        buffer_append_text(&act, commits ? "commit" : "rollback");
        struct scenario scenario = {.name = act.data, .acts = {act.data}};
        AUTO(scene_release) struct scene scene;
        if (!scene_try(&scene, survey->suite->fixture, &scenario)) {
            enum subtx_status refusal = scene.progress->err.status;
            if (refusal != SUBTX_NOT_FOUND && strcmp(scene.progress->err.code, "exists") != 0)
                fail_test("%s: %s", act.data, scene.progress->err.message);
            return;
        }
        cut_everywhere(survey, &scene, test_rounds(2, 1));
    }
}

static void every_workload_of_three_operations_survives_a_cut(void **state)
{
    struct survey survey = {*state, .history_odds = 16, .recovery_odds = 200};
    for (size_t count = 1, total = COUNT_OF(operations); count <= 3;
         count++, total *= COUNT_OF(operations))
        for (size_t number = 0; number < total; number++) {
            size_t base = COUNT_OF(operations);
            size_t chosen[] = {number % base, number / base % base, number / base / base};
            if (number == 0 || suite_takes(survey.suite, 120))
                cut_workload(&survey, chosen, count);
        }
    print_counts(&survey);
    assert_true(test_rounds(0, 1) == 0 || suite_odds(1) > 1 || survey.disks >= FULL_RUN_DISKS);
}

/* Adds a random operation that can follow those chosen so far. */
static void extend(struct suite *suite, size_t *chosen, size_t count)
{
    for (;;) {
        chosen[count] = random_below(&suite->random, COUNT_OF(operations));
        AUTO(buffer_release) struct buffer act = {0};
        for (size_t i = 0; i <= count; i++)
            buffer_printf(&act, "%s, ", operations[chosen[i]]);
        buffer_append_text(&act, "mkdir f; commit");
        struct scenario scenario = {.name = act.data, .acts = {act.data}};
        AUTO(scene_release) struct scene scene;
        if (scene_try(&scene, suite->fixture, &scenario))
            return;
    }
}

static void seeded_longer_workloads_survive_a_cut(void **state)
{
    struct survey survey = {*state, .history_odds = 16, .recovery_odds = 200};
    for (size_t round = 0; round < test_rounds(1, 20); round++) {
        size_t chosen[10];
        size_t count = 4 + random_below(&survey.suite->random, test_rounds(2, 7));
        for (size_t i = 0; i < count; i++)
            extend(survey.suite, chosen, i);
        cut_workload(&survey, chosen, count);
    }
    print_counts(&survey);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(every_scenario_survives_a_cut_and_a_cut_of_its_recovery),
        crash_test(every_workload_of_three_operations_survives_a_cut),
        crash_test(seeded_longer_workloads_survive_a_cut),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
