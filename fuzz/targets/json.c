/*
 * JSON: the validator and the parser agree, cJSON reads what they accept as the same value, and
 * what is written, from a value or from any bytes, reads back.
 */
#include "fuzz/support/fuzz.h"

#include "engine/json/print.h"
#include "journal/base/utf8.h"

static void check_written_as(const cJSON *value, const struct buffer *expected)
{
    AUTO(buffer_release) struct buffer written = {0};
    json_print(&written, value);
    assert_bytes(buffer_bytes(&written), buffer_bytes(expected));
}

static void check_value(struct bytes text, const cJSON *value)
{
    struct subtx_error err;
    assert_true(utf8_is_valid(text));
    AUTO(buffer_release) struct buffer written = {0};
    json_print(&written, value);
    AUTO_JSON cJSON *again = NULL;
    assert_ok(json_parse(buffer_bytes(&written), &again, &err));
    check_written_as(again, &written);

    AUTO_JSON cJSON *lenient = NULL;
    assert_ok(json_parse_pieces(text, &lenient, &err));
    check_written_as(lenient, &written);

    /* cJSON gives up on, or cuts, a number of more than 63 characters. */
    AUTO_JSON cJSON *theirs = cJSON_ParseWithLength(text.data, text.size);
    if (text.size < 64 || (theirs && !cJSON_IsNumber(theirs))) {
        assert_non_null(theirs);
        check_written_as(theirs, &written);
    }
}

static void check_as_string(struct bytes text)
{
    struct subtx_error err;
    AUTO(buffer_release) struct buffer written = {0};
    AUTO_JSON cJSON *holder = cJSON_CreateArray();
    json_add_bytes(holder, NULL, text);
    json_print(&written, cJSON_GetArrayItem(holder, 0));
    for (size_t i = 0; i < written.size; i++)
        assert_true((unsigned char)written.data[i] >= ' ' && written.data[i] != 0x7f);

    AUTO_JSON cJSON *string = NULL;
    assert_ok(json_parse_pieces(buffer_bytes(&written), &string, &err));
    AUTO(buffer_release) struct buffer joined = {0};
    AUTO(buffer_release) struct buffer clean = {0};
    json_join_pieces(&joined, bytes_of(cJSON_GetStringValue(string)));
    utf8_append_clean(&clean, text);
    assert_bytes(buffer_bytes(&joined), buffer_bytes(&clean));
}

void fuzz_one(struct bytes input)
{
    struct subtx_error err;
    AUTO_JSON cJSON *value = NULL;
    enum subtx_status status = json_parse(input, &value, &err);
    assert_status(json_validate(input, &err), status);
    if (status == SUBTX_OK)
        check_value(input, value);
    else
        assert_true(status == SUBTX_INVALID && utf8_is_valid(bytes_of(err.message)));

    AUTO_JSON cJSON *saved = NULL;
    assert_true(json_parse_saved(input, &saved, &err) == SUBTX_OK || status != SUBTX_OK);
    check_as_string(input);
}
