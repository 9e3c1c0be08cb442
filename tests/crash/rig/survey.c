#include "tests/crash/rig/survey.h"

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
    struct survey inner = {survey->suite, survey->history_odds, .scene = survey->scene};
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

void survey_record(struct recording *recording, const struct scene *scene)
{
    recording_start(recording, scene, 0);
    recording_follow(recording, scene_start(scene), SIZE_MAX);
    assert_int_equal(recording->reported, scene->act_count);
}

void survey_cut(struct survey *survey, const struct recording *recording, size_t odds)
{
    struct cuts cuts = {recording, &survey->suite->random, recording->mark,
                        odds,      .visit = recovers,      .context = survey};
    survey->scene = recording->scene;
    survey->disks += cuts_run(&cuts);
    survey->workloads++;
}

void survey_print(const struct survey *survey)
{
    print_message("%zu workloads, %zu distinct disks, and %zu more from cut recoveries\n",
                  survey->workloads, survey->disks, survey->recovery_disks);
}
