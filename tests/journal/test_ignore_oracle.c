/* The ignore rules and the index reader are our own code, so git itself judges them here. */
#include "journal/git/git.h"
#include "tests/support/git.h"

#include <locale.h>

/* Those of `files` that are ignored, each followed by a NUL. */
static struct buffer ignored_among(const char *const *files, size_t count)
{
    struct subtx_error err;
    AUTO_FREE char *root = realpath(".", NULL);
    AUTO(ignore_close_pointer) struct ignore *ignore = NULL;
    assert_ok(ignore_open(root, &ignore, &err));
    struct buffer listed = {0};
    for (size_t i = 0; i < count; i++) {
        bool ignored = false;
        assert_ok(ignore_check(ignore, files[i], IGNORE_FILE, &ignored, &err));
        if (ignored)
            buffer_append(&listed, files[i], strlen(files[i]) + 1);
    }
    return listed;
}

static void assert_as_git(const char *const *files, size_t count, const char *about)
{
    AUTO(buffer_release) struct buffer asked = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&asked, files[i], strlen(files[i]) + 1);
    AUTO_FREE char *scratch = text_format("%s/asked", getenv("HOME"));
    write_bytes(scratch, buffer_bytes(&asked));
    assert_in_range(run_shell("git check-ignore -z --stdin <~/asked >~/answer"), 0, 1);

    AUTO_FREE char *answer = text_format("%s/answer", getenv("HOME"));
    AUTO(buffer_release) struct buffer theirs = read_file(answer);
    AUTO(buffer_release) struct buffer ours = ignored_among(files, count);
    if (!bytes_equal(buffer_bytes(&ours), buffer_bytes(&theirs)))
        print_error("with %s\n", about);
    assert_bytes(buffer_bytes(&ours), buffer_bytes(&theirs));
}

static const char *const odd_files[] = {
    "a",  "A",     "b",       "ab",       "aB",    "a b",   "a ",     "1",          "-",   "]",
    "[",  "[a",    "a]",      "[a]",      "!",     "^",     "#",      "\\",         "a\\", "*",
    "?",  ".a",    "=",       "\xc3\xa9", "\xff",  "\t",    "d/a",    "d/b",        "d/[", "D/a",
    "da", "d/d/a", "d/d/d/b", "d]/a",     "[d/a]", "d\\/a", "d/ab/a", "d/\xc3\x89",
};

static void assert_rule_as_git(const char *rules)
{
    write_file(".gitignore", rules);
    assert_as_git(odd_files, COUNT_OF(odd_files), rules);
}

static void make_odd_files(void)
{
    assert_git("init -q");
    for (size_t i = 0; i < COUNT_OF(odd_files); i++)
        write_file(odd_files[i], "");
}

static void odd_rules_mean_what_they_do_to_git(void **state)
{
    (void)state;
    static const char *const rules[] = {
        "[",       "[a",      "*[",      "[]",      "[]]",         "[!]]",        "[^a]",
        "[a-]",    "[b-a]",   "[\\]]",   "[a-\\b]", "[[:digit:]]", "[[:upper:]]", "[![:no:]]",
        "[[.a.]]", "[[=a=]]", "[[:a]",   "[A]",     "[A-B]",       "\\A",         "a\\",
        "[d/a]",   "[a/]",    "d\\/a",   "d[/]a",   "d/***/a",     "***/a",       "d/***",
        "**\\/a",  "d//a",    "//a",     "/",       "!",           "?",           "??",
        "d/**/",   "**/**/a", "d/**/**", "*/",      "a\\ ",        "\t",          "[[:space:]]",
        "[a-",     "[a-\\",   "[\\",     "[[:]",    "d/**\\/a",    "*/**\\/b",    "*?a",
        "d?a",
    };
    make_odd_files();
    for (size_t i = 0; i < 2 * COUNT_OF(rules); i++) {
        if (i == COUNT_OF(rules))
            assert_git("config core.ignoreCase true");
        assert_rule_as_git(rules[i % COUNT_OF(rules)]);
    }
}

#define LONG "0123456789012345678901234567890123456789012345678901234567890123456789"

static void rules_that_share_a_long_start_or_end_stay_apart(void **state)
{
    (void)state;
    static const char *const files[] = {LONG,     LONG "a", LONG "b",      LONG "c",
                                        "a" LONG, "b" LONG, "d/" LONG "a", "d/a" LONG};
    assert_git("init -q");
    write_file(".gitignore", LONG "a\n" LONG "b*\n*" LONG "\n!*b" LONG "\n!/d/" LONG "?\n");
    assert_as_git(files, COUNT_OF(files), "long rules");
}

static void classes_hold_the_bytes_that_they_do_for_git(void **state)
{
    (void)state;
    static const char *const classes[] = {"alnum", "alpha", "blank", "cntrl", "digit", "graph",
                                          "lower", "print", "punct", "space", "upper", "xdigit"};
    char names[255][3];
    const char *files[COUNT_OF(names)];
    size_t count = 0;
    for (int byte = 1; byte <= 255; byte++) {
        snprintf(names[count], sizeof names[count], "x%c", byte);
        files[count] = names[count];
        count += byte != '/';
    }
    assert_git("init -q");
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        AUTO_FREE char *rule = text_format("x[[:%s:]]", classes[i]);
        write_file(".gitignore", rule);
        assert_as_git(files, count, rule);
    }
}

static void the_callers_locale_changes_no_rule(void **state)
{
    (void)state;
    make_odd_files();
    assert_git("config core.ignoreCase true");
    if (!setlocale(LC_ALL, "C.UTF-8"))
        skip();
    assert_rule_as_git("?");
    assert_rule_as_git("[[:alpha:]]");
    assert_rule_as_git("\xc3\xa9");
    assert_non_null(setlocale(LC_ALL, "C"));
}

static void append_random_rule(struct random *random, struct buffer *rules)
{
    static const char *const pieces[] = {
        "a",  "a", "b", "d", "d/", "A",         "B",         "*",        "*", "**",
        "?",  "/", "/", "[", "[",  "]",         "]",         "!",        "^", "-",
        "\\", " ", "#", ".", ":",  "[:alpha:]", "[:upper:]", "\xc3\xa9",
    };
    AUTO(buffer_release) struct buffer rule = {0};
    for (size_t left = 1 + random_below(random, 6); left > 0; left--)
        buffer_append_text(&rule, random_pick(random, pieces));
    /* Versions of git differ on two stars that follow a literal start other than a folder. */
    const char *text = buffer_text(&rule);
    size_t literal = strcspn(text, "*?[\\");
    if (literal == 0 || text[literal - 1] == '/' || strncmp(text + literal, "**", 2) != 0)
        buffer_printf(rules, "%s%s\n", random_one_in(random, 5) ? "!" : "", text);
}

static void random_odd_rules_mean_what_they_do_to_git(void **state)
{
    (void)state;
    make_odd_files();
    struct random random = random_start();
    size_t rounds = test_rounds(100, 10000);
    for (size_t round = 0; round < rounds; round++) {
        if (round == rounds / 2)
            assert_git("config core.ignoreCase true");
        AUTO(buffer_release) struct buffer rules = {0};
        for (size_t lines = 1 + random_below(&random, 6); lines > 0; lines--)
            append_random_rule(&random, &rules);
        assert_rule_as_git(buffer_text(&rules));
    }
}

/* Names share starts, and some are longer than the 4095 bytes that an entry's flags can state. */
static void stage_random_names(struct random *random)
{
    static const char *const folders[] = {"", "a/", "a-b/", "a/a/", "a0/", "\xc3\xa9/", "a\n/"};
    static const int widths[] = {1, 1, 2, 3, 7, 130, 4090, 4095, 17000};
    AUTO(buffer_release) struct buffer entries = {0};
    assert_git("hash-object -w --stdin </dev/null | tr -d '\\n' >../blob");
    AUTO(buffer_release) struct buffer blob = read_file("../blob");
    for (size_t left = random_below(random, 30); left > 0; left--) {
        buffer_printf(&entries, "100644 %s %zu\t%s%0*zu", buffer_text(&blob),
                      random_one_in(random, 4) ? 1 + random_below(random, 3) : 0,
                      random_pick(random, folders), random_pick(random, widths),
                      random_below(random, 4));
        buffer_append_byte(&entries, '\0');
    }
    write_bytes("../entries", buffer_bytes(&entries));
    assert_git("update-index -z --index-info <../entries");
}

static void assert_names_as_git(void)
{
    AUTO(arena_release) struct arena arena = {0};
    struct git_names names = git_names_read(&arena, ".git");
    assert_false(names.unknown);
    AUTO(buffer_release) struct buffer ours = {0};
    for (size_t i = 0; i < names.paths.count; i++) {
        const char *name = names.paths.items[i];
        assert_true(git_names_include(&names, name));
        if (i == 0 || strcmp(name, names.paths.items[i - 1]) != 0)
            buffer_append(&ours, name, strlen(name) + 1);
    }
    assert_git("ls-files -z | uniq -z >../listed");
    assert_file_bytes("../listed", buffer_bytes(&ours));
}

static void random_indexes_list_what_git_lists(void **state)
{
    (void)state;
    static const char *const reshapings[] = {
        "update-index --index-version 2",
        "update-index --index-version 4",
        "add --intent-to-add intended", /* needs version 3 or later */
        "update-index --split-index",
        "update-index --no-split-index",
        "update-index --untracked-cache",
        "config index.threads 3", /* blocks of entries, each of which starts its names afresh */
    };
    write_file("intended", "");
    struct random random = random_start();
    for (size_t round = test_rounds(4, 150); round > 0; round--) {
        remove_tree(".git");
        assert_git(round % 2 ? "init -q" : "init -q --object-format=sha256");
        for (size_t left = 6; left > 0; left--) {
            assert_git(random_pick(&random, reshapings));
            stage_random_names(&random);
            assert_names_as_git();
        }
    }
}

static void a_sparse_index_hides_no_tracked_file(void **state)
{
    (void)state;
    static const char *const files[] = {"in/kept.o",       "in/new.o",    "out/kept.o",
                                        "out/deep/kept.o", "outer/new.o", "new.o"};
    write_file(".gitignore", "*.o\n");
    write_file("in/kept.o", "");
    write_file("out/kept.o", "");
    write_file("out/deep/kept.o", "");
    assert_git("init -q");
    assert_git("add -f .");
    assert_git("commit -q -m start");
    assert_git("sparse-checkout set --cone --sparse-index in");
    assert_git("ls-files --sparse | grep -qx out/");
    assert_as_git(files, COUNT_OF(files), "a sparse index");
}

static void settings_rank_as_they_do_for_git(void **state)
{
    const struct fixture *fixture = *state;
    static const char *const files[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    static const char *const settings[] = {
        "config --system core.excludesFile ~/1",
        "config --file ~/.config/git/config core.excludesFile '~/2'",
        "config --file ~/.gitconfig core.excludesFile ../user/3",
        "config core.excludesFile ~/4",
        "config --file \"$(git rev-parse --git-dir)/config.worktree\" core.excludesFile ~/5",
        "config extensions.worktreeConfig true",
        "config --worktree include.path ~/included",
        "config --worktree --add core.excludesFile ''",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = text_format("%s/%s", fixture->user, files[i]);
        write_file(path, files[i]);
    }
    write_file("../user/.config/git/ignore", "0");
    write_file("../user/included", "[core]\nexcludesFile = ~/6\n");
    AUTO_FREE char *system = text_format("%s/system", fixture->user);
    assert_system(setenv("GIT_CONFIG_SYSTEM", system, 1) == 0);
    assert_system(setenv("GIT_CONFIG_NOSYSTEM", "0", 1) == 0);
    assert_git("init -q");
    assert_git("commit -q --allow-empty -m start");
    assert_git("worktree add -q ../linked");
    assert_system(chdir("../linked") == 0);

    assert_as_git(files, COUNT_OF(files), "no setting");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        assert_git(settings[i]);
        assert_as_git(files, COUNT_OF(files), settings[i]);
    }

    assert_system(chdir(fixture->root) == 0);
    assert_git("config --unset core.excludesFile");
    AUTO_FREE char *global = text_format("%s/included", fixture->user);
    assert_system(setenv("GIT_CONFIG_GLOBAL", global, 1) == 0);
    assert_as_git(files, COUNT_OF(files), "GIT_CONFIG_GLOBAL");
}

static void a_submodule_has_its_own_rules_even_in_an_ignored_folder(void **state)
{
    (void)state;
    write_file("../library/.gitignore", "*.log\n");
    write_file("../library/kept.log", "");
    assert_git("-C ../library init -q");
    assert_git("-C ../library add -f .");
    assert_git("-C ../library commit -q -m start");
    write_file(".gitignore", "*.o\nvendor/\n");
    assert_git("init -q");
    assert_git("-c protocol.file.allow=always submodule -q add -f ../library vendor/library");
    write_file(".git/modules/vendor/library/info/exclude", "*.info\n");

    static const char *const from_top[] = {"vendor/library/a.o", "vendor/library/a.log",
                                           "vendor/library/kept.log", "vendor/library/a.info",
                                           "vendor/other"};
    AUTO(buffer_release) struct buffer ours = ignored_among(from_top, COUNT_OF(from_top));
    assert_bytes(buffer_bytes(&ours),
                 LITERAL("vendor/library/a.log\0vendor/library/a.info\0vendor/other\0"));
    static const char *const inside[] = {"a.o", "a.log", "kept.log", "a.info"};
    assert_system(chdir("vendor/library") == 0);
    assert_as_git(inside, COUNT_OF(inside), "a submodule");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(odd_rules_mean_what_they_do_to_git),
        fixture_test(rules_that_share_a_long_start_or_end_stay_apart),
        fixture_test(classes_hold_the_bytes_that_they_do_for_git),
        fixture_test(the_callers_locale_changes_no_rule),
        fixture_test(random_odd_rules_mean_what_they_do_to_git),
        fixture_test(random_indexes_list_what_git_lists),
        fixture_test(a_sparse_index_hides_no_tracked_file),
        fixture_test(settings_rank_as_they_do_for_git),
        fixture_test(a_submodule_has_its_own_rules_even_in_an_ignored_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
