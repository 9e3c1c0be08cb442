/*
 * policy.h: deciding what a command can reach.
 *
 * One question decides most of it: can what the command reads leave the machine? If so, home
 * folders and the environment are allow-lists, and settings lose their credentials. If not, all
 * can be read but the usual places of credentials.
 */
#ifndef ENGINE_CONFINE_POLICY_H
#define ENGINE_CONFINE_POLICY_H

#include "engine/confine/reach.h"
#include "journal/base/error.h"

/* Paths are absolute, unless they are said to be clean. */
struct policy {
    const char *root;
    const char *store; /* NULL in a trial of the system, for which no home folder is prepared */
    bool can_leak;
    bool net;
    struct list key_variables; /* names of those that hold a model's key */
    struct list env;
    struct list expose;
    struct list share;
    struct list absent;       /* clean paths that the project's view lacks */
    struct list repositories; /* clean paths of the other `.git` folders in the project */

    /* If git's history is to be hidden, the folder of what stands in for it. See history.h. */
    const char *history;
    struct list
        without_history; /* those of `repositories` whose history is hidden, with no stand-in */
    bool makes_history;  /* this command fills that folder, which it sees at POLICY_HISTORY */
};

#define POLICY_HISTORY "/run/subtx-history"

/* Refuses what cannot be exposed or shared, as far as the policy is filled in. */
MUST_CHECK enum subtx_status policy_check(const struct policy *policy, struct subtx_error *err);

/* Fills `reach`, which is empty but for its arena. */
MUST_CHECK enum subtx_status policy_apply(const struct policy *policy, struct reach *reach,
                                          struct subtx_error *err);

#endif
