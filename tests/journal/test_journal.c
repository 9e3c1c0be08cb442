/* Opening a journal, and where its store goes. */
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

static enum subtx_status try_open(struct subtx_journal_options options, struct subtx_error *err)
{
    AUTO_JOURNAL journal = NULL;
    options.size = sizeof options;
    return subtx_journal_open(&options, &journal, err);
}

/* `expected` is relative to the fixture's base. */
static void assert_store_under(const struct fixture *fixture, const char *home,
                               const char *expected)
{
    struct subtx_error err;
    AUTO_JOURNAL journal = NULL;
    struct subtx_journal_options options = {.size = sizeof options, .root = ".", .home = home};
    assert_ok(subtx_journal_open(&options, &journal, &err));
    AUTO_FREE char *start = text_format("%s/%s/project-", fixture->base, expected);
    assert_contains(subtx_journal_store(journal), start);
}

static void the_home_is_the_option_or_else_the_first_usable_variable(void **state)
{
    const struct fixture *fixture = *state;
    struct subtx_error err;
    AUTO_FREE char *xdg = text_format("%s/xdg", fixture->base);
    assert_system(setenv("XDG_STATE_HOME", xdg, 1) == 0);
    assert_store_under(fixture, "../given", "given");
    assert_store_under(fixture, NULL, "state");
    assert_system(setenv("SUBTX_HOME", "", 1) == 0);
    assert_store_under(fixture, NULL, "xdg/subtx");
    assert_system(setenv("XDG_STATE_HOME", "relative", 1) == 0);
    assert_store_under(fixture, NULL, "user/.local/state/subtx");

    assert_system(unsetenv("XDG_STATE_HOME") == 0 && setenv("HOME", "", 1) == 0);
    assert_error(try_open((struct subtx_journal_options){.root = "."}, &err), SUBTX_INVALID,
                 "no_home");
    assert_system(unsetenv("HOME") == 0);
    AUTO(arena_release) struct arena arena = {0};
    assert_error(journal_survey(NULL, &arena, &(struct list){0}, &err), SUBTX_INVALID, "no_home");
}

static void a_home_that_does_not_exist_yet_is_judged_by_where_it_would_be(void **state)
{
    const struct fixture *fixture = *state;
    make_link("../into", "project");
    write_file("../file", "");
    assert_store_under(fixture, "../new/./deep//", "new/deep");

    static const char *const refusals[][2] = {
        {"inside", "store_in_project"},
        {"../into/missing/deep", "store_in_project"},
        {"../missing/../project/x", "io"},
        {"../file/below", "io"},
    };
    struct subtx_error err;
    AUTO(snapshot_release) struct snapshot before = snapshot_take("..");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct subtx_journal_options options = {.root = ".", .home = refusals[i][0]};
        assert_int_not_equal(try_open(options, &err), SUBTX_OK);
        assert_string_equal(err.code, refusals[i][1]);
    }
    assert_error(try_open((struct subtx_journal_options){.root = "/"}, &err), SUBTX_INVALID,
                 "store_in_project");
    assert_tree("..", &before);
}

static void bad_options_make_no_store(void **state)
{
    const struct fixture *fixture = *state;
    write_file("file", "");
    make_link("loop", "loop");
    static const struct {
        struct subtx_journal_options options;
        enum subtx_status status;
        const char *code;
    } refusals[] = {
        {{.root = NULL}, SUBTX_INVALID, "invalid_argument"},
        {{.root = ".", .flags = 1 << 9}, SUBTX_INVALID, "invalid_argument"},
        {{.root = "missing"}, SUBTX_INVALID, "no_project"},
        {{.root = "file"}, SUBTX_INVALID, "no_project"},
        {{.root = "loop"}, SUBTX_IO, "io"},
        {{.root = ".", .flags = SUBTX_JOURNAL_EXISTING}, SUBTX_NOT_FOUND, "no_store"},
    };
    struct subtx_error err;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        assert_error(try_open(refusals[i].options, &err), refusals[i].status, refusals[i].code);
    assert_absent(fixture->home);
}

static char *make_store(const char *root)
{
    struct subtx_error err;
    AUTO_JOURNAL journal = NULL;
    make_folder(root);
    struct subtx_journal_options options = {.size = sizeof options, .root = root};
    assert_ok(subtx_journal_open(&options, &journal, &err));
    return text_format("%s", subtx_journal_store(journal));
}

static void a_store_that_others_can_read_is_made_private(void **state)
{
    (void)state;
    AUTO_FREE char *store = make_store(".");
    assert_system(chmod(store, 0755) == 0);
    free(make_store("."));
    struct stat info;
    assert_system(stat(store, &info) == 0);
    assert_int_equal(info.st_mode & 0777, 0700);
}

static void a_survey_names_broken_stores_and_passes_over_what_is_none(void **state)
{
    const struct fixture *fixture = *state;
    project_crash("job", "write a new");
    AUTO_FREE char *broken = make_store("../zebra");
    AUTO_FREE char *data = text_format("%s/data.mdb", broken);
    write_file(data, "not a database");
    write_file("../state/file-0123456789abcdef", "");
    make_folder("../state/empty-0123456789abcdef");
    make_folder("../state/odd-0123456789abcdeX");
    make_folder("../state/short-0123");
    make_folder("../state/plain");

    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    struct list projects = {0};
    assert_ok(journal_survey(NULL, &arena, &projects, &err));
    assert_int_equal(projects.count, 2);
    const struct project_status *sound = projects.items[0];
    const struct project_status *damaged = projects.items[1];
    assert_string_equal(sound->root, fixture->root);
    assert_int_equal(sound->active.count, 1);
    assert_null(sound->problem);
    assert_contains(damaged->problem->message, "is damaged");

    assert_ok(journal_survey("../missing", &arena, &projects, &err));
    assert_int_equal(projects.count, 2);
    assert_error(journal_survey(data, &arena, &projects, &err), SUBTX_IO, "io");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_home_is_the_option_or_else_the_first_usable_variable),
        fixture_test(a_home_that_does_not_exist_yet_is_judged_by_where_it_would_be),
        fixture_test(bad_options_make_no_store),
        fixture_test(a_store_that_others_can_read_is_made_private),
        fixture_test(a_survey_names_broken_stores_and_passes_over_what_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
