/* Blanking the values of secret files. */
#include "tests/support/test.h"

#include "engine/secrets/redactor.h"

#define LONG_VALUE "dummyAAAABBBBCCCCDDDDEEEEFFFFGGGGHHHHIIII"

/* At once, and as a stream that comes byte by byte. */
static void assert_blanked(const char *file, const char *text, const char *expected)
{
    AUTO(redactor_release) struct redactor redactor = {0};
    redactor_add_file(&redactor, bytes_of(file));
    AUTO(buffer_release) struct buffer out = {0};
    redactor_blank(&redactor, bytes_of(text), &out);
    assert_string_equal(buffer_text(&out), expected);

    AUTO(buffer_release) struct buffer pending = {0};
    buffer_resize(&out, 0);
    for (const char *at = text; *at; at++) {
        buffer_append_byte(&pending, *at);
        redactor_blank_pending(&redactor, &pending, &out);
    }
    redactor_blank(&redactor, buffer_bytes(&pending), &out);
    assert_string_equal(buffer_text(&out), expected);
}

static void values_are_found_as_people_write_them(void **state)
{
    (void)state;
    static const char *const files[] = {
        "A=dummy-value",
        "\357\273\277A=dummy-value\r\n",
        "  export A = \"dummy-value\" # why\n",
        "A='dummy-value'\n",
        "A=dummy-value # why\n",
        "# A=dummy-value\n",
        "top:\n  A: dummy-value\n",
        "{\"x\":{\"B\":\"b\",\"A\":\"dummy-value\"}}",
        "A=postgres://user:dummy-value@db/name\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_blanked(files[i], "<dummy-value>", "<[secret:A]>");
    assert_blanked("machine h password dummy-value\n", "dummy-value", "[secret:value]");
    assert_blanked("-----BEGIN K-----\nMIIdummy+/1\nabcDummy12=\n",
                   "-----BEGIN K-----\nMIIdummy+/1\nabcDummy12=\n",
                   "-----BEGIN K-----\n[secret:value]\n[secret:value]\n");
}

static void settings_and_short_text_stay(void **state)
{
    (void)state;
    const char *file = "MODE=production\nPORT=80\nURL=http://localhost:3000\nEMPTY_ONE=\nPIN=12\n";
    assert_blanked(file, "production PORT=80 http://localhost:3000 EMPTY_ONE= 12 PIN=12",
                   "production PORT=80 http://localhost:3000 EMPTY_ONE= 12 PIN=[secret:PIN]");
}

static void overlapping_and_cut_values_are_blanked(void **state)
{
    (void)state;
    assert_blanked("A=dummy-12\nB=dummy-12345\n", "dummy-12345 dummy-12", "[secret:B] [secret:A]");
    assert_blanked("A=" LONG_VALUE, "dummyAAAABBBBCCCCDD[...]", "[secret:A][...]");
    assert_blanked("A=" LONG_VALUE, LONG_VALUE LONG_VALUE, "[secret:A][secret:A]");
}

static void wide_text_without_a_mark_gives_its_values_too(void **state)
{
    (void)state;
    for (size_t unit = 2; unit <= 4; unit += 2) {
        for (size_t place = 0; place < unit; place += unit - 1) {
            AUTO(buffer_release) struct buffer file = {0};
            for (const char *at = "KEY=" LONG_VALUE "\n"; *at; at++)
                for (size_t i = 0; i < unit; i++)
                    buffer_append_byte(&file, i == place ? *at : 0);
            AUTO(redactor_release) struct redactor redactor = {0};
            redactor_add_file(&redactor, buffer_bytes(&file));
            AUTO(buffer_release) struct buffer out = {0};
            redactor_blank(&redactor, bytes_of(LONG_VALUE), &out);
            assert_string_equal(buffer_text(&out), "[secret:KEY]");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_text_without_a_mark_gives_its_values_too),
        cmocka_unit_test(values_are_found_as_people_write_them),
        cmocka_unit_test(settings_and_short_text_stay),
        cmocka_unit_test(overlapping_and_cut_values_are_blanked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
