#include "journal/transaction/answered.h"

bool answered_must_stand(const struct subtx_transaction *fix)
{
    /* After a failure of the disk, that is left to the next recovery (invariant 9). */
    return fix->header.purpose == PURPOSE_ANSWER && fix->plan.held.count > 0 &&
           fix->failure.status != SUBTX_IO && transaction_is_at_home(fix);
}

void answered_reduce_to_held(struct subtx_transaction *fix)
{
    for (size_t i = 0; i < fix->steps.count; i++) {
        struct step *step = fix->steps.items[i];
        if (step->status == STEP_UNDONE)
            transaction_mark(fix, step, STEP_RETRACTED);
    }
    fix->plan = (struct plan){0};
}

/* Tells the step of `steps` that `answers` names at `position`. NULL if that needs no telling. */
static struct step *tell(const struct answered *answers, size_t position, const struct list *steps)
{
    uint64_t index = answers->indexes[position];
    struct step *step = index < steps->count ? steps->items[index] : NULL;
    if (!step || !step_is_in_force(step))
        return NULL;
    step->status = answers->status;
    step->taken_out = true;
    return step;
}

enum subtx_status answered_record(struct records *records, const struct subtx_transaction *fix,
                                  struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct header orphan = {0};
    struct list steps = {0};
    for (size_t i = 0; i < fix->steps.count; i++) {
        const struct step *step = fix->steps.items[i];
        const struct answered *answers = &step->answers;
        if (!step_is_in_force(step) || answers->count == 0)
            continue;
        if (answers->transaction != orphan.number) {
            enum subtx_status status =
                header_get(records, answers->transaction, &arena, &orphan, err);
            if (status == SUBTX_NOT_FOUND)
                continue;
            TRY(status);
            steps = (struct list){0};
            TRY(steps_get(records, &orphan, &arena, &steps, err));
        }
        for (size_t j = 0; j < answers->count; j++) {
            const struct step *told = tell(answers, j, &steps);
            if (told)
                TRY(step_put(records, orphan.number, told, err));
        }
    }
    return SUBTX_OK;
}

void answered_update(const struct subtx_transaction *fix, struct subtx_transaction *orphan)
{
    for (size_t i = 0; i < fix->steps.count; i++) {
        const struct step *step = fix->steps.items[i];
        if (!step_is_in_force(step) || step->answers.transaction != orphan->header.number)
            continue;
        for (size_t j = 0; j < step->answers.count; j++)
            tell(&step->answers, j, &orphan->steps);
    }
}
