#include "engine/text/lines.h"

#include <string.h>

size_t lines_count_breaks(struct bytes text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

bool lines_split(struct arena *arena, struct bytes text, struct lines *lines)
{
    uint32_t *starts = arena_alloc(arena, (lines_count_breaks(text) + 2) * sizeof *starts);
    if (!starts)
        return false;
    uint32_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\n' || i + 1 == text.size)
            starts[++count] = (uint32_t)i + 1;
    *lines = (struct lines){text.data, starts, count};
    return true;
}

struct bytes lines_at(const struct lines *lines, uint32_t index)
{
    uint32_t start = lines->starts[index];
    return (struct bytes){lines->text + start, lines->starts[index + 1] - start};
}

/*
 * Pairing follows Heckel ("A technique for isolating differences between files", 1978): lines that
 * occur once are anchors, and equal neighbours of a pair are pairs too. Its cost does not depend on
 * how much changed, and a moved line is still known.
 */
struct pairing {
    const struct lines *before;
    const struct lines *after;
    uint32_t *sorted; /* the indexes of `before`, by text and then by position */
    bool *used;
    uint32_t *pairs;
};

static int compare_lines(struct bytes a, uint32_t a_index, struct bytes b, uint32_t b_index)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    int order = memcmp(a.data, b.data, a.size);
    return order ? order : (a_index > b_index) - (a_index < b_index);
}

static int compare_indexes(const void *left, const void *right, void *lines)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return compare_lines(lines_at(lines, a), a, lines_at(lines, b), b);
}

/* The first old line at or after `from` that equals the new line `index`. */
static uint32_t find_equal(const struct pairing *pairing, uint32_t index, uint32_t from)
{
    struct bytes text = lines_at(pairing->after, index);
    uint32_t low = 0;
    for (uint32_t high = pairing->before->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t old = pairing->sorted[middle];
        if (compare_lines(lines_at(pairing->before, old), old, text, from) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == pairing->before->count ||
        !bytes_equal(lines_at(pairing->before, pairing->sorted[low]), text))
        return LINE_UNPAIRED;
    return pairing->sorted[low];
}

static bool try_pair(struct pairing *pairing, uint32_t index, uint32_t old)
{
    if (index >= pairing->after->count || old >= pairing->before->count ||
        pairing->pairs[index] != LINE_UNPAIRED || pairing->used[old] ||
        !bytes_equal(lines_at(pairing->before, old), lines_at(pairing->after, index)))
        return false;
    pairing->pairs[index] = old;
    pairing->used[old] = true;
    return true;
}

/* Pairs lines from this one on for as long as they agree. An index that wraps ends it. */
static void pair_stretch(struct pairing *pairing, uint32_t index, uint32_t old, int direction)
{
    while (try_pair(pairing, index, old)) {
        index += (uint32_t)direction;
        old += (uint32_t)direction;
    }
}

static void pair_anchors(struct pairing *pairing)
{
    uint32_t count = pairing->after->count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t old = find_equal(pairing, i, 0);
        if (old != LINE_UNPAIRED && find_equal(pairing, i, old + 1) == LINE_UNPAIRED)
            try_pair(pairing, i, old);
    }
    pair_stretch(pairing, 0, 0, 1);
    for (uint32_t i = 0; i < count; i++)
        if (pairing->pairs[i] != LINE_UNPAIRED)
            pair_stretch(pairing, i + 1, pairing->pairs[i] + 1, 1);
    pair_stretch(pairing, count - 1, pairing->before->count - 1, -1);
    for (uint32_t i = 0; i < count; i++)
        if (pairing->pairs[i] != LINE_UNPAIRED)
            pair_stretch(pairing, i - 1, pairing->pairs[i] - 1, -1);
}

/* Repeated lines between two changes, such as blank ones, pair in order within their gap. */
static void pair_gaps(struct pairing *pairing)
{
    uint32_t from = 0;
    for (uint32_t i = 0; i < pairing->after->count; i++) {
        uint32_t end = i;
        while (end < pairing->after->count && pairing->pairs[end] == LINE_UNPAIRED)
            end++;
        uint32_t limit = end < pairing->after->count ? pairing->pairs[end] : pairing->before->count;
        for (; i < end; i++) {
            uint32_t old = find_equal(pairing, i, from);
            if (old < limit && try_pair(pairing, i, old))
                from = old + 1;
        }
        from = limit + 1;
    }
}

uint32_t *lines_pair(struct arena *arena, const struct lines *before, const struct lines *after)
{
    struct pairing pairing = {
        .before = before,
        .after = after,
        .sorted = arena_alloc(arena, (before->count + 1) * sizeof(uint32_t)),
        .used = arena_alloc(arena, before->count + 1),
        .pairs = arena_alloc(arena, (after->count + 1) * sizeof(uint32_t)),
    };
    if (!pairing.sorted || !pairing.used || !pairing.pairs)
        return NULL;
    for (uint32_t i = 0; i < before->count; i++)
        pairing.sorted[i] = i;
    for (uint32_t i = 0; i < after->count; i++)
        pairing.pairs[i] = LINE_UNPAIRED;
    qsort_r(pairing.sorted, before->count, sizeof(uint32_t), compare_indexes, (void *)before);
    pair_anchors(&pairing);
    pair_gaps(&pairing);
    return pairing.pairs;
}
