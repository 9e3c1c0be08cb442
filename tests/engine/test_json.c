#include "tests/support/test.h"

#include "engine/json/print.h"
#include "journal/base/utf8.h"

static void assert_refused(struct bytes text, const char *cause)
{
    struct subtx_error err;
    cJSON *value = NULL;
    assert_error(json_parse_saved(text, &value, &err), SUBTX_INVALID, "invalid_json");
    assert_contains(err.message, cause);
    assert_null(value);
}

static void assert_reprinted(struct bytes text, const char *expected)
{
    struct subtx_error err;
    AUTO_JSON cJSON *value = NULL;
    assert_ok(json_parse_saved(text, &value, &err));
    AUTO(buffer_release) struct buffer out = {0};
    json_print(&out, value);
    assert_string_equal(buffer_text(&out), expected);
}

static void what_cjson_would_misread_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {"\"a.txt\\u0000/../x\"", "content_base64"},
        {"{\"a\\u0000b\":1}", "\\u0000"},
        {"\"\\uZZZZ\"", "bad escape"},
        {"\"C:\\users\"", "backslash"},
        {"\"\\ud83d\"", "surrogate"},
        {"\"\\ude00\\ud83d\"", "surrogate"},
        {"\"\xff\"", "invalid UTF-8"},
        {"\"\xc0\x80\"", "invalid UTF-8"},
        {"\"\xed\xa0\xbd\"", "invalid UTF-8"},
        {"\"a\nb\"", "control character"},
        {"{\"a\":1,\"b\":{\"c\":1},\"\\u0061\":2}", "column 20: the key \"a\" appears twice"},
        {"{} x", "more text"},
        {"0644", "leading zero"},
        {"1.", "expected a digit"},
        {"[1,]", "no comma may follow"},
        {"{\"a\":1,\n}", "no comma may follow"},
        {"[1, // one\n2]", "no comments"},
        {"```json\n[]\n```", "Markdown fence"},
        {"[“a”]", "straight double quotes"},
        {"{'a':1}", "double quotes"},
        {"{\"a\":\"b", "ends too early"},
        {"[\n  \"é\" 2]", "line 2, column 7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(bytes_of(cases[i][0]), cases[i][1]);
    assert_refused(LITERAL("\"abcd\0e\""), "control character");
    assert_refused(LITERAL("[\0]\0\n\0"), "byte-order mark");
    assert_refused(LITERAL("[\0001\0]\0"), "UTF-16");
    assert_refused(LITERAL("\xff\xfe\"\0\x3d\xd8\"\0"), "UTF-16");
}

static void good_documents_keep_their_values(void **state)
{
    (void)state;
    assert_reprinted(LITERAL(" {\"a\":{\"a\":[true,null,-1.5]},\"A\":\"\\\\u0000\"}\r\n"),
                     "{\"a\":{\"a\":[true,null,-1.5]},\"A\":\"\\\\u0000\"}");
    assert_reprinted(LITERAL("[5000000000000001,\"\\ud83d\\ude00\"]"), "[5000000000000001,\"😀\"]");
    assert_reprinted(LITERAL("\xef\xbb\xbf[1]"), "[1]");
    assert_reprinted(LITERAL("\xff\xfe\"\0\x3d\xd8\x00\xde\"\0"), "\"😀\"");
    assert_reprinted(LITERAL("\xfe\xff\0[\0]"), "[]");
    assert_reprinted(LITERAL("\xff\xfe\0\0[\0\0\0]\0\0\0"), "[]");
}

/* Checks that `count` copies of `first`, then `middle`, then as many of `last` just pass. */
static void assert_limit(const char *first, const char *middle, const char *last, size_t count)
{
    struct subtx_error err;
    for (size_t copies = count; copies <= count + 1; copies++) {
        AUTO(buffer_release) struct buffer text = {0};
        buffer_append_byte(&text, '[');
        for (size_t i = 0; i < copies; i++)
            buffer_append_text(&text, first);
        buffer_append_text(&text, middle);
        for (size_t i = 0; i < copies; i++)
            buffer_append_text(&text, last);
        buffer_append_byte(&text, ']');
        if (copies == count)
            assert_ok(json_validate(buffer_bytes(&text), &err));
        else
            assert_refused(buffer_bytes(&text), "limit");
    }
}

static void limits_bind_exactly(void **state)
{
    (void)state;
    assert_limit("[", "0", "]", JSON_MAX_DEPTH - 1);
    assert_limit("0,", "0", "", JSON_MAX_VALUES - 2);

    struct subtx_error err;
    AUTO_FREE char *text = malloc(JSON_MAX_BYTES + 1);
    assert_non_null(text);
    memset(text, 'a', JSON_MAX_BYTES);
    text[0] = text[JSON_MAX_BYTES - 1] = '"';
    text[JSON_MAX_BYTES] = ' ';
    assert_ok(json_validate((struct bytes){text, JSON_MAX_BYTES}, &err));
    assert_refused((struct bytes){text, JSON_MAX_BYTES + 1}, "64 MiB");
}

static void a_repeated_key_is_found_among_very_many(void **state)
{
    (void)state;
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append_byte(&text, '{');
    for (int i = 0; i < 200000; i++)
        buffer_printf(&text, "\"k%d\":0,", i);
    buffer_append_text(&text, "\"k777\":0}");
    assert_refused(buffer_bytes(&text), "\"k777\" appears twice");
}

static void getters_name_the_field_and_keep_defaults(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JSON cJSON *object = NULL;
    assert_ok(json_parse(LITERAL("{\"n\":3,\"f\":1.5,\"big\":1e999,\"no\":null,\"l\":[\"a\",1]}"),
                         &object, &err));
    int64_t number = 7;
    assert_ok(json_get_integer(object, "no", JSON_OPTIONAL, 0, 9, &number, &err));
    assert_ok(json_get_integer(object, "N", JSON_OPTIONAL, 0, 9, &number, &err));
    assert_status(json_get_integer(object, "f", JSON_OPTIONAL, 0, 9, &number, &err), SUBTX_INVALID);
    assert_status(json_get_integer(object, "big", JSON_OPTIONAL, 0, INT64_MAX, &number, &err),
                  SUBTX_INVALID);
    assert_status(json_get_integer(object, "n", JSON_OPTIONAL, 0, 2, &number, &err), SUBTX_INVALID);
    assert_string_equal(err.message, "\"n\" must be a whole number from 0 to 2");
    assert_int_equal(number, 7);
    assert_ok(json_get_integer(object, "n", JSON_REQUIRED, 3, 3, &number, &err));
    assert_int_equal(number, 3);

    const char *text = NULL;
    assert_status(json_get_string(object, "no", JSON_REQUIRED, &text, &err), SUBTX_INVALID);
    assert_contains(err.message, "\"no\" is missing");
    assert_status(json_get_string(object, "n", JSON_OPTIONAL, &text, &err), SUBTX_INVALID);
    assert_string_equal(err.message, "\"n\" must be a string, not a number");

    AUTO(arena_release) struct arena arena = {0};
    struct list strings = {0};
    assert_status(json_get_strings(object, "l", JSON_OPTIONAL, &arena, &strings, &err),
                  SUBTX_INVALID);
    assert_status(json_check_fields(object, (const char *const[]){"n", "f", NULL}, &err),
                  SUBTX_INVALID);
    assert_string_equal(err.message, "unknown field \"big\"; known fields: n, f");
}

static void output_is_exact_valid_and_safe_on_a_terminal(void **state)
{
    (void)state;
    AUTO(buffer_release) struct buffer out = {0};
    AUTO_JSON cJSON *value = cJSON_CreateObject();
    json_add_integer(value, "n", INT64_MIN);
    json_add_bytes(value, "s", LITERAL("\0\x1b\xc2\x9b\xff\"é{"));
    json_add_strings(value, "l", &(struct list){0});
    json_add_string(value, "z", NULL);
    json_print(&out, value);
    assert_string_equal(buffer_text(&out), "{\"n\":-9223372036854775808,\"s\":\"\\u0000\\u001b"
                                           "\\u009b\xef\xbf\xbd\\\"é{\",\"l\":[],\"z\":null}");
}

/* Why the validator and the printer are written by hand. */
static void cjson_alone_gives_wrong_results(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"a.txt\\u0000/../x\"", "\"a.txt\""},
        {"0644", "644"},
        {"{} x", "{}"},
        {"{\"a\":1,\"a\":2}", "{\"a\":1,\"a\":2}"},
        {"\"\xff\\u009b\\u2028\"", "\"\xff\xc2\x9b\xe2\x80\xa8\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_JSON cJSON *value = cJSON_Parse(cases[i][0]);
        AUTO_FREE char *printed = cJSON_PrintUnformatted(value);
        assert_non_null(printed);
        assert_string_equal(printed, cases[i][1]);
    }
}

static size_t allocations_left;

static void *allocate_or_fail_once(size_t size)
{
    return allocations_left-- == 0 ? NULL : malloc(size);
}

static void any_failed_allocation_is_noticed_at_the_end(void **state)
{
    (void)state;
    cJSON_InitHooks(&(cJSON_Hooks){allocate_or_fail_once, free});
    bool failed = true;
    for (size_t allowed = 0; failed; allowed++) {
        allocations_left = allowed;
        AUTO_JSON cJSON *value = cJSON_CreateObject();
        cJSON *item = json_add_object(json_add_array(value, "l"), NULL);
        json_add_path(item, "p", "caf\xe9");
        json_add_time(item, "t", 1000);
        AUTO(buffer_release) struct buffer out = {0};
        json_print(&out, value);
        failed = allocations_left > allowed;
        assert_int_equal(out.failed, failed);
        if (!failed)
            assert_contains(buffer_text(&out), "xe9\\\"\",\"t\":\"1970-01-01T00:00:01Z\"}]}");
    }
    cJSON_InitHooks(NULL);
}

static void a_cut_never_splits_a_character(void **state)
{
    (void)state;
    static const size_t kept[] = {0, 1, 1, 3, 3, 3, 3, 7, 7};
    for (size_t limit = 0; limit < COUNT_OF(kept); limit++)
        assert_int_equal(utf8_cut(LITERAL("aé😀"), limit).size, kept[limit]);
}

/* The validator stands for cJSON's verdict, so it must never pass what cJSON cannot parse. */
static void whatever_validates_parses_and_reprints_as_valid_json(void **state)
{
    (void)state;
    static const char sample[] =
        "{\"a\":[0,-1.5e+3,true,null],\"b\":\"\\ud83d\\ude00é\\n\",\"c\":{}}";
    struct random random = random_start();
    struct subtx_error err;
    size_t passed = 0;
    for (size_t round = test_rounds(20000, 1000000); round > 0; round--) {
        size_t size =
            sizeof sample - 1 - (random_one_in(&random, 4) ? random_below(&random, 40) : 0);
        AUTO_FREE char *text = malloc(size);
        assert_non_null(text);
        memcpy(text, sample, size);
        for (size_t i = random_below(&random, 3); i > 0; i--)
            text[random_below(&random, size)] = random_pick(&random, sample);
        AUTO_JSON cJSON *value = NULL;
        if (json_validate((struct bytes){text, size}, &err) != SUBTX_OK)
            continue;
        assert_ok(json_parse((struct bytes){text, size}, &value, &err));
        AUTO(buffer_release) struct buffer out = {0};
        json_print(&out, value);
        assert_ok(json_validate(buffer_bytes(&out), &err));
        passed++;
    }
    assert_true(passed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_cjson_would_misread_is_refused_with_its_cause),
        cmocka_unit_test(good_documents_keep_their_values),
        cmocka_unit_test(limits_bind_exactly),
        cmocka_unit_test(a_repeated_key_is_found_among_very_many),
        cmocka_unit_test(getters_name_the_field_and_keep_defaults),
        cmocka_unit_test(output_is_exact_valid_and_safe_on_a_terminal),
        cmocka_unit_test(cjson_alone_gives_wrong_results),
        cmocka_unit_test(any_failed_allocation_is_noticed_at_the_end),
        cmocka_unit_test(a_cut_never_splits_a_character),
        cmocka_unit_test(whatever_validates_parses_and_reprints_as_valid_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
