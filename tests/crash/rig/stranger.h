/* stranger.h: another program that writes in the project, and whether its bytes survived. */
#ifndef TESTS_CRASH_RIG_STRANGER_H
#define TESTS_CRASH_RIG_STRANGER_H

#include "tests/crash/rig/scene.h"

enum manner {
    MANNER_IN_PLACE, /* or by creating the file, where there is none */
    MANNER_BY_RENAME,
};

struct stranger {
    const char *path;
    enum manner manner;
    const char *word;        /* it writes what a script would write for this word */
    bool may_travel;         /* a move may take its file along */
    bool leaves_no_question; /* and a flushed draft that did not land must be kept */
};

/* For tracee_start(): a stranger writes durably. Returns 1 if a folder is missing or in the way. */
int stranger_write(const void *context);

/*
 * Recovers and checks that the stranger's bytes are where it put them, or come back when a commit
 * that saw them is undone; and that all other paths are old or new together, if need be after the
 * answer "restore". NULL, or the fault for the caller to free.
 */
char *stranger_judge(const struct scene *scene, const struct stranger *stranger);

#endif
