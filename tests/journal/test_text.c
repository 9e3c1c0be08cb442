/* Buffers, UTF-8 and patterns at the ends of their ranges. */
#include "journal/base/match.h"
#include "journal/base/path.h"
#include "journal/base/utf8.h"
#include "journal/git/wildcard.h"
#include "tests/support/test.h"

static void a_size_that_would_overflow_fails(void **state)
{
    (void)state;
    AUTO(buffer_release) struct buffer buffer = {0};
    AUTO(arena_release) struct arena arena = {0};
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    assert_null(arena_alloc(&arena, SIZE_MAX));
    assert_true(buffer.failed && arena.failed);
    assert_null(text_format("%ls", (const wchar_t[]){0xd800, 0}));
}

static void what_is_no_utf8_is_cut_anywhere_and_has_no_normal_form(void **state)
{
    (void)state;
    struct bytes stray = LITERAL("\x80\x80\x80\x80\x80\x80\x80");
    assert_int_equal(utf8_decode(LITERAL(""), &(int32_t){0}), 0);
    assert_int_equal(utf8_cut(stray, 1).size, 1);
    assert_int_equal(utf8_cut(stray, 5).size, 5);
    AUTO(buffer_release) struct buffer normal = {0};
    utf8_append_normal(&normal, stray, UTF8_COMPOSED);
    assert_true(normal.size == 0 && !normal.failed);
}

static void text_too_long_to_compose_stays_as_it_is(void **state)
{
    (void)state;
    struct path_composed room;
    AUTO(buffer_release) struct buffer text = {0};
    while (text.size < sizeof room.text)
        buffer_append_text(&text, "e\u0301e");
    assert_string_equal(path_compose(buffer_text(&text), &room), buffer_text(&text));
}

static void escapes_and_wildcards_keep_to_one_name(void **state)
{
    (void)state;
    assert_true(match_contains("a\\*", "a\\*", MATCH_WHOLE));
    assert_false(match_contains("a\\*", "a*", MATCH_WHOLE));
    assert_false(match_path("a\\", "ab", MATCH_WHOLE));
    assert_true(wildcard_match("a?b", "a-b", IGNORE_CASE_EXACT));
    assert_false(wildcard_match("a?b", "a/b", IGNORE_CASE_EXACT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_size_that_would_overflow_fails),
        cmocka_unit_test(what_is_no_utf8_is_cut_anywhere_and_has_no_normal_form),
        cmocka_unit_test(text_too_long_to_compose_stays_as_it_is),
        cmocka_unit_test(escapes_and_wildcards_keep_to_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
