#include "journal/os/os.h"
#include "tests/support/baseline.h"
#include "tests/support/git.h"
#include "tests/support/namespace.h"
#include "tests/support/project.h"

#include <signal.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#define COMMIT GIT " add -A && " GIT " commit -qm all"
/* Enough files for git's index to be asked, and then an index that is newer than all of them. */
#define MANY "mkdir many && for i in $(seq 40); do echo $i >many/$i; done"
#define AGE_INDEX "touch -d '+2 seconds' .git/index"

static void assert_survives(const char *path, const char *command)
{
    AUTO(buffer_release) struct buffer content = read_file(path);
    assert_shell(command);
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_old(&found, path, buffer_bytes(&content));
}

/* Not by its blocks, since xfs keeps some past the end of a file that has grown. */
static uint64_t kib_on_disk(void)
{
    AUTO_JOURNAL journal = project_open();
    AUTO_CLOSE int fd = openat(journal_store_fd(journal), "baseline/records/data.mdb", O_RDONLY);
    off_t bytes = 0;
    for (off_t start = 0, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0; bytes += end - start)
        end = lseek(fd, start, SEEK_HOLE);
    return (uint64_t)bytes / 1024;
}

static void finds_files_links_modes_and_folders_without_git(void **state)
{
    (void)state;
    assert_shell(
        "mkdir -p d/e same; echo one >d/e/f; echo two >g; echo 3 >h; ln -s g l; echo 4 >same/t");
    AUTO(found_release) struct found first = found_by_update(usual_limits, ADOPTED);
    assert_true(first.is_new);
    assert_found(&first, "");
    assert_shell(
        "rm -r d; chmod 755 g; ln -sfn h l; rm h; mkdir h; echo >h/i; touch same/t; mkfifo p");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_false(found.is_new);
    assert_found(&found, "-d -d/e -d/e/f ~g ~h +h/i ~l");
    assert_old(&found, "d/e/f", LITERAL("one\n"));
    assert_old(&found, "h", LITERAL("3\n"));
    assert_old(&found, "l", LITERAL("g"));
    assert_int_equal(change_at(&found, "g")->imported.before.state.mode, 0644);
    assert_int_equal(change_at(&found, "g")->imported.after.state.mode, 0755);
    assert_changes("");
}

static void sees_an_edit_that_keeps_size_and_time(void **state)
{
    (void)state;
    assert_shell("git init -q; echo aaa >f; echo aaa >g; " MANY
                 " && touch -d 2020-01-01 f g && " COMMIT);
    assert_shell("echo bbb >g; touch -d 2020-01-01 g; " AGE_INDEX);
    assert_changes("");
    assert_survives("f", "echo ccc >f; touch -d 2020-01-01 f");
    assert_survives("g", "rm g");
}

static void undo_brings_back_a_folder_with_its_attributes(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_shell("git init -q; mkdir d; echo 1 >d/tracked; ln -s tracked d/link; " COMMIT
                 "; echo 2 >d/own; chmod 600 d/own");
    if (setxattr("d/tracked", "user.note", "a", 1, 0) != 0)
        skip();
    assert_changes("");
    assert_system(setxattr("d", "user.note", "b", 1, 0) == 0);
    assert_changes("~d");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    assert_shell("rm -r d; echo >new");

    AUTO_JOURNAL journal = project_open();
    struct recording *recording = NULL;
    struct baseline *baseline = NULL;
    assert_ok(recording_open(journal, 10000, &recording, &err));
    assert_ok(baseline_update(journal, recording, &baseline, &err));
    const struct list *changes = baseline_changes(baseline);
    AUTO(arena_release) struct arena arena = {0};
    struct list imported = {0};
    for (size_t i = 0; i < changes->count; i++) {
        struct recorded_change *change = arena_alloc(&arena, sizeof *change);
        const char *gap = NULL;
        assert_true(list_add(&imported, &arena, change));
        assert_ok(baseline_import(baseline, changes->items[i], change, &gap, &err));
        assert_null(gap);
    }
    struct recorded_work work = {.key = "turn", .agent = "claude"};
    assert_ok(recording_adopt(recording, &work, &imported, EVIDENCE_EXACT, &err));
    baseline_close(baseline);
    assert_ok(recording_save(recording, &err));
    recording_close(recording);
    assert_ok(project_undo(journal, "last", &err));
    assert_tree(".", &before);
}

static void stores_nothing_that_is_committed(void **state)
{
    (void)state;
    assert_shell(
        "git init -q; head -c 2000000 /dev/urandom >big; echo '*.txt text' >.gitattributes;"
        "seq 300000 >lines.txt; " COMMIT " && git gc -q");
    assert_changes("");
    assert_in_range(kib_on_disk(), 1, 200);
    assert_shell("touch lines.txt");
    assert_changes("");
    assert_survives("big", "rm big");
    assert_survives("lines.txt", "echo >lines.txt");
}

static void keeps_the_bytes_that_git_converts_or_overlooks(void **state)
{
    (void)state;
    static const char *const preparations[] = {
        "echo 'f text' >.gitattributes; printf 'a\\r\\n' >f; " COMMIT,
        "git config core.autocrlf input; printf 'a\\r\\n' >f; " COMMIT,
        "echo 'f ident' >.git/info/attributes; echo '$Id$' >f; " COMMIT "; rm f; git checkout f",
        "echo 'f working-tree-encoding=UTF-16LE' >.gitattributes; printf 'a\\0' >f; " COMMIT,
        "printf '[attr]m eol=crlf\\nf m' >.gitattributes; printf 'a\\r\\n' >f; " COMMIT,
        "git config --global filter.up.clean 'tr a b'; echo 'f filter=up' >.gitattributes;"
        "echo a >f; " COMMIT "; rm .gitattributes",
        "git config filter.up.clean 'tr a b'; echo 'f filter=up' >.git/info/attributes;"
        "echo a >f; " COMMIT "; rm .git/info/attributes",
        "echo a >f; " COMMIT "; git update-index --assume-unchanged f; echo b >f",
        "echo a >f; " COMMIT "; git update-index --skip-worktree f; echo b >f",
        "echo a >f; " COMMIT "; git update-index --split-index; echo b >f",
        "echo a >f; " COMMIT "; git config remote.origin.promisor true;"
        "rm -f .git/objects/$(git rev-parse HEAD:f | sed 's|..|&/|')",
    };
    for (size_t i = 0; i < COUNT_OF(preparations); i++) {
        struct fixture *fixture = fixture_new();
        assert_int_equal(
            run_shell("git init -q; " MANY "; (%s) 2>/dev/null; " AGE_INDEX, preparations[i]), 0);
        assert_changes("");
        assert_survives("f", "rm f");
        fixture_free(fixture);
    }
}

static void does_not_rely_on_what_git_may_prune(void **state)
{
    (void)state;
    assert_shell("git init -q; " MANY "; echo 1 >f; echo g >g; " COMMIT
                 "; echo 2 >f; git add f; " AGE_INDEX);
    assert_changes("");
    assert_survives("f", "git reset -q --hard && git prune");
    assert_shell("git rm -q --cached g && " GIT " commit -q --amend -m less");
    assert_changes("");
    assert_survives("g", "git reflog expire --expire=now --all && git prune && rm g");
}

static void follows_a_stash_and_another_branch(void **state)
{
    (void)state;
    assert_shell("git init -qb main; echo 1 >f; " COMMIT
                 "; git checkout -qb other; echo 22 >f; " COMMIT "; echo 333 >f");
    assert_changes("");
    assert_survives("f", GIT " stash -q");
    assert_survives("f", "git checkout -q main");
    assert_survives("f", "rm f");
}

static void what_goes_together_with_git_is_a_gap(void **state)
{
    (void)state;
    assert_shell("git init -q; echo 1 >f; echo 2 >stays; " COMMIT "; echo 3 >untracked");
    assert_changes("");
    assert_shell("rm -rf .git f untracked");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_found(&found, "-f? -untracked");
    assert_contains(change_at(&found, "f")->gap, "git no longer has it");
    assert_survives("stays", "rm stays");
}

static void brings_back_submodules_and_inner_clones(void **state)
{
    (void)state;
    assert_shell(
        "git init -q ~/library && (cd ~/library; head -c 999999 /dev/urandom >f; " COMMIT ");"
        "git init -q; git -c protocol.file.allow=always submodule -q add ~/library sub; " COMMIT);
    assert_changes("");
    assert_in_range(kib_on_disk(), 1, 200);
    assert_shell("git clone -q ~/library inner");
    assert_changes("+inner +inner/f");
    assert_survives("inner/f", "rm -rf inner");
    assert_survives("sub/f", "rm -rf sub");
}

static void works_in_a_subfolder_of_a_linked_worktree(void **state)
{
    (void)state;
    assert_shell("git init -q; mkdir app; head -c 2000000 /dev/urandom >app/f; echo out/ "
                 ">.gitignore; " COMMIT "; git worktree add -q ~/linked");
    AUTO_FREE char *project = text_format("%s/linked/app", getenv("HOME"));
    assert_system(chdir(project) == 0);
    assert_changes("");
    assert_in_range(kib_on_disk(), 1, 200);
    assert_shell("mkdir out; echo >out/o");
    assert_changes("");
    assert_survives("f", "rm f");
}

static void works_with_sha256(void **state)
{
    (void)state;
    assert_shell("git init -q --object-format=sha256; " MANY "; " COMMIT);
    assert_changes("");
    assert_survives("many/7", "rm -r many");
}

static void leaves_out_ignored_folders_but_not_ignored_files(void **state)
{
    (void)state;
    assert_shell(
        "printf 'build/\\n.env\\n' >.gitignore; mkdir build node_modules; echo dummy >.env;"
        "echo >build/a; echo >node_modules/b");
    assert_changes("");
    assert_shell("rm -r build .env; echo >node_modules/c; mkdir -p .venv/d; git init -q");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_found(&found, "-.env -build?");
    assert_old(&found, ".env", LITERAL("dummy\n"));
    assert_true(change_at(&found, ".env")->change.is_ignored);
    assert_shell(COMMIT);
    assert_changes("");
    assert_survives("node_modules/b", "rm node_modules/b");
}

static void a_changed_rule_is_no_creation_or_deletion(void **state)
{
    (void)state;
    assert_shell(
        "git init -q; echo a/ >.gitignore; mkdir -p d/a d/b/c; echo 1 >d/a/f; echo 2 >d/b/c/f;"
        "echo 3 >d/b/g");
    assert_changes("");
    assert_shell("echo b/ >.gitignore; rm d/b/g; echo >d/b/new");
    assert_changes("~.gitignore -d/b/g");
    assert_survives("d/a/f", "echo >d/a/f");
    assert_shell("rm d/b/c/f; echo a/ >.git/info/exclude");
    assert_changes("");
    assert_shell("rm d/a/f");
    assert_changes("");
}

static void changes_stand_until_they_are_adopted(void **state)
{
    (void)state;
    assert_shell("echo 1 >f; echo 1 >g");
    assert_changes("");
    for (int i = 0; i < 3; i++) {
        assert_shell(i == 0   ? "echo 2 >f; rm g; echo >brief"
                     : i == 1 ? "echo 3 >f; rm brief"
                              : "true");
        AUTO(found_release)
        struct found found = found_by_update(usual_limits, i < 2 ? NOT_ADOPTED : ADOPTED);
        assert_found(&found, i == 0 ? "+brief ~f -g" : "~f -g");
        assert_old(&found, "f", LITERAL("1\n"));
        assert_old(&found, "g", LITERAL("1\n"));
    }
    assert_changes("");
}

static void names_what_is_past_a_limit_on_bytes(void **state)
{
    (void)state;
    struct baseline_limits limits = {100, .stored_bytes = 150000, 100000, 1000};
    assert_shell("echo '*.db' >.gitignore; fill() { head -c $1 /dev/zero >$2; }; fill 100001 huge;"
                 "fill 1001 big.db; fill 1000 small.db; fill 90000 a; fill 80000 b");
    assert_changes_within(limits, "");
    assert_shell("rm huge big.db small.db");
    assert_changes_within(limits, "-big.db? -huge? -small.db");
    assert_shell("echo >>a");
    assert_gap(limits, "a", "past the limit");
    assert_shell("rm b");
    assert_changes_within(limits, "-b");
    assert_shell("touch other");
    assert_changes_within(limits, "+other");
    assert_survives("a", "rm a");
}

static enum subtx_status try_update(struct baseline_limits limits, struct subtx_error *err)
{
    AUTO_JOURNAL journal = project_open();
    AUTO(recording_close_pointer) struct recording *recording = NULL;
    TRY(recording_open(journal, 10000, &recording, err));
    AUTO(baseline_close_pointer) struct baseline *baseline = NULL;
    return baseline_update_within(journal, recording, limits, &baseline, err);
}

static void too_many_files_are_left_out_or_refused(void **state)
{
    (void)state;
    struct subtx_error err;
    struct baseline_limits limits = usual_limits;
    limits.entries = 20;
    assert_shell("head -c 2000000 /dev/urandom >big; echo >f");
    assert_changes_within(limits, "");
    assert_shell(MANY "; rm f");
    assert_changes_within(limits, "-f +many?");
    assert_shell("mv many/* .");
    assert_error(try_update(limits, &err), SUBTX_LIMIT, "baseline_too_large");
    assert_in_range(kib_on_disk(), 1, 200);
    assert_shell("rm [0-9]*");
    assert_error(try_update(limits, &err), SUBTX_LIMIT, "baseline_too_large");
    AUTO_JOURNAL journal = project_open();
    assert_ok(baseline_remove(journal, &(uint64_t){0}, &err));
    assert_ok(try_update(limits, &err));
}

static void a_folder_that_was_left_out_stays_so(void **state)
{
    (void)state;
    struct baseline_limits limits = usual_limits;
    limits.entries = 20;
    assert_changes_within(limits, "");
    assert_shell(MANY);
    assert_changes_within(limits, "+many?");
    assert_shell("echo >f; echo more >>many/1");
    assert_changes_within(limits, "+f");
}

static void what_is_too_deep_is_a_gap(void **state)
{
    (void)state;
    assert_shell("mkdir -p $(printf 'd/%.0s' $(seq 256))");
    assert_changes("");
    assert_shell("cd $(printf 'd/%.0s' $(seq 256)) && mkdir deep && echo >deep/f");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_int_equal(found.changes.count, 1);
    assert_non_null(((const struct found_change *)found.changes.items[0])->gap);
}

static void what_came_and_went_unadopted_is_no_change(void **state)
{
    (void)state;
    assert_changes("");
    assert_shell("echo >brief; echo >stays; touch .subtx-tmp-0123456789abcdef-0");
    AUTO(found_release) struct found found = found_by_update(usual_limits, NOT_ADOPTED);
    assert_found(&found, "+brief +stays");
    assert_shell("rm brief");
    assert_changes("+stays");
}

static void a_new_owner_or_group_is_a_change(void **state)
{
    (void)state;
    assert_shell("echo >owner; echo >group");
    assert_changes("");
    if (chown("owner", 1001, (gid_t)-1) != 0 || chown("group", (uid_t)-1, 1001) != 0)
        skip();
    assert_changes("~group ~owner");
}

static void a_file_past_the_limit_is_a_gap_as_it_comes(void **state)
{
    (void)state;
    struct baseline_limits limits = usual_limits;
    limits.file_bytes = 4;
    assert_changes_within(limits, "");
    assert_shell("echo too large >f");
    assert_changes_within(limits, "+f?");
}

static void superseded_contents_give_their_space_back(void **state)
{
    (void)state;
    assert_shell("head -c 9000000 /dev/zero >big");
    assert_changes("");
    assert_true(kib_on_disk() > 8000);
    assert_shell("rm big");
    assert_changes("-big");
    assert_changes("");
    assert_in_range(kib_on_disk(), 1, 500);
}

static void damage_gives_a_gap_or_a_new_baseline(void **state)
{
    (void)state;
    struct subtx_error err;
    assert_shell("echo precious >f; echo >a_long_name");
    assert_changes("");
    assert_shell("sed -i s/precious/PRECIOUS/g $SUBTX_HOME/*/baseline/records/data.mdb; rm f");
    assert_gap(usual_limits, "f", "damaged");
    assert_shell("sed -i s/a_long_name/A_LONG_NAME/g $SUBTX_HOME/*/baseline/records/data.mdb");
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_true(found.is_new);
    assert_found(&found, "");
    AUTO_FREE char *store = NULL;
    assert_ok(journal_locate(".", &store, &err));
    assert_ok(store_audit(store, &(struct audit){0}, &err));
}

static void a_stopped_holder_is_no_hang(void **state)
{
    (void)state;
    struct subtx_error err;
    pid_t child = fork();
    if (child == 0) {
        struct subtx_journal *journal = project_open();
        struct recording *recording = NULL;
        struct baseline *baseline = NULL;
        if (recording_open(journal, 1000, &recording, &err) == SUBTX_OK &&
            baseline_update(journal, recording, &baseline, &err) == SUBTX_OK)
            raise(SIGSTOP);
        _exit(1);
    }
    int status = 0;
    assert_system(waitpid(child, &status, WUNTRACED) == child);
    assert_true(WIFSTOPPED(status));
    AUTO_JOURNAL journal = project_open();
    enum subtx_status removal = baseline_remove(journal, &(uint64_t){0}, &err);
    assert_system(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
    assert_error(removal, SUBTX_TIMEOUT, "store_busy");
    assert_changes("");
}

static void threads_miss_no_part_of_a_large_folder(void **state)
{
    (void)state;
    assert_shell("seq 1000 4100 | xargs touch");
    assert_changes("");
    static const char *const names[] = {"1000", "1999", "2000", "3999", "4100"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_file(names[i], "x");
        AUTO_FREE char *expected = text_format("~%s", names[i]);
        assert_changes(expected);
    }
}

static void what_cannot_be_read_is_no_deletion(void **state)
{
    const struct fixture *fixture = *state;
    if (geteuid() == 0 &&
        (chown(fixture->base, 1001, 0) != 0 || chown(".", 1001, 0) != 0 || seteuid(1001) != 0 ||
         faccessat(AT_FDCWD, fixture->root, W_OK, AT_EACCESS) != 0))
        skip();
    write_file("d/f", "kept");
    write_file("closed", "never read");
    assert_system(chmod("closed", 0) == 0);
    assert_changes("");
    assert_system(chmod("d", 0) == 0 && unlink("closed") == 0);
    assert_changes("-closed? ~d");
    assert_changes("");
    assert_system(chmod("d", 0700) == 0 && unlink("d/f") == 0);
    AUTO(found_release) struct found found = found_by_update(usual_limits, ADOPTED);
    assert_found(&found, "~d -d/f");
    assert_old(&found, "d/f", LITERAL("kept"));
}

static int become_oneself(void **state)
{
    return seteuid(getuid()) != 0 ? -1 : fixture_teardown(state);
}

/* The last, since it leaves this process in a namespace. */
static void does_not_fill_the_disk(void **state)
{
    const struct fixture *fixture = *state;
    make_folder(fixture->home);
    if (!namespace_enter() || mount("none", fixture->home, "tmpfs", 0, "size=2m") != 0)
        skip();
    assert_shell("head -c 3000000 /dev/zero >big; echo >small");
    assert_changes("");
    assert_shell("rm big small");
    assert_changes("-big? -small");
    assert_system(umount(fixture->home) == 0);
}

int main(void)
{
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {
        fixture_test(finds_files_links_modes_and_folders_without_git),
        fixture_test(sees_an_edit_that_keeps_size_and_time),
        fixture_test(undo_brings_back_a_folder_with_its_attributes),
        fixture_test(stores_nothing_that_is_committed),
        cmocka_unit_test(keeps_the_bytes_that_git_converts_or_overlooks),
        fixture_test(does_not_rely_on_what_git_may_prune),
        fixture_test(follows_a_stash_and_another_branch),
        fixture_test(what_goes_together_with_git_is_a_gap),
        fixture_test(brings_back_submodules_and_inner_clones),
        fixture_test(works_in_a_subfolder_of_a_linked_worktree),
        fixture_test(works_with_sha256),
        fixture_test(leaves_out_ignored_folders_but_not_ignored_files),
        fixture_test(a_changed_rule_is_no_creation_or_deletion),
        fixture_test(changes_stand_until_they_are_adopted),
        fixture_test(names_what_is_past_a_limit_on_bytes),
        fixture_test(too_many_files_are_left_out_or_refused),
        fixture_test(a_folder_that_was_left_out_stays_so),
        fixture_test(what_is_too_deep_is_a_gap),
        fixture_test(what_came_and_went_unadopted_is_no_change),
        fixture_test(a_new_owner_or_group_is_a_change),
        fixture_test(a_file_past_the_limit_is_a_gap_as_it_comes),
        fixture_test(superseded_contents_give_their_space_back),
        fixture_test(damage_gives_a_gap_or_a_new_baseline),
        fixture_test(a_stopped_holder_is_no_hang),
        fixture_test(threads_miss_no_part_of_a_large_folder),
        cmocka_unit_test_setup_teardown(what_cannot_be_read_is_no_deletion, fixture_setup,
                                        become_oneself),
        fixture_test(does_not_fill_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
