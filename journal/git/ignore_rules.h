/*
 * ignore_rules.h: one file of gitignore(5) rules.
 *
 * libgit2 reads these only inside a repository, and drops a `!` rule that answers a rule of
 * another file, so it would call files ignored that git does not.
 */
#ifndef JOURNAL_GIT_IGNORE_RULES_H
#define JOURNAL_GIT_IGNORE_RULES_H

#include "journal/git/git.h"
#include "journal/git/wildcard.h"

enum ignore_verdict {
    IGNORE_UNDECIDED,
    IGNORE_EXCLUDED,
    IGNORE_INCLUDED,
};

/* Adds the rules in `text`. Check the arena for failure afterwards. */
void ignore_rules_parse(struct list *rules, struct arena *arena, struct bytes text);

/* What the last matching rule says. `path` is relative to the folder that the rules belong to. */
enum ignore_verdict ignore_rules_judge(const struct list *rules, const char *path,
                                       enum ignore_kind kind, enum ignore_case letters);

#endif
