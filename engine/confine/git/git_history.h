/*
 * git_history.h: what stands in for git's objects when they hold a file that is hidden: one that is
 * staged, or that one of the latest 10,000 commits or stashes touched, even if it is gone now.
 *
 * Commits, tags, the trees of HEAD and the staged version of each file that is not hidden are
 * copied, so that `git status`, `git diff`, `git log` and `git describe` work. No other version of
 * any file is there. A copy of the index has git pass over the hidden files.
 */
#ifndef ENGINE_CONFINE_GIT_GIT_HISTORY_H
#define ENGINE_CONFINE_GIT_GIT_HISTORY_H

#include "engine/confine/process/command.h"
#include "journal/interface/transaction.h"

/* Zero is empty. */
struct git_history {
    bool is_listed;
    struct buffer touched; /* the paths of the latest commits, each with a NUL */
    struct buffer listed_from;
    struct arena arena;      /* holds what it adds to the policy, until the next call */
    struct buffer made_from; /* what was hidden, and which index and HEAD there were */
};

/* Runs a command in the transaction's sandbox. */
struct git_history_runner {
    enum subtx_status (*run)(void *context, struct confined_command *command,
                             struct command_result *result, struct subtx_error *err);
    void *context;
};

void git_history_release(struct git_history *history);

/*
 * Sets the history in the command's policy if git has a hidden file, and fills
 * that folder unless it is up to date. That takes a command of its own, which writes nothing else.
 */
MUST_CHECK enum subtx_status git_history_prepare(struct git_history *history,
                                                 const struct subtx_transaction *transaction,
                                                 struct git_history_runner runner,
                                                 struct confined_command *command,
                                                 struct subtx_error *err);

#endif
