#include "engine/request/overview.h"
#include "engine/request/recovery.h"
#include "engine/request/runner.h"
#include "engine/request/summary.h"
#include "engine/text/name.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "journal/base/path.h"
#include "journal/interface/project.h"
#include "recover/recovery.h"

#include <string.h>

static const struct flag parameters[] = {
    {OPTION(
         "choice", CHOICE, "keep|restore|merge|defer",
         "the answer for held paths: keep what is there, restore the snapshot, take out only the "
         "transaction's lines, or decide later"),
     .tool_help = "keep what is there; restore over the other's edit (ask the user first); merge: "
                  "take out only our lines; defer (default)"},
    {ARGUMENT("paths", TEXTS, OPTIONAL), .tool_help = "Only these"},
    {OPTION("keep", TEXT, "ID", "land this crashed transaction's work, after its verify")},
    {OPTION("dry-run", SWITCH, NULL, "only tell what would be done"), .tool_help = "Only tell"},
    {0},
};

/* Anything else defers, NULL too. */
static enum subtx_choice choice_named(const char *name)
{
    static const char *const names[] = {"defer", "keep", "restore", "merge"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (enum subtx_choice)i;
    return SUBTX_CHOICE_DEFER;
}

/* Verifies and lands a crashed draft, now that the other dead ones are out of its way. */
static enum subtx_status land(const struct call *call, struct subtx_journal *journal,
                              struct runner *runner, struct subtx_report **report,
                              struct subtx_error *err)
{
    AUTO(result_release) struct result landed = {0};
    runner_commit(runner, NULL, &landed);
    TRY(json_check(landed.value, err));
    if (call->in_words && landed.exit_status != EXIT_DONE)
        print_result(call, landed.value);
    return subtx_history_find(journal, json_string(landed.value, "id"), report, err);
}

static enum subtx_status recover(const struct call *call, struct subtx_recover_options *options,
                                 struct result *result, struct subtx_error *err)
{
    const struct request *project = call->project;
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(project, &journal, err));
    if (!journal && options->keep_id)
        return error_set(err, SUBTX_NOT_FOUND, "unknown_transaction",
                         "there is no transaction %s: subtx has no history for %s",
                         options->keep_id, project->root);
    if (!journal) {
        result->value = recovery_json(&(struct subtx_recovery){0}, NULL);
        return SUBTX_OK;
    }
    AUTO(runner_close_pointer) struct runner *runner = NULL;
    if (options->keep_id && !(options->flags & SUBTX_RECOVER_DRY_RUN))
        TRY(runner_resume(project, options->keep_id, NULL, &runner, err));
    if (runner)
        options->keep_id = NULL;
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    AUTO(subtx_report_free_pointer) struct subtx_report *kept = NULL;
    TRY(recovery_run(journal, options, &recovery, err));
    if (runner) {
        TRY(land(call, journal, runner, &kept, err));
        recovery_add_kept((struct recovery *)recovery, kept);
        recovery_seal((struct recovery *)recovery);
    }
    result->value = recovery_json(recovery, subtx_journal_store(journal));
    if (!result->value)
        print_note_no_memory();
    result->exit_status = recovery->retained.count > 0 ? EXIT_UNRECOVERED
                          : kept ? result_exit_status(kept->outcome, kept->reason)
                                 : EXIT_DONE;
    return SUBTX_OK;
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *choice = argument_text(call, "choice");
    bool dry_run = call->project->dry_run || argument_is_true(call, "dry_run");
    if (argument_text(call, "keep") && json_member(call->arguments, "paths") && !choice)
        return error_set(err, SUBTX_INVALID, "usage",
                         "--keep lets a whole transaction stand, and takes no paths; to keep some "
                         "held paths, use --choice keep PATH...");
    if (call->front == FRONT_MCP && call->project->review &&
        choice_named(choice) != SUBTX_CHOICE_DEFER && !dry_run)
        return error_set(
            err, SUBTX_DENIED, "needs_review",
            "this server leaves held paths to the person; ask them to run `subtx recover`");
    struct subtx_recover_options options = {.size = sizeof options};
    struct dialogue dialogue;
    struct list paths = {0};
    TRY(argument_paths(call, &paths, err));
    if (call->front == FRONT_COMMAND_LINE) {
        if (dry_run && choice)
            print_text(STDERR_FILENO, STYLE_WARNING,
                       "A dry run gives no answers: --choice is not used.\n");
        TRY(terminal_recover_options(call, choice || dry_run ? NULL : &dialogue, &options, err));
    }
    options.choice = choice_named(choice);
    options.paths = list_view(&paths);
    options.keep_id = argument_text(call, "keep");
    options.ceiling = call->project->ceiling;
    options.flags = dry_run ? SUBTX_RECOVER_DRY_RUN : 0;
    return recover(call, &options, result, err);
}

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

static void show(const struct call *call, const cJSON *recovery)
{
    AUTO(buffer_release) struct buffer text = {0};
    summary_recovery(recovery, argument_is_true(call, "dry_run"), &text);
    struct list paths = {0};
    struct subtx_error err;
    if (text.size > 0 && argument_paths(call, &paths, &err) == SUBTX_OK)
        append_unheld(&paths, recovery, &text);
    if (text.size == 0 && !call->quiet) {
        buffer_append_text(&text, "Nothing to recover.\n");
        const cJSON *running = NULL;
        cJSON_ArrayForEach (running, json_member(recovery, "left_alone"))
            buffer_printf(&text, "%s is still running, and was left alone.\n",
                          json_string(running, "id"));
    }
    print_buffer(STDOUT_FILENO, STYLE_PLAIN, &text);
}

const struct verb verb_recover = {
    .parameters = parameters,
    .handle = handle,
    .show = show,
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
        "put the project back without doing anything else.\n\n"
        "Each answer is stored as it is given, and `subtx undo last` brings back what the answers "
        "replaced. Moves that touch one another are held and answered together. A path that is put "
        "back by hand needs no answer.\n\n"
        "Live work is also held if it has since been committed to git, or if another branch is "
        "checked out. Where git's files do not tell, as in a SHA-256 repository, it is held too. "
        "Submodules are not looked at.",
    .examples = {"subtx recover", "subtx recover --dry-run", "subtx recover --choice merge src/a.c",
                 "subtx recover --keep 3f9c"},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "recover",
             .order = 120,
             .tells_state = true,
             .description = "Take back crashed work, and settle held paths: those a rollback left "
                            "because another had changed them."},
};
