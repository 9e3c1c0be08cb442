/* pattern.h: regular expressions through PCRE2, with bounded effort and a way to cancel. */
#ifndef ENGINE_TOOLS_PATTERN_H
#define ENGINE_TOOLS_PATTERN_H

#include "engine/tools/reader.h"

#define PATTERN_NO_MATCH SIZE_MAX

struct pattern;

/* SUBTX_INVALID ("bad_pattern") says where it is malformed. */
MUST_CHECK enum subtx_status pattern_new(const char *text, struct pattern **pattern,
                                         struct subtx_error *err);
void pattern_free(struct pattern *pattern);

/* Whether `text` is printable ASCII that, as a pattern, matches only itself. */
bool pattern_is_plain(const char *text);

/*
 * Gives the offset of the first match that starts from `from` on, or PATTERN_NO_MATCH.
 * SUBTX_LIMIT ("pattern_too_costly") if it backtracks without end.
 */
MUST_CHECK enum subtx_status pattern_find(struct pattern *pattern, struct tool_call *call,
                                          const struct piece *piece, size_t from, size_t *start,
                                          struct subtx_error *err);

DEFINE_CLEANUP(struct pattern, pattern_free)

#endif
