/* Repositories that are odd, damaged, another user's, or named by git's variables. */
#include "journal/git/checkout.h"
#include "journal/git/commits.h"
#include "journal/git/committed.h"
#include "journal/git/index.h"
#include "journal/git/naming.h"
#include "journal/git/repository.h"
#include "tests/support/git.h"

#include <unistd.h>

#define AUTO_ARENA AUTO(arena_release) struct arena
#define AUTO_IGNORE AUTO(ignore_close_pointer) struct ignore *
#define INIT "init -q --template="
#define COMMIT_ALL "add -A && " GIT " commit -qm all"
#define OLD "1111111111111111111111111111111111111111"
#define NEW "2222222222222222222222222222222222222222"

static const char *root_of(void **state)
{
    return ((const struct fixture *)*state)->root;
}

static void set(const char *variable, const char *value)
{
    assert_system((value ? setenv(variable, value, 1) : unsetenv(variable)) == 0);
}

static void a_git_file_that_names_nothing_is_no_repository(void **state)
{
    AUTO_ARENA arena = {0};
    write_file(".git", "notes\n");
    assert_null(repository_find(&arena, root_of(state)).git_folder);
    make_folder("empty");
    set("GIT_DIR", "empty");
    assert_null(checkout_read(&arena, root_of(state), NULL).repository.git_folder);
}

static void a_repository_above_counts_only_if_it_is_ours_or_the_folders_owners(void **state)
{
    AUTO_ARENA arena = {0};
    const char *inner = arena_format(&arena, "%s/inner", root_of(state));
    write_file(".git/HEAD", OLD);
    make_folder("inner");
    if (geteuid() != 0 || chown(".git", 1001, 1001) != 0) {
        print_message("this needs root\n");
        skip();
    }
    assert_non_null(repository_around(&arena, root_of(state)).git_folder);
    assert_null(repository_around(&arena, inner).git_folder);
    assert_null(repository_around(&arena, arena_format(&arena, "%s/absent", inner)).git_folder);
    assert_system(chown("inner", 1001, 1001) == 0);
    assert_string_equal(repository_around(&arena, inner).top, root_of(state));
}

static void a_repositorys_own_settings_can_turn_things_off(void **state)
{
    struct subtx_error err;
    AUTO_ARENA arena = {0};
    write_file("../user/.gitconfig", "[core]\nignoreCase = true\nautocrlf = true\n");
    write_file(".git/HEAD", OLD);
    write_file(".git/config",
               "[core]\nignoreCase = no\nautocrlf = false\n[extensions]\nobjectFormat = sha1\n");
    set("GIT_CONFIG_NOSYSTEM", NULL); /* whatever the system's say */
    struct repository repository = repository_find(&arena, root_of(state));
    struct repository_settings settings;
    assert_ok(repository_read_settings(&repository, &arena, &settings, &err));
    assert_false(settings.ignore_case || settings.converts_line_ends);

    enum naming naming = NAMING_SHA256;
    struct object_name name;
    assert_ok(naming_find(root_of(state), &naming, &err));
    assert_ok(naming_name(naming, &(struct bytes){0}, &name, &err));
    assert_string_equal(name.text, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

static bool is_discardable(const char *root, const char *path)
{
    struct subtx_error err;
    AUTO_IGNORE ignore = NULL;
    bool ignored = false;
    assert_ok(ignore_open(root, &ignore, &err));
    assert_ok(ignore_check_discardable(ignore, path, IGNORE_FILE, &ignored, &err));
    return ignored;
}

static void what_gits_variables_track_is_spared_from_any_folder(void **state)
{
    const char *root = root_of(state);
    AUTO_FREE char *bare = text_format("%s/../bare", root);
    write_file(".gitignore", "*.o\n");
    write_file("a.o", "");
    write_file("su/a.o", "");
    write_file("sub/a.o", "");
    assert_git(INIT " --bare ../bare && git --git-dir=../bare --work-tree=. add -f a.o");
    set("GIT_DIR", "");
    assert_true(is_discardable(root, "a.o"));
    set("GIT_INDEX_FILE", "../bare/index"); /* of no repository */
    assert_true(is_discardable(root, "a.o"));
    set("GIT_INDEX_FILE", NULL);

    set("GIT_DIR", bare);
    assert_system(chdir("../user") == 0);
    assert_false(is_discardable(root, "a.o"));
    assert_system(chdir("../project/su") == 0);
    assert_false(is_discardable(root, "su/a.o"));
    assert_true(is_discardable(root, "sub/a.o"));
    assert_true(is_discardable(root, "a.o"));

    set("GIT_WORK_TREE", "/");
    assert_true(is_discardable(root, "a.o"));
    set("GIT_DIR", NULL);
    assert_true(is_discardable(root, "a.o"));
}

static bool is_committed(const char *root, const char *path)
{
    struct subtx_error err;
    AUTO_IGNORE ignore = NULL;
    AUTO(buffer_release) struct buffer content = {0};
    bool committed = false;
    assert_ok(ignore_open(root, &ignore, &err));
    assert_ok(ignore_read_committed(ignore, path, 9, &content, &committed, &err));
    return committed;
}

static void nothing_is_surely_tracked_without_a_whole_index(void **state)
{
    const char *root = root_of(state);
    AUTO_ARENA arena = {0};
    const char *path = arena_format(&arena, "%s/a", root);
    write_file("a", "a\n");
    assert_false(git_surely_tracks(repository_find(&arena, root), path));
    assert_git(INIT " && git add a");
    struct repository repository = repository_find(&arena, root);
    assert_false(is_committed(root, "a"));
    assert_git("commit -qm a && git update-index --split-index");
    assert_true(is_committed(root, "a") && git_surely_tracks(repository, path));
    assert_false(git_surely_tracks(repository, "/elsewhere/a"));
    assert_false(git_surely_tracks(repository_at(&arena, repository.git_folder, ""), "/a"));

    static const char *const harms[] = {"truncate -s 9 .git/sharedindex.*", "rm .git/sharedindex.*",
                                        "echo >.git/index", "rm .git/index; mkdir .git/index"};
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        assert_shell(harms[i]);
        assert_false(is_committed(root, "a") || git_surely_tracks(repository, path));
        assert_true(git_names_read(&arena, repository.git_folder).unknown);
    }
    assert_int_equal(index_stats_read(&arena, repository.git_folder).written_ns, 0);
}

static bool has_changed(const struct checkout *then, const struct checkout *now, const char *path,
                        const struct state *except)
{
    struct subtx_error err;
    AUTO(commits_close_pointer) struct commits *commits = NULL;
    assert_ok(commits_open(then, now, &commits, &err));
    return commits && commits_changed(commits, path, except);
}

static void remove_object(const char *name)
{
    assert_int_equal(run_shell("rm -f .git/objects/$(git rev-parse %s | sed 's,..,&/,')", name), 0);
}

static void a_path_whose_objects_were_pruned_may_have_changed(void **state)
{
    AUTO_ARENA arena = {0};
    assert_shell("mkdir d e; for f in a d/same e/same; do echo $f >$f; done");
    assert_git(INIT " && " GIT " " COMMIT_ALL);
    struct checkout then = checkout_read(&arena, root_of(state), NULL);
    assert_shell("echo new | tee a d/new >e/new");
    assert_git(COMMIT_ALL);
    struct checkout now = checkout_read(&arena, root_of(state), NULL);
    struct state file = {KIND_FILE, 0644, .content = hash_of(LITERAL("new\n"))};
    struct state program = {KIND_FILE, 0755, .content = file.content};
    assert_false(has_changed(&then, &now, "a", &file) || has_changed(&then, &now, "d/same", NULL));
    assert_false(has_changed(&(struct checkout){0}, &now, "a", NULL));
    assert_true(has_changed(&then, &now, "a", &program));

    remove_object("HEAD:a");
    remove_object("HEAD~:d");
    remove_object("HEAD:e");
    assert_true(has_changed(&then, &now, "a", &file));
    assert_true(has_changed(&then, &now, "d/same", NULL));
    assert_true(has_changed(&then, &now, "e/same", NULL));
    assert_false(has_changed(&then, &now, "absent", NULL));
    remove_object("HEAD~");
    assert_true(has_changed(&then, &now, "absent", NULL));
}

/* Whether git is trusted to have `a`, if HEAD is the commit that `command` prints. */
static bool trusts(const char *root, const char *command)
{
    AUTO_ARENA arena = {0};
    assert_int_equal(run_shell("(%s) >head && mv head .git/HEAD", command), 0);
    struct checkout checkout = checkout_read(&arena, root, NULL);
    struct objects *objects = objects_open(".git/objects");
    assert_non_null(objects);
    struct repository_settings settings = {0};
    struct committed *committed = committed_open(&checkout, &settings, objects);
    struct object_id id;
    bool found = committed && committed_find(committed, "a", &id);
    assert_true(!found || objects_is_id_of(objects, &id, (struct bytes){0}));
    committed_close(committed);
    objects_close(objects);
    return found;
}

#define OBJECT(type) " | git hash-object -w --literally --stdin -t " type

static void a_malformed_commit_is_trusted_with_nothing(void **state)
{
    write_file("a", "");
    assert_git(INIT " && " GIT " " COMMIT_ALL);
    assert_true(trusts(root_of(state), "git rev-parse HEAD"));
    assert_false(trusts(root_of(state), "echo tree 123" OBJECT("commit")));
    assert_false(trusts(root_of(state), "printf 'tree %040d' 0 | tr 0 x" OBJECT("commit")));
    assert_false(trusts(root_of(state),
                        "echo tree $(printf '100644 a\\0cut'" OBJECT("tree") ")" OBJECT("commit")));
}

static bool is_elsewhere(const char *root, const char *branch, const char *head)
{
    AUTO_ARENA arena = {0};
    write_file(".git/HEAD", head);
    struct checkout then = {true,        branch, OLD, .detached = !*branch, .git_folder = "",
                            .prefix = ""};
    struct checkout now = checkout_read(&arena, root, &then);
    return checkout_is_elsewhere(&arena, &then, &now);
}

static void another_commit_is_elsewhere_unless_a_log_leads_there(void **state)
{
    const char *root = root_of(state);
    write_file(".git/refs/heads/new", NEW);
    assert_true(is_elsewhere(root, "", "ref: refs/heads/new"));
    assert_true(is_elsewhere(root, "refs/heads/old", "ref: refs/heads/new"));
    write_file(".git/logs/refs/heads/new", OLD " " NEW " me\tcommit: any\n");
    assert_true(is_elsewhere(root, "refs/heads/old", "ref: refs/heads/new"));

    assert_true(is_elsewhere(root, "", NEW));
    write_file(".git/logs/HEAD", NEW " " OLD " me\tcommit: any\n");
    assert_true(is_elsewhere(root, "", NEW));
    write_file(".git/logs/HEAD", NEW " " OLD " me\tcommit: any\n" OLD " " NEW " me\tcommit: any\n");
    assert_false(is_elsewhere(root, "", NEW));

    /* A rebase that was given up where it stood. */
    AUTO_ARENA arena = {0};
    struct checkout rebase = {true, "refs/heads/new", OLD, .detached = true};
    struct checkout now = checkout_read(&arena, root, NULL);
    assert_true(checkout_is_elsewhere(&arena, &rebase, &now));
}

static void only_rules_for_everything_cover_all(void **state)
{
    (void)state;
    assert_true(ignore_covers_all(LITERAL("*\n")));
    assert_false(ignore_covers_all(LITERAL("*\n!.gitignore\n")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_git_file_that_names_nothing_is_no_repository),
        fixture_test(a_repository_above_counts_only_if_it_is_ours_or_the_folders_owners),
        fixture_test(a_repositorys_own_settings_can_turn_things_off),
        fixture_test(what_gits_variables_track_is_spared_from_any_folder),
        fixture_test(nothing_is_surely_tracked_without_a_whole_index),
        fixture_test(a_path_whose_objects_were_pruned_may_have_changed),
        fixture_test(a_malformed_commit_is_trusted_with_nothing),
        fixture_test(another_commit_is_elsewhere_unless_a_log_leads_there),
        cmocka_unit_test(only_rules_for_everything_cover_all),
    };
    fixture_prefer_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
