/*
 * scenario.h: the workloads that every suite runs.
 *
 * Each starts from the same project: the files `a` (with an extended attribute), `b` (executable,
 * and another user's if the tests run as root) and `d/x`, and the link `l`.
 */
#ifndef TESTS_CRASH_RIG_SCENARIO_H
#define TESTS_CRASH_RIG_SCENARIO_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SCENARIO_ACTS = 3,
    SCENARIO_STAGES = 12,
};

/*
 * One whose first act starts with `draft` or `resume` has no other, and is judged as a draft. One
 * whose first act starts with `agent` has no other either, and is judged as recorded work.
 */
struct scenario {
    const char *name;
    const char *acts[SCENARIO_ACTS + 1];    /* see script.h */
    const char *prelude[SCENARIO_ACTS + 1]; /* run first, undisturbed */
    const char *sequel;                     /* of recorded work: the act that ends the turn */
    bool without_store;
    bool prunes;  /* the history keeps only the last transaction */
    bool divides; /* it accepts a part of the waiting draft p0 */
    bool slow;    /* it hashes megabytes, so samples of it are smaller */
};

extern const struct scenario scenarios[];
extern const size_t scenario_count;

const struct scenario *scenario_named(const char *name);
/* Fills the current folder. */
void scenario_make_project(void);

#endif
