/* Requests: their flags, their JSON, their refusals, and transactions that stay open. */
#include "tests/support/test.h"

#include "engine/json/print.h"
#include "engine/request/runner.h"
#include "engine/text/locate.h"
#include "journal/scope/scope.h"

static void set_every_flag(struct request *request)
{
    static const char *const samples[][2] = {
        [FLAG_TEXT] = {"caf\xe9 \"\\x41\""},
        [FLAG_SIZE] = {"64M"},
        [FLAG_FILE] = {"a"},
        [FLAG_COUNT] = {"3"},
        [FLAG_SECONDS] = {"1.001"},
        [FLAG_TEXTS] = {"\xff\n"},
        [FLAG_FILES] = {"/etc"},
        [FLAG_PATTERNS] = {"*.o"},
        [FLAG_RULE] = {"**/*.{c,h}"},
        [FLAG_MOVE] = {"a*", "../b"},
    };
    struct subtx_error err;
    struct flag_context context = {&request->arena, "/p", "/p/x*"};
    for (const struct flag_group *const *group = request_flag_groups; *group; group++)
        for (const struct flag *flag = (*group)->flags; flag->name; flag++) {
            const char *own[] = {flag->type == FLAG_CHOICE ? strrchr(flag->value, '|') + 1 : NULL};
            if (strcmp(flag->name, "allow-host") == 0)
                *own = "example.invalid";
            const char *const *sample = *own ? own : samples[flag->type];
            assert_ok(flag_set(flag, sample, &context, request, &err));
        }
}

static void every_flag_survives_the_way_to_a_worker(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(request_release) struct request request = {.kind = REQUEST_EXEC, .root = "/p"};
    set_every_flag(&request);
    assert_true(list_add(&request.arguments, &request.arena, ""));
    assert_ok(subtx_scope_new(&request.ceiling, &err));

    AUTO(request_release) struct request copy = {0};
    assert_ok(request_copy(&request, &copy, &err));
    for (const struct flag_group *const *group = request_flag_groups; *group; group++)
        for (const struct flag *flag = (*group)->flags; flag->name; flag++)
            assert_true(flag_is_set(flag, &copy));
    assert_int_equal(copy.kind, REQUEST_EXEC);
    assert_int_equal(copy.timeout_ms, 1001);
    assert_string_equal(copy.system, request.system);
    assert_string_equal(copy.verify.items[0], "\xff\n");
    assert_string_equal(copy.arguments.items[0], "");
    assert_string_equal(copy.events, "/p/x*/a");
    assert_non_null(copy.ceiling);
    assert_string_equal(scope_move_at(copy.scope, 0).source, "x*/a*");
    assert_string_equal(scope_move_at(copy.scope, 0).destination, "b");
    assert_false(scope_allows(copy.scope, ACCESS_READ, "x*/d/e.c"));
    assert_true(scope_allows(copy.scope, ACCESS_READ, "xy/d/e.c"));
}

static void patterns_are_made_relative_to_the_root(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        /* root, folder, given, expected */
        {"/p", "/p", ".", "."},         {"/p", "/p/a", ".", "a"},
        {"/p", "/p/a", "..", "."},      {"/p", "/p/a/b", "../*.c", "a/*.c"},
        {"/p", "/p/a?", "*", "a\\?/*"}, {"/p*", "/q", "/p*/src", "src"},
        {"/p", "/q", "../p/a", "a"},    {"/p", "/", "p", "."},
        {"/", "/a", "b", "a/b"},        {"/p", "/p", "..", NULL},
        {"/p", "/p", "/p2/a", NULL},    {"/p", "/q", "a", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct subtx_error err;
        AUTO(buffer_release) struct buffer pattern = {0};
        assert_status(pattern_from_folder(cases[i][0], cases[i][1], cases[i][2], &pattern, &err),
                      cases[i][3] ? SUBTX_OK : SUBTX_DENIED);
        assert_string_equal(buffer_text(&pattern), cases[i][3] ? cases[i][3] : "");
    }
}

/* `members` is JSON without its braces, with ' for ". */
static struct request make_request(const struct fixture *fixture, const char *members)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO_JSON cJSON *root = cJSON_CreateString(fixture->root);
    buffer_append_text(&text, "{\"root\":");
    json_print(&text, root);
    buffer_append_byte(&text, ',');
    for (const char *at = members; *at; at++)
        buffer_append_byte(&text, *at == '\'' ? '"' : *at);
    buffer_append_byte(&text, '}');

    struct subtx_error err;
    AUTO_JSON cJSON *json = NULL;
    assert_ok(json_parse(buffer_bytes(&text), &json, &err));
    struct request request = {0};
    assert_ok(request_from_json(json, &request, &err));
    return request;
}

static void expect_result(struct result *result, enum exit_status status, const char *part)
{
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, result->value);
    assert_contains(buffer_text(&text), part);
    assert_int_equal(result->exit_status, status);
    result_release(result);
}

static void expect_call(const struct fixture *fixture, struct runner *runner, const char *members,
                        enum exit_status status, const char *part)
{
    struct subtx_error err;
    AUTO(request_release) struct request call = make_request(fixture, members);
    struct result result = {0};
    assert_ok(runner_call(runner, &call, &result, &err));
    expect_result(&result, status, part);
}

#define WRITE(path) "{'tool':'write','path':'" path "','content':'new'}"

static void a_malformed_request_is_refused_before_a_store_exists(void **state)
{
    const struct fixture *fixture = *state;
    static const char *const cases[][2] = {
        {"'kind':'run','instruction':' '", "usage"},
        {"'kind':'run','instruction':'go'", "no_model"},
        {"'kind':'apply','changes':[{'tool':'delegate'}]", "unknown_tool"},
        {"'kind':'apply','changes':[" WRITE("a") ",7]", "invalid_argument"},
        {"'kind':'apply','changes':[" WRITE("../a") "]", "outside_project"},
        {"'kind':'exec'", "usage"},
        {"'kind':'undo'", "nothing_to_undo"},
        {"'kind':'redo','target':'job'", "unknown_transaction"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct subtx_error err;
        AUTO(request_release) struct request request = make_request(fixture, cases[i][0]);
        AUTO(result_release) struct result result = {0};
        assert_int_not_equal(request_run(&request, NULL, &result, &err), SUBTX_OK);
        assert_string_equal(err.code, cases[i][1]);
        assert_absent(fixture->home);
    }
}

static void the_ceiling_binds_an_implicit_scope(void **state)
{
    struct subtx_error err;
    AUTO(request_release)
    struct request request = make_request(
        *state, "'kind':'apply','ceiling':{'all':['a']},'changes':[" WRITE("a") "," WRITE("b") "]");
    AUTO(result_release) struct result result = {0};
    if (request_run(&request, NULL, &result, &err) == SUBTX_OK)
        assert_int_equal(result.exit_status, EXIT_ROLLED_BACK);
    else
        assert_int_equal(err.status, SUBTX_DENIED);
    assert_absent("a");
    assert_absent("b");
}

static void a_failed_call_in_an_open_transaction_undoes_only_itself(void **state)
{
    struct subtx_error err;
    AUTO(request_release)
    struct request opening = make_request(*state, "'kind':'begin','scope':{'all':['src']}");
    AUTO(runner_close_pointer) struct runner *runner = NULL;
    assert_ok(runner_open(&opening, NULL, &runner, &err));

    expect_call(*state, runner, "'kind':'apply','changes':[" WRITE("src/a") "]", EXIT_DONE,
                "\"outcome\":\"open\",\"reason\":\"completed\"");
    expect_call(*state, runner, "'kind':'apply','changes':[" WRITE("src/b") "," WRITE("c") "]",
                EXIT_ROLLED_BACK, "\"code\":\"out_of_scope\"");
    expect_call(*state, runner, "'kind':'apply','dry_run':true,'changes':[" WRITE("src/d") "]",
                EXIT_DONE, "\"reason\":\"dry_run\"");
    struct result result = {0};
    runner_commit(runner, NULL, &result);
    expect_result(&result, EXIT_DONE, "\"write_targets\":[\"src/a\"]");
    assert_file("src/a", "new");
    assert_absent("src/b");
    assert_absent("src/d");
}

static void rolling_back_an_open_transaction_undoes_every_call(void **state)
{
    struct subtx_error err;
    write_file("a", "old");
    AUTO(request_release)
    struct request opening =
        make_request(*state, "'kind':'begin','live':true,'scope':{'all':['.']}");
    AUTO(runner_close_pointer) struct runner *runner = NULL;
    assert_ok(runner_open(&opening, NULL, &runner, &err));
    expect_call(*state, runner, "'kind':'apply','changes':[" WRITE("a") "]", EXIT_DONE, "open");
    assert_file("a", "new");

    struct result result = {0};
    runner_rollback(runner, "cancelled", &result);
    expect_result(&result, EXIT_ROLLED_BACK, "\"restored\":[\"a\"]");
    assert_file("a", "old");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_flag_survives_the_way_to_a_worker),
        fixture_test(patterns_are_made_relative_to_the_root),
        fixture_test(a_malformed_request_is_refused_before_a_store_exists),
        fixture_test(the_ceiling_binds_an_implicit_scope),
        fixture_test(a_failed_call_in_an_open_transaction_undoes_only_itself),
        fixture_test(rolling_back_an_open_transaction_undoes_every_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
