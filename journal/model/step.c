#include "journal/model/step.h"

enum step_action step_action(const struct step *step)
{
    enum kind before = step->before.state.kind;
    enum kind after = step->after.state.kind;
    if (step->destination)
        return STEP_MOVE;
    if (before == KIND_ABSENT)
        return STEP_CREATE;
    if (before == KIND_DIRECTORY)
        return after == KIND_ABSENT ? STEP_REMOVE_FOLDER : STEP_CHANGE_MODE;
    return after == KIND_ABSENT ? STEP_DELETE : STEP_REPLACE;
}

bool step_is_structural(const struct step *step)
{
    return step->destination || step->before.state.kind == KIND_DIRECTORY ||
           step->after.state.kind == KIND_DIRECTORY;
}

bool step_is_work(const struct step *step)
{
    return !step->undo && step->status != STEP_ABANDONED && step->status != STEP_RETRACTED;
}

bool step_is_in_force(const struct step *step)
{
    return !step->undo && step->status == STEP_RESOLVED;
}

bool step_makes_folder(const struct step *step)
{
    return step_action(step) == STEP_CREATE && step->after.state.kind == KIND_DIRECTORY;
}

struct step_blobs step_blobs(const struct step *step)
{
    return (struct step_blobs){{&step->before.state.content, &step->before.state.attributes,
                                &step->after.state.content, &step->after.state.attributes,
                                &step->manifest}};
}

bool steps_mirror(const struct list *work, struct arena *arena, struct list *mirrored)
{
    for (size_t i = work->count; i-- > 0;) {
        const struct step *forward = work->items[i];
        struct step *step = arena_alloc(arena, sizeof *step);
        if (!list_add(mirrored, arena, step))
            return false;
        *step = *forward;
        step->status = STEP_RESOLVED;
        step->before = forward->after;
        step->after = forward->before;
        step->path = forward->destination ? forward->destination : forward->path;
        step->destination = forward->destination ? forward->path : NULL;
    }
    return true;
}
