/* Whether what a crash left, once recovered, keeps the promises. */
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/os/os.h"
#include "journal/transaction/report.h"
#include "tests/crash/rig/scene.h"

#define fault(err, ...) error_set(err, SUBTX_CONFLICT, "fault", __VA_ARGS__)

struct hearing {
    const struct scene *scene;
    const struct progress *reported;
    struct subtx_journal *journal;
    struct snapshot tree;
    size_t retained;
    size_t reached; /* the milestone that the tree is at */
};

static void hearing_release(struct hearing *hearing)
{
    subtx_journal_close(hearing->journal);
    snapshot_release(&hearing->tree);
}

enum subtx_status judge_recover(struct subtx_journal *journal, enum subtx_choice choice,
                                size_t *retained, struct subtx_error *err)
{
    struct subtx_recover_options options = {.size = sizeof options, .choice = choice};
    struct subtx_recovery *recovery = NULL;
    TRY(subtx_recover(journal, &options, &recovery, err));
    *retained = recovery->retained.count;
    size_t living = recovery->left_alone.count;
    subtx_recovery_free(recovery);
    return living > 0 ? fault(err, "a dead owner was taken for a living one") : SUBTX_OK;
}

enum subtx_status judge_undo(struct subtx_journal *journal, const char *id, struct subtx_error *err)
{
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *undo = NULL;
    TRY(subtx_history_undo(journal, id, NULL, &undo, err));
    return subtx_transaction_commit(undo, err);
}

static enum subtx_status expect_tree(struct hearing *hearing, size_t milestone, const char *when,
                                     struct subtx_error *err)
{
    snapshot_release(&hearing->tree);
    hearing->tree = snapshot_take(".");
    AUTO_FREE char *difference =
        snapshot_difference(&hearing->scene->milestones[milestone].tree, &hearing->tree);
    return difference ? fault(err, "%s, %s", when, difference) : SUBTX_OK;
}

/* NULL if the act has no transaction in the history. */
static enum subtx_status find_act(const struct hearing *hearing, size_t act,
                                  struct subtx_report **report, struct subtx_error *err)
{
    char id[24];
    snprintf(id, sizeof id, "t%zu", act);
    enum subtx_status status = subtx_history_find(hearing->journal, id, report, err);
    return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
}

static enum subtx_status check_reports(const struct hearing *hearing, struct subtx_error *err)
{
    const struct scenario *scenario = hearing->scene->scenario;
    size_t ended = hearing->reported->ended;
    for (size_t act = 0; act < ended + hearing->reported->rolled_back; act++) {
        bool commits = act < ended && strstr(scenario->acts[act], "commit");
        if (scenario->prunes ||
            (!commits && act < ended && !strstr(scenario->acts[act], "rollback")))
            continue;
        AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
        TRY(find_act(hearing, act, &report, err));
        if (!report ||
            report->outcome != (commits ? SUBTX_OUTCOME_COMMITTED : SUBTX_OUTCOME_ROLLED_BACK) ||
            strcmp(report->reason, "crashed") == 0)
            return fault(err, "the history lacks the outcome that act %zu reported", act);
    }
    return SUBTX_OK;
}

/* The history decides where the act has a transaction of its own; else either side will do. */
static enum subtx_status check_outcome(struct hearing *hearing, struct subtx_error *err)
{
    const struct scene *scene = hearing->scene;
    size_t act = hearing->reached = hearing->reported->ended;
    if (act < scene->act_count) {
        AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
        TRY(find_act(hearing, act, &report, err));
        bool recovers = strstr(scene->scenario->acts[act], "recover") ||
                        strstr(scene->scenario->acts[act], "adopt");
        hearing->reached += recovers ? hearing->retained == scene->milestones[act + 1].retained &&
                                           expect_tree(hearing, act + 1, "", err) == SUBTX_OK
                                     : report && report->outcome == SUBTX_OUTCOME_COMMITTED;
    }
    TRY(expect_tree(hearing, hearing->reached, "after recovery", err));
    if (hearing->retained != scene->milestones[hearing->reached].retained)
        return fault(err, "%zu transactions are retained", hearing->retained);
    return SUBTX_OK;
}

static enum subtx_status check_no_work_left(const struct hearing *hearing, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO_CLOSE int fd = os_open_directory(journal_store_fd(hearing->journal), "work");
    struct list entries = {0};
    if (fd >= 0 && (os_list(fd, &arena, &entries) < 0 || entries.count > 0))
        return fault(err, "a work folder is left in the store");
    return SUBTX_OK;
}

static enum subtx_status check_redo(struct hearing *hearing, struct subtx_error *err)
{
    size_t act = hearing->reported->ended;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(find_act(hearing, act - (act == hearing->scene->act_count), &report, err));
    if (!report || report->outcome != SUBTX_OUTCOME_ROLLED_BACK ||
        report->written.count + report->deleted.count + report->moved.count == 0)
        return SUBTX_OK;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *redo = NULL;
    TRY(subtx_history_redo(hearing->journal, report->id, NULL, &redo, err));
    TRY(subtx_transaction_commit(redo, err));
    TRY(judge_undo(hearing->journal, "last", err));
    return expect_tree(hearing, hearing->reached, "after a redo and its undo", err);
}

static enum subtx_status check_undo(struct hearing *hearing, struct subtx_error *err)
{
    const struct scene *scene = hearing->scene;
    size_t act = hearing->reached;
    while (act > 0 &&
           snapshot_equal(&scene->milestones[act].tree, &scene->milestones[act - 1].tree))
        act--;
    if (act-- == 0)
        return SUBTX_OK;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(find_act(hearing, act, &report, err));
    if (!report && scene->scenario->prunes)
        return SUBTX_OK;
    /* An answer has an id of its own, and adopted work is the newest commit. */
    const char *id = report ? report->id : NULL;
    if (!id && !strstr(scene->scenario->acts[act], "adopt"))
        id = "last";
    TRY(judge_undo(hearing->journal, id, err));
    return expect_tree(hearing, act, "after undoing the last commit", err);
}

static enum subtx_status hear(struct hearing *hearing, enum scrutiny scrutiny,
                              struct subtx_error *err)
{
    const struct progress *reported = hearing->reported;
    if (reported->ended == hearing->scene->act_count || reported->rolled_back)
        TRY(expect_tree(hearing, reported->ended, "although the outcome was reported", err));
    TRY(script_open_journal(0, &hearing->journal, err));
    TRY(judge_recover(hearing->journal, SUBTX_CHOICE_DEFER, &hearing->retained, err));
    TRY(check_outcome(hearing, err));
    TRY(check_reports(hearing, err));
    TRY(check_no_work_left(hearing, err));
    if (scrutiny == SCRUTINY_TREE)
        return SUBTX_OK;
    TRY(check_redo(hearing, err));
    return check_undo(hearing, err);
}

char *judge(const struct scene *scene, const struct progress *reported, enum scrutiny scrutiny)
{
    struct subtx_error err;
    AUTO(hearing_release) struct hearing hearing = {.scene = scene, .reported = reported};
    return hear(&hearing, scrutiny, &err) == SUBTX_OK ? NULL : text_format("%s", err.message);
}

void assert_recovers(const struct scene *scene, const char *format, ...)
{
    AUTO_FREE char *found = judge(scene, scene->progress, SCRUTINY_HISTORY);
    if (!found)
        return;
    AUTO(buffer_release) struct buffer crash = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&crash, format, arguments);
    va_end(arguments);
    fail_test("%s, %s: %s", scene->scenario->name, buffer_text(&crash), found);
}
