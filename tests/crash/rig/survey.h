/* survey.h: judging each disk that a power cut could leave of a scene, and counting them. */
#ifndef TESTS_CRASH_RIG_SURVEY_H
#define TESTS_CRASH_RIG_SURVEY_H

#include "tests/crash/rig/cuts.h"
#include "tests/crash/rig/suite.h"

struct survey {
    struct suite *suite;
    size_t history_odds;  /* of the closer scrutiny, for each disk */
    size_t recovery_odds; /* of cutting its recovery too; 0 is never */

    const struct scene *scene;
    size_t workloads;
    size_t disks;          /* that differ from the others of their workload */
    size_t recovery_disks; /* which are not among those */
};

/* Records the acts of a scene that has just been reset. */
void survey_record(struct recording *recording, const struct scene *scene);
/* Cuts from the script's mark on, and judges one disk in `odds`. A fault fails the test. */
void survey_cut(struct survey *survey, const struct recording *recording, size_t odds);
void survey_print(const struct survey *survey);

#endif
