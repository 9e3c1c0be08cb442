/* suite.h: what the crash tests share: a fixture in memory, and the choice of a sample. */
#ifndef TESTS_CRASH_RIG_SUITE_H
#define TESTS_CRASH_RIG_SUITE_H

#include "tests/crash/rig/scene.h"

struct suite {
    struct fixture *fixture; /* on tmpfs where there is one, since real syncs prove nothing here */
    struct random random;
};

#define crash_test(test) cmocka_unit_test_setup_teardown(test, suite_setup, suite_teardown)

int suite_setup(void **state);
int suite_teardown(void **state);

/* One trial in so many is run: 1 under `./dev test --full`. Sanitizers multiply either by 8. */
size_t suite_odds(size_t odds);
bool suite_takes(struct suite *suite, size_t odds);
/* The same for one trial of a scene, whose cost is allowed for. */
bool suite_takes_trial(struct suite *suite, const struct scene *scene, size_t odds);

/* Whether to run one of several scenarios: on a lesser disk (disk.h), a sample has only a few. */
bool suite_takes_scenario(struct suite *suite);

/* How many file-changing calls the scene's acts make when nothing disturbs them. */
size_t suite_count_calls(const struct scene *scene);
/* Resets the scene and stops its acts before call number `call`, counted from 1. */
struct tracee *suite_stop_at(const struct scene *scene, size_t call);

#endif
