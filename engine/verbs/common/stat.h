/* stat.h: the changed paths of a transaction, with their counts of lines. */
#ifndef ENGINE_VERBS_COMMON_STAT_H
#define ENGINE_VERBS_COMMON_STAT_H

#include "engine/json/value.h"
#include "journal/interface/parts.h"

/* Sends `sink` a line for each, with its name escaped, and then the sums. Nothing for no change. */
MUST_CHECK enum subtx_status stat_stream(struct subtx_journal *journal,
                                         const struct showing *showing, const struct sink *sink,
                                         struct subtx_error *err);
/* Adds the same as the members `files`, `added` and `removed`. */
MUST_CHECK enum subtx_status stat_add_json(struct subtx_journal *journal,
                                           const struct showing *showing, cJSON *document,
                                           struct subtx_error *err);

#endif
