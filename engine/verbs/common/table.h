/* table.h: all the verbs, for the fronts. No verb uses this. */
#ifndef ENGINE_VERBS_COMMON_TABLE_H
#define ENGINE_VERBS_COMMON_TABLE_H

#include "engine/verbs/common/verb.h"

/* NULL-terminated, in no particular order. The build makes it from the names of the files. */
extern const struct verb *const verb_table[];

/* Counts through the table and its subcommands. NULL past the end. */
const struct verb *verb_at(size_t index);

#endif
