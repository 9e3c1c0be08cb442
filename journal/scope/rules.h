/* rules.h: building a scope, and reading its rules back. */
#ifndef JOURNAL_SCOPE_RULES_H
#define JOURNAL_SCOPE_RULES_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* As subtx_scope_add(), but no character of the clean `path` is special. */
MUST_CHECK enum subtx_status scope_add_path(struct subtx_scope *scope, enum subtx_rule rule,
                                            const char *path, struct subtx_error *err);

/* A NULL `scope` gives an empty one. */
MUST_CHECK enum subtx_status scope_copy(const struct subtx_scope *scope, struct subtx_scope **copy,
                                        struct subtx_error *err);

struct scope_rule {
    enum subtx_rule rule;
    const char *pattern; /* cleaned, and fit to be added again */
    const char *path;    /* what it names exactly, or NULL for a glob */
};

size_t scope_rule_count(const struct subtx_scope *scope);
struct scope_rule scope_rule_at(const struct subtx_scope *scope, size_t index);
size_t scope_move_count(const struct subtx_scope *scope);
struct subtx_move scope_move_at(const struct subtx_scope *scope, size_t index);

DEFINE_CLEANUP(struct subtx_scope, subtx_scope_free)

/* For this folder: the enum effect bits of a rule. */
unsigned rule_effects(enum subtx_rule rule);
/* What the rules without wildcards say of a composed path. */
unsigned rules_for_path(const struct subtx_scope *scope, struct bytes path);

#endif
