/*
 * scratch.h: telling a command's by-products from its work.
 *
 * Scratch is what a pattern names, what git's rules ignore, and new folders that ignore themselves.
 * The last two are work after all where the scope asks for them, as `enum ignored_paths` says.
 * Collecting also takes as work what a command moved there.
 *
 * The rules are those that the draft had before the command, with or without a repository, and a
 * tracked file is never ignored. When a command's changes are refused or retracted, the scratch
 * that may have been built from them is dropped too.
 */
#ifndef ENGINE_WORKSPACE_COMMON_SCRATCH_H
#define ENGINE_WORKSPACE_COMMON_SCRATCH_H

#include "journal/git/git.h"
#include "journal/interface/transaction.h"

enum ignored_paths {
    IGNORED_WORK_IF_NAMED, /* the scope spells out the ignored path, or something in it */
    IGNORED_WORK_IF_IN_SCOPE,
};

struct scratch_rules {
    struct subtx_transaction *transaction;
    const struct list *globs; /* struct glob */
    enum ignored_paths ignored;
    struct ignore *ignore; /* opened at need */
};

void scratch_rules_release(struct scratch_rules *rules);

enum scratch_verdict {
    SCRATCH_NONE,
    SCRATCH_WHOLE,       /* with all that is in it */
    SCRATCH_NAMED,       /* it is ignored, but the scope asks for it */
    SCRATCH_NAMED_BELOW, /* a folder that is ignored, in which the scope asks for something */
};

/* Whether a pattern names it. */
bool scratch_is_declared(const struct scratch_rules *rules, const char *path);
/* By the rules as the transaction has them, which a command has not changed yet. */
MUST_CHECK enum subtx_status scratch_is_ignored(struct scratch_rules *rules, const char *path,
                                                enum ignore_kind kind, bool *ignored,
                                                struct subtx_error *err);
/* Whether the folder has a .gitignore that ignores everything, itself included. */
bool scratch_ignores_itself(int folder_fd);
/* Of a path at or under `top`, the topmost path that is ignored, and a change that needs `access`.
 */
MUST_CHECK enum subtx_status scratch_judge_ignored(const struct scratch_rules *rules,
                                                   const char *top, const char *path,
                                                   enum ignore_kind kind, enum access access,
                                                   enum scratch_verdict *verdict,
                                                   struct subtx_error *err);
/* Whether a change of this file would be work within the scope. Not in doubt. */
bool scratch_may_be_work(struct scratch_rules *rules, const char *path);

#endif
