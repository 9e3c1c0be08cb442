/* What a review's answers choose, byte for byte. */
#include "tests/support/test.h"

#include "engine/verbs/review/sheet.h"
#include "tests/support/random.h"

#include <string.h>
#include <sys/stat.h>

static const struct item edited = {
    {"a", S_IFREG | 0644, 0}, {"a", S_IFREG | 0644, 0}, .edited = true};

static void fill(struct sheet *sheet, const struct item *item, struct bytes before,
                 struct bytes after)
{
    struct subtx_error err;
    assert_int_equal(sheet_add(sheet, item, (struct bytes[]){before, after}, &err), SUBTX_OK);
}

/* One key for each hunk, as a person would give them: y, n, or s to split. */
static struct selection answer(struct sheet *sheet, const char *keys)
{
    size_t hunk = 0;
    for (; *keys; keys++) {
        assert_true(hunk < sheet->pieces.count);
        if (*keys == 's') {
            assert_true(sheet_split(sheet, hunk) > 1);
            continue;
        }
        size_t end = sheet_hunk_end(sheet, hunk);
        sheet_decide(sheet, hunk, end, *keys == 'y' ? ACCEPTED : REJECTED);
        hunk = end;
    }
    assert_int_equal(hunk, sheet->pieces.count);
    struct selection selection = {0};
    struct subtx_error err;
    assert_int_equal(sheet_select(sheet, &sheet->arena, &selection, &err), SUBTX_OK);
    return selection;
}

static void check(struct bytes before, struct bytes after, const char *keys, struct bytes expected)
{
    AUTO(sheet_release) struct sheet sheet = {0};
    fill(&sheet, &edited, before, after);
    struct selection selection = answer(&sheet, keys);
    struct bytes chosen = selection.pick_count == 0        ? before
                          : selection.picks[0].has_content ? selection.picks[0].content
                                                           : after;
    assert_int_equal(chosen.size, expected.size);
    assert_memory_equal(chosen.data, expected.data, expected.size);
}

#define CHECK(before, after, keys, expected) \
    check(LITERAL(before), LITERAL(after), keys, LITERAL(expected))

static void a_hunk_splits_at_its_context_and_then_by_line(void **state)
{
    (void)state;
    CHECK("a\nb\n-\nc\n", "A\nB\nX\n-\nC\n", "sny", "a\nb\n-\nC\n");
    CHECK("a\nb\n-\nc\n", "A\nB\nX\n-\nC\n", "ssnyyn", "a\nB\nX\n-\nc\n");
    CHECK("a\n1\n2\n3\n4\n5\n6\n7\nb\n", "A\n1\n2\n3\n4\n5\n6\n7\nB\n", "ny",
          "a\n1\n2\n3\n4\n5\n6\n7\nB\n");
}

static void a_line_without_its_end_is_never_joined_to_another(void **state)
{
    (void)state;
    CHECK("x\na", "X\na\nb\n", "sny", "x\na\nb\n");
    CHECK("x\na\nb\n", "X\nc", "sny", "x\nc");
    CHECK("x\n-\na", "X\n-\na\n", "syn", "X\n-\na");
}

static void line_ends_and_legacy_bytes_are_kept(void **state)
{
    (void)state;
    CHECK("caf\xe9\r\n\x83\x5c\n\r\r\n", "caf\xe8\r\n\x83\x5c\nz\r\r\n", "syn",
          "caf\xe8\r\n\x83\x5c\n\r\r\n");
}

static void a_byte_order_mark_is_no_part_of_the_first_line(void **state)
{
    (void)state;
    CHECK("\xef\xbb\xbfx\n-\ny\n", "\xef\xbb\xbfw\nx\n-\nY\n", "syn", "\xef\xbb\xbfw\nx\n-\ny\n");
    CHECK("x\n", "\xef\xbb\xbfX\n", "yn", "\xef\xbb\xbfx\n");
    CHECK("\xef\xbb\xbfx\n", "X\n", "ny", "\xef\xbb\xbfX\n");
}

/* U+010A and U+0A01 each hold the byte of a line feed. */
static void utf16_is_cut_between_whole_lines(void **state)
{
    (void)state;
    CHECK("\xff\xfex\0\n\1\n\0y\0\n\0", "\xff\xfeX\0\1\n\n\0Y\0\n\0", "sny",
          "\xff\xfex\0\n\1\n\0Y\0\n\0");
    CHECK("\xfe\xff\0x\1\n\0\n\0y\0", "\xfe\xff\0X\n\1\0\n\0Y\0\n", "syn",
          "\xfe\xff\0X\n\1\0\n\0y\0");
}

static void what_cannot_be_mixed_is_one_question(void **state)
{
    (void)state;
    const struct item link = {{"a", S_IFLNK, 0}, {"a", S_IFLNK, 0}, .edited = true};
    const struct item made = {.after = {"a", S_IFREG, 0}, .edited = true};
    struct subtx_error err;
    AUTO(sheet_release) struct sheet sheet = {0};
    fill(&sheet, &edited, LITERAL("a\nb\n"), LITERAL("\xff\xfeX\0\n\0Y\0\n\0"));
    fill(&sheet, &edited, LITERAL("a\nb\n"), LITERAL("A\n\0\nB\n"));
    fill(&sheet, &link, LITERAL("a\nb"), LITERAL("A\nB"));
    fill(&sheet, &made, (struct bytes){0}, LITERAL("A\nB\n"));
    assert_int_equal(sheet_add(&sheet, &edited, NULL, &err), SUBTX_OK);
    assert_int_equal(sheet.pieces.count, 5);
    struct selection selection = answer(&sheet, "yyyyy");
    for (size_t i = 0; i < 5; i++)
        assert_false(selection.picks[i].has_content || selection.picks[i].without_edit);
}

static void a_move_a_mode_and_an_edit_are_answered_apart(void **state)
{
    (void)state;
    const struct item item = {{"a", S_IFREG | 0644, 0}, {"b", S_IFREG | 0755, 0}, true, true, true};
    static const char *const answers[] = {"ynn", "nyn", "nny"};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        AUTO(sheet_release) struct sheet sheet = {0};
        fill(&sheet, &item, LITERAL("x\n"), LITERAL("y\n"));
        const struct pick *pick = answer(&sheet, answers[i]).picks;
        assert_int_equal(pick->without_move, i != 0);
        assert_int_equal(pick->without_mode, i != 1);
        assert_int_equal(pick->without_edit, i != 2);
    }
}

/* Lines are unique, so each edit is one hunk after a split, and the mixture is known. */
static void any_answers_give_exactly_their_edits(void **state)
{
    (void)state;
    static const char *const ends[] = {"\n", "\r\n", "\xe9\n"};
    struct random random = random_start();
    for (size_t round = 0; round < test_rounds(200, 20000); round++) {
        struct buffer text[3] = {0}; /* by side, and then what is expected */
        AUTO(buffer_release) struct buffer keys = {0};
        size_t edits = 2 + random_below(&random, 6);
        buffer_append_text(&keys, "s");
        for (size_t i = 0; i < edits; i++) {
            enum side taken = random_one_in(&random, 2) ? AFTER : BEFORE;
            size_t counts[] = {random_below(&random, 3), random_below(&random, 3)};
            counts[AFTER] += counts[BEFORE] + counts[AFTER] == 0;
            for (enum side side = BEFORE; side <= AFTER; side++)
                for (size_t line = 0; line < counts[side]; line++) {
                    const char *end = random_pick(&random, ends);
                    buffer_printf(&text[side], "%u %zu %zu%s", side, i, line, end);
                    if (side == taken)
                        buffer_printf(&text[2], "%u %zu %zu%s", side, i, line, end);
                }
            for (size_t each = 0; each < COUNT_OF(text); each++)
                buffer_printf(&text[each], "same %zu\n", i);
            buffer_append_byte(&keys, "ny"[taken]);
        }
        check(buffer_bytes(&text[BEFORE]), buffer_bytes(&text[AFTER]), buffer_text(&keys),
              buffer_bytes(&text[2]));
        for (size_t each = 0; each < COUNT_OF(text); each++)
            buffer_release(&text[each]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hunk_splits_at_its_context_and_then_by_line),
        cmocka_unit_test(a_line_without_its_end_is_never_joined_to_another),
        cmocka_unit_test(line_ends_and_legacy_bytes_are_kept),
        cmocka_unit_test(a_byte_order_mark_is_no_part_of_the_first_line),
        cmocka_unit_test(utf16_is_cut_between_whole_lines),
        cmocka_unit_test(what_cannot_be_mixed_is_one_question),
        cmocka_unit_test(a_move_a_mode_and_an_edit_are_answered_apart),
        cmocka_unit_test(any_answers_give_exactly_their_edits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
