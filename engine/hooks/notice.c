#include "engine/hooks/notice.h"

#include "engine/text/name.h"

#include <inttypes.h>

/* One for each session: the place in history up to which it has been told. */
#define TOLD_MEMOS "hooks/told/"

enum {
    KEPT_DAYS = 30,
    PATHS_MAX = 50,
};

/* `*memo` is NULL if the session has none. */
static enum subtx_status find(struct watch *watch, const char *session, const struct memo **memo,
                              struct subtx_error *err)
{
    struct list found = {0};
    const char *name = arena_format(&watch->arena, TOLD_MEMOS "%s", session);
    if (!name)
        return error_memory(err);
    TRY(recording_memos(watch->recording, name, &found, err));
    *memo = found.count > 0 ? found.items[0] : NULL;
    return SUBTX_OK;
}

static enum subtx_status put(struct watch *watch, const char *session, uint64_t place,
                             struct subtx_error *err)
{
    struct memo memo = {.name = arena_format(&watch->arena, TOLD_MEMOS "%s", session),
                        .text = arena_format(&watch->arena, "%" PRIu64, place)};
    return watch->arena.failed ? error_memory(err)
                               : recording_put_memo(watch->recording, &memo, err);
}

enum subtx_status notice_enrol(struct watch *watch, const char *session, struct subtx_error *err)
{
    const struct memo *own = NULL;
    TRY(find(watch, session, &own, err));
    if (own)
        return SUBTX_OK;
    struct list all = {0};
    TRY(recording_memos(watch->recording, TOLD_MEMOS, &all, err));
    for (size_t i = 0; i < all.count; i++) {
        const struct memo *memo = all.items[i];
        if (watch->now_ms - memo->put_ms > (int64_t)KEPT_DAYS * 24 * 3600 * 1000)
            TRY(recording_drop_memo(watch->recording, memo->name, err));
    }
    return put(watch, session, watch->place, err);
}

struct tally {
    struct arena *arena;
    struct list paths;
    struct map undos; /* by path: an int, from which each redo takes one */
};

static void count(struct tally *tally, const struct subtx_report *report, int change)
{
    size_t first = tally->paths.count;
    watch_list_paths(report, tally->arena, &tally->paths);
    for (size_t i = first; i < tally->paths.count; i++) {
        int *undos =
            map_ensure(&tally->undos, tally->arena, bytes_of(tally->paths.items[i]), sizeof *undos);
        if (undos)
            *undos += change;
    }
}

static void tell(const struct tally *tally, int sign, const char *root, struct buffer *text)
{
    size_t told = 0;
    for (size_t i = 0; i < tally->paths.count; i++) {
        const int *undos = map_get(&tally->undos, bytes_of(tally->paths.items[i]));
        const char *path = name_show(tally->arena, tally->paths.items[i], NAME_IN_LINE);
        if (!undos || !path || *undos * sign <= 0 || ++told > PATHS_MAX)
            continue;
        if (told == 1)
            buffer_printf(text,
                          "Since your last turn, `subtx %s` has %s changes that you made in %s. "
                          "Read these files again before you rely on them or write to them:\n",
                          sign > 0 ? "undo" : "redo", sign > 0 ? "taken back" : "put back", root);
        buffer_printf(text, "- %s\n", path);
    }
    if (told > PATHS_MAX)
        buffer_printf(text, "and %zu more\n", told - PATHS_MAX);
}

enum subtx_status notice_take(struct watch *watch, const char *session, struct buffer *text,
                              struct subtx_error *err)
{
    const struct memo *memo = NULL;
    TRY(find(watch, session, &memo, err));
    if (!memo)
        return SUBTX_OK;
    uint64_t told = strtoull(memo->text, NULL, 10);
    uint64_t place = told;
    struct list ended = {0};
    TRY(recording_ended_since(watch->recording, &place, &ended, err));
    struct tally tally = {.arena = &watch->arena};
    for (size_t i = 0; i < ended.count; i++) {
        const struct ended_work *work = ended.items[i];
        if (text_starts_with(work->target_key, session))
            count(&tally, work->report, work->is_undo ? 1 : -1);
    }
    list_sort_unique(&tally.paths);
    const char *root = name_show(&watch->arena, watch->root, NAME_IN_LINE);
    if (!root)
        return error_memory(err);
    tell(&tally, 1, root, text);
    tell(&tally, -1, root, text);
    return place == told ? SUBTX_OK : put(watch, session, place, err);
}
