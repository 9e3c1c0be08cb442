/*
 * intent.h: telling whether what is in a file is what a tool said that it would put there.
 *
 * The end of a call is often not told, and a person can save while it waits for approval. Only
 * digests are kept. Line endings, a byte-order mark and final line breaks take no part, since the
 * agents adapt those to the file.
 */
#ifndef ENGINE_HOOKS_INTENT_H
#define ENGINE_HOOKS_INTENT_H

#include "engine/hooks/event.h"

#include <stdint.h>

enum {
    INTENT_LINES = 8,
};

struct tool_intent {
    bool removes;
    bool edits;                  /* so its result holds only for the version that it was given */
    int64_t result;              /* of the whole file; 0 if it cannot be foreseen */
    int64_t lines[INTENT_LINES]; /* of some that the tool adds, then zeros */
    int64_t sum_before;          /* intent_sum() of the file, as it was last recorded */
    int64_t sum_added;           /* what the tool adds to that, if `result` is foreseen */
};

enum likeness {
    LIKENESS_NONE, /* the tool has not run */
    LIKENESS_SOME, /* it may have, but that is not all */
    LIKENESS_SAME,
};

/* `source` is what the target's source holds now. In both, `data` is NULL for no file. */
struct tool_intent intent_of(const struct hook_target *target, struct bytes source);
enum likeness intent_compare(const struct tool_intent *intent, struct bytes content);

/*
 * A digest of a file's lines, in any order. Edits of different lines each add their own amount to
 * it, modulo INTENT_SUMS, whichever runs first.
 */
#define INTENT_SUMS ((int64_t)1 << 52)
int64_t intent_sum(struct bytes content);

#endif
