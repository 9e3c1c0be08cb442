#include "journal/plan/unit.h"

#include "journal/base/map.h"
#include "journal/base/path.h"

static struct unit *leader(struct unit *unit)
{
    struct unit *top = unit;
    while (top->merged_into)
        top = top->merged_into;
    while (unit != top) {
        struct unit *next = unit->merged_into;
        unit->merged_into = top;
        unit = next;
    }
    return top;
}

/* The unit of the nearest move end at or above `path`. */
static struct unit *enclosing(const struct map *ends, struct bytes path)
{
    for (; path.size > 0; path = path_parent(path)) {
        struct unit *unit = map_get(ends, path);
        if (unit)
            return leader(unit);
    }
    return NULL;
}

static void merge(struct unit *a, struct unit *b)
{
    if (a && b && a != b)
        b->merged_into = a;
}

static bool counts(const struct step *step)
{
    return !step->undo && (step->status == STEP_RESOLVED || step->status == STEP_UNDONE);
}

static bool group_moves(const struct list *steps, struct arena *arena, struct map *ends)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        if (counts(step) && step->destination &&
            (!map_ensure(ends, arena, bytes_of(step->path), sizeof(struct unit)) ||
             !map_ensure(ends, arena, bytes_of(step->destination), sizeof(struct unit))))
            return false;
    }
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        if (!counts(step) || !step->destination)
            continue;
        struct bytes source = bytes_of(step->path);
        struct bytes destination = bytes_of(step->destination);
        merge(enclosing(ends, source), enclosing(ends, destination));
        merge(enclosing(ends, source), enclosing(ends, path_parent(source)));
        merge(enclosing(ends, source), enclosing(ends, path_parent(destination)));
    }
    return true;
}

bool units_sort(const struct list *steps, struct arena *arena, struct unit **unit_of,
                struct list *units)
{
    struct map ends = {0};
    struct map loose = {0};
    if (!group_moves(steps, arena, &ends))
        return false;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        if (!counts(step))
            continue;
        struct unit *unit = enclosing(&ends, bytes_of(step->path));
        if (!unit && !(unit = map_ensure(&loose, arena, bytes_of(step->path), sizeof *unit)))
            return false;
        if (!step_is_in_force(step)) {
            unit->resumes = true;
            continue;
        }
        if ((unit->steps.count == 0 && !list_add(units, arena, unit)) ||
            !list_add(&unit->steps, arena, step))
            return false;
        unit->has_moves |= step->destination != NULL;
        unit_of[i] = unit;
    }
    return true;
}

const char *unit_path(const struct unit *unit)
{
    for (size_t i = 0; unit->has_moves && i < unit->steps.count; i++) {
        const struct step *step = unit->steps.items[i];
        if (step->destination)
            return step->path;
    }
    return ((const struct step *)unit->steps.items[0])->path;
}
