#include "journal/git/merge.h"
#include "tests/support/test.h"

static void separate_changes_join_with_every_byte_kept(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
        {"a\r\nb\nc\r\n", "A\r\nb\nc\r\n", "a\r\nb\nc\r\nd\r\n", "A\r\nb\nc\r\nd\r\n"},
        {"a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"},
        {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nc", "A\nb\nc"},
        {"a\n\x99\nc\n", "\xe9\n\x99\nc\n", "a\n\x99\n", "\xe9\n\x99\n"},
        {"a\nb\nc\nd\ne\n", "A\nb\nC\nd\ne\n", "a\nb\nC\nd\nE\n", "A\nb\nC\nd\nE\n"},
        {"a\n", "", "a\n", ""},
        {"", "a", "a", "a"},
    };
    struct subtx_error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(buffer_release) struct buffer merged = {0};
        assert_ok(merge_three_way(bytes_of(cases[i][0]), bytes_of(cases[i][1]),
                                  bytes_of(cases[i][2]), &merged, &err));
        assert_bytes(buffer_bytes(&merged), bytes_of(cases[i][3]));
    }
}

static void clashing_changes_conflict_and_give_nothing(void **state)
{
    (void)state;
    const struct bytes cases[][3] = {
        {LITERAL("a\n"), LITERAL("b\n"), LITERAL("c\n")},
        {LITERAL("a\n"), LITERAL(""), LITERAL("c\n")},
        {LITERAL(""), LITERAL("b\n"), LITERAL("c\n")},
        {LITERAL("a\n"), LITERAL("a\r\n"), LITERAL("a \n")},
        {LITERAL("a\n\0\nc\n"), LITERAL("A\n\0\nc\n"), LITERAL("a\n\0\nC\n")},
        {LITERAL("a\nb\nc\n"), LITERAL("\0\nb\nc\n"), LITERAL("a\nb\nC\n")},
        {LITERAL("a\nb\nc\n"), LITERAL("A\nb\nc\n"), LITERAL("a\nb\n\0\n")},
    };
    struct subtx_error err;
    struct buffer merged = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_status(merge_three_way(cases[i][0], cases[i][1], cases[i][2], &merged, &err),
                      SUBTX_CONFLICT);
    assert_int_equal(merged.size, 0);
}

static void a_binary_file_that_one_side_changed_merges(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(buffer_release) struct buffer merged = {0};
    assert_ok(merge_three_way(LITERAL("\0a"), LITERAL("\0a"), LITERAL("\0b"), &merged, &err));
    assert_bytes(buffer_bytes(&merged), LITERAL("\0b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separate_changes_join_with_every_byte_kept),
        cmocka_unit_test(clashing_changes_conflict_and_give_nothing),
        cmocka_unit_test(a_binary_file_that_one_side_changed_merges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
