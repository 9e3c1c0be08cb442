#include "recover/recovery.h"

#include <string.h>

static struct subtx_list sorted(struct list *paths)
{
    list_sort_unique(paths);
    return (struct subtx_list){(const char *const *)paths->items, paths->count};
}

static struct subtx_reports reports(const struct list *list)
{
    return (struct subtx_reports){(const struct subtx_report *const *)list->items, list->count};
}

void recovery_add_kept(struct recovery *recovery, const struct subtx_report *report)
{
    size_t running = 0;
    for (size_t i = 0; i < recovery->left_alone.count; i++) {
        struct subtx_report *other = recovery->left_alone.items[i];
        if (strcmp(other->id, report->id) != 0)
            recovery->left_alone.items[running++] = other;
    }
    recovery->left_alone.count = running;
    list_add(&recovery->finished, &recovery->arena, report);
    if (report->outcome != SUBTX_OUTCOME_COMMITTED)
        return;
    list_add_all(&recovery->kept, &recovery->arena, report->written);
    list_add_all(&recovery->kept, &recovery->arena, report->deleted);
    for (size_t i = 0; i < report->moved.count; i++)
        list_add(&recovery->kept, &recovery->arena, report->moved.items[i]->destination);
}

void recovery_seal(struct recovery *recovery)
{
    recovery->public = (struct subtx_recovery){
        .restored = sorted(&recovery->restored),
        .kept = sorted(&recovery->kept),
        .merged = sorted(&recovery->merged),
        .unrecovered = sorted(&recovery->unrecovered),
        .finished = reports(&recovery->finished),
        .retained = reports(&recovery->retained),
        .left_alone = reports(&recovery->left_alone),
    };
}

void subtx_recovery_free(struct subtx_recovery *recovery)
{
    if (!recovery)
        return;
    arena_release(&((struct recovery *)recovery)->arena);
    free(recovery);
}
