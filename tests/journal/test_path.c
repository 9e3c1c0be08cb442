#include "journal/base/path.h"
#include "tests/support/test.h"

static void cleaning_drops_dots_slashes_and_the_root(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/p", ".", ""},          {"/p", "./a//b/", "a/b"},
        {"/p", "a/../b", "b"},    {"/p", "a/b/../..", ""},
        {"/p", "/p", ""},         {"/p", "//p/./a/", "a"},
        {"/p", "/x/../p/a", "a"}, {"/", "/a", "a"},
        {NULL, "...", "..."},     {NULL, "..a/b..", "..a/b.."},
    };
    struct subtx_error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *clean = NULL;
        assert_ok(path_clean(cases[i][0], cases[i][1], &clean, &err));
        assert_string_equal(clean, cases[i][2]);
    }
}

static void a_path_that_leaves_the_root_is_refused(void **state)
{
    (void)state;
    static const char *const paths[] = {"..", "../..", "../p/a", "a/../../b",
                                        "/",  "/p2/a", "/p/../q"};
    struct subtx_error err;
    char *clean = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_error(path_clean("/p", paths[i], &clean, &err), SUBTX_DENIED, "outside_project");
    assert_status(path_clean(NULL, "/p/a", &clean, &err), SUBTX_DENIED);
    assert_status(path_clean("/p", "", &clean, &err), SUBTX_INVALID);
    assert_null(clean);
}

static enum subtx_status clean_of_size(size_t size, size_t name_size)
{
    char path[SUBTX_PATH_MAX + 2] = {0};
    for (size_t i = 0; i < size; i++)
        path[i] = i % (name_size + 1) == name_size ? '/' : 'x';
    AUTO_FREE char *clean = NULL;
    struct subtx_error err;
    return path_clean(NULL, path, &clean, &err);
}

static void lengths_hold_at_their_limits_and_not_past_them(void **state)
{
    (void)state;
    assert_int_equal(clean_of_size(255, 255), SUBTX_OK);
    assert_int_equal(clean_of_size(256, 256), SUBTX_LIMIT);
    assert_int_equal(clean_of_size(SUBTX_PATH_MAX, 99), SUBTX_OK);
    assert_int_equal(clean_of_size(SUBTX_PATH_MAX + 1, 99), SUBTX_LIMIT);
}

static void only_whole_components_count(void **state)
{
    (void)state;
    assert_true(path_within("src/a", "src") && path_within("src", "src"));
    assert_true(path_within("a", "") && path_within("/a", "/"));
    assert_false(path_within("src2/a", "src") || path_within("", "src"));
    assert_true(path_in_git(".git") && path_in_git("a/.GiT/config"));
    assert_false(path_in_git(".github/x") || path_in_git("a.git/x"));
    assert_true(path_is_temporary(".subtx-tmp-1") && path_is_temporary("a/.subtx-tmp-1/b"));
    assert_false(path_is_temporary("a.subtx-tmp-1"));
}

static bool compose_alike(const char *a, const char *b)
{
    struct path_composed composed[2];
    return strcmp(path_compose(a, &composed[0]), path_compose(b, &composed[1])) == 0;
}

static void names_are_equivalent_across_composition_only(void **state)
{
    (void)state;
    assert_true(compose_alike("caf\u00e9", "cafe\u0301"));
    assert_true(compose_alike("\xff\u00e9", "\xff"
                                            "e\u0301"));
    assert_false(compose_alike("caf\u00e9", "cafe"));
    assert_false(compose_alike("\xfe", "\xff"));
    assert_false(compose_alike("\ufb01", "fi"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleaning_drops_dots_slashes_and_the_root),
        cmocka_unit_test(a_path_that_leaves_the_root_is_refused),
        cmocka_unit_test(lengths_hold_at_their_limits_and_not_past_them),
        cmocka_unit_test(only_whole_components_count),
        cmocka_unit_test(names_are_equivalent_across_composition_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
