/* Each patch is judged by whether the real `git apply` turns the old tree into the new one. */
#include "journal/history/patch.h"
#include "tests/support/test.h"

#include <sys/stat.h>

enum {
    PLAIN = S_IFREG | 0644,
    PROGRAM = S_IFREG | 0755,
    LINK = S_IFLNK | 0777,
};

struct change {
    struct patch_side before;
    struct patch_side after;
};

static void place(const char *tree, const struct patch_side *side)
{
    make_folder(tree);
    if (!side->path)
        return;
    AUTO_FREE char *path = text_format("%s/%s", tree, side->path);
    if (S_ISLNK(side->mode)) {
        make_link(path, side->content.data);
    } else {
        write_bytes(path, side->content);
        assert_system(chmod(path, side->mode & 0777) == 0);
    }
}

static void assert_git_applies(const struct change *changes, size_t count)
{
    struct subtx_error err;
    AUTO(buffer_release) struct buffer patch = {0};
    for (size_t i = 0; i < count; i++) {
        place("old", &changes[i].before);
        place("new", &changes[i].after);
        assert_ok(patch_append(&patch, NAMING_SHA1, &changes[i].before, &changes[i].after, &err));
    }
    write_bytes("patch", buffer_bytes(&patch));
    if (run_shell("cd old && GIT_DIR=/dev/null git apply --whitespace=nowarn ../patch") != 0)
        fail_test("git refused:\n%s", buffer_text(&patch));
    AUTO(snapshot_release) struct snapshot expected = snapshot_take("new");
    assert_tree("old", &expected);
    remove_tree("old");
    remove_tree("new");
}

/* Every pair of contents and modes: created, deleted, changed in place and renamed. */
static void git_applies_every_kind_of_change(void **state)
{
    (void)state;
    const struct patch_side kinds[] = {
        {"", PLAIN, LITERAL("")},
        {"", PLAIN, LITERAL("a\nb\n")},
        {"", PROGRAM, LITERAL("a\nb\n")},
        {"", PROGRAM, LITERAL("a\r\n\x99\nb")},
        {"", PLAIN, LITERAL("\0\1\2")},
        {"", PROGRAM, LITERAL("\xff\xfe\0\n")},
        {"", LINK, LITERAL("target")},
        {"", LINK, LITERAL("other/target")},
        {"", PLAIN, LITERAL("-- a/x\n@@ \n")},
        {0},
    };
    AUTO(arena_release) struct arena arena = {0};
    struct change changes[2 * COUNT_OF(kinds) * COUNT_OF(kinds)];
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct change *change = &changes[i];
        change->before = kinds[i / 2 % COUNT_OF(kinds)];
        change->after = kinds[i / 2 / COUNT_OF(kinds)];
        if (change->before.path)
            change->before.path = arena_format(&arena, "%zu", i);
        if (change->after.path)
            change->after.path = arena_format(&arena, i % 2 ? "moved/%zu" : "%zu", i);
    }
    assert_git_applies(changes, COUNT_OF(changes));
}

static void git_reads_odd_names(void **state)
{
    (void)state;
    static const char *const names[] = {"a b",       " a ",  "a b/a b", "t\tn\nr\r", "\"q\\",
                                        "caf\u00e9", "\xff", "x b/x",   "-",         "dev/null"};
    const struct bytes text = LITERAL("text\n");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = names[i];
        const char *next = names[(i + 1) % COUNT_OF(names)];
        const struct change changes[] = {
            {{0}, {name, PLAIN, text}},
            {{0}, {name, PLAIN, LITERAL("")}},
            {{name, PLAIN, LITERAL("\0")}, {0}},
            {{name, PLAIN, text}, {name, PROGRAM, text}},
            {{name, PLAIN, text}, {name, PLAIN, LITERAL("new\n")}},
            {{name, PLAIN, text}, {next, PLAIN, text}},
            {{name, PLAIN, text}, {next, PLAIN, LITERAL("new\n")}},
        };
        for (size_t j = 0; j < COUNT_OF(changes); j++)
            assert_git_applies(&changes[j], 1);
    }
}

static void git_applies_small_edits_to_large_random_files(void **state)
{
    (void)state;
    struct random random = random_start();
    static char before[100000];
    static char after[sizeof before];
    for (size_t round = test_rounds(6, 200); round > 0; round--) {
        random_fill(&random, before, sizeof before);
        for (size_t i = 0; round % 2 && i < sizeof before; i++)
            before[i] = "ab \r\n\xe9\\+"[(unsigned char)before[i] % 8];
        memcpy(after, before, sizeof after);
        for (int edits = 0; edits < 20; edits++)
            after[random_below(&random, sizeof after)] = 'x';
        const struct change change = {
            {"file", PLAIN, {before, sizeof before}},
            {"file", PLAIN, {after, sizeof after - 1 - random_below(&random, 100)}}};
        assert_git_applies(&change, 1);
    }
}

static void a_pure_rename_needs_no_content_and_no_change_gives_no_text(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(buffer_release) struct buffer patch = {0};
    const struct patch_side a = {.path = "a", .mode = PLAIN};
    const struct patch_side private_a = {.path = "a", .mode = S_IFREG | 0600};
    const struct patch_side b = {.path = "b", .mode = PLAIN};
    assert_ok(patch_append(&patch, NAMING_SHA1, &a, &private_a, &err));
    assert_int_equal(patch.size, 0);
    assert_ok(patch_append(&patch, NAMING_SHA1, &a, &b, &err));
    write_file("a", "kept\n");
    write_bytes("patch", buffer_bytes(&patch));
    assert_int_equal(run_shell("GIT_DIR=/dev/null git apply patch"), 0);
    assert_absent("a");
    assert_file("b", "kept\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(git_applies_every_kind_of_change),
        fixture_test(git_reads_odd_names),
        fixture_test(git_applies_small_edits_to_large_random_files),
        fixture_test(a_pure_rename_needs_no_content_and_no_change_gives_no_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
