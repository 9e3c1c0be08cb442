/* user.h: going on as a user whom modes bind, even if the test was started by root. */
#ifndef TESTS_SUPPORT_USER_H
#define TESTS_SUPPORT_USER_H

#include "tests/support/fixture.h"

/* Hands the whole fixture to that user, or skips the test. Run no shell command afterwards. */
void user_become(const struct fixture *fixture);

/* In place of fixture_test(). */
#define ordinary_user_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, user_teardown)

int user_teardown(void **state);

#endif
