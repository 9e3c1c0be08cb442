/* Leaving credentials out of git's settings and of URLs. */
#include "tests/support/test.h"

#include "engine/secrets/git_config.h"

static void assert_filtered(void (*filter)(struct bytes, struct buffer *), const char *text,
                            const char *expected)
{
    AUTO(buffer_release) struct buffer out = {0};
    filter(bytes_of(text), &out);
    assert_string_equal(buffer_text(&out), expected);
}

static void urls_lose_their_credentials_and_nothing_else(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a https://dummy@h/r b http://u:dummy@h:80/", "a https://h/r b http://h:80/"},
        {"https://me@corp:dum/my@h/a@b", "https://h/a@b"},
        {"https://u:dum/my@h/r", "https://h/r"},
        {"ssh://git:dummy@h/r", "ssh://h/r"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_filtered(urls_without_credentials, cases[i][0], cases[i][1]);
    static const char *const harmless[] = {
        "", "://", "ssh://git@h/r", "https://h:8080/@scope/a", "http://[::1]/@a", "http://h a@b",
    };
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        assert_filtered(urls_without_credentials, harmless[i], harmless[i]);
}

static void settings_lose_their_credentials(void **state)
{
    (void)state;
    assert_filtered(
        git_config_without_credentials,
        "\xef\xbb\xbf[core]\r\n  bare = false # dummy\n"
        "; url = dummy\n"
        "[remote \"a]b\"]\nurl = https://u:dum\\\nmy@h/r\npushurl = https://h/?t=dummy\n"
        "[HTTP \"https://h/\"] ExtraHeader = \"Basic ; \\\r\n dummy\"\nsslVerify\n"
        "[credential]\nhelper = !echo dummy\n"
        "[url \"https://dummy@h/\"]\ninsteadOf = https://h/\n"
        "[github]\noauth = dummy\n"
        "[user]\nname = \"A # B\"",
        "[core]\n\tbare = false \n"
        "[remote \"a]b\"]\n\turl = https://h/r\n"
        "[HTTP \"https://h/\"]\n\tsslVerify\n"
        "[url \"https://h/\"]\n\tinsteadOf = https://h/\n"
        "[user]\n\tname = \"A # B\"\n");
}

static void nothing_after_a_syntax_error_is_kept(void **state)
{
    (void)state;
    assert_filtered(git_config_without_credentials, "[core]\n[credential\nx = dummy\n", "[core]\n");
    assert_filtered(git_config_without_credentials, "[core]\n=dummy\nx = dummy\\", "[core]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_lose_their_credentials_and_nothing_else),
        cmocka_unit_test(settings_lose_their_credentials),
        cmocka_unit_test(nothing_after_a_syntax_error_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
