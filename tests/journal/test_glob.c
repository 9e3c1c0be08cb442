#include "journal/base/glob.h"
#include "journal/base/match.h"
#include "tests/support/test.h"

static bool ask(bool (*question)(const struct glob *, const char *), const char *pattern,
                const char *path)
{
    AUTO(arena_release) struct arena arena = {0};
    struct glob glob = {0};
    struct subtx_error err;
    assert_ok(glob_compile(&arena, pattern, &glob, &err));
    return question(&glob, path);
}

static void each_pattern_tells_its_paths_apart(void **state)
{
    (void)state;
    static const struct {
        const char *pattern, *matching, *other;
    } cases[] = {
        {"*.c", ".hidden.c", "src/a.c"},
        {"a?c", "a\u00e9c", "a/c"},
        {"a?c", "ae\u0301c", "ac"},
        {"?", "\xff", "\xff\xff"},
        {"*??", "\u00e9\u00e9", "\u20ac"},
        {"src/**", "src/a/b", "src"},
        {"**/*.c", "a.c", "a.h"},
        {"a/**/b", "a/b", "a/xb"},
        {"a/**/b/c", "a/b/b/c", "a/b/c/d"},
        {"a**b", "axb", "a/b"},
        {"*.{c,h{,pp}}", "a.hpp", "a.cpp"},
        {"{src/a,b}/*", "src/a/x", "src/b/x"},
        {"{{name}}/*", "{{name}}/x", "name/x"},
        {"{a\\,b,c}", "a,b", "a"},
        {"app/[id]/*", "app/[id]/page", "app/i/page"},
        {"\\*\\\\", "*\\", "a\\"},
        {"./a//*/", "a/b", "a/b/c"},
        {"x/../*.c", "a.c", "x/a.c"},
        {"cafe\u0301*", "caf\u00e9s", "cafes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!ask(glob_match, cases[i].pattern, cases[i].matching) ||
            ask(glob_match, cases[i].pattern, cases[i].other))
            fail_test("%s is wrong about its paths", cases[i].pattern);
}

static void a_walk_can_ask_about_folders(void **state)
{
    (void)state;
    assert_true(ask(glob_covers, "*/secret", "a/secret/key"));
    assert_false(ask(glob_covers, "*/secret", "a"));
    assert_true(ask(glob_reaches_under, "src/*/a.c", "src/x"));
    assert_true(ask(glob_reaches_under, "src/**", "src/x/y"));
    assert_true(ask(glob_reaches_under, "*.c", ""));
    assert_false(ask(glob_reaches_under, "src/*", "src/x"));
    assert_false(ask(glob_reaches_under, "src/**", "docs"));
}

static void bad_patterns_are_refused(void **state)
{
    (void)state;
    static const char *const malformed[] = {"", "a\\", "{a,b", "{a,}", "*/../x"};
    static const char *const outside[] = {"../*", "/etc/*", "{a,..}/x", "\\.\\./x", ".{.,a}"};
    AUTO(arena_release) struct arena arena = {0};
    struct glob glob = {0};
    struct subtx_error err;
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_error(glob_compile(&arena, malformed[i], &glob, &err), SUBTX_INVALID, "bad_pattern");
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_status(glob_compile(&arena, outside[i], &glob, &err), SUBTX_DENIED);

#define FOUR "{a,b,c,d}"
    assert_ok(glob_compile(&arena, FOUR FOUR FOUR FOUR FOUR, &glob, &err));
    assert_status(glob_compile(&arena, "{x," FOUR FOUR FOUR FOUR FOUR "}", &glob, &err),
                  SUBTX_LIMIT);
}

static void many_stars_do_not_take_for_ever(void **state)
{
    (void)state;
    static const char *const units[][2] = {{"*a", "aaaa"}, {"**/a/", "a/a/a/a/"}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        AUTO(buffer_release) struct buffer pattern = {0};
        AUTO(buffer_release) struct buffer path = {0};
        for (int n = 0; n < 60; n++) {
            buffer_append_text(&pattern, units[i][0]);
            buffer_append_text(&path, units[i][1]);
        }
        buffer_append_byte(&pattern, 'b');
        buffer_append_byte(&path, 'c');
        assert_false(ask(glob_match, pattern.data, path.data));
    }
}

static void an_escaped_path_matches_itself(void **state)
{
    (void)state;
    const char *path = "a*/{b,c}/?\\/**";
    AUTO(buffer_release) struct buffer pattern = {0};
    glob_escape(&pattern, path);
    assert_true(ask(glob_match, pattern.data, path));
    assert_false(ask(glob_match, pattern.data, "ax/b/y\\/z"));
}

/* The definition, by trying every way. */
static bool slow_match(const char *pattern, const char *path, bool at_start)
{
    if (at_start && strcmp(pattern, "**") == 0)
        return *path;
    if (at_start && strncmp(pattern, "**/", 3) == 0) {
        const char *slash = strchr(path, '/');
        return slow_match(pattern + 3, path, true) ||
               (slash && slow_match(pattern, slash + 1, true));
    }
    bool in_name = *path && *path != '/';
    if (*pattern == '*')
        return slow_match(pattern + 1, path, false) ||
               (in_name && slow_match(pattern, path + 1, false));
    if (!*pattern)
        return !*path;
    return (*pattern == '?' ? in_name : *pattern == *path) &&
           slow_match(pattern + 1, path + 1, *path == '/');
}

static struct buffer random_path(struct random *random, size_t kinds)
{
    static const char *const names[] = {"a", "b", "ab", "aab", "*", "**", "?", "a*", "*b", "*a?"};
    struct buffer path = {0};
    for (size_t left = 1 + random_below(random, 4); left > 0; left--)
        buffer_printf(&path, "%s%s", names[random_below(random, kinds)], left > 1 ? "/" : "");
    assert_non_null(path.data);
    return path;
}

static void matching_and_containment_agree_with_the_definition(void **state)
{
    (void)state;
    struct random random = random_start();
    for (size_t round = test_rounds(50000, 2000000); round > 0; round--) {
        AUTO(buffer_release) struct buffer outer = random_path(&random, 10);
        AUTO(buffer_release) struct buffer inner = random_path(&random, 10);
        AUTO(buffer_release) struct buffer path = random_path(&random, 4);
        bool expected = slow_match(outer.data, path.data, true);
        if (ask(glob_match, outer.data, path.data) != expected)
            fail_test("%s is wrong about %s", outer.data, path.data);
        if (!expected && slow_match(inner.data, path.data, true) &&
            match_contains(outer.data, inner.data, MATCH_WHOLE))
            fail_test("%s does not contain %s: see %s", outer.data, inner.data, path.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pattern_tells_its_paths_apart),
        cmocka_unit_test(a_walk_can_ask_about_folders),
        cmocka_unit_test(bad_patterns_are_refused),
        cmocka_unit_test(many_stars_do_not_take_for_ever),
        cmocka_unit_test(an_escaped_path_matches_itself),
        cmocka_unit_test(matching_and_containment_agree_with_the_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
