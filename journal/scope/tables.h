/* tables.h: how a scope is kept, for the files of this folder. */
#ifndef JOURNAL_SCOPE_TABLES_H
#define JOURNAL_SCOPE_TABLES_H

#include "journal/base/map.h"

/* What rules say of a path. */
enum effect {
    EFFECT_WRITE = 1 << 0,
    EFFECT_DELETE = 1 << 1,
    EFFECT_PROTECT = 1 << 2,
    EFFECT_HIDE = 1 << 3,
};

struct wildcard_rule {
    const char *pattern; /* composed, and without braces */
    unsigned effects;
};

struct subtx_scope {
    /* Once it has failed, a rule may be half added, so the scope allows nothing. */
    struct arena arena;
    struct list rules;       /* of struct scope_rule, as given */
    struct list moves;       /* of struct subtx_move, as given */
    struct map paths;        /* composed path -> its effects, an unsigned */
    struct list wildcards;   /* of struct wildcard_rule */
    struct map move_sources; /* composed source -> a struct map of composed destinations */
};

#endif
