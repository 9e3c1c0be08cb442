/*
 * A path and two patterns, one to a line: a clean path cannot leave the project, the ways of
 * matching agree with one another, and a scope that passes as narrower allows nothing more.
 */
#include "fuzz/support/fuzz.h"

#include "engine/text/name.h"
#include "journal/base/glob.h"
#include "journal/base/path.h"
#include "journal/base/utf8.h"
#include "journal/scope/scope.h"

static void check_clean(const char *path, struct arena *arena)
{
    struct subtx_error err;
    const char *framed = arena_format(arena, "/%s/", path);
    assert_true(!strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../"));
    AUTO_FREE char *again = NULL;
    assert_ok(path_clean(NULL, path, &again, &err));
    assert_string_equal(again, path);

    AUTO(buffer_release) struct buffer pattern = {0};
    struct glob glob;
    glob_escape(&pattern, path);
    enum subtx_status status = glob_compile(arena, buffer_text(&pattern), &glob, &err);
    assert_true(status == SUBTX_LIMIT || (status == SUBTX_OK && glob_match(&glob, path)));
}

static bool check_glob(const char *pattern, const char *path, struct arena *arena)
{
    struct subtx_error err;
    struct glob glob;
    if (glob_compile(arena, pattern, &glob, &err) != SUBTX_OK)
        return false;
    bool matches = glob_match(&glob, path);
    bool covered = matches || glob_match(&glob, "");
    for (struct bytes above = bytes_of(path); (above = path_parent(above)).size > 0;) {
        const char *folder = arena_bytes(arena, above);
        covered |= glob_match(&glob, folder);
        assert_true(!matches || glob_reaches_under(&glob, folder));
    }
    assert_int_equal(glob_covers(&glob, path), covered);
    return matches;
}

static struct subtx_scope *scope_of(const char *pattern)
{
    struct subtx_error err;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    return subtx_scope_add(scope, SUBTX_RULE_ALL, pattern, &err) == SUBTX_OK ? take_pointer(&scope)
                                                                             : NULL;
}

static void check_scopes(const char *inner_pattern, const char *outer_pattern, const char *path,
                         bool matches)
{
    struct subtx_error err;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *inner = scope_of(inner_pattern);
    AUTO(subtx_scope_free_pointer) struct subtx_scope *outer = scope_of(outer_pattern);
    AUTO(subtx_scope_free_pointer) struct subtx_scope *copy = NULL;
    bool allowed = scope_allows(inner, ACCESS_WRITE, path);
    assert_int_equal(scope_check(inner, ACCESS_WRITE, path, &err) == SUBTX_OK, allowed);
    assert_ok(scope_copy(inner, &copy, &err));
    assert_int_equal(scope_allows(copy, ACCESS_WRITE, path), allowed);
    if (!allowed)
        return;
    assert_true(!path_in_git(path) && !path_is_temporary(path));
    /* A folder that an outer glob matches passes too: what is under it is refused on use. */
    if (matches && scope_check_within(inner, outer, &err) == SUBTX_OK)
        assert_true(scope_allows(outer, ACCESS_WRITE, path));
    assert_ok(subtx_scope_add(inner, SUBTX_RULE_PROTECT, inner_pattern, &err));
    assert_false(scope_allows(inner, ACCESS_WRITE, path));
}

void fuzz_one(struct bytes input)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *given = input_line(&input, &arena);
    const char *inner = input_line(&input, &arena);
    const char *outer = input_line(&input, &arena);
    for (enum name_place place = NAME_IN_JSON; place <= NAME_IN_LINE; place++) {
        const char *shown = name_show(&arena, given, place);
        assert_true(utf8_is_valid(bytes_of(shown)));
        assert_string_equal(name_parse(&arena, shown), given);
    }

    struct subtx_error err;
    AUTO_FREE char *path = NULL;
    if (path_clean("/p", given, &path, &err) != SUBTX_OK || path[0] == '\0')
        return;
    check_clean(path, &arena);
    check_scopes(inner, outer, path, check_glob(inner, path, &arena));
}
