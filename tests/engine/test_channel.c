/* Composing and splitting only: nothing here opens a connection. */
#include "tests/support/test.h"

#include "engine/chat/message.h"
#include "journal/base/utf8.h"

#define GAP "\xe2\x80\x8b" /* a zero-width space */

static const struct channel *find(const char *name)
{
    const struct channel *channel = NULL;
    struct subtx_error err;
    assert_ok(channel_find(name, &channel, &err));
    return channel;
}

static void signatures_match_the_known_vectors(void **state)
{
    (void)state;
    struct chat chat = {.webhook = "hook?access_token=t", .secret = "demo"};
    struct post post = {.chat = &chat, .text = "hello", .now_ms = 1599360473000};
    post.body = cJSON_CreateObject();
    find("feishu")->compose(&post);
    AUTO(buffer_release) struct buffer body = {0};
    json_print(&body, post.body);
    assert_contains(buffer_text(&body),
                    "\"timestamp\":\"1599360473\","
                    "\"sign\":\"l1N0gAcBjdwBvGm1xMjOF0XSyaLRpR7tuO5dHfhAYc8=\"");
    buffer_append_text(&post.url, chat.webhook);
    find("dingtalk")->compose(&post);
    assert_string_equal(buffer_text(&post.url),
                        "hook?access_token=t&timestamp=1599360473000"
                        "&sign=eblRZvilBzXa6Ce18IeBM4pMy1rYNWKicaCg6VMwQe0%3D");
    post_release(&post);
}

static void mentions_and_markup_stay_text(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"slack", "<!channel> & <@U1>", "&lt;!channel&gt; &amp; &lt;@" GAP "U1&gt;"},
        {"discord", "@everyone **a** [x](y)\n# h\n- i a-b",
         "@" GAP "everyone \\*\\*a\\*\\* \\[x\\](y)\n\\# h\n\\- i a-b"},
        {"feishu", "<at user_id=\"all\"> [x](y) 1 < 2",
         "<" GAP "at user_id=\"all\"> [x]" GAP "(y) 1 < 2"},
        {"wecom", "<@all>", "<" GAP "@" GAP "all>"},
        {"dingtalk", "@all", "@" GAP "all"},
        {"telegram", "@\rname *a*", "@" GAP "name *a*"},
        {"weixin", "a\x1b[0m\xff\r\n", "a\xef\xbf\xbd[0m\xef\xbf\xbd\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(buffer_release) struct buffer part = {0};
        struct bytes rest = bytes_of(cases[i][1]);
        assert_true(message_next_part(find(cases[i][0]), &rest, &part));
        assert_string_equal(buffer_text(&part), cases[i][2]);
        assert_false(message_next_part(find(cases[i][0]), &rest, &part));
    }
}

static void a_part_holds_as_much_as_the_limit_and_no_more(void **state)
{
    (void)state;
    static const struct {
        const char *channel;
        const char *character;
        size_t fit;
    } cases[] = {
        {"wecom", "a", 2048},    {"wecom", "中", 682},   {"telegram", "中", 4096},
        {"telegram", "😀", 2048}, {"discord", "*", 1000}, {"slack", "&", 800},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(buffer_release) struct buffer text = {0};
        AUTO(buffer_release) struct buffer part = {0};
        for (size_t count = 0; count <= cases[i].fit; count++)
            buffer_append_text(&text, cases[i].character);
        struct bytes rest = buffer_bytes(&text);
        assert_true(message_next_part(find(cases[i].channel), &rest, &part));
        assert_bytes(rest, bytes_of(cases[i].character));
    }
}

static void the_parts_are_whole_characters_and_add_up_to_the_text(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a", "é", "中", "😀", " b"};
    struct random random = random_start();
    const struct channel *channel = find("wecom");
    for (size_t round = 0; round < 100; round++) {
        AUTO(buffer_release) struct buffer text = {0};
        AUTO(buffer_release) struct buffer joined = {0};
        AUTO(buffer_release) struct buffer part = {0};
        for (size_t count = random_below(&random, 4000); count > 0; count--)
            buffer_append_text(&text,
                               random_one_in(&random, 900) ? "\nc" : random_pick(&random, pieces));
        for (struct bytes rest = buffer_bytes(&text); message_next_part(channel, &rest, &part);) {
            assert_true(part.size <= channel->limit && utf8_is_valid(buffer_bytes(&part)));
            const char *line_end = strrchr(buffer_text(&part), '\n');
            if (rest.size > 0 && line_end && line_end[1])
                assert_true((size_t)(line_end - part.data) < channel->limit / 2);
            buffer_append(&joined, part.data, part.size);
        }
        assert_bytes(buffer_bytes(&joined), buffer_bytes(&text));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_match_the_known_vectors),
        cmocka_unit_test(mentions_and_markup_stay_text),
        cmocka_unit_test(a_part_holds_as_much_as_the_limit_and_no_more),
        cmocka_unit_test(the_parts_are_whole_characters_and_add_up_to_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
