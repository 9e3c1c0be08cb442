#include "engine/agent/answer.h"
#include "engine/tools/toolbox.h"
#include "journal/base/hash.h"
#include "journal/base/utf8.h"
#include "journal/scope/scope.h"
#include "tests/support/test.h"

#include <sys/stat.h>

/* A child that may change the whole project, apart from the hidden folder `secret`. */
struct bench {
    struct fixture *fixture;
    struct subtx_journal *journal;
    struct subtx_transaction *transaction;
    struct toolbox *toolbox;
    struct buffer result;
    bool cancelled;
};

static bool is_cancelled(void *bench)
{
    return ((struct bench *)bench)->cancelled;
}

static int set_up(void **state)
{
    struct subtx_error err;
    struct bench *bench = calloc(1, sizeof *bench);
    assert_non_null(bench);
    *state = bench;
    bench->fixture = fixture_new();
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_ALL, ".", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_HIDE, "secret", &err));
    struct subtx_journal_options where = {.size = sizeof where, .root = bench->fixture->root};
    assert_ok(subtx_journal_open(&where, &bench->journal, &err));
    struct subtx_transaction_options what = {.size = sizeof what, .scope = scope};
    assert_ok(subtx_transaction_begin(bench->journal, &what, &bench->transaction, &err));
    struct toolbox_options how = {.cancelled = is_cancelled, .context = bench};
    assert_ok(toolbox_new(bench->transaction, &how, &bench->toolbox, &err));
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    buffer_release(&bench->result);
    toolbox_free(bench->toolbox);
    subtx_transaction_close(bench->transaction);
    subtx_journal_close(bench->journal);
    fixture_free(bench->fixture);
    free(bench);
    return 0;
}

/* JSON with ' for ", to spare the eyes. */
static cJSON *parse(const char *text)
{
    struct subtx_error err;
    AUTO_FREE char *json = strdup(text);
    assert_non_null(json);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    cJSON *value = NULL;
    assert_ok(json_parse(bytes_of(json), &value, &err));
    return value;
}

static enum subtx_status try_call(struct bench *bench, const char *name, const char *arguments,
                                  struct subtx_error *err)
{
    AUTO_JSON cJSON *object = parse(arguments);
    buffer_resize(&bench->result, 0);
    return toolbox_call(bench->toolbox, name, object, &bench->result, err);
}

static const char *call(struct bench *bench, const char *name, const char *arguments)
{
    struct subtx_error err;
    assert_ok(try_call(bench, name, arguments, &err));
    assert_true(bench->result.size <= TOOL_RESULT_LIMIT_BYTES - TOOL_RESULT_SPARE_BYTES);
    assert_true(utf8_is_valid(buffer_bytes(&bench->result)));
    assert_int_equal(strlen(buffer_text(&bench->result)), bench->result.size);
    return buffer_text(&bench->result);
}

static void write_repeated(const char *path, const char *part, size_t count, const char *end)
{
    AUTO(buffer_release) struct buffer text = {0};
    while (count-- > 0)
        buffer_append_text(&text, part);
    buffer_append_text(&text, end);
    write_bytes(path, buffer_bytes(&text));
}

static void every_tool_has_a_schema(void **state)
{
    (void)state;
    AUTO(arena_release) struct arena arena = {0};
    size_t count = 0;
    for (; tool_at(count); count++) {
        struct subtx_error err;
        AUTO_JSON cJSON *schema = NULL;
        assert_ptr_equal(tool_find(tool_at(count)->name), tool_at(count));
        assert_ok(json_parse(bytes_of(tool_schema(tool_at(count), &arena)), &schema, &err));
        assert_true(cJSON_GetArraySize(json_member(schema, "properties")) > 0);
    }
    assert_int_equal(count, 8);
}

static void malformed_calls_are_refused_with_the_right_form(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"cat", "{}", "read, list, search"},
        {"read", "{'file':'a'}", "`file`; read takes path, offset (optional)"},
        {"read", "[]", "must be an object"},
        {"read", "{'path':'a','offset':0}", "offset"},
        {"read", "{'path':'a','encoding':'klingon'}", "klingon"},
        {"edit", "{'path':'a','old':'x'}", "new"},
        {"edit", "{'path':'a','old':'','new':'x'}", "`old` is empty"},
        {"delete", "{'path':'a','recursive':'yes'}", "recursive"},
        {"delete", "{'path':'a','if_hash':''}", "64 hex digits"},
        {"delete", "{'path':''}", "must not be empty"},
        {"write", "{'path':'a'}", "exactly one"},
        {"write", "{'path':'a','content_base64':'@'}", "not valid base64"},
        {"search", "{'pattern':'f('}", "at offset 2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct subtx_error err;
        AUTO_JSON cJSON *arguments = parse(cases[i][1]);
        AUTO(arena_release) struct arena paths = {0};
        struct tool_target target;
        assert_status(tool_target(cases[i][0], arguments, &paths, &target, &err), SUBTX_INVALID);
        assert_contains(err.message, cases[i][2]);
    }
}

static void a_call_is_understood_without_running_it(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer line = {0};
    AUTO_JSON cJSON *move = parse("{'tool':'move','source':'a\\u001b','destination':'b'}");
    struct tool_target target;
    assert_ok(tool_target("move", move, &arena, &target, &err));
    assert_int_equal(target.need, TOOL_NEEDS_MOVE);
    assert_string_equal(target.path, "a\x1b");
    tool_describe("move", move, &line);
    assert_string_equal(buffer_text(&line), "move \"a\\x1b\" -> b");
}

static void read_numbers_lines_and_gives_the_hash(void **state)
{
    write_file("a", "one\r\ntwo\r\nthree");
    struct hash hash = hash_of(bytes_of("one\r\ntwo\r\nthree"));
    const char *text = call(*state, "read", "{'path':'a','offset':2,'limit':1}");
    assert_contains(text, "2\ttwo\n[Lines 2-2 of 3; continue with offset 3; CRLF");
    assert_contains(text, hash_format(&hash).text);
    assert_contains(call(*state, "read", "{'path':'a','offset':4}"), "the last line is 3");
    write_file("a", "");
    assert_contains(call(*state, "read", "{'path':'a'}"), "empty");
    write_bytes("a", LITERAL("\x89PNG\0\0"));
    assert_contains(call(*state, "read", "{'path':'a'}"), "binary file of 6 bytes");
}

static void pages_cover_every_line_once(void **state)
{
    /* An odd length, so that characters and CRLF pairs straddle the reader's chunks. */
    write_repeated("a", "\u20ac\u00e9\r\n", 70000, "");
    unsigned long next = 1;
    for (const char *more = ""; more;) {
        AUTO_FREE char *arguments = text_format("{'path':'a','offset':%lu}", next);
        const char *line = call(*state, "read", arguments);
        for (char *end = NULL; *line != '['; line = end + strlen("\t\u20ac\u00e9\n")) {
            assert_int_equal(strtoul(line, &end, 10), next++);
            assert_memory_equal(end, "\t\u20ac\u00e9\n", strlen("\t\u20ac\u00e9\n"));
        }
        more = strstr(line, "continue with offset ");
        if (more)
            assert_int_equal(strtoul(more + strlen("continue with offset "), NULL, 10), next);
    }
    assert_int_equal(next, 70001);
}

static void a_very_long_line_is_cut_but_can_be_searched_to_its_end(void **state)
{
    write_repeated("a", "\u20ac", 400000, "needle\nlast\n");
    const char *text = call(*state, "read", "{'path':'a'}");
    assert_contains(text, "[Line 1 is cut after");
    assert_contains(text, "of 2; continue with offset 2");
    text = call(*state, "search", "{'pattern':'needle$'}");
    assert_contains(text, "a:1:[...]\u20ac");
    assert_true(strlen(text) < 1000);
    assert_contains(call(*state, "search", "{'pattern':'\u20ac$'}"), "No match");

    write_repeated("a", "x", (256 << 10) - 3, "needle and more");
    text = strstr(call(*state, "search", "{'pattern':'needle'}"), "needle");
    assert_string_equal(text, "needle and more\n");
}

static void make_project(void)
{
    write_file(".gitignore", "build/\n*.log\n");
    write_file(".git/config", "word\n");
    write_file("secret/key", "word\n");
    write_file("build/out.c", "word\n");
    write_file("run.log", "word\n");
    write_file("src/deep/a.c", "one\n\ta word\r\n");
    write_bytes("src/b.bin", LITERAL("word\0"));
    write_bytes("wide.txt", LITERAL("\xff\xfew\0o\0r\0d\0"));
    make_link("link", "src");
    assert_system(mkfifo("pipe", 0600) == 0);
}

static void search_skips_what_is_ignored_binary_or_hidden(void **state)
{
    make_project();
    assert_string_equal(call(*state, "search", "{'pattern':'wo.d'}"),
                        "src/deep/a.c:2:\ta word\nwide.txt:1:word\n");
    assert_string_equal(call(*state, "search", "{'pattern':'(?i)ONE','glob':'*.{c,h}'}"),
                        "src/deep/a.c:1:one\n");
    assert_string_equal(call(*state, "search", "{'pattern':'word','path':'build'}"),
                        "build/out.c:1:word\n");
    assert_string_equal(call(*state, "search", "{'pattern':'word','path':'run.log'}"),
                        "run.log:1:word\n");
}

static void a_plain_word_is_found_in_any_encoding_and_past_the_first_chunk(void **state)
{
    write_bytes("wide", LITERAL("\xff\xfew\0o\0r\0d\0"));
    write_file("marked", "\xef\xbb\xbfword\r\n");
    write_file("parted", "wo\rrd\n");
    write_repeated("far", "\n", 70000, "word");
    assert_string_equal(call(*state, "search", "{'pattern':'word'}"),
                        "far:70001:word\nmarked:1:word\nwide:1:word\n");
}

static void list_shows_the_tree_and_what_each_thing_is(void **state)
{
    make_project();
    assert_string_equal(call(*state, "list", "{}"),
                        ".gitignore\nbuild/\t(ignored)\nlink\t(link)\npipe\t(special file)\n"
                        "run.log\t(ignored)\nsrc/\nsrc/b.bin\nsrc/deep/\nsrc/deep/a.c\nwide.txt\n");
    assert_string_equal(call(*state, "list", "{'glob':'*.c'}"), "src/deep/a.c\n");
    assert_string_equal(call(*state, "list", "{'path':'src','glob':'deep/*'}"), "src/deep/a.c\n");
    assert_string_equal(call(*state, "list", "{'path':'src','glob':'src/*.bin'}"), "src/b.bin\n");
}

static void long_results_are_cut_with_a_notice(void **state)
{
    for (int i = 0; i < 400; i++) {
        AUTO_FREE char *path = text_format("many/%0200d", i);
        write_file(path, "word\n");
    }
    assert_string_equal(call(*state, "list", "{}"), "many/\t(not opened)\n");
    assert_contains(call(*state, "list", "{'path':'many'}"), "[Cut after");
    assert_contains(call(*state, "list", "{'glob':'**'}"), "[Cut after");
    assert_contains(call(*state, "search", "{'pattern':'word'}"), "[Cut after");
}

static void search_ends_when_cancelled_or_too_costly(void **state)
{
    struct bench *bench = *state;
    struct subtx_error err;
    write_repeated("a", "a", 60, "!\n");
    assert_error(try_call(bench, "search", "{'pattern':'^(a|aa)+$'}", &err), SUBTX_LIMIT,
                 "pattern_too_costly");
    bench->cancelled = true;
    assert_status(try_call(bench, "search", "{'pattern':'a'}", &err), SUBTX_CANCELLED);
}

static void a_file_that_changed_must_be_read_again(void **state)
{
    static const char *const calls[][2] = {
        {"edit", "{'path':'d/a','old':'x','new':'y'}"},
        {"write", "{'path':'./d//a','content':'y'}"},
        {"write", "{'path':'link','content_base64':'eQ=='}"},
        {"delete", "{'path':'d/a'}"},
        {"delete", "{'path':'d','recursive':true}"},
    };
    struct subtx_error err;
    write_file("d/a", "x\n");
    make_link("link", "d/a");
    call(*state, "read", "{'path':'d/a'}");
    write_file("d/a", "x\ntheirs\n");
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_error(try_call(*state, calls[i][0], calls[i][1], &err), SUBTX_CONFLICT, "stale");
    call(*state, "read", "{'path':'d/a'}");
    call(*state, calls[0][0], calls[0][1]);
    assert_file("d/a", "y\ntheirs\n");
}

static void what_was_seen_follows_a_move(void **state)
{
    struct subtx_error err;
    write_file("d/a", "x\n");
    call(*state, "read", "{'path':'d/a'}");
    write_file("d/a", "theirs\n");
    call(*state, "move", "{'source':'d','destination':'e'}");
    assert_error(try_call(*state, "write", "{'path':'e/a','content':''}", &err), SUBTX_CONFLICT,
                 "stale");
    call(*state, "write", "{'path':'d/a','content':'fresh'}");
    call(*state, "edit", "{'path':'d/a','old':'fresh','new':'mine'}");
    assert_file("d/a", "mine");
}

static void a_file_that_others_deleted_can_be_made_once_that_is_known(void **state)
{
    struct subtx_error err;
    write_file("a", "x\n");
    call(*state, "read", "{'path':'a'}");
    remove_tree("a");
    assert_error(try_call(*state, "write", "{'path':'a','content':'y'}", &err), SUBTX_CONFLICT,
                 "stale");
    assert_status(try_call(*state, "read", "{'path':'a'}", &err), SUBTX_NOT_FOUND);
    call(*state, "write", "{'path':'a','content':'y'}");
    assert_file("a", "y");
}

#define bench_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void the_librarys_dispatcher_guards_its_transaction(void **state)
{
    struct bench *bench = *state;
    struct subtx_error err;
    write_file(".env", "KEY=dummy-value\n");
    struct subtx_dispatcher *dispatcher = NULL;
    assert_ok(subtx_dispatcher_open(bench->transaction, &dispatcher, &err));
    const struct subtx_call calls[] = {
        {"1", "read", "{\"path\":\".env\"}"},
        {"2", "write", "{\"path\":\".mcp.json\",\"content\":\"{}\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        AUTO(answer_release) struct subtx_answer answer = {0};
        assert_int_equal(dispatcher->call(dispatcher->context, &calls[i], &answer),
                         SUBTX_CALL_REFUSED);
        assert_contains(buffer_text(&answer.text), i == 0 ? "withheld" : "runs later");
    }
    subtx_dispatcher_close(dispatcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tool_has_a_schema),
        cmocka_unit_test(malformed_calls_are_refused_with_the_right_form),
        cmocka_unit_test(a_call_is_understood_without_running_it),
        bench_test(read_numbers_lines_and_gives_the_hash),
        bench_test(pages_cover_every_line_once),
        bench_test(a_very_long_line_is_cut_but_can_be_searched_to_its_end),
        bench_test(search_skips_what_is_ignored_binary_or_hidden),
        bench_test(a_plain_word_is_found_in_any_encoding_and_past_the_first_chunk),
        bench_test(list_shows_the_tree_and_what_each_thing_is),
        bench_test(long_results_are_cut_with_a_notice),
        bench_test(search_ends_when_cancelled_or_too_costly),
        bench_test(a_file_that_changed_must_be_read_again),
        bench_test(what_was_seen_follows_a_move),
        bench_test(the_librarys_dispatcher_guards_its_transaction),
        bench_test(a_file_that_others_deleted_can_be_made_once_that_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
