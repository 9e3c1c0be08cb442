/*
 * Each allocation of the journal and of recovery fails in turn, once and from then on. Nothing may
 * crash or leak, a reported success must be a whole one, and recovery must then find a whole tree.
 * Without SUBTX_FULL=1, only the first allocation to come by each route fails, in one of the ways.
 */
#include "tests/support/test.h"

#include "journal/git/git.h"
#include "journal/interface/project.h"
#include "journal/scope/scope.h"
#include "journal/store/blob.h"
#include "journal/store/locate.h"
#include "journal/transaction/guard.h"
#include "tests/memory/allocator.h"
#include "tests/support/agent.h"
#include "tests/support/git.h"
#include "tests/support/project.h"

#include <subtx/recover.h>
#include <sys/xattr.h>

#define WORK                                                                                   \
    "write a 1\n2\n3\n4\nours\n; delete b; move d n/d; write n/d/x new; link l a; write c c; " \
    "delete e"

/* All that a scenario was told, to compare with a run in which nothing failed. */
static char told[8192];
static struct {
    size_t first, last;
} failing;

PRINTF_LIKE(1, 2) static void tell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(told + strlen(told), sizeof told - strlen(told), format, arguments);
    va_end(arguments);
}

static void tell_list(struct subtx_list list)
{
    for (size_t i = 0; i < list.count; i++)
        tell("%s ", list.items[i]);
    tell("| ");
}

static bool tell_report(void *context, const struct subtx_report *report)
{
    (void)context;
    tell("%d, %zu moves: ", report->outcome, report->moved.count);
    tell_list(report->written);
    tell_list(report->deleted);
    tell_list(report->restored);
    tell_list(report->unrecovered);
    return true;
}

static int tell_bytes(void *context, struct bytes chunk)
{
    (void)context;
    tell("%.*s", (int)chunk.size, chunk.data);
    return 0;
}

/* Where scenarios start */

static void make_project(void)
{
    write_file("a", "1\n2\n3\n4\n5\n");
    write_file("b", "b\n");
    write_file("c", "old c\n");
    write_file("d/x", "x\n");
    write_bytes("e/f/binary", LITERAL("\0\1"));
    (void)setxattr("b", "user.note", "kept", 4, 0);
}

static void with_a_store(void)
{
    make_project();
    project_make_store();
}

static void after_a_commit(void)
{
    make_project();
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", WORK);
    write_file("a", "theirs\n2\n3\n4\nours\n");
}

static void during_a_recorded_call(void)
{
    with_a_store();
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "a c", "sed -i s/1/one/ a; echo c >c");
    write_file("a", "one\n2\ntheirs\n4\n5\n");
    agent_before(journal, "a b c e n/b");
    assert_int_equal(run_shell("echo 6 >>a; echo again >c; rm -r e; mkdir n; mv b n"), 0);
}

static void after_a_crash(void)
{
    make_project();
    project_crash("job", WORK);
}

static void after_a_crash_and_edits(void)
{
    after_a_crash();
    write_file("a", "theirs\n2\n3\n4\nours\n");
    write_file("b", "theirs\n");
    write_file("d/theirs", "theirs\n");
}

static void after_a_recovery(void)
{
    struct subtx_error err;
    after_a_crash();
    AUTO_JOURNAL journal = project_open();
    struct subtx_recovery *recovery = NULL;
    assert_ok(subtx_recover(journal, NULL, &recovery, &err));
    subtx_recovery_free(recovery);
}

static void in_a_repository(void)
{
    write_file("../.gitignore", "*.o\n!kept.o\n");
    write_file("tracked.o", "");
    write_file("inner/.gitignore", "*.log\n");
    write_file("../user/.gitconfig", "[core]\nexcludesFile = ~/mine\n");
    write_file("../user/mine", "*.mine\n");
    assert_git("init -q ..");
    assert_git("add -f tracked.o");
    assert_git("update-index --index-version 4 --split-index");
    assert_git("init -q --separate-git-dir ../inner.git inner");
}

static void with_links(void)
{
    make_project();
    make_link("alias", "d");
    make_link("../project-by-link", "project");
    write_file("caf\xc3\xa9", "old");
}

static void with_secrets(void)
{
    static const char *const paths[] = {"d/.env", "d/.npmrc", "shown/.env", "named.key", "target"};
    project_make_store();
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        write_file(paths[i], "_authToken=dummy\n");
    write_file(".git/HEAD", "ref: refs/heads/main\n");
    make_link(".env.local", "target");
    make_link(".claude/hook", "../tool");
}

/* What they do */

static enum subtx_status queue(struct subtx_transaction *transaction, enum subtx_change_kind kind,
                               const char *path, struct bytes text, struct subtx_error *err)
{
    struct subtx_change change = {sizeof change, kind,      path, text.data,
                                  text.data,     text.size, NULL, SUBTX_CHANGE_RECURSIVE};
    return subtx_transaction_queue(transaction, &change, err);
}

static enum subtx_status work(struct subtx_journal *journal, enum subtx_mode mode,
                              struct subtx_transaction **begun, struct subtx_error *err)
{
    static char large[BLOB_INLINE_BYTES + 1];
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    TRY(subtx_scope_new(&scope, err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_ALL, "{a,b,e,l,n/**,c*}", err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_PROTECT, "*.key", err));
    TRY(subtx_scope_add_move(scope, "d", "n/d", err));
    struct subtx_transaction_options options = {
        .size = sizeof options, .scope = scope, .mode = mode};
    TRY(subtx_transaction_begin(journal, &options, begun, err));
    struct subtx_transaction *transaction = *begun;
    TRY(queue(transaction, SUBTX_KIND_SYMLINK, "l", bytes_of("a"), err));
    TRY(queue(transaction, SUBTX_KIND_WRITE, "l", bytes_of("through a link"), err));
    TRY(queue(transaction, SUBTX_KIND_MOVE, "d", bytes_of("n/d"), err));
    TRY(subtx_transaction_nest(transaction, scope, err));
    TRY(queue(transaction, SUBTX_KIND_WRITE, "n/d/x", (struct bytes){large, sizeof large}, err));
    TRY(queue(transaction, SUBTX_KIND_DELETE, "b", bytes_of(""), err));
    TRY(queue(transaction, SUBTX_KIND_DELETE, "e", bytes_of(""), err));
    TRY(subtx_transaction_absorb(transaction, err));
    TRY(subtx_transaction_nest(transaction, NULL, err));
    TRY(queue(transaction, SUBTX_KIND_WRITE, "c", bytes_of("taken back"), err));
    TRY(subtx_transaction_flush(transaction, err));
    TRY(subtx_transaction_retract(transaction, err));
    return subtx_transaction_attach(transaction, "attached", err);
}

static enum subtx_status tell_transaction(const struct subtx_transaction *transaction,
                                          struct subtx_error *err)
{
    AUTO_REPORT report = NULL;
    TRY(subtx_transaction_report(transaction, &report, err));
    tell_report(NULL, report);
    return SUBTX_OK;
}

static enum subtx_status commit(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(work(journal, SUBTX_MODE_LIVE, &transaction, err));
    TRY(tell_transaction(transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status roll_back(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(work(journal, SUBTX_MODE_LIVE, &transaction, err));
    TRY(subtx_transaction_rollback(transaction, "failed", err));
    return tell_transaction(transaction, err);
}

static enum subtx_status land(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(work(journal, SUBTX_MODE_DRAFT, &transaction, err));
    TRY(tell_transaction(transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status draft_a(struct subtx_journal *journal, const char *text,
                                 struct subtx_transaction **draft, struct subtx_error *err)
{
    struct subtx_transaction_options options = {.mode = SUBTX_MODE_DRAFT,
                                                .on_conflict = SUBTX_ON_CONFLICT_MERGE};
    TRY(project_try_begin(journal, ".", &options, draft, err));
    return queue(*draft, SUBTX_KIND_WRITE, "a", bytes_of(text), err);
}

static enum subtx_status check(struct subtx_transaction *draft, struct subtx_error *err)
{
    AUTO_FREE char *text = NULL;
    TRY(transaction_begin_check(draft, CHECK_TO_LAND, err));
    TRY(subtx_transaction_read(draft, "a", &text, &(size_t){0}, err));
    tell("%s", text);
    return SUBTX_OK;
}

/* The second is checked merged with the first, which then drops out. */
static enum subtx_status land_in_turn(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION first = NULL;
    AUTO_TRANSACTION second = NULL;
    bool again = false;
    TRY(draft_a(journal, "first\n2\n3\n4\n5\n", &first, err));
    TRY(draft_a(journal, "1\n2\n3\n4\nsecond\n", &second, err));
    TRY(check(first, err));
    TRY(check(second, err));
    TRY(subtx_transaction_rollback(first, "failed", err));
    TRY(transaction_end_check(second, true, &again, err));
    assert_true(again);
    TRY(check(second, err));
    TRY(transaction_end_check(second, true, &again, err));
    return subtx_transaction_commit(second, err);
}

static enum subtx_status undo(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(subtx_history_undo(journal, NULL, NULL, &transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status adopt(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_RECORDING recording = NULL;
    struct list memos = {0};
    struct list changes = {0};
    struct memo next = {"next", .text = ""};
    TRY(recording_open(journal, 0, &recording, err));
    TRY(recording_memos(recording, "call", &memos, err));
    TRY(recording_compare(recording, &((const struct memo *)memos.items[0])->kept, &changes, err));
    TRY(recording_adopt(recording, &(struct recorded_work){"turn", "claude", NULL}, &changes,
                        EVIDENCE_EXACT, err));
    TRY(recording_drop_memo(recording, "call", err));
    TRY(recording_keep(recording, "d", &next.kept, err));
    TRY(recording_put_memo(recording, &next, err));
    TRY(recording_save(recording, err));
    TRY(subtx_history_list(journal, tell_report, NULL, err));
    return history_diff(journal, NULL, NULL, &(struct sink){tell_bytes, NULL}, err);
}

static enum subtx_status redo(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(subtx_history_redo(journal, "jo", NULL, &transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status recover_with(struct subtx_journal *journal,
                                      struct subtx_recover_options options, struct subtx_error *err)
{
    struct subtx_recovery *recovery = NULL;
    options.size = sizeof options;
    TRY(subtx_recover(journal, &options, &recovery, err));
    bool waits = recovery->retained.count > 0 && !(options.flags & SUBTX_RECOVER_DRY_RUN);
    tell_list(recovery->restored);
    tell_list(recovery->kept);
    tell_list(recovery->merged);
    tell_list(recovery->unrecovered);
    subtx_recovery_free(recovery);
    return waits ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status recover(struct subtx_journal *journal, struct subtx_error *err)
{
    return recover_with(journal, (struct subtx_recover_options){0}, err);
}

static enum subtx_choice choose(void *context, const struct subtx_question *question)
{
    (void)context;
    tell("%s? %s%s", question->path, question->own_patch, question->other_patch);
    if (question->moves.count > 0)
        return SUBTX_CHOICE_RESTORE;
    return strcmp(question->path, "a") == 0 ? SUBTX_CHOICE_MERGE : SUBTX_CHOICE_KEEP;
}

static enum subtx_status answer(struct subtx_journal *journal, struct subtx_error *err)
{
    return recover_with(journal, (struct subtx_recover_options){.ask = choose}, err);
}

static enum subtx_status keep(struct subtx_journal *journal, struct subtx_error *err)
{
    enum subtx_status status =
        recover_with(journal, (struct subtx_recover_options){.keep_id = "job"}, err);
    return strcmp(err->code, "not_crashed") == 0 ? SUBTX_OK : status;
}

static enum subtx_status look_at_crash(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list active = {0};
    struct list projects = {0};
    TRY(journal_active(journal, &arena, &active, err));
    TRY(journal_survey(NULL, &arena, &projects, err));
    tell("%zu %zu ", active.count, projects.count);
    return recover_with(journal, (struct subtx_recover_options){.flags = SUBTX_RECOVER_DRY_RUN},
                        err);
}

static enum subtx_status read_and_prune(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_REPORT report = NULL;
    TRY(subtx_history_list(journal, tell_report, NULL, err));
    TRY(subtx_history_find(journal, "last", &report, err));
    tell_report(NULL, report);
    TRY(history_diff(journal, "job", NULL, &(struct sink){tell_bytes, NULL}, err));
    struct pruning pruning = {.everything = true};
    TRY(history_prune(journal, &pruning, err));
    tell("%d", (int)pruning.removed);
    return SUBTX_OK;
}

static enum subtx_status judge_ignored(struct subtx_journal *journal, struct subtx_error *err)
{
    static const char *const paths[] = {"",           "a.o",           "tracked.o",
                                        "x/y/kept.o", "inner/x/a.log", "a.mine"};
    AUTO(ignore_close_pointer) struct ignore *ignore = NULL;
    TRY(ignore_open(subtx_journal_root(journal), &ignore, err));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        bool ignored = false;
        TRY(ignore_check(ignore, paths[i], IGNORE_FILE, &ignored, err));
        tell("%d", ignored);
    }
    assert_string_equal(told + strlen(told) - COUNT_OF(paths), "010011");
    return SUBTX_OK;
}

static enum subtx_status go_through_links(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    TRY(subtx_scope_new(&scope, err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_ALL, "{alias/y,caf*}", err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_HIDE, "alias/secret", err));
    TRY(subtx_scope_add_move(scope, "alias/x", "alias/z", err));
    struct subtx_transaction_options options = {
        .size = sizeof options, .scope = scope, .ceiling = scope};
    AUTO_TRANSACTION transaction = NULL;
    TRY(subtx_transaction_begin(journal, &options, &transaction, err));
    char absolute[SUBTX_PATH_MAX];
    snprintf(absolute, sizeof absolute, "%s-by-link/d/y", subtx_journal_root(journal));
    TRY(queue(transaction, SUBTX_KIND_WRITE, absolute, bytes_of("new"), err));
    TRY(queue(transaction, SUBTX_KIND_WRITE, "cafe\xcc\x81", bytes_of("new"), err));
    TRY(queue(transaction, SUBTX_KIND_MOVE, "alias/x", bytes_of("alias/z"), err));
    AUTO(listing_release) struct listing listing = {0};
    TRY(transaction_list(transaction, "alias", &listing, err));
    tell("%s: %zu", listing.path, listing.entries.count);
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status ask_the_guard(struct subtx_journal *journal, struct subtx_error *err)
{
    static const char *const refused[] = {"d/.npmrc", "target", ".env.local", "tool"};
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    TRY(subtx_scope_new(&scope, err));
    TRY(subtx_scope_add(scope, SUBTX_RULE_ALL, "named.key", err));
    struct subtx_list exposed = {(const char *[]){"shown/.env"}, 1};
    TRY(guard_open(journal, SUBTX_GUARD_MODEL, exposed, &guard, err));
    TRY(guard_trust(guard, scope, err));
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        enum subtx_status status = guard_check(guard, ACCESS_WRITE, refused[i], err);
        assert_true(status != SUBTX_OK);
        if (status != SUBTX_DENIED)
            return status;
    }
    AUTO(arena_release) struct arena arena = {0};
    struct list found = {0};
    bool may_carry = false;
    TRY(guard_find_secrets(guard, &arena, &found, err));
    TRY(guard_may_carry(guard, "d/.env", "e/.env", &may_carry, err));
    tell_list((struct subtx_list){(const char *const *)found.items, found.count});
    tell("%d %zu", may_carry, guard_exposed_contents(guard).count);
    assert_string_equal(told, "d/.env d/.npmrc target | 1 1");
    return SUBTX_OK;
}

/* The sweep */

typedef enum subtx_status action(struct subtx_journal *journal, struct subtx_error *err);

struct scenario {
    void (*prepare)(void);
    action *act;
    action *cure; /* run with memory to spare after a failure */
    bool resumes; /* the cure leads to where success would have; otherwise back to the start */
};

static enum subtx_status open_and(action *act, struct subtx_error *err)
{
    AUTO_JOURNAL journal = NULL;
    struct subtx_journal_options options = {.size = sizeof options, .root = "."};
    TRY(subtx_journal_open(&options, &journal, err));
    return act(journal, err);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 128; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void check_store(void)
{
    struct subtx_error err;
    struct audit audit;
    AUTO(tree_close) struct tree project = TREE_CLOSED;
    AUTO_FREE char *path = NULL;
    assert_ok(tree_open(&project, ".", &err));
    assert_ok(store_locate(getenv("SUBTX_HOME"), &project, STORE_EXISTING, &path, &err));
    assert_ok(store_audit(path, &audit, &err));
    assert_int_equal(audit.running, 0);
}

struct success {
    struct snapshot tree;
    char told[sizeof told];
    size_t allocations;
};

static void try_failing(const struct scenario *scenario, struct success *success)
{
    struct subtx_error err = {0};
    struct fixture *fixture = fixture_new();
    scenario->prepare();
    AUTO(snapshot_release) struct snapshot start = snapshot_take(".");
    size_t descriptors = count_descriptors();
    told[0] = '\0';

    allocator_start(failing.first, failing.last);
    enum subtx_status status = open_and(scenario->act, &err);
    struct allocations allocations = allocator_stop();
    assert_int_equal(allocations.leaked, 0);
    assert_int_equal(count_descriptors(), descriptors);
    if (success->allocations == 0) {
        assert_ok(status);
        *success = (struct success){snapshot_take("."), "", allocations.asked};
        memcpy(success->told, told, sizeof told);
    }

    if (status == SUBTX_OK) {
        assert_string_equal(told, success->told);
        assert_tree(".", &success->tree);
    } else {
        assert_error(status, SUBTX_IO, "out_of_memory");
    }
    assert_ok(open_and(scenario->cure, &err));
    assert_tree(".", status == SUBTX_OK || scenario->resumes ? &success->tree : &start);
    check_store();
    fixture_free(fixture);
}

static void sweep(void **state)
{
    const struct scenario *scenario = *state;
    struct success success = {0};
    failing.first = failing.last = SIZE_MAX;
    try_failing(scenario, &success);

    const size_t *landmarks = NULL;
    size_t landmark_count = allocator_landmarks(&landmarks);
    bool whole = test_rounds(0, 1);
    size_t rounds = whole ? 2 * success.allocations : landmark_count;
    for (size_t round = 0; round < rounds; round++) {
        failing.first = whole ? round / 2 : landmarks[round];
        failing.last = round % 2 ? SIZE_MAX : failing.first;
        try_failing(scenario, &success);
    }
    print_message("%zu runs over %zu allocations\n", rounds, success.allocations);
    snapshot_release(&success.tree);
    failing.first = SIZE_MAX;
}

static int name_the_failure(void **state)
{
    (void)state;
    allocator_stop();
    if (failing.first != SIZE_MAX)
        print_error("allocation %zu failed%s\n", failing.first,
                    failing.last == SIZE_MAX ? ", and all after it" : "");
    return 0;
}

#define SWEEP(name, ...)                                         \
    (struct CMUnitTest)                                          \
    {                                                            \
#name, sweep, NULL, name_the_failure, &(struct scenario) \
        {                                                        \
            __VA_ARGS__                                          \
        }                                                        \
    }

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        SWEEP(a_commit_is_whole_or_absent, make_project, commit, recover, false),
        SWEEP(a_rollback_is_finished_later, make_project, roll_back, recover, false),
        SWEEP(a_draft_lands_whole_or_not_at_all, with_a_store, land, recover, false),
        SWEEP(a_check_sees_all_ahead_or_fails, with_a_store, land_in_turn, recover, false),
        SWEEP(an_undo_is_whole_or_absent, after_a_commit, undo, recover, false),
        SWEEP(a_redo_is_whole_or_absent, after_a_recovery, redo, recover, false),
        SWEEP(an_adoption_is_whole_or_absent, during_a_recorded_call, adopt, recover, false),
        SWEEP(recovery_resumes, after_a_crash, recover, recover, true),
        SWEEP(answers_resume, after_a_crash_and_edits, answer, answer, true),
        SWEEP(keeping_resumes, after_a_crash, keep, keep, true),
        SWEEP(looking_changes_nothing, after_a_crash_and_edits, look_at_crash, look_at_crash,
              false),
        SWEEP(history_is_told_whole_or_not_at_all, after_a_commit, read_and_prune, recover, false),
        SWEEP(nothing_is_ignored_by_mistake, in_a_repository, judge_ignored, recover, false),
        SWEEP(no_secret_is_let_through, with_secrets, ask_the_guard, recover, false),
        SWEEP(links_lead_where_they_should, with_links, go_through_links, recover, false),
    };
    fixture_prefer_memory();
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
