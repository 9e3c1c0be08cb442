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

/*
 * Each rule is filed under the literal text that it starts or ends with, so that a path is tried
 * only against those that may match it. Zero is empty.
 */
struct ignore_rules {
    struct rule_node *by_path_start;
    struct rule_node *by_name_start;
    struct rule_node *by_name_end;
    size_t count;
};

/* Adds the rules in `text`. Check the arena for failure afterwards. */
void ignore_rules_parse(struct ignore_rules *rules, struct arena *arena, struct bytes text);

/* What the last matching rule says. `path` is relative to the folder that the rules belong to. */
enum ignore_verdict ignore_rules_judge(const struct ignore_rules *rules, const char *path,
                                       enum ignore_kind kind, enum ignore_case letters);

#endif
