#include "journal/publish/order.h"

#include "journal/base/map.h"
#include "journal/base/path.h"

/* How many rounds must pass before a step at this path, and before one below it. */
struct wait {
    size_t here;
    size_t below;
};

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t earliest(const struct map *waits, const char *path)
{
    size_t round = 0;
    struct bytes whole = bytes_of(path ? path : "");
    for (struct bytes above = whole; above.size > 0; above = path_parent(above)) {
        const struct wait *wait = map_get(waits, above);
        if (wait)
            round = larger(round, above.size == whole.size ? wait->here : wait->below);
    }
    return round;
}

static void occupy(struct map *waits, struct arena *arena, const char *path, size_t round)
{
    struct bytes whole = bytes_of(path ? path : "");
    for (struct bytes above = whole; above.size > 0; above = path_parent(above)) {
        struct wait *wait = map_ensure(waits, arena, above, sizeof *wait);
        if (!wait)
            return;
        wait->here = larger(wait->here, round + 1);
        if (above.size == whole.size)
            wait->below = round + 1;
    }
}

bool order_rounds(const struct list *steps, struct arena *arena, struct list *rounds)
{
    AUTO(arena_release) struct arena scratch = {0};
    struct map waits = {0};
    size_t *round_of = arena_alloc(&scratch, steps->count * sizeof *round_of);
    for (size_t i = 0; round_of && i < steps->count; i++) {
        const struct step *step = steps->items[i];
        round_of[i] = larger(earliest(&waits, step->path), earliest(&waits, step->destination));
        occupy(&waits, &scratch, step->path, round_of[i]);
        occupy(&waits, &scratch, step->destination, round_of[i]);
        if (round_of[i] >= rounds->count &&
            !list_add(rounds, arena, arena_alloc(arena, sizeof(struct list))))
            return false;
    }
    if (!round_of || scratch.failed)
        return false;
    for (int deletions = 1; deletions >= 0; deletions--)
        for (size_t i = 0; i < steps->count; i++)
            if ((step_action(steps->items[i]) == STEP_DELETE) == deletions &&
                !list_add(rounds->items[round_of[i]], arena, steps->items[i]))
                return false;
    return true;
}
