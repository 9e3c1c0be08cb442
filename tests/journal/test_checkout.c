/* Reading git's own files: references, what is checked out, and what a commit holds. */
#include "journal/git/checkout.h"
#include "journal/git/commits.h"
#include "journal/git/committed.h"
#include "journal/git/conversions.h"
#include "journal/git/reftable.h"
#include "tests/support/git.h"
#include "tests/support/project.h"

#define AUTO_ARENA AUTO(arena_release) struct arena
#define COMMIT "commit -q --allow-empty -m any"
#define ID20 "\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11"
#define ID32 ID20 "\x22\x22\x22\x22\x22\x22\x22\x22\x22\x22\x22\x22"
#define HEX20 "1111111111111111111111111111111111111111"

/* Records of a reftable: shared bytes, size and type, the name, when, and the value. */
#define HEAD_DELETED "\0\x20HEAD\0"
#define HEAD_AT(id) "\0\x21HEAD\0" id
#define HEAD_ON_MAIN "\0\x23HEAD\0\4main"

static struct buffer table_of(const char *hash, struct bytes records)
{
    struct buffer table = {0};
    buffer_append(&table, (char[24]){'R', 'E', 'F', 'T', hash ? 2 : 1}, 24);
    buffer_append_text(&table, hash ? hash : "");
    buffer_append(&table, (char[]){'r', 0, 0, (char)(table.size + 4 + records.size + 2)}, 4);
    buffer_append(&table, records.data, records.size);
    buffer_append(&table, (char[6]){0}, 6); /* no restarts, and padding */
    return table;
}

static const char *head_in(struct arena *arena, struct buffer older, struct buffer newer)
{
    write_file("reftable/tables.list", "older\nnewer\n");
    write_bytes("reftable/older", buffer_bytes(&older));
    write_bytes("reftable/newer", buffer_bytes(&newer));
    buffer_release(&older);
    buffer_release(&newer);
    const char *value = reftable_find(arena, ".", "HEAD");
    return value ? value : "none";
}

static void the_newest_reftable_with_the_name_counts(void **state)
{
    (void)state;
    AUTO_ARENA arena = {0};
    const struct {
        const char *hash;
        struct bytes newer;
        const char *expected;
    } cases[] = {
        {NULL, LITERAL(""), "ref: main"},
        {NULL, LITERAL(HEAD_DELETED), "none"},
        {NULL, LITERAL(HEAD_AT(ID20)), HEX20},
        {"sha1", LITERAL(HEAD_AT(ID20)), HEX20},
        {"s256", LITERAL(HEAD_AT(ID32)), HEX20 "222222222222222222222222"},
        {NULL,
         LITERAL("\0\x10HE\0\2\x11"
                 "AD\0" ID20),
         HEX20},                                                     /* shares "HE" */
        {NULL, LITERAL("\5\x21HEAD\0" ID20), "none"},                /* shares more than there is */
        {NULL, LITERAL("\0\x24HEAD\0" ID20 ID20 ID20 ID20), "none"}, /* of no known type */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(head_in(&arena, table_of(cases[i].hash, LITERAL(HEAD_ON_MAIN)),
                                    table_of(cases[i].hash, cases[i].newer)),
                            cases[i].expected);
}

static void a_damaged_reftable_gives_no_older_answer(void **state)
{
    (void)state;
    AUTO_ARENA arena = {0};
    /* The magic, a block that is too long or too short, and more restarts than fit. */
    static const char damage[][2] = {{0, 'X'}, {27, 127}, {27, 28}, {56, 99}};
    for (size_t i = 0; i <= COUNT_OF(damage); i++) {
        struct buffer newer = table_of(NULL, LITERAL(HEAD_AT(ID20)));
        if (i < COUNT_OF(damage))
            newer.data[(int)damage[i][0]] = damage[i][1];
        else
            buffer_resize(&newer, 10);
        assert_string_equal(head_in(&arena, table_of(NULL, LITERAL(HEAD_ON_MAIN)), newer), "none");
    }
}

/* Whether git is elsewhere after `script`, which finds it on main with two commits. */
static bool is_elsewhere(const char *root, const char *before, const char *script)
{
    AUTO_ARENA arena = {0};
    assert_int_equal(run_shell("rm -rf .git; cp -r ../start .git; %s", before), 0);
    struct checkout then = checkout_read(&arena, root, NULL);
    assert_int_equal(run_shell("%s", script), 0);
    struct checkout now = checkout_read(&arena, root, &then);
    return checkout_is_elsewhere(&arena, &then, &now);
}

static void only_another_branch_or_commit_is_elsewhere(void **state)
{
    const char *root = ((const struct fixture *)*state)->root;
    assert_git("init -q --template= && " GIT " " COMMIT " && " GIT " " COMMIT
               " && mv .git ../start");
    const char *detach = "git checkout -q --detach";
    assert_false(is_elsewhere(root, ":", "git branch -m renamed"));
    assert_false(is_elsewhere(root, ":", "git branch -m renamed; " GIT " " COMMIT));
    assert_true(is_elsewhere(root, ":", "git branch -m new; " GIT " " COMMIT "; rm -r .git/logs"));
    assert_true(is_elsewhere(root, ":", "git checkout -qb new HEAD~; git branch -qD main"));
    assert_false(is_elsewhere(root, ":", "rm -r .git"));
    assert_true(is_elsewhere(root, detach, "git checkout -q main"));
    assert_false(is_elsewhere(root, detach, GIT " " COMMIT));
    assert_true(is_elsewhere(root, detach, GIT " " COMMIT "; rm -r .git/logs"));
    assert_true(is_elsewhere(root, detach, "git rev-parse HEAD~ >new; mv new .git/HEAD"));
    assert_true(is_elsewhere(root, detach, GIT " " COMMIT "; : >.git/logs/HEAD"));
}

static void odd_references_name_no_commit(void **state)
{
    const char *root = ((const struct fixture *)*state)->root;
    AUTO_ARENA arena = {0};
    assert_git("init -q --template=");
    write_file(".git/packed-refs", HEX20 " refs/heads/main\n");
    assert_string_equal(checkout_read(&arena, root, NULL).commit, HEX20);
    write_file(".git/refs/heads/main", "ref: refs/heads/main\n");
    assert_string_equal(checkout_read(&arena, root, NULL).commit, "");
    write_file(".git/refs/heads/main", "not hex\n");
    assert_string_equal(checkout_read(&arena, root, NULL).commit, "");
}

static void git_dir_counts_only_for_the_tree_that_it_belongs_to(void **state)
{
    const char *root = ((const struct fixture *)*state)->root;
    AUTO_ARENA arena = {0};
    assert_git("init -q --template= -b own");
    assert_git("init -q --template= -b named ../other");
    static const char *const cases[][3] = {
        {"../other/.git", NULL, "own"},       {"../other/.git", ".", "named"},
        {"../other/.git", "../other", "own"}, {"../other/.git", "../nowhere", "own"},
        {"../nowhere", ".", "own"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("GIT_DIR", cases[i][0], 1);
        if (cases[i][1])
            setenv("GIT_WORK_TREE", cases[i][1], 1);
        struct checkout checkout = checkout_read(&arena, root, NULL);
        unsetenv("GIT_DIR");
        unsetenv("GIT_WORK_TREE");
        assert_string_equal(checkout.branch + strlen("refs/heads/"), cases[i][2]);
    }
}

static struct state state_of(enum kind kind, uint32_t mode, const char *content)
{
    return (struct state){.kind = kind, .mode = mode, .content = hash_of(bytes_of(content))};
}

static void a_commit_is_excused_only_for_the_very_same_thing(void **state)
{
    struct subtx_error err;
    const char *root = ((const struct fixture *)*state)->root;
    AUTO_ARENA arena = {0};
    write_file("gone", "x");
    assert_git("init -q --template= && git add . && " GIT " " COMMIT);
    struct checkout then = checkout_read(&arena, root, NULL);
    assert_int_equal(run_shell("rm gone; printf x >tool; chmod +x tool; ln -s x link"), 0);
    assert_git("add -A && " GIT " " COMMIT);
    struct checkout now = checkout_read(&arena, root, &then);

    const struct state states[] = {state_of(KIND_ABSENT, 0, ""), state_of(KIND_FILE, 0755, "x"),
                                   state_of(KIND_LINK, 0, "x"), state_of(KIND_FILE, 0644, "x"),
                                   state_of(KIND_DIRECTORY, 0755, "")};
    static const char *const paths[] = {"gone", "tool", "link"};
    AUTO(commits_close_pointer) struct commits *commits = NULL;
    assert_ok(commits_open(&then, &now, &commits, &err));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        for (size_t j = 0; j < COUNT_OF(states); j++)
            assert_int_equal(commits_changed(commits, paths[i], &states[j]), i != j);
    assert_false(commits_changed(commits, "never", NULL));

    /* In doubt, it has changed. */
    for (int side = 0; side < 2; side++) {
        struct checkout sides[] = {then, now};
        sides[side].commit = side ? HEX20 : "no id";
        AUTO(commits_close_pointer) struct commits *pruned = NULL;
        assert_ok(commits_open(&sides[0], &sides[1], &pruned, &err));
        assert_false(commits_are_readable(pruned));
        assert_true(commits_changed(pruned, "never", NULL));
    }
}

static void only_files_that_git_has_count_as_committed(void **state)
{
    struct subtx_error err;
    const char *root = ((const struct fixture *)*state)->root;
    AUTO_ARENA arena = {0};
    write_file("d/fetched", "1");
    write_file("absent", "2");
    assert_git(
        "init -q --template= && git add . && git update-index --add --cacheinfo 160000," HEX20
        ",module && " GIT " " COMMIT " && git config extensions.partialClone origin && "
        "rm .git/objects/$(git rev-parse HEAD:absent | sed 's,..,&/,')");
    struct checkout checkout = checkout_read(&arena, root, NULL);
    struct repository_settings settings;
    assert_ok(repository_read_settings(&checkout.repository, &arena, &settings, &err));
    struct objects *objects = objects_open(".git/objects");
    struct committed *committed = committed_open(&checkout, &settings, objects);
    struct object_id id;
    static const char *const paths[] = {"d/fetched", "absent", "d", "module", "module/x", "new"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_int_equal(committed_find(committed, paths[i], &id), i == 0);
    committed_close(committed);

    static const char *const bad_commits[] = {"", HEX20, "no id"};
    for (size_t i = 0; i < COUNT_OF(bad_commits); i++) {
        checkout.commit = bad_commits[i];
        assert_null(committed_open(&checkout, &settings, objects));
    }
    objects_close(objects);
}

static void attributes_err_towards_a_conversion(void **state)
{
    (void)state;
    static const struct {
        const char *attributes;
        bool converts;
    } cases[] = {
        {"\n# a.txt text\n!a.txt text\n*.c text\n", false},
        {"a.txt diff\n", false},
        {"A.TXT text\n", true},
        {"\"quoted name\" text\n", true},
        {"[attr]macro text\n", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA arena = {0};
        struct conversions conversions = {0};
        conversions_add(&conversions, &arena, bytes_of(cases[i].attributes));
        assert_int_equal(conversions_may_apply(&conversions, "a.txt"), cases[i].converts);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_newest_reftable_with_the_name_counts),
        fixture_test(a_damaged_reftable_gives_no_older_answer),
        fixture_test(only_another_branch_or_commit_is_elsewhere),
        fixture_test(odd_references_name_no_commit),
        fixture_test(git_dir_counts_only_for_the_tree_that_it_belongs_to),
        fixture_test(a_commit_is_excused_only_for_the_very_same_thing),
        fixture_test(only_files_that_git_has_count_as_committed),
        cmocka_unit_test(attributes_err_towards_a_conversion),
    };
    fixture_prefer_memory();
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
