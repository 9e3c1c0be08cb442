#include "engine/text/codec.h"
#include "engine/text/edit.h"
#include "engine/text/name.h"
#include "journal/base/utf8.h"
#include "tests/support/test.h"

#define BYTES(text)            \
    {                          \
        text, sizeof(text) - 1 \
    }

/* An edit; or, without `old`, a write. */
struct change {
    struct bytes file;
    const char *old;
    const char *new;
    const char *encoding;
    bool all;
};

struct success {
    struct change change;
    struct bytes expected;
};

struct refusal {
    struct change change;
    const char *code;
    const char *advice;
};

static enum subtx_status make(const struct change *change, struct buffer *output,
                              struct subtx_error *err)
{
    if (!change->old)
        return text_rewrite(change->file, bytes_of(change->new), change->encoding, output, err);
    struct text_edit edit = {bytes_of(change->old), bytes_of(change->new), change->all,
                             change->encoding};
    return text_edit(change->file, &edit, output, &(struct text_edited){0}, err);
}

#define EDIT(before, from, to, ...)                                    \
    {                                                                  \
        .file = BYTES(before), .old = (from), .new = (to), __VA_ARGS__ \
    }
#define WRITE(before, to, ...) EDIT(before, NULL, to, __VA_ARGS__)

static void check_successes(const struct success *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct subtx_error err;
        AUTO(buffer_release) struct buffer output = {0};
        assert_ok(make(&cases[i].change, &output, &err));
        assert_bytes(buffer_bytes(&output), cases[i].expected);
    }
}

static void check_refusals(const struct refusal *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct subtx_error err;
        AUTO(buffer_release) struct buffer output = {0};
        assert_error(make(&cases[i].change, &output, &err), SUBTX_INVALID, cases[i].code);
        assert_contains(err.message, cases[i].advice);
    }
}

static void keeps_line_endings(void **state)
{
    (void)state;
    static const struct success cases[] = {
        {EDIT("a\r\nb\r\n", "a\nb", "a\nm\nb", ), BYTES("a\r\nm\r\nb\r\n")},
        {EDIT("a\rb\r", "a\nb", "a\nm\nb", ), BYTES("a\rm\rb\r")},
        {EDIT("a\r\nb\r\n", "a\r\nb", "a\r\nm\r\nb", ), BYTES("a\r\nm\r\nb\r\n")},
        {EDIT("a\nb\n", "a\r\nb", "a\r\nm\r\nb", ), BYTES("a\nm\nb\n")},
        {EDIT("a\r\nb", "b", "b\nc", ), BYTES("a\r\nb\r\nc")},
        {EDIT("a\nb\r\nc\nd\n", "b", "b\nm", ), BYTES("a\nb\r\nm\r\nc\nd\n")},
        {EDIT("a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "A\nb\nc\nD", ), BYTES("A\nb\r\nc\nD\r\n")},
        {EDIT("k\na\r\nb\n", "k\na\nb\n", "K\na\n", ), BYTES("K\na\r\n")},
        {EDIT("x\r\nx\nx", "x", "y\nz", .all = true), BYTES("y\r\nz\r\ny\nz\ny\nz")},
        {EDIT("50%\r99%\nb\nc\n", "50%", "a\n50%", ), BYTES("a\n50%\r99%\nb\nc\n")},
        {EDIT("a\n", "a", "a\rb", ), BYTES("a\rb\n")},
        {WRITE("a\r\n", "x\ny\n", ), BYTES("x\r\ny\r\n")},
        {WRITE("a\r\nb\nc\r\n", "a\nB\nc\nd\n", ), BYTES("a\r\nB\nc\r\nd\r\n")},
        {WRITE("a\n\r\nb\n\nc\r\n", "A\n\nB\n\nC\n", ), BYTES("A\n\r\nB\n\nC\r\n")},
        {WRITE("a\r\nb\n", "b\na\n", ), BYTES("b\na\r\n")},
        {WRITE("a\r\nb\n", "", ), BYTES("")},
        {WRITE("", "a\r\nb\n", ), BYTES("a\r\nb\n")},
        {WRITE("\0\1\r\n", "a\n", ), BYTES("a\n")},
    };
    check_successes(cases, COUNT_OF(cases));
}

static void keeps_marks_and_encodings(void **state)
{
    (void)state;
    static const struct success cases[] = {
        {EDIT("\xef\xbb\xbfx\n", "\ufeffx", "\ufeffy", ), BYTES("\xef\xbb\xbfy\n")},
        {WRITE("\xef\xbb\xbfx\n", "\ufeffy\n", ), BYTES("\xef\xbb\xbfy\n")},
        {EDIT("\xff\xfex\0\r\0\n\0", "x\n", "\U0001f600\n", ),
         BYTES("\xff\xfe\x3d\xd8\x00\xde\r\0\n\0")},
        {EDIT("\xfe\xff\xd8\x00\0x\0", "x", "y", ), BYTES("\xfe\xff\xd8\x00\0y\0")},
        {EDIT("\xff\xfe\0\0x\0\0\0", "x", "y", ), BYTES("\xff\xfe\0\0y\0\0\0")},
        {EDIT("x\0y\0\n\0", "y", "z", .encoding = "utf-16le"), BYTES("x\0z\0\n\0")},
        {EDIT("\x93x\x94\n", "x", "y", ), BYTES("\x93y\x94\n")},
        {EDIT("x\n\x99\n", "x", "y", ), BYTES("y\n\x99\n")},
        {EDIT("\xe9\n", "\u00e9", "\u20ac", .encoding = "windows-1252"), BYTES("\x80\n")},
        {EDIT("x\xe9", "x", "\u00e8", .encoding = "latin-1"), BYTES("\xe8\xe9")},
        {EDIT("x\xe9", "x", "\u00e8", .encoding = "utf-8"), BYTES("\xc3\xa8\xe9")},
        {EDIT("\x95\x5c\\\n", "\\", "/", .encoding = "shift_jis"), BYTES("\x95\x5c/\n")},
        /* CP932 has two codes for this sign, and would write the other. */
        {WRITE("\x87\x90\nx\n", "\u2252\ny\n", .encoding = "cp932"), BYTES("\x87\x90\ny\n")},
        {WRITE("", "x", .encoding = "utf-16"), BYTES("\xff\xfex\0")},
        {WRITE("\xff\xfex\0", "y", .encoding = "utf-8"), BYTES("y")},
    };
    check_successes(cases, COUNT_OF(cases));
}

static void refuses_what_would_damage_the_file(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {EDIT("x\xe9 1", "x\ufffd 1", "x\ufffd 2", ), "undecodable", "`encoding`"},
        {WRITE("x\xe9\n", "x\ufffd\ny\n", ), "undecodable", "`encoding`"},
        {EDIT("\x95\x5c\\\n", "\\", "/", .all = true), "needs_encoding", "two-byte"},
        {EDIT("x\xe9", "x", "\u00e8", ), "needs_encoding", "`encoding`"},
        {EDIT("x", "x", "\u3042", .encoding = "latin1"), "unencodable", "U+3042"},
        {EDIT("\x95\x5c", "\\", "/", .encoding = "shift_jis"), "no_match", "not found"},
        {EDIT("x", "x", "y", .encoding = "iso-2022-jp"), "bad_encoding", "shift states"},
        {EDIT("x", "x", "y", .encoding = "ascii//IGNORE"), "bad_encoding", "plain name"},
        {EDIT("x", "x", "y", .encoding = "klingon"), "bad_encoding", "iconv -l"},
        {EDIT("\xff\xfex\0", "x", "y", .encoding = "latin1"), "encoding_mismatch", "UTF-16LE"},
        {EDIT("x\0\1", "x", "y", ), "binary_file", "content_base64"},
        {EDIT("x\0y\0\n\0", "y", "z", ), "binary_file", "`encoding`"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

static void a_failed_edit_says_how_to_succeed(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {EDIT("x\ny\nx\n", "x", "z", ), "ambiguous_match", "2 times, at lines 1, 3"},
        {EDIT("aaa", "aa", "z", ), "ambiguous_match", "2 times"},
        {EDIT("{\n\tgo();\n", "    go();", "", ), "no_match",
         "line 2, but the indentation differs: the file has 1 tab where `old` has 4 spaces"},
        {EDIT("{\n  go();\n", "{\n\tgo();", "", ), "no_match", "has:\n2\t  go();"},
        {EDIT("a  \nb\n", "a\nb", "", ), "no_match", "line 1, but trailing whitespace"},
        {EDIT("a\n\nb\n", "a\nb", "", ), "no_match", "2 line breaks"},
        {EDIT("a\nb", "b\n", "", ), "no_match", "0 line breaks"},
        {EDIT("x\xc2\xa0y", "x y", "", ), "no_match", "no-break space"},
        {EDIT("x\u202fy", "x y", "", ), "no_match", "1 narrow no-break space (U+202F) where"},
        {EDIT("x\u200by", "xy", "", ), "no_match",
         "zero-width space (U+200B) where `old` has none"},
        {EDIT("\u2014\nsay \u201chi\u201d", "say \"hi\"", "", ), "no_match",
         "line 2, but some characters only look alike: the file has \u201c, the curly double "
         "quote (U+201C), where `old` has \", the straight double quote"},
        {EDIT("it's", "it\u2019s", "", ), "no_match", "`old` has \u2019, the curly quote (U+2019)"},
        {EDIT("\u2018 1\u20132", "\u2018 1-2", "", ), "no_match", "the en dash (U+2013), where"},
        {EDIT("so\u2026", "so...", "", ), "no_match", "ellipsis (U+2026)"},
        {EDIT("Total", "total", "", ), "no_match", "letter case"},
        {EDIT("a\nb\nc\n", "2\tb\n3\tc", "", ), "no_match", "line 2 without its line-number"},
        {EDIT("\n\nint size = 10;\n", "int size = 12;", "", ), "no_match", "3\tint size = 10;"},
        {EDIT("x\nnew name\n", "former", "new name", ), "no_match", "already at line 2"},
        {EDIT("", "x", "y", ), "no_match", "Nothing like it"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

static void text_may_reach_the_limit_but_not_pass_it(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_FREE char *file = malloc(TEXT_LIMIT_BYTES);
    assert_non_null(file);
    memset(file, 'a', TEXT_LIMIT_BYTES);
    file[0] = 'x';
    AUTO(buffer_release) struct buffer output = {0};
    struct change change = {.file = {file, TEXT_LIMIT_BYTES}, .old = "x", .new = "y"};
    assert_ok(make(&change, &output, &err));
    change.new = "yy";
    assert_error(make(&change, &output, &err), SUBTX_LIMIT, "text_too_large");
}

static void append_random(struct random *random, struct buffer *text, size_t most)
{
    static const char *const parts[] = {"a",  "B",  " ",    "\t",     "\n",    "\r\n",
                                        "\r", "1:", "\x99", "\u00e9", "\x95\\"};
    for (size_t count = random_below(random, most); count > 0; count--)
        buffer_append_text(text, random_pick(random, parts));
}

static struct buffer view_of(struct bytes file, const char *encoding)
{
    struct subtx_error err;
    AUTO(codec_close) struct codec codec = {0};
    assert_ok(codec_open(&codec, file, encoding, &err));
    struct buffer view = {0};
    codec_decode(&codec, file, file.size, &view, &(struct tally){0});
    assert_true(utf8_is_valid(buffer_bytes(&view)));
    return view;
}

static void long_text_decodes_as_it_does_a_character_at_a_time(void **state)
{
    (void)state;
    const struct codec codec = {.unit = 1};
    struct random random = random_start();
    for (size_t round = 0; round < 500; round++) {
        AUTO(buffer_release) struct buffer file = {0};
        for (size_t lines = 1 + random_below(&random, 8); lines > 0; lines--) {
            buffer_printf(&file, "%*s\n", (int)random_below(&random, 150), "");
            append_random(&random, &file, 3);
        }
        AUTO(buffer_release) struct buffer at_once = {0};
        AUTO(buffer_release) struct buffer singly = {0};
        struct tally tallies[2] = {0};
        codec_decode(&codec, buffer_bytes(&file), file.size, &at_once, &tallies[0]);
        for (struct bytes rest = buffer_bytes(&file); rest.size > 0;)
            bytes_take(&rest, codec_decode(&codec, rest, 1, &singly, &tallies[1]));
        assert_bytes(buffer_bytes(&at_once), buffer_bytes(&singly));
        assert_memory_equal(&tallies[0], &tallies[1], sizeof tallies[0]);
    }
}

static void random_edits_change_no_byte_outside_them(void **state)
{
    (void)state;
    static const char *const encodings[] = {NULL, NULL, "latin1", "shift_jis"};
    struct random random = random_start();
    for (size_t round = test_rounds(2000, 200000); round > 0; round--) {
        struct subtx_error err;
        AUTO(buffer_release) struct buffer file = {0};
        AUTO(buffer_release) struct buffer expected = {0};
        AUTO(buffer_release) struct buffer output = {0};
        append_random(&random, &file, 20);
        buffer_printf(&expected, "%s(new)", buffer_text(&file));
        buffer_append_text(&file, "<");
        size_t start = file.size - 1;
        append_random(&random, &file, 10);
        buffer_append_text(&file, ">");
        size_t end = file.size;
        append_random(&random, &file, 20);
        buffer_append_text(&expected, buffer_text(&file) + end);

        const char *encoding = random_pick(&random, encodings);
        AUTO(buffer_release)
        struct buffer old = view_of((struct bytes){file.data + start, end - start}, encoding);
        struct change change = {buffer_bytes(&file), buffer_text(&old), "(new)", encoding, false};
        assert_ok(make(&change, &output, &err));
        assert_bytes(buffer_bytes(&output), buffer_bytes(&expected));

        /* Writing back what was shown changes nothing, or is refused. */
        AUTO(buffer_release) struct buffer view = view_of(change.file, encoding);
        change.old = NULL;
        change.new = buffer_text(&view);
        if (make(&change, &output, &err) == SUBTX_OK)
            assert_bytes(buffer_bytes(&output), change.file);
        else
            assert_string_equal(err.code, "undecodable");
    }
}

static void random_misses_are_explained(void **state)
{
    (void)state;
    struct random random = random_start();
    for (size_t round = test_rounds(20000, 1000000); round > 0; round--) {
        struct subtx_error err;
        AUTO(buffer_release) struct buffer file = {0};
        AUTO(buffer_release) struct buffer old = {0};
        AUTO(buffer_release) struct buffer output = {0};
        append_random(&random, &file, 40);
        append_random(&random, &old, 7);
        struct change change = {.file = buffer_bytes(&file), .old = buffer_text(&old), .new = ""};
        if (make(&change, &output, &err) == SUBTX_OK) {
            assert_true(output.size < file.size);
        } else {
            assert_true(strstr(err.code, "_match") || strcmp(err.code, "needs_encoding") == 0);
            assert_true(utf8_is_valid(bytes_of(err.message)));
        }
    }
}

static void odd_names_are_shown_so_that_they_can_be_given_back(void **state)
{
    (void)state;
    AUTO(arena_release) struct arena arena = {0};
    assert_string_equal(name_show(&arena, "caf\xe9", NAME_IN_JSON), "\"caf\\xe9\"");
    assert_string_equal(name_show(&arena, "a\nb", NAME_IN_JSON), "a\nb");
    assert_string_equal(name_show(&arena, "a\nb", NAME_IN_LINE), "\"a\\x0ab\"");
    assert_string_equal(name_parse(&arena, "\"plain\""), "\"plain\"");
    assert_string_equal(name_parse(&arena, "\"a\\x00\""), "\"a\\x00\"");

    static const char *const parts[] = {"\"", "\"", "\\", "\\x41", "x", "\xff", "\u00e9", "\n"};
    struct random random = random_start();
    for (size_t round = 0; round < 5000; round++) {
        AUTO(buffer_release) struct buffer name = {0};
        for (size_t count = random_below(&random, 6); count > 0; count--)
            buffer_append_text(&name, random_pick(&random, parts));
        const char *shown = name_show(&arena, buffer_text(&name), round % 2);
        assert_true(utf8_is_valid(bytes_of(shown)));
        assert_string_equal(name_parse(&arena, shown), buffer_text(&name));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_line_endings),
        cmocka_unit_test(keeps_marks_and_encodings),
        cmocka_unit_test(refuses_what_would_damage_the_file),
        cmocka_unit_test(a_failed_edit_says_how_to_succeed),
        cmocka_unit_test(text_may_reach_the_limit_but_not_pass_it),
        cmocka_unit_test(long_text_decodes_as_it_does_a_character_at_a_time),
        cmocka_unit_test(random_edits_change_no_byte_outside_them),
        cmocka_unit_test(random_misses_are_explained),
        cmocka_unit_test(odd_names_are_shown_so_that_they_can_be_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
