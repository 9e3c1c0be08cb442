#include "engine/text/suggest.h"

#include <stdint.h>

enum {
    NAME_LIMIT_BYTES = 32,
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours from `a` to `b`. */
static size_t edit_distance(struct bytes a, struct bytes b)
{
    if (a.size > NAME_LIMIT_BYTES || b.size > NAME_LIMIT_BYTES)
        return SIZE_MAX;
    size_t cost[NAME_LIMIT_BYTES + 1][NAME_LIMIT_BYTES + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = smaller(best, cost[i - 1][j - 1] + (a.data[i - 1] != b.data[j - 1]));
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a.size][b.size];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    struct bytes typed = suggestion->typed;
    bool abbreviates = typed.size >= 3 && bytes_start_with(bytes_of(name), typed);
    size_t distance = abbreviates ? 1 : edit_distance(typed, bytes_of(name));
    if (distance <= (typed.size > 4 ? 2U : 1U) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
