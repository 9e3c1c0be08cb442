#include "journal/plan/planner.h"

#include "journal/base/path.h"
#include "journal/model/ledger.h"

struct planner {
    struct reverser reverser;
    const struct list *steps;
    struct unit **unit_of;
    struct list units;
    struct list runs; /* ordered by their last steps; NULL where one has moved on */
};

static void planner_release(struct planner *planner)
{
    view_release(&planner->reverser.view);
}

static bool sort_units(struct planner *planner, struct arena *arena)
{
    planner->unit_of = arena_alloc(arena, planner->steps->count * sizeof(void *));
    return planner->unit_of && units_sort(planner->steps, arena, planner->unit_of, &planner->units);
}

static bool index_stand_ins(struct planner *planner, struct arena *arena)
{
    for (size_t i = 0; i < planner->steps->count; i++) {
        const struct step *step = planner->steps->items[i];
        if (!step->undo || step->status != STEP_RESOLVED || step->stands_for.inode == 0)
            continue;
        const uint64_t *inode = &step->after.identity.inode;
        struct list *undos =
            map_ensure(&planner->reverser.stand_ins, arena,
                       (struct bytes){(const char *)inode, sizeof *inode}, sizeof *undos);
        if (!undos || !list_add(undos, arena, step))
            return false;
    }
    return true;
}

/* Positions count runs from 1, so that 0 is "never". */
struct trail {
    size_t written_at;
    size_t restructured_at;
};

/* The run that `step` continues: nobody else, and no step above the path, came in between. */
static size_t continued_run(const struct planner *planner, const struct map *trails,
                            const struct step *step)
{
    const struct trail *own = map_get(trails, bytes_of(step->path));
    if (!own || own->written_at == 0 || step_is_structural(step))
        return 0;
    for (struct bytes path = bytes_of(step->path); path.size > 0; path = path_parent(path)) {
        const struct trail *trail = map_get(trails, path);
        if (trail && trail->restructured_at > own->written_at)
            return 0;
    }
    const struct run *run = planner->runs.items[own->written_at - 1];
    const struct version *left = &run->last->after;
    bool same = planner->reverser.policy != POLICY_OURS || left->state.kind == KIND_ABSENT ||
                reverser_same_file(&planner->reverser, &left->identity, &step->before.identity);
    return same && state_equal(&left->state, &step->before.state) ? own->written_at : 0;
}

static bool leave_trail(struct map *trails, struct arena *arena, const struct step *step,
                        const char *path, size_t position)
{
    struct trail *trail = map_ensure(trails, arena, bytes_of(path), sizeof *trail);
    if (trail)
        *(step_is_structural(step) ? &trail->restructured_at : &trail->written_at) = position;
    return trail != NULL;
}

static bool fold_runs(struct planner *planner, struct arena *arena)
{
    AUTO(arena_release) struct arena scratch = {0};
    struct map trails = {0};
    for (size_t i = 0; i < planner->steps->count; i++) {
        const struct step *step = planner->steps->items[i];
        if (!planner->unit_of[i])
            continue;
        size_t continued = continued_run(planner, &trails, step);
        struct run *run = continued ? take_pointer(&planner->runs.items[continued - 1])
                                    : arena_alloc(arena, sizeof *run);
        if (!list_add(&planner->runs, arena, run) || !list_add(&run->steps, arena, step))
            return false;
        run->last = step;
        run->unit = planner->unit_of[i];
        if (!continued)
            run->before = &step->before;
        if (!leave_trail(&trails, &scratch, step, step->path, planner->runs.count) ||
            (step->destination &&
             !leave_trail(&trails, &scratch, step, step->destination, planner->runs.count)))
            return false;
    }
    return true;
}

static bool is_original(struct reverser *reverser, const struct slot *slot)
{
    const struct version *now = view_at(&reverser->view, bytes_of(slot->node.origin));
    if (!state_equal(&now->state, &slot->snapshot->state))
        return false;
    /* One folder's state is much like another's. */
    return !slot->moved || now->state.kind != KIND_DIRECTORY ||
           reverser_same_file(reverser, &now->identity, &slot->snapshot->identity);
}

static struct bytes address_key(const void *pointer_at)
{
    return (struct bytes){pointer_at, sizeof(void *)};
}

static void examine(struct reverser *reverser, const struct slot *slot, struct unit *unit,
                    struct buffer *path)
{
    unit->departs |= slot->node.origin && !is_original(reverser, slot);
    if (!trie_path(&slot->node, path))
        return;
    const struct version *now = view_at(&reverser->view, buffer_bytes(path));
    unit->disturbed |= !reverser_is_ours(reverser, now, slot->current);
    unit->present |= now->state.kind != KIND_ABSENT;
}

/*
 * A unit needs nothing if its paths are as the steps found them. But if that is only because the
 * steps left lookalikes, it is played all the same: earlier steps may need the very files.
 */
static bool find_changed_units(struct planner *planner)
{
    AUTO(arena_release) struct arena scratch = {0};
    AUTO(buffer_release) struct buffer path = {0};
    struct trie ledger = ledger_new(&scratch);
    for (size_t i = 0; i < planner->steps->count; i++)
        if (planner->unit_of[i] && !ledger_apply(&ledger, planner->steps->items[i]))
            return false;

    struct map units = {0};
    for (size_t i = 0; i < planner->steps->count; i++)
        if (!map_put(&units, &scratch, address_key(&planner->steps->items[i]), planner->unit_of[i]))
            return false;
    for (size_t i = 0; i < ledger.nodes.count; i++) {
        const struct slot *slot = ledger.nodes.items[i];
        if (slot->first)
            examine(&planner->reverser, slot, map_get(&units, address_key(&slot->first)), &path);
    }
    for (size_t i = 0; i < planner->units.count; i++) {
        struct unit *unit = planner->units.items[i];
        unit->changed = unit->departs || (unit->present && !unit->disturbed);
    }
    return !path.failed;
}

/*
 * Things can go back only into the folders that they came from, even if the steps made those and
 * removed them again: somebody else may have put a file there in between. A move needs the very
 * folders, whereas for anything else it is enough that one is there.
 */
static bool include_folders_on_the_way(struct planner *planner)
{
    AUTO(arena_release) struct arena scratch = {0};
    struct map for_moves = {0};
    struct map for_others = {0};
    for (size_t i = 0; i < planner->steps->count; i++) {
        const struct step *step = planner->steps->items[i];
        const struct unit *unit = planner->unit_of[i];
        if (!unit || !unit->changed)
            continue;
        for (struct bytes path = bytes_of(step->path); (path = path_parent(path)).size > 0;)
            map_put(unit->has_moves ? &for_moves : &for_others, &scratch, path, step);
    }
    for (size_t i = 0; i < planner->units.count; i++) {
        struct unit *unit = planner->units.items[i];
        struct bytes path = bytes_of(unit_path(unit));
        unit->changed |=
            map_get(&for_moves, path) || (!unit->present && map_get(&for_others, path));
    }
    return !scratch.failed;
}

/* False if a unit was held after some of its actions were planned, so the play must start over. */
static bool play(struct planner *planner, struct arena *arena, struct plan *plan)
{
    struct view *view = &planner->reverser.view;
    view_restart(view);
    *plan = (struct plan){0};
    for (size_t i = 0; i < planner->units.count; i++)
        ((struct unit *)planner->units.items[i])->acted = false;

    bool whole = true;
    struct map stayed = {0}; /* by path */
    for (size_t i = planner->runs.count; i-- > 0 && view_check(view, SUBTX_OK);) {
        const struct run *run = planner->runs.items[i];
        if (!run || run->unit->hold)
            continue;
        size_t planned = view->actions.count;
        struct verdict verdict =
            run->unit->changed ? reverse_run(&planner->reverser, run) : (struct verdict){0};
        bool acts = view->actions.count > planned;
        if (verdict.hold) {
            run->unit->hold = verdict.hold;
            whole &= !acts && !run->unit->acted;
        } else if (acts) {
            struct step *action = view->actions.items[view->actions.count - 1];
            action->undoes = run->steps;
            action->implied = run->last->implied;
            const struct step *first = run->steps.items[0];
            action->modified_ns = verdict.merged ? 0 : first->modified_ns;
            action->by_command = !verdict.merged && first->by_command;
        } else {
            struct bytes path = bytes_of(run->last->path);
            if (verdict.stays && planner->reverser.policy == POLICY_OURS)
                map_put(&stayed, arena, path, run);
            bool waits = step_action(run->last) == STEP_REMOVE_FOLDER && map_get(&stayed, path);
            list_add_all(verdict.stays || waits ? &plan->staying : &plan->needless, arena,
                         run->steps);
        }
        if (verdict.merged && !verdict.hold)
            list_add(&plan->merged, arena, run->last->path);
        run->unit->acted = true;
    }
    plan->actions = view->actions;
    return whole;
}

enum subtx_status plan_undo(const struct list *steps, enum policy policy,
                            const struct oracle *oracle, struct arena *arena, struct plan *plan,
                            struct subtx_error *err)
{
    AUTO(planner_release)
    struct planner planner = {
        .reverser = {.view = {.oracle = oracle, .arena = arena, .err = err}, .policy = policy},
        .steps = steps,
    };
    struct view *view = &planner.reverser.view;
    view_restart(view);
    if (!sort_units(&planner, arena) || !index_stand_ins(&planner, arena) ||
        !fold_runs(&planner, arena) || !find_changed_units(&planner) ||
        !include_folders_on_the_way(&planner))
        return error_memory(err);

    for (size_t i = 0; oracle->forbid && i < planner.units.count; i++) {
        struct unit *unit = planner.units.items[i];
        if (unit->changed)
            unit->hold = oracle->forbid(oracle->context, unit, arena);
    }

    /* Each new play has at least one more unit held. */
    struct plan played;
    while (!play(&planner, arena, &played) && view_check(view, SUBTX_OK))
        continue;
    for (size_t i = 0; i < planner.units.count; i++)
        if (((const struct unit *)planner.units.items[i])->hold)
            list_add(&played.held, arena, planner.units.items[i]);
    if (view_check(view, SUBTX_OK))
        *plan = played;
    return view->status;
}

enum subtx_status plan_hold_all(const struct list *steps, const char *reason, struct arena *arena,
                                struct plan *plan, struct subtx_error *err)
{
    struct planner planner = {.steps = steps};
    if (!sort_units(&planner, arena))
        return error_memory(err);
    for (size_t i = 0; i < planner.units.count; i++)
        ((struct unit *)planner.units.items[i])->hold = reason;
    *plan = (struct plan){.held = planner.units};
    return SUBTX_OK;
}
