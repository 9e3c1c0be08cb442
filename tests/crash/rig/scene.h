/*
 * scene.h: a scenario set up in a folder, and the judge of what a crash left there.
 *
 * The scene first runs the scenario undisturbed, to learn the tree between each two acts.
 */
#ifndef TESTS_CRASH_RIG_SCENE_H
#define TESTS_CRASH_RIG_SCENE_H

#include "journal/base/hash.h"
#include "tests/crash/rig/scenario.h"
#include "tests/crash/rig/script.h"
#include "tests/crash/rig/tracer.h"
#include "tests/support/test.h"

struct milestone {
    struct snapshot tree; /* after a recovery that answers nothing */
    size_t retained;
    struct hash waiting;   /* of the id and the work of the draft that waits; zero if none does */
    struct snapshot whole; /* the tree once that is accepted */
};

struct scene {
    const struct scenario *scenario;
    const struct fixture *fixture;
    size_t act_count;
    struct milestone milestones[SCENARIO_ACTS + 1];
    /* Of a draft: the trees that live work has after the same commands, from the first on. */
    struct snapshot stages[SCENARIO_STAGES];
    size_t stage_count;
    /* Of recorded work: the tree before the agent's turn, and the turn's patch. */
    struct snapshot origin;
    struct buffer patch;
    struct progress *progress;
    struct script script;
    enum watch watch; /* of the acts */
};

/* False if the scenario cannot run as written. Release the scene either way. */
bool scene_try(struct scene *scene, const struct fixture *fixture, const struct scenario *scenario);
/* The same, where that would be a failure. */
struct scene scene_open(const struct fixture *fixture, const struct scenario *scenario);
void scene_release(struct scene *scene);

/* Leaves the project's folder empty. */
void scene_clear_project(void);
/* The same, and no store. */
void scene_clear(const struct fixture *fixture);
/* Puts everything as it is before the first act. */
void scene_reset(const struct scene *scene);
/* Starts the acts. */
struct tracee *scene_start(const struct scene *scene);
/* Starts a recovery, which has no part in `scene->progress`. */
struct tracee *scene_start_recovery(const struct scene *scene);

/* The rest is in judge.c. */

/* Recovers in this process, and counts the transactions that still wait. */
MUST_CHECK enum subtx_status judge_recover(struct subtx_journal *journal, enum subtx_choice choice,
                                           size_t *retained, struct subtx_error *err);
/* Undoes a transaction, and commits that. */
MUST_CHECK enum subtx_status judge_undo(struct subtx_journal *journal, const char *id,
                                        struct subtx_error *err);

/* As in struct milestone. */
MUST_CHECK enum subtx_status judge_digest(struct subtx_journal *journal, struct hash *digest,
                                          struct subtx_error *err);
/* Accepts the draft that waits. */
MUST_CHECK enum subtx_status judge_accept(struct subtx_journal *journal, struct subtx_error *err);
/* That exactly the work waits that does at that milestone. */
MUST_CHECK enum subtx_status judge_waiting(struct subtx_journal *journal,
                                           const struct milestone *milestone,
                                           struct subtx_error *err);

/* Runs the rest of a recorded turn, from its act if that did not end, and appends its patch. */
MUST_CHECK enum subtx_status judge_turn(const struct scene *scene, struct subtx_journal *journal,
                                        bool act_ended, struct buffer *patch,
                                        struct subtx_error *err);

/* With nothing unfinished: the store is sound, holds only what is used, and prunes to nothing. */
MUST_CHECK enum subtx_status judge_store(struct subtx_journal *journal, struct subtx_error *err);

enum scrutiny {
    /*
     * What was reported is so, even before any recovery. After one, the tree is exactly as before
     * or after the act that was cut short, as its history says; no question is open, and no work
     * folder is left in the store. A draft has touched nothing before its commit, and exactly the
     * work waits that should. A recorded turn, once it is over, has each change once, and its undo
     * gives the tree as it was before.
     */
    SCRUTINY_TREE,
    /*
     * And nothing is lost: a commit can be undone, and rolled-back work redone. A draft has all
     * that was flushed, and passes judge_store().
     */
    SCRUTINY_HISTORY,
};

/* Recovers and checks, given what had been reported. NULL, or the fault for the caller to free. */
char *judge(const struct scene *scene, const struct progress *reported, enum scrutiny scrutiny);

/* The same for `scene->progress`, failing the test with a description of the crash. */
PRINTF_LIKE(2, 3) void assert_recovers(const struct scene *scene, const char *format, ...);

#endif
