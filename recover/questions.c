#include "recover/questions.h"

#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/history/diff.h"
#include "journal/interface/transaction.h"
#include "journal/plan/unit.h"
#include "journal/transaction/orphan.h"
#include "journal/transaction/report.h"
#include "recover/answer.h"

/* The questions about one orphan. */
struct inquiry {
    struct subtx_transaction *orphan;
    const struct subtx_recover_options *options;
    const struct map *named; /* the clean `options->paths` */
    struct arena *arena;
    struct list held;
    struct list open; /* those of `held` that are to be answered now */
};

static enum subtx_status clean_paths(const char *root, struct subtx_list paths, struct arena *arena,
                                     struct map *clean, struct subtx_error *err)
{
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *path = NULL;
        TRY(path_clean(root, paths.items[i], &path, err));
        if (!map_put(clean, arena, bytes_of(path), clean))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static bool is_named(const struct map *named, const struct held *held)
{
    if (named->count == 0 || map_get(named, bytes_of("")))
        return true;
    for (size_t i = 0; i < held->paths.count; i++)
        for (struct bytes at = bytes_of(held->paths.items[i]); at.size > 0; at = path_parent(at))
            if (map_get(named, at))
                return true;
    return false;
}

static bool is_allowed(const struct subtx_scope *ceiling, const struct held *held)
{
    for (size_t i = 0; ceiling && i < held->paths.count; i++)
        if (!scope_allows(ceiling, ACCESS_WRITE, held->paths.items[i]))
            return false;
    return true;
}

static enum subtx_status find_open(struct inquiry *inquiry, struct subtx_error *err)
{
    const struct subtx_recover_options *options = inquiry->options;
    if (!options->ask && options->choice == SUBTX_CHOICE_DEFER)
        return SUBTX_OK;
    for (size_t i = 0; i < inquiry->held.count; i++) {
        const struct held *held = inquiry->held.items[i];
        if (is_named(inquiry->named, held) && held->answer == ANSWER_NONE &&
            is_allowed(options->ceiling, held) && !list_add(&inquiry->open, inquiry->arena, held))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum answer answer_for(enum subtx_choice choice)
{
    switch (choice) {
    case SUBTX_CHOICE_KEEP:
        return ANSWER_KEEP;
    case SUBTX_CHOICE_RESTORE:
        return ANSWER_RESTORE;
    case SUBTX_CHOICE_MERGE:
        return ANSWER_MERGE;
    default:
        return ANSWER_NONE;
    }
}

static enum subtx_status ask_each(struct inquiry *inquiry, struct subtx_error *err)
{
    const struct subtx_report *report = report_of(inquiry->orphan, inquiry->arena);
    if (!report)
        return error_memory(err);
    TRY(answers_assess(inquiry->orphan, &inquiry->held, err));
    for (size_t i = 0; i < inquiry->open.count; i++) {
        struct held *held = inquiry->open.items[i];
        AUTO(buffer_release) struct buffer own = {0};
        AUTO(buffer_release) struct buffer other = {0};
        TRY(answer_refresh(inquiry->orphan, held, err));
        TRY(history_diff_held(transaction_journal(inquiry->orphan), &held->unit->steps, &own,
                              &other, err));
        struct subtx_question question = {
            .transaction = report,
            .path = held->path,
            .reason = held->reason,
            .moves = report_moves(&held->moves),
            .own_patch = buffer_text(&own),
            .other_patch = buffer_text(&other),
            .can_restore = held->can_restore,
            .can_merge = held->can_merge,
            .remaining = inquiry->open.count - 1 - i,
        };
        held->answer = answer_for(inquiry->options->ask(inquiry->options->context, &question));
        /* At once, so that an interruption never has it asked again. */
        if (held->answer != ANSWER_NONE)
            TRY(answers_store(inquiry->orphan, &(struct list){&inquiry->open.items[i], 1, 1}, err));
    }
    return SUBTX_OK;
}

static enum subtx_status answer_all_alike(struct inquiry *inquiry, struct subtx_error *err)
{
    for (size_t i = 0; i < inquiry->open.count; i++)
        ((struct held *)inquiry->open.items[i])->answer = answer_for(inquiry->options->choice);
    return answers_store(inquiry->orphan, &inquiry->open, err);
}

static void list_applied(const struct list *all_held, struct recovery *recovery)
{
    for (size_t i = 0; i < all_held->count; i++) {
        const struct held *held = all_held->items[i];
        struct list *paths = held->answer == ANSWER_KEEP    ? &recovery->kept
                             : held->answer == ANSWER_MERGE ? &recovery->merged
                                                            : &recovery->restored;
        for (size_t j = 0; held->applied && j < held->paths.count; j++)
            list_add(paths, &recovery->arena, arena_text(&recovery->arena, held->paths.items[j]));
    }
}

/* Adds a struct answering to `answered` if the orphan has any answer, new or stored. */
static enum subtx_status inquire(struct inquiry *inquiry, struct list *answered,
                                 struct subtx_error *err)
{
    TRY(answers_list(inquiry->orphan, inquiry->arena, &inquiry->held, err));
    TRY(find_open(inquiry, err));
    if (inquiry->open.count > 0)
        TRY(inquiry->options->ask ? ask_each(inquiry, err) : answer_all_alike(inquiry, err));

    for (size_t i = 0; i < inquiry->held.count; i++) {
        if (((const struct held *)inquiry->held.items[i])->answer == ANSWER_NONE)
            continue;
        struct answering *answering = arena_alloc(inquiry->arena, sizeof *answering);
        if (!list_add(answered, inquiry->arena, answering))
            return error_memory(err);
        *answering = (struct answering){inquiry->orphan, &inquiry->held};
        break;
    }
    return SUBTX_OK;
}

enum subtx_status questions_settle(const struct subtx_journal *journal, const struct list *orphans,
                                   const struct subtx_recover_options *options,
                                   struct recovery *recovery, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct map named = {0};
    struct list answered = {0};
    TRY(clean_paths(subtx_journal_root(journal), options->paths, &arena, &named, err));
    for (size_t i = 0; i < orphans->count; i++) {
        struct inquiry *inquiry = arena_alloc(&arena, sizeof *inquiry);
        if (!inquiry)
            return error_memory(err);
        *inquiry = (struct inquiry){
            .orphan = orphans->items[i], .options = options, .named = &named, .arena = &arena};
        TRY(inquire(inquiry, &answered, err));
    }

    struct subtx_transaction_options bounds = {
        .size = sizeof bounds,
        .description = answered.count > 1 ? "recover several transactions" : NULL,
        .ceiling = options->ceiling,
        .progress = options->progress,
        .context = options->context,
    };
    answers_apply(&answered, &bounds);
    for (size_t i = 0; i < answered.count; i++) {
        const struct answering *answering = answered.items[i];
        list_applied(answering->held, recovery);
        /* Whatever else stops the rest of the rollback leaves the paths held, with a note. */
        if (orphan_roll_back(answering->orphan, err) == SUBTX_DAMAGED)
            return SUBTX_DAMAGED;
    }
    return SUBTX_OK;
}
