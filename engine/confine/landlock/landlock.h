/*
 * landlock.h: the Landlock rules that give a command its reach.
 *
 * A rule opens all that is under a folder, and none closes anything. So where something in a folder
 * is closed, the folder's other entries each get a rule. Failures are negative errno values.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_LANDLOCK_H
#define ENGINE_CONFINE_LANDLOCK_LANDLOCK_H

#include "engine/confine/landlock/fence.h"

enum {
    LANDLOCK_ABI_NEEDED = 4, /* the first that can refuse TCP */
};

/* The kernel's. */
int landlock_abi(void);
/* Whether the command's rules keep its signals among its own processes. */
bool landlock_judges_signals(void);

enum landlock_subject {
    LANDLOCK_COMMAND,
    LANDLOCK_SUPERVISOR, /* may read all, and write little more than the command */
};

/* Gives a descriptor of the rules. */
MUST_CHECK int landlock_build(const struct fence *fence, enum landlock_subject subject);
/* For this process and all that it starts. It gives up every capability too. */
MUST_CHECK int landlock_enter(int rules_fd);

#endif
