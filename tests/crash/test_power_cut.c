/*
 * Recovery from each disk that a power cut could leave of the scenarios, and cuts during a sample
 * of the recoveries. The model of the disk is in rig/cuts.h.
 */
#include "tests/crash/rig/survey.h"

static void every_scenario_survives_a_cut_and_a_cut_of_its_recovery(void **state)
{
    struct survey survey = {*state, .history_odds = 1, .recovery_odds = test_rounds(24, 8)};
    for (size_t i = 0; i < scenario_count; i++) {
        if (i > 0 && !suite_takes_scenario(survey.suite))
            continue;
        AUTO(scene_release) struct scene scene = scene_open(survey.suite->fixture, &scenarios[i]);
        AUTO(recording_release) struct recording recording;
        scene_reset(&scene);
        survey_record(&recording, &scene);
        survey_cut(&survey, &recording, suite_odds(scenarios[i].slow ? 60 : 5));
    }
    survey_print(&survey);
    assert_true(survey.disks > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crash_test(every_scenario_survives_a_cut_and_a_cut_of_its_recovery),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
