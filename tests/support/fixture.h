/*
 * fixture.h: a temporary project for one test, under $TMPDIR.
 *
 * Setting up makes the project the current folder, sets the umask to 022, and points SUBTX_HOME,
 * HOME and the XDG variables into the fixture, so that a test neither sees nor harms the user's
 * own files.
 *
 *     static void writes_a_file(void **state)
 *     {
 *         const struct fixture *fixture = *state;
 *         ...
 *     }
 *     const struct CMUnitTest tests[] = {fixture_test(writes_a_file)};
 */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

/* Absolute paths without links. */
struct fixture {
    char *base; /* holds the others; room for files outside the project */
    char *root; /* the project, empty at first */
    char *home; /* SUBTX_HOME, not yet made */
    char *user; /* HOME */
};

#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

int fixture_setup(void **state);
int fixture_teardown(void **state);

/* For tests that need a fresh project each round, or that have a set-up of their own. */
struct fixture *fixture_new(void);
void fixture_free(struct fixture *fixture);

/* Puts later fixtures on tmpfs, if $TMPDIR is unset and there is room: for tests of many rounds. */
void fixture_prefer_memory(void);
/* The same whatever $TMPDIR says: for tests that play the lesser file systems themselves. */
void fixture_ignore_tmpdir(void);

#endif
