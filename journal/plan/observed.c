#include "journal/plan/observed.h"

#include "journal/base/map.h"
#include "journal/base/path.h"

#include <string.h>

enum {
    OPEN_MODE = 0700, /* what changing a folder's entries takes */
};

/* In the order in which they are done. */
enum stage {
    STAGE_OPEN, /* a folder whose mode is in the way of emptying it */
    STAGE_DELETE,
    STAGE_MAKE_FOLDER,
    STAGE_MOVE,
    STAGE_REMOVE_FOLDER,
    STAGE_WRITE,
    STAGE_CLOSE,
    STAGES,
};

struct stages {
    struct arena *arena;
    bool inferred;
    struct list steps[STAGES];
};

static struct step *add(struct stages *stages, enum stage stage, const char *path,
                        const struct version *before, const struct version *after)
{
    struct step *step = arena_alloc(stages->arena, sizeof *step);
    if (!list_add(&stages->steps[stage], stages->arena, step))
        return NULL;
    *step = (struct step){.status = STEP_RESOLVED,
                          .path = path,
                          .before = *before,
                          .after = *after,
                          .inferred = stages->inferred};
    return step;
}

/* A folder as it must be while its entries change, with the step between the two if they differ. */
static struct version opened(struct stages *stages, enum stage stage, const char *path,
                             const struct version *folder)
{
    struct version open = *folder;
    open.state.mode |= OPEN_MODE;
    if (open.state.mode != folder->state.mode)
        add(stages, stage, path, stage == STAGE_OPEN ? folder : &open,
            stage == STAGE_OPEN ? &open : folder);
    return open;
}

static void add_change(struct stages *stages, const struct recorded_change *change)
{
    const char *path = change->path;
    const struct version *before = &change->before;
    const struct version *after = &change->after;
    bool was_folder = before->state.kind == KIND_DIRECTORY;
    bool is_folder = after->state.kind == KIND_DIRECTORY;
    if (was_folder && is_folder) {
        /* Its mode is all that a step can change. */
        struct version old = *after;
        old.state.mode = before->state.mode;
        bool opens = (after->state.mode & OPEN_MODE) == OPEN_MODE;
        if (old.state.mode != after->state.mode)
            add(stages, opens ? STAGE_OPEN : STAGE_CLOSE, path, &old, after);
        return;
    }
    if (was_folder) {
        struct version open = opened(stages, STAGE_OPEN, path, before);
        add(stages, STAGE_REMOVE_FOLDER, path, &open, &version_absent);
    } else if (state_has_content(&before->state) && !state_has_content(&after->state)) {
        add(stages, STAGE_DELETE, path, before, &version_absent);
    }
    if (is_folder) {
        struct version open = opened(stages, STAGE_CLOSE, path, after);
        add(stages, STAGE_MAKE_FOLDER, path, &version_absent, &open);
    } else if (state_has_content(&after->state)) {
        add(stages, STAGE_WRITE, path, was_folder ? &version_absent : before, after);
    }
}

/* The changes that took one content from some paths, and brought it to others. */
struct travel {
    size_t departures;
    size_t arrivals;
    const struct recorded_change *from;
    const struct recorded_change *to;
};

/* NULL unless it deletes or makes something with contents. */
static struct travel *travel_of(struct map *travels, struct arena *arena,
                                const struct recorded_change *change)
{
    const struct state *before = &change->before.state;
    const struct state *after = &change->after.state;
    const struct state *state = before->kind == KIND_ABSENT  ? after
                                : after->kind == KIND_ABSENT ? before
                                                             : NULL;
    return state && state_has_content(state) && state->size > 0
               ? map_ensure(travels, arena, BYTES_OF_VALUE(state->content), sizeof(struct travel))
               : NULL;
}

static bool is_move(const struct travel *travel)
{
    return travel && travel->departures == 1 && travel->arrivals == 1 &&
           state_equal(&travel->from->before.state, &travel->to->after.state);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(const struct step *const *)a)->path, (*(const struct step *const *)b)->path);
}

void observed_steps(const struct list *changes, enum evidence evidence, struct arena *arena,
                    struct list *steps)
{
    struct stages stages = {arena, .inferred = evidence == EVIDENCE_INFERRED};
    struct map travels = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct recorded_change *change = changes->items[i];
        struct travel *travel = travel_of(&travels, arena, change);
        bool arrives = change->before.state.kind == KIND_ABSENT;
        if (travel) {
            *(arrives ? &travel->arrivals : &travel->departures) += 1;
            *(arrives ? &travel->to : &travel->from) = change;
        }
    }
    for (size_t i = 0; i < changes->count; i++) {
        const struct recorded_change *change = changes->items[i];
        const struct travel *travel = travel_of(&travels, arena, change);
        struct step *move = NULL;
        if (!is_move(travel))
            add_change(&stages, change);
        else if (change == travel->from)
            move = add(&stages, STAGE_MOVE, change->path, &change->before, &travel->to->after);
        if (move)
            move->destination = travel->to->path;
    }
    for (enum stage stage = 0; stage < STAGES; stage++) {
        struct list *list = &stages.steps[stage];
        bool inside_first = stage == STAGE_REMOVE_FOLDER || stage == STAGE_CLOSE;
        list_sort(list, compare_paths);
        for (size_t i = 0; i < list->count; i++)
            list_add(steps, arena, list->items[inside_first ? list->count - 1 - i : i]);
    }
}

/* Joining. Until the end, a step that has gone is STEP_RETRACTED, and keeps its place. */

struct site {
    struct step *last; /* whose `earlier` leads on to the path's other steps, unless it is a move */
    size_t last_place; /* in the list, from 1, of the last step that ever was here */
    size_t under[2];   /* how many ends of steps lie under it: exact ones, and inferred ones */
};

struct joining {
    struct arena *arena;
    struct list *steps;
    struct map sites;
    struct site spare; /* once the arena has failed */
};

static struct site *site_at(struct joining *joining, struct bytes path)
{
    struct site *site = map_ensure(&joining->sites, joining->arena, path, sizeof *site);
    return site ? site : &joining->spare;
}

static void count_above(struct joining *joining, const char *end, bool inferred, int change)
{
    for (struct bytes path = bytes_of(end); (path = path_parent(path)).size > 0;)
        site_at(joining, path)->under[inferred] += (size_t)change;
}

static void enter(struct joining *joining, struct step *step, size_t place)
{
    const char *ends[] = {step->path, step->destination};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        struct site *site = site_at(joining, bytes_of(ends[i]));
        step->earlier = step->destination ? NULL : site->last;
        site->last = step;
        site->last_place = place;
        count_above(joining, ends[i], step->inferred, 1);
    }
}

static void retract(struct joining *joining, struct step *step)
{
    step->status = STEP_RETRACTED;
    count_above(joining, step->path, step->inferred, -1);
}

static bool continues(const struct step *last, const struct step *step)
{
    return state_equal(&last->after.state, &step->before.state);
}

static bool can_fold(struct joining *joining, const struct site *site, const struct step *step)
{
    const struct step *last = site->last;
    if (!last || last->destination || step->destination || last->inferred != step->inferred ||
        !continues(last, step) || step_is_structural(last) != step_is_structural(step))
        return false;
    /* Only into nothing, as a folder's other steps order the ones in it. */
    if (step_is_structural(step))
        return step_makes_folder(last) && step_action(step) == STEP_REMOVE_FOLDER &&
               site->under[false] + site->under[true] == 0;
    for (struct bytes path = bytes_of(step->path); (path = path_parent(path)).size > 0;)
        if (site_at(joining, path)->last_place > last->index)
            return false;
    /* It may have been a folder in between. */
    return site->last_place == last->index + 1;
}

/*
 * The agent made a file, somebody else changed it, and the agent deleted it. Taking all that back
 * would end with nothing, so the steps before their change go, and an undo brings their file back.
 */
static void spare_others_work(struct joining *joining, struct step *deletion)
{
    struct step *since = NULL;
    struct step *first = deletion;
    for (; first->earlier; first = first->earlier) {
        if (step_is_structural(first->earlier))
            return;
        if (!since && !continues(first->earlier, first))
            since = first;
    }
    if (!since || step_action(first) != STEP_CREATE || step_action(since) == STEP_CREATE)
        return;
    for (struct step *step = take_pointer(&since->earlier); step; step = step->earlier)
        retract(joining, step);
}

static void join(struct joining *joining, struct step *step)
{
    struct site *site = site_at(joining, bytes_of(step->path));
    if (can_fold(joining, site, step)) {
        site->last->after = step->after;
        step = site->last;
    } else {
        step->index = joining->steps->count;
        list_add(joining->steps, joining->arena, step);
        enter(joining, step, joining->steps->count);
    }
    step->unsaved = true;
    if (!step->destination && state_equal(&step->before.state, &step->after.state)) {
        retract(joining, step);
        site->last = step->earlier;
    } else if (step_action(step) == STEP_DELETE) {
        spare_others_work(joining, step);
    }
}

void observed_join(struct list *steps, const struct list *later, struct arena *arena)
{
    struct joining joining = {arena, .steps = steps};
    for (size_t i = 0; i < steps->count; i++)
        enter(&joining, steps->items[i], i + 1);
    for (size_t i = 0; i < later->count && !arena->failed; i++)
        join(&joining, later->items[i]);

    size_t kept = 0;
    for (size_t i = 0; i < steps->count; i++) {
        struct step *step = steps->items[i];
        if (step->status == STEP_RETRACTED)
            continue;
        bool implied = step_makes_folder(step) &&
                       site_at(&joining, bytes_of(step->path))->under[step->inferred] > 0;
        step->unsaved |= step->index != kept || step->implied != implied;
        step->implied = implied;
        step->index = kept;
        steps->items[kept++] = step;
    }
    steps->count = kept;
}
