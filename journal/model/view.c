#include "journal/model/view.h"

struct place {
    struct node node;
    const struct version *version;  /* NULL until it is first needed */
    const struct observation *real; /* NULL once an action has replaced it */
    int64_t entries_gained;
};

static const struct version version_unknown = {.state.kind = KIND_OPAQUE};

void view_release(struct view *view)
{
    arena_release(&view->scratch);
}

void view_restart(struct view *view)
{
    view_release(view);
    view->places = (struct trie){.arena = &view->scratch, .node_size = sizeof(struct place)};
    view->actions = (struct list){0};
}

bool view_check(struct view *view, enum subtx_status status)
{
    if (view->status == SUBTX_OK)
        view->status = status;
    if (view->status == SUBTX_OK && (view->arena->failed || view->scratch.failed))
        view->status = error_memory(view->err);
    return view->status == SUBTX_OK;
}

static const struct observation *observed(struct view *view, const char *path)
{
    struct observation *observation = map_get(&view->observations, bytes_of(path));
    if (observation)
        return observation;
    observation = map_ensure(&view->observations, view->arena, bytes_of(path), sizeof *observation);
    if (observation)
        view_check(view,
                   view->oracle->observe(view->oracle->context, path, observation, view->err));
    return observation;
}

static struct place *reach(struct view *view, struct bytes path)
{
    struct place *place = view_check(view, SUBTX_OK) ? trie_reach(&view->places, path) : NULL;
    if (place && !place->version) {
        place->real = place->node.origin ? observed(view, place->node.origin) : NULL;
        place->version = place->real ? &place->real->version : &version_absent;
    }
    return view_check(view, SUBTX_OK) ? place : NULL;
}

const struct version *view_at(struct view *view, struct bytes path)
{
    const struct place *place = reach(view, path);
    return place ? place->version : &version_unknown;
}

const char *view_real_path(struct view *view, const char *path)
{
    const struct place *place = reach(view, bytes_of(path));
    return place && place->real ? place->node.origin : NULL;
}

bool view_is_busy(struct view *view, const char *path)
{
    const struct place *place = reach(view, bytes_of(path));
    return place && place->real && place->real->busy;
}

struct list view_real_entries(struct view *view, const char *path)
{
    struct list entries = {0};
    const struct place *place = reach(view, bytes_of(path));
    const char *origin = place ? place->node.origin : NULL;
    const struct observation *real = origin ? observed(view, origin) : NULL;
    if (real && real->version.state.kind == KIND_DIRECTORY)
        view_check(view, view->oracle->list(view->oracle->context, origin, &view->scratch, &entries,
                                            view->err));
    return view->status == SUBTX_OK ? entries : (struct list){0};
}

bool view_is_empty(struct view *view, const char *path)
{
    int64_t real = (int64_t)view_real_entries(view, path).count;
    const struct place *place = reach(view, bytes_of(path));
    return place && real + place->entries_gained <= 0;
}

static void count_entry(const struct place *place, const struct version *version, int change)
{
    if (version->state.kind != KIND_ABSENT && place->node.parent)
        ((struct place *)place->node.parent)->entries_gained += change;
}

static struct step *add_action(struct view *view, const struct place *place, const char *path)
{
    struct step *action = place ? arena_alloc(view->arena, sizeof *action) : NULL;
    if (!action || !list_add(&view->actions, view->arena, action))
        return NULL;
    action->path = path;
    action->before.state = place->version->state;
    if (place->real)
        action->before.identity = place->version->identity;
    return action;
}

struct step *view_replace(struct view *view, const char *path, const struct version *after)
{
    struct place *place = reach(view, bytes_of(path));
    struct step *action = add_action(view, place, path);
    if (!action)
        return NULL;
    action->after.state = after->state;
    if (step_action(action) != STEP_CHANGE_MODE)
        action->stands_for = after->identity;
    count_entry(place, place->version, -1);
    count_entry(place, after, +1);
    place->version = after;
    place->real = NULL;
    return action;
}

struct step *view_move(struct view *view, const char *source, const char *destination)
{
    struct place *moved = reach(view, bytes_of(source));
    struct place *target = reach(view, bytes_of(destination));
    struct step *action = target ? add_action(view, moved, source) : NULL;
    if (!action)
        return NULL;
    action->destination = destination;
    action->after = action->before;
    count_entry(moved, moved->version, -1);
    if (!trie_move(&view->places, &moved->node, &target->node))
        return NULL;
    count_entry(moved, moved->version, +1);
    return action;
}
