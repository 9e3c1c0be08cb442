/* Whether what a crash left, once recovered, keeps the promises. */
#include "journal/interface/parts.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/interface/waiting.h"
#include "journal/os/os.h"
#include "journal/store/journal.h"
#include "journal/store/schema.h"
#include "journal/transaction/report.h"
#include "tests/crash/rig/scene.h"
#include "tests/support/agent.h"

#define fault(err, ...) error_set(err, SUBTX_CONFLICT, "fault", __VA_ARGS__)

struct hearing {
    const struct scene *scene;
    const struct progress *reported;
    struct subtx_journal *journal;
    size_t retained;
    size_t reached; /* the milestone that the tree is at */
};

static void hearing_release(struct hearing *hearing)
{
    subtx_journal_close(hearing->journal);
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

/* Sets `id` to NULL if no draft waits. */
static enum subtx_status find_waiting(struct subtx_journal *journal, struct arena *arena,
                                      const char **id, struct subtx_error *err)
{
    struct list reports = {0};
    TRY(waiting_list(journal, arena, &reports, err));
    if (reports.count > 1)
        return fault(err, "%zu drafts wait", reports.count);
    const struct subtx_report *report = reports.count > 0 ? reports.items[0] : NULL;
    *id = report && report->outcome == SUBTX_OUTCOME_WAITING ? report->id : NULL;
    return SUBTX_OK;
}

enum subtx_status judge_digest(struct subtx_journal *journal, struct hash *digest,
                               struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(parts_close_pointer) struct parts *parts = NULL;
    const char *id = NULL;
    *digest = (struct hash){0};
    TRY(find_waiting(journal, &arena, &id, err));
    if (!id)
        return SUBTX_OK;
    TRY(parts_open(journal, id, &parts, err));
    struct hash work = parts_digest(parts);
    *digest = hash_of(bytes_of(arena_format(&arena, "%s %s", id, hash_format(&work).text)));
    return SUBTX_OK;
}

enum subtx_status judge_waiting(struct subtx_journal *journal, const struct milestone *milestone,
                                struct subtx_error *err)
{
    struct hash digest;
    TRY(judge_digest(journal, &digest, err));
    return hash_equal(&digest, &milestone->waiting)
               ? SUBTX_OK
               : fault(err, "the waiting draft is not what has yet to land");
}

enum subtx_status judge_accept(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *taken = NULL;
    AUTO(arena_release) struct arena arena = {0};
    const char *id = NULL;
    uint64_t number = 0;
    TRY(find_waiting(journal, &arena, &id, err));
    TRY(history_number(journal, id, &number, err));
    TRY(waiting_take(journal, number, NULL, &taken, err));
    return subtx_transaction_commit(taken, err);
}

enum subtx_status judge_turn(const struct scene *scene, struct subtx_journal *journal,
                             bool act_ended, struct buffer *patch, struct subtx_error *err)
{
    const char *acts[] = {scene->scenario->acts[0], scene->scenario->sequel, NULL};
    struct progress progress = {0};
    if (script_run(&(struct script){acts + act_ended, 's', .progress = &progress}) != 0) {
        *err = progress.err;
        return err->status;
    }
    struct sink sink = sink_to_buffer(patch);
    return history_diff(journal, "last", NULL, &sink, err);
}

static enum subtx_status check_tables_empty(struct records *records, void *tables,
                                            struct subtx_error *err)
{
    for (const char *table = tables; *table; table++) {
        struct scan scan = {.prefix = key_of(*table), .keys_only = true};
        if (records_next(records, &scan, err))
            return fault(err, "a record is left in the store's table %c", *table);
        TRY(scan.status);
    }
    return SUBTX_OK;
}

/* Pruning would sweep up contents that no step uses, so they are counted before it. */
static enum subtx_status check_blobs_used(struct records *records, void *used,
                                          struct subtx_error *err)
{
    uint64_t stored = 0;
    struct scan scan = {.prefix = key_of(TABLE_BLOBS), .keys_only = true};
    while (records_next(records, &scan, err))
        stored += scan.key.size == 1 + HASH_BYTES;
    TRY(scan.status);
    return stored == *(const uint64_t *)used
               ? SUBTX_OK
               : fault(err, "the store has contents that no step uses");
}

static enum subtx_status check_folder_empty(struct subtx_journal *journal, const char *folder,
                                            struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO_CLOSE int fd = os_open_directory(journal_store_fd(journal), folder);
    struct list entries = {0};
    if (fd >= 0 && (os_list(fd, &arena, &entries) < 0 || entries.count > 0))
        return fault(err, "something is left in the store's folder %s", folder);
    return SUBTX_OK;
}

enum subtx_status judge_store(struct subtx_journal *journal, struct subtx_error *err)
{
    char of_open_work[] = {TABLE_ACTIVE, TABLE_CLAIMS, TABLE_QUEUE, 0};
    char of_history[] = {TABLE_BLOBS, TABLE_DRAFTED, TABLE_STEPS, TABLE_TERMS, 0};
    struct audit audit;
    TRY(database_read(journal->store.database, check_tables_empty, of_open_work, err));
    TRY(store_audit(subtx_journal_store(journal), &audit, err));
    TRY(database_read(journal->store.database, check_blobs_used, &audit.blobs, err));
    struct pruning pruning = {.everything = true};
    TRY(history_prune(journal, &pruning, err));
    if (pruning.kept_bytes > 0)
        return fault(err, "the store counts contents that it does not have");
    TRY(database_read(journal->store.database, check_tables_empty, of_history, err));
    return check_folder_empty(journal, "blobs", err);
}

static enum subtx_status expect_snapshot(const struct snapshot *expected, const char *when,
                                         struct subtx_error *err)
{
    AUTO(snapshot_release) struct snapshot tree = snapshot_take(".");
    AUTO_FREE char *difference = snapshot_difference(expected, &tree);
    return difference ? fault(err, "%s, %s", when, difference) : SUBTX_OK;
}

static enum subtx_status expect_tree(const struct hearing *hearing, size_t milestone,
                                     const char *when, struct subtx_error *err)
{
    return expect_snapshot(&hearing->scene->milestones[milestone].tree, when, err);
}

/* NULL if the act has no transaction in the history. */
static enum subtx_status find_act(const struct hearing *hearing, size_t act,
                                  struct subtx_report **report, struct subtx_error *err)
{
    char id[24];
    const char *text = hearing->scene->scenario->acts[act];
    if (text_starts_with(text, "accept ") || text_starts_with(text, "reject "))
        sscanf(text, "%*s %23[^;]", id);
    else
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
            (!commits && act < ended && !strstr(scenario->acts[act], "rollback") &&
             !strstr(scenario->acts[act], "reject")))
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

/* The history decides where the act commits a transaction of its own; else either side will do. */
static enum subtx_status took_effect(const struct hearing *hearing, size_t act, bool *took,
                                     struct subtx_error *err)
{
    const char *text = hearing->scene->scenario->acts[act];
    const struct milestone *next = &hearing->scene->milestones[act + 1];
    if (strstr(text, "recover") || strstr(text, "adopt")) {
        *took = hearing->retained == next->retained &&
                expect_snapshot(&next->tree, "", err) == SUBTX_OK;
    } else if (!strstr(text, "commit") && !hash_equal(&next->waiting, &next[-1].waiting)) {
        *took = judge_waiting(hearing->journal, next, err) == SUBTX_OK;
    } else {
        AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
        TRY(find_act(hearing, act, &report, err));
        *took = report && report->outcome == SUBTX_OUTCOME_COMMITTED;
    }
    return SUBTX_OK;
}

static enum subtx_status check_outcome(struct hearing *hearing, struct subtx_error *err)
{
    const struct scene *scene = hearing->scene;
    size_t act = hearing->reported->ended;
    bool took = false;
    if (act < scene->act_count)
        TRY(took_effect(hearing, act, &took, err));
    hearing->reached = act + took;
    TRY(expect_tree(hearing, hearing->reached, "after recovery", err));
    if (hearing->retained != scene->milestones[hearing->reached].retained)
        return fault(err, "%zu transactions are retained", hearing->retained);
    return judge_waiting(hearing->journal, &scene->milestones[hearing->reached], err);
}

/* What a draft's redo has just done is all that was flushed, and is what its diff shows. */
static enum subtx_status check_stage(const struct hearing *hearing, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer drafted = {0};
    AUTO(buffer_release) struct buffer redone = {0};
    struct sink sinks[] = {sink_to_buffer(&drafted), sink_to_buffer(&redone)};
    TRY(history_diff(hearing->journal, "t0", NULL, &sinks[0], err));
    TRY(history_diff(hearing->journal, "last", NULL, &sinks[1], err));
    bool merges = strstr(hearing->scene->scenario->acts[0], "resume");
    if (!merges && !bytes_equal(buffer_bytes(&drafted), buffer_bytes(&redone)))
        return fault(err, "the draft's diff is not that of its redo");

    AUTO(snapshot_release) struct snapshot tree = snapshot_take(".");
    for (size_t i = 0; i < hearing->scene->stage_count; i++)
        if (i + 1 >= hearing->reported->flushed &&
            snapshot_equal(&hearing->scene->stages[i], &tree))
            return SUBTX_OK;
    return fault(err, "the draft's redo does not have all that was flushed");
}

static enum subtx_status check_redo(struct hearing *hearing, struct subtx_error *err)
{
    size_t act = hearing->reported->ended;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(find_act(hearing, act - (act == hearing->scene->act_count), &report, err));
    bool is_draft = hearing->scene->stage_count > 0;
    if (report && report->outcome != SUBTX_OUTCOME_ROLLED_BACK)
        return SUBTX_OK;
    if (!report || report->written.count + report->deleted.count + report->moved.count == 0)
        return is_draft && hearing->reported->flushed > 0 ? fault(err, "the flushed draft is gone")
                                                          : SUBTX_OK;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *redo = NULL;
    TRY(subtx_history_redo(hearing->journal, report->id, NULL, &redo, err));
    TRY(subtx_transaction_commit(redo, err));
    if (is_draft)
        TRY(check_stage(hearing, err));
    if (strcmp(report->reason, "rejected") == 0)
        TRY(expect_snapshot(&hearing->scene->milestones[0].whole, "after a redo", err));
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

/* What waits makes the work whole, and leaves the tree as it was when it is undone. */
static enum subtx_status check_rest(struct hearing *hearing, struct subtx_error *err)
{
    TRY(judge_accept(hearing->journal, err));
    TRY(expect_snapshot(&hearing->scene->milestones[hearing->reached].whole,
                        "after accepting what waits", err));
    TRY(judge_undo(hearing->journal, "last", err));
    return expect_tree(hearing, hearing->reached, "after undoing what waited", err);
}

static bool count_one(void *count, const struct subtx_report *report)
{
    (void)report;
    ++*(size_t *)count;
    return true;
}

/* A hook that did not end runs again, as the next one would take up its work. */
static enum subtx_status check_turn(const struct hearing *hearing, struct subtx_error *err)
{
    const struct scene *scene = hearing->scene;
    AUTO(buffer_release) struct buffer patch = {0};
    size_t count = 0;
    TRY(judge_turn(scene, hearing->journal, hearing->reported->ended > 0, &patch, err));
    TRY(subtx_history_list(hearing->journal, count_one, &count, err));
    if (count != 1 || !bytes_equal(buffer_bytes(&patch), buffer_bytes(&scene->patch)))
        return fault(err, "the turn is %zu transactions, the last with this patch:\n%s", count,
                     buffer_text(&patch));
    TRY(agent_undo(hearing->journal, NULL, NULL, SUBTX_INFERRED_TAKE, err));
    TRY(expect_snapshot(&scene->origin, "after undoing the turn", err));
    return judge_store(hearing->journal, err);
}

static enum subtx_status hear(struct hearing *hearing, enum scrutiny scrutiny,
                              struct subtx_error *err)
{
    const struct progress *reported = hearing->reported;
    if (reported->ended == hearing->scene->act_count || reported->rolled_back)
        TRY(expect_tree(hearing, reported->ended, "although the outcome was reported", err));
    if (reported->drafting)
        TRY(expect_tree(hearing, reported->ended, "before the draft's commit", err));
    TRY(script_open_journal(0, &hearing->journal, err));
    TRY(judge_recover(hearing->journal, SUBTX_CHOICE_DEFER, &hearing->retained, err));
    TRY(check_outcome(hearing, err));
    TRY(check_reports(hearing, err));
    TRY(check_folder_empty(hearing->journal, "work", err));
    if (hearing->scene->origin.lines.count > 0)
        return check_turn(hearing, err);
    if (scrutiny == SCRUTINY_TREE)
        return SUBTX_OK;
    const struct milestone *milestones = hearing->scene->milestones;
    if (hash_is_set(&milestones[hearing->reached].waiting))
        TRY(check_rest(hearing, err));
    TRY(check_redo(hearing, err));
    TRY(check_undo(hearing, err));
    bool has_draft = hearing->scene->stage_count > 0 || hash_is_set(&milestones[0].waiting);
    return has_draft ? judge_store(hearing->journal, err) : SUBTX_OK;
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
