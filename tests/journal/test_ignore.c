#include "journal/git/git.h"
#include "tests/support/git.h"

/* A `path` that ends in a slash is a folder. */
static bool ignored_in(const char *folder, const char *path)
{
    struct subtx_error err;
    AUTO_FREE char *root = realpath(folder, NULL);
    AUTO(ignore_close_pointer) struct ignore *ignore = NULL;
    assert_ok(ignore_open(root, &ignore, &err));
    bool is_folder = path[strlen(path) - 1] == '/';
    AUTO_FREE char *clean = strndup(path, strlen(path) - is_folder);
    bool verdict = false;
    assert_ok(ignore_check(ignore, clean, is_folder ? IGNORE_FOLDER : IGNORE_FILE, &verdict, &err));
    return verdict;
}

static bool ignored(const char *path)
{
    return ignored_in(".", path);
}

static void rules_apply_without_a_repository_and_nothing_is_written(void **state)
{
    (void)state;
    write_file(".gitignore", "\xef\xbb\xbf*.o\r\n#x\nbuild/  \n!build/keep\n\\#y\nz\\ \n");
    write_file("sub/.gitignore", "!keep.o\n/local");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    assert_true(ignored("a.o") && ignored("sub/a.o") && ignored("#y") && ignored("z "));
    assert_true(ignored("build/") && ignored("build/keep") && ignored("sub/local"));
    assert_false(ignored("build") || ignored("#x") || ignored("sub/keep.o"));
    assert_false(ignored("local") || ignored("sub/deep/local"));
    assert_tree(".", &before);
}

static void excludes_rank_below_the_projects_own_rules(void **state)
{
    (void)state;
    assert_git("init -q");
    write_file("../user/.config/git/ignore", "*.global\n");
    write_file(".git/info/exclude", "*.info\n!b.global\n");
    write_file(".gitignore", "!b.info\n");
    assert_true(ignored("a.global") && ignored("a.info"));
    assert_false(ignored("b.global") || ignored("b.info") || ignored("A.INFO"));

    write_file("../user/.gitconfig", "[includeIf \"gitdir:project/\"]\n\tpath = more\n");
    write_file("../user/more", "[core]\n\texcludesFile = ~/mine\n");
    write_file("../user/mine", "*.mine\n");
    assert_git("config core.ignoreCase true");
    assert_true(ignored("a.mine") && ignored("A.INFO"));
    assert_false(ignored("a.global"));
}

static void broken_settings_and_odd_rule_files_are_passed_over(void **state)
{
    (void)state;
    write_file("../user/.gitconfig", "[core\nexcludesfile = \"");
    write_file(".gitignore", "*.o\n");
    write_file("../rules", "*\n");
    make_link("linked/.gitignore", "../../rules");
    assert_int_equal(run_shell("mkdir pipe && mkfifo pipe/.gitignore"), 0);
    assert_true(ignored("pipe/a.o"));
    assert_false(ignored("linked/a"));
}

static void tracked_files_are_never_ignored_in_any_index_format(void **state)
{
    (void)state;
    static const char *const formats[][2] = {
        {"sha1", "update-index --index-version 2"},
        {"sha1", "update-index --skip-worktree out/kept"},
        {"sha1", "update-index --index-version 4"},
        {"sha1", "update-index --split-index"},
        {"sha256", "update-index --index-version 2"},
        {"sha256", "update-index --index-version 4 --split-index"},
    };
    write_file(".gitignore", "out*\n");
    write_file("out/kept", "");
    write_file("out/kept-too", "");
    write_file("out.txt", "");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        remove_tree(".git");
        assert_int_equal(run_shell(GIT " init -q --object-format=%s", formats[i][0]), 0);
        assert_git("add -f .");
        assert_git(formats[i][1]);
        assert_false(ignored("out/") || ignored("out.txt"));
        assert_false(ignored("out/kept") || ignored("out/kept-too"));
        assert_true(ignored("out/kep") && ignored("out/new/") && ignored("out2"));
    }
}

static void a_damaged_index_leaves_everything_tracked(void **state)
{
    (void)state;
    write_file(".gitignore", "*.o\n");
    write_file("a.o", "");
    assert_git("init -q");
    assert_git("add -f .");
    assert_git("update-index --index-version 4");
    AUTO(buffer_release) struct buffer index = read_file(".git/index");
    for (size_t size = 0; size < index.size; size++) {
        write_bytes(".git/index", (struct bytes){index.data, size});
        assert_false(ignored("a.o"));
    }
}

static void an_unreadable_index_leaves_everything_tracked(void **state)
{
    (void)state;
    write_file(".gitignore", "*.o\n");
    assert_git("init -q");
    assert_true(ignored("a.o"));
    make_link(".git/index", "index");
    assert_false(ignored("a.o"));

    remove_tree(".git/index");
    assert_git("add .");
    assert_git("update-index --split-index");
    assert_true(ignored("a.o"));
    assert_int_equal(run_shell("rm .git/sharedindex.*"), 0);
    assert_false(ignored("a.o"));
}

static void a_root_below_the_top_has_the_rules_above_it(void **state)
{
    (void)state;
    write_file(".gitignore", "*.o\n/app/out\n/apart\n");
    write_file("app/kept.o", "");
    write_file("apart/.gitignore", "*.log\n");
    assert_git("init -q");
    assert_git("add -f app");
    assert_true(ignored_in("app", "a.o") && ignored_in("app", "out"));
    assert_false(ignored_in("app", "kept.o"));
    assert_true(ignored_in("apart", "a.log"));
    assert_false(ignored_in("apart", "a.c"));
}

static void worktrees_and_inner_repositories_have_their_own_index(void **state)
{
    (void)state;
    assert_git("init -q");
    assert_git("commit -q --allow-empty -m start");
    assert_git("worktree add -q ../linked");
    write_file(".git/info/exclude", "*.o\n");
    write_file("../linked/kept.o", "");
    assert_git("-C ../linked add -f kept.o");
    assert_true(ignored("kept.o") && ignored_in("../linked", "a.o"));
    assert_false(ignored_in("../linked", "kept.o"));

    assert_git("init -q inner");
    write_file("inner/.gitignore", "*.log\n");
    assert_true(ignored("inner/a.log"));
    assert_false(ignored("inner/a.o"));
}

static void write_random_rules(struct random *random, const char *path)
{
    static const char *const starts[] = {"", "", "!", "/", "!/"};
    static const char *const names[] = {"a", "b", "*", "**", "?", "*.o", "[a-c]", "[!a]*", "\\a"};
    static const char *const ends[] = {"", "", "/", " "};
    AUTO(buffer_release) struct buffer rules = {0};
    for (size_t lines = random_below(random, 4); lines > 0; lines--) {
        buffer_append_text(&rules, random_pick(random, starts));
        while (random_one_in(random, 3))
            buffer_printf(&rules, "%s/", random_pick(random, names));
        buffer_append_text(&rules, random_pick(random, names));
        buffer_printf(&rules, "%s\n", random_pick(random, ends));
    }
    write_bytes(path, buffer_bytes(&rules));
}

static void random_rules_ignore_what_git_ignores(void **state)
{
    (void)state;
    static const char *const files[] = {"a/a/a", "a/a/x.o", "a/b", "a/x.o", "b/a",
                                        "b/b/c", "b/x.o/a", "c",   "x.o"};
    static const char *const sources[] = {".git/info/exclude", ".gitignore", "a/.gitignore"};
    assert_git("init -q");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_file(files[i], "");
    assert_git("add a/x.o");

    struct random random = random_start();
    for (size_t round = test_rounds(150, 5000); round > 0; round--) {
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            write_random_rules(&random, sources[i]);
        AUTO(buffer_release) struct buffer ours = {0};
        for (size_t i = 0; i < COUNT_OF(files); i++)
            if (ignored(files[i]))
                buffer_printf(&ours, "%s\n", files[i]);
        assert_git("ls-files -oi --exclude-standard ':!*.gitignore' >../listed");
        assert_file("../listed", buffer_text(&ours));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(rules_apply_without_a_repository_and_nothing_is_written),
        fixture_test(excludes_rank_below_the_projects_own_rules),
        fixture_test(broken_settings_and_odd_rule_files_are_passed_over),
        fixture_test(tracked_files_are_never_ignored_in_any_index_format),
        fixture_test(a_damaged_index_leaves_everything_tracked),
        fixture_test(an_unreadable_index_leaves_everything_tracked),
        fixture_test(a_root_below_the_top_has_the_rules_above_it),
        fixture_test(worktrees_and_inner_repositories_have_their_own_index),
        fixture_test(random_rules_ignore_what_git_ignores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
