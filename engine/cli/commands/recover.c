#include "engine/cli/foreground.h"
#include "engine/cli/print.h"
#include "engine/json/paths.h"
#include "engine/request/overview.h"
#include "engine/request/summary.h"
#include "engine/text/locate.h"
#include "engine/text/name.h"
#include "journal/base/path.h"

#include <string.h>

struct recover_flags {
    const char *choice;
    const char *keep;
    bool dry_run;
    struct list paths; /* the arguments, relative to the root */
};

#define ROW(name, type, field, value, help) \
    FLAG(name, type, struct recover_flags, field, value, help)

static const struct flag flags[] = {
    {ROW("choice", FLAG_CHOICE, choice, "keep|restore|merge|defer",
         "the answer for held paths: keep what is there, restore the snapshot, take out only the "
         "transaction's lines, or decide later")},
    {ROW("keep", FLAG_TEXT, keep, "ID", "let this crashed transaction's work stand")},
    {ROW("dry-run", FLAG_SWITCH, dry_run, NULL, "only tell what would be done")},
    {0},
};

static bool lists_path_under(const cJSON *paths, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, paths) {
        const char *path = name_parse(&arena, item->valuestring);
        if (!path || strcmp(folder, ".") == 0 || path_within(path, folder))
            return true;
    }
    return false;
}

/* Otherwise a mistyped path would look like an answer that had failed. */
static void append_unheld(const struct list *named, const cJSON *recovery, struct buffer *text)
{
    static const char *const keys[] = {"restored", "kept", "merged", "unrecovered"};
    for (size_t i = 0; i < named->count; i++) {
        const char *path = named->items[i];
        bool found = false;
        for (size_t j = 0; j < COUNT_OF(keys); j++)
            found |= lists_path_under(json_member(recovery, keys[j]), path);
        if (!found)
            buffer_printf(text, "Nothing is held at or under %s.\n", path);
    }
}

static void in_words(const struct invocation *invocation, const cJSON *recovery,
                     struct buffer *text)
{
    const struct recover_flags *given = invocation->flags;
    summary_recovery(recovery, given->dry_run, text);
    if (text->size > 0)
        append_unheld(&given->paths, recovery, text);
    if (text->size > 0 || invocation->quiet)
        return;
    buffer_append_text(text, "Nothing to recover.\n");
    const cJSON *running = NULL;
    cJSON_ArrayForEach (running, json_member(recovery, "left_alone"))
        buffer_printf(text, "%s is still running, and was left alone.\n",
                      json_string(running, "id"));
}

static enum subtx_status collect_paths(struct invocation *invocation, struct list *paths,
                                       struct subtx_error *err)
{
    struct request *project = &invocation->request;
    for (size_t i = 0; i < invocation->arguments.count; i++) {
        AUTO_FREE char *path = NULL;
        TRY(path_from_folder(project->root, project->folder, invocation_argument(invocation, i),
                             &path, err));
        if (!list_add(paths, &project->arena, arena_text(&project->arena, *path ? path : ".")))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    struct recover_flags *given = invocation->flags;
    if (given->keep && invocation->arguments.count > 0 && !given->choice)
        return error_set(err, SUBTX_INVALID, "usage",
                         "--keep lets a whole transaction stand, and takes no paths; to keep some "
                         "held paths, use --choice keep PATH...");
    if (given->dry_run && given->choice)
        print_text(STDERR_FILENO, STYLE_WARNING,
                   "A dry run gives no answers: --choice is not used.\n");
    TRY(collect_paths(invocation, &given->paths, err));
    struct subtx_recover_options options = foreground_recover_options(invocation);
    options.choice = choice_named(given->choice);
    options.paths = list_view(&given->paths);
    options.keep_id = given->keep;
    options.flags = given->dry_run ? SUBTX_RECOVER_DRY_RUN : 0;
    struct dialogue dialogue;
    if (!given->choice && !given->dry_run)
        TRY(foreground_offer_dialogue(invocation, &dialogue, &options, err));
    AUTO(result_release) struct result recovery = {0};
    TRY(overview_recover(&invocation->request, &options, &recovery, err));
    invocation->has_outcome = !given->dry_run;
    return print_document(invocation, &recovery, in_words, err);
}

const struct command command_recover = {
    .name = "recover",
    .group = GROUP_HISTORY,
    .order = 10,
    .synopsis = "[--choice keep|restore|merge|defer] [PATH...]",
    .summary = "put the project back after a crash",
    .description =
        "Takes back the work of every transaction whose process has died; `subtx redo` brings it "
        "back. A path that somebody else changed meanwhile is held: it stays as it is until it "
        "gets an answer, and the exit status is 3. On a terminal it shows the differences and "
        "asks, unless --choice answers. With PATHs, the answer is for those only.\n\n"
        "Every command that writes recovers first, so this is needed only to give answers, or to "
        "put the project back without doing anything else.",
    .examples = {"subtx recover", "subtx recover --dry-run", "subtx recover --choice merge src/a.c",
                 "subtx recover --keep 3f9c"},
    .flags = flags,
    .flags_size = sizeof(struct recover_flags),
    .max_arguments = SIZE_MAX,
    .run = run,
};
