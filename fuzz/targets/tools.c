/*
 * Tool calls, one to a line, run on a real project: every answer is bounded UTF-8, a call that
 * fails changes nothing, the scope holds, and a rollback brings the first tree back.
 */
#include "fuzz/support/fuzz.h"

#include "engine/tools/toolbox.h"
#include "journal/base/utf8.h"
#include "journal/interface/project.h"
#include "journal/scope/scope.h"

#define SECRET "\xf0\x9f\x94\x91 0b6f1d"

/* Paths that could lead out of the fixture are left to the `paths` target, which opens nothing. */
static bool stays_inside(const char *path)
{
    return !path || (path[0] != '/' && !strstr(path, ".."));
}

static bool is_runnable(const cJSON *call)
{
    const char *name = json_string(call, "tool");
    if (!name)
        return false;
    AUTO(buffer_release) struct buffer line = {0};
    tool_describe(name, call, &line);
    assert_true(utf8_is_valid(buffer_bytes(&line)));
    for (size_t i = 0; i < line.size; i++)
        assert_true((unsigned char)line.data[i] >= ' ');

    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    struct tool_target target;
    enum subtx_status status = tool_target(name, call, &arena, &target, &err);
    assert_true(status == SUBTX_OK || utf8_is_valid(bytes_of(err.message)));
    return status == SUBTX_OK && stays_inside(target.path) && stays_inside(target.destination);
}

static void run_call(struct toolbox *toolbox, const cJSON *call)
{
    struct subtx_error err;
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    AUTO(buffer_release) struct buffer result = {0};
    const char *name = json_string(call, "tool");
    enum subtx_status status = toolbox_call(toolbox, name, call, &result, &err);
    if (status != SUBTX_OK)
        buffer_append_text(&result, err.message);
    assert_true(utf8_is_valid(buffer_bytes(&result)) && result.size <= TOOL_RESULT_LIMIT_BYTES);
    assert_int_equal(strlen(buffer_text(&result)), result.size);
    assert_null(strstr(buffer_text(&result), SECRET));
    if (status != SUBTX_OK || !tool_find(name)->changes)
        assert_tree(".", &before);
    assert_file("d/kept", "kept\n");
    assert_file("hidden", SECRET);
}

static void run_calls(const struct list *calls)
{
    struct fixture *fixture = fixture_new();
    write_file("a", "one\ntwo\r\nthree");
    write_bytes("e/b", LITERAL("\xff\xfeh\0i\0\n\0"));
    write_file("d/kept", "kept\n");
    write_file("hidden", SECRET);
    make_link("l", "a");
    make_link("m", "hidden");
    AUTO(snapshot_release) struct snapshot first = snapshot_take(".");

    struct subtx_error err;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_ALL, ".", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_PROTECT, "d/kept", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_HIDE, "hidden", &err));
    struct subtx_journal *journal = NULL;
    struct subtx_transaction *transaction = NULL;
    struct toolbox *toolbox = NULL;
    struct subtx_journal_options where = {.size = sizeof where, .root = fixture->root};
    struct subtx_transaction_options what = {.size = sizeof what, .scope = scope};
    assert_ok(subtx_journal_open(&where, &journal, &err));
    assert_ok(subtx_transaction_begin(journal, &what, &transaction, &err));
    assert_ok(toolbox_new(transaction, NULL, &toolbox, &err));

    for (size_t i = 0; i < calls->count; i++)
        run_call(toolbox, calls->items[i]);
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_tree(".", &first);

    toolbox_free(toolbox);
    subtx_transaction_close(transaction);
    subtx_journal_close(journal);
    fixture_free(fixture);
}

void fuzz_one(struct bytes input)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list calls = {0};
    while (input.size > 0) {
        struct subtx_error err;
        AUTO_JSON cJSON *call = NULL;
        if (json_parse(input_until(&input, '\n'), &call, &err) == SUBTX_OK && is_runnable(call))
            assert_true(list_add(&calls, &arena, take_pointer(&call)));
    }
    if (calls.count > 0)
        run_calls(&calls);
    for (size_t i = 0; i < calls.count; i++)
        cJSON_Delete(calls.items[i]);
}
