/*
 * Whatever a client sends, and in whatever pieces: the server writes only JSON-RPC lines, replies
 * each request once and under its own id, builds no request that passes its flags, and goes on.
 */
#include "fuzz/support/fuzz.h"

#include "engine/agent/scope_json.h"
#include "engine/mcp/replies.h"
#include "engine/mcp/settings.h"

#include <string.h>

enum {
    MESSAGE_LIMIT_BYTES = 600,
    STEP_CAP = 5,
    HELD_LIMIT = 4,
};

/* Stands in for the workers. Calls of `task_wait` are held, so that they can be cancelled. */
struct stand_in {
    const struct mcp_settings *settings;
    struct mcp_session session;
    struct replies replies;
    struct mcp_call *held[HELD_LIMIT];
    size_t cancelled;
};

static void check_request(const struct verb *tool, const cJSON *arguments,
                          const struct request *request)
{
    assert_true(scope_allows(request->ceiling, ACCESS_WRITE, "src/a"));
    assert_false(scope_allows(request->ceiling, ACCESS_WRITE, "outside"));
    assert_false(scope_allows(request->scope, ACCESS_WRITE, "outside"));
    assert_false(scope_allows(request->scope, ACCESS_DELETE, "outside"));
    assert_in_range(request->max_steps, 1, STEP_CAP);
    assert_false(request->net || request->commands);
    bool commits = tool->role == ROLE_COMMITS || request->kind == REQUEST_UNDO ||
                   request->kind == REQUEST_REDO ||
                   (!call_transaction(tool, arguments) && request->kind != REQUEST_APPLY &&
                    scope_grants_anything(request->scope));
    if (commits) {
        assert_true(request->verify.count > 0);
        assert_string_equal(request->verify.items[0], "make test");
    }
}

static enum subtx_status translate(const struct stand_in *front, const struct verb *tool,
                                   const cJSON *arguments, struct subtx_error *err)
{
    TRY(flags_check_arguments(tool->parameters, arguments, err));
    const struct mcp_settings *settings = front->settings;
    assert_in_range(arguments_wait_ms(arguments, (int64_t)settings->wait_ms), 0, settings->wait_ms);
    if (!tool->prepare)
        return SUBTX_OK;
    AUTO(request_release) struct request request = {0};
    TRY(translate_call(settings, tool, arguments, &request, err));
    check_request(tool, arguments, &request);
    return SUBTX_OK;
}

static void on_call(void *context, struct mcp_call *call, const char *name, const cJSON *arguments)
{
    const struct verb *tool = catalog_find(name);
    struct stand_in *front = context;
    struct subtx_error err;
    mcp_call_progress(call, "started");
    if (translate(front, tool, arguments, &err) != SUBTX_OK) {
        replies_refuse(&front->replies, call, &err);
        return;
    }
    for (size_t i = 0; i < HELD_LIMIT && tool->role == ROLE_WAITS; i++) {
        if (!front->held[i]) {
            front->held[i] = call;
            return;
        }
    }
    AUTO_JSON cJSON *running = running_json("run");
    replies_add_notification(&front->replies, running);
    replies_give(&front->replies, call, running, false);
}

static void on_cancel(void *context, struct mcp_call *call)
{
    struct stand_in *front = context;
    size_t at = 0;
    while (at < HELD_LIMIT && front->held[at] != call)
        at++;
    assert_true(at < HELD_LIMIT);
    front->held[at] = NULL;
    front->cancelled++;
}

/* Gives all that the server wrote, and returns how many calls were cancelled. */
static size_t converse(const struct mcp_settings *settings, struct bytes input, size_t piece_size,
                       struct buffer *output)
{
    struct stand_in front = {
        .settings = settings,
        .session = {catalog_offer(settings),
                    {on_call, on_cancel, &front},
                    .peer.message_limit_bytes = MESSAGE_LIMIT_BYTES},
    };
    while (input.size > 0)
        mcp_session_receive(&front.session, input_bytes(&input, piece_size));
    mcp_session_receive(&front.session, bytes_of("\n"));
    mcp_session_reassure(&front.session);
    AUTO_JSON cJSON *late = running_json("late");
    for (size_t i = 0; i < HELD_LIMIT; i++)
        replies_give(&front.replies, front.held[i], late, false);
    assert_null(front.session.calls);

    struct buffer *written = &front.session.peer.output;
    buffer_append(output, written->data, written->size);
    buffer_release(written);
    mcp_session_receive(&front.session,
                        bytes_of("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n"));
    assert_string_equal(buffer_text(written), "{\"jsonrpc\":\"2.0\",\"id\":0,\"result\":{}}\n");
    replies_release(&front.replies);
    mcp_session_release(&front.session);
    return front.cancelled;
}

/* Adds the id of a reply to `ids`. */
static void check_message(const cJSON *message, cJSON *ids)
{
    assert_true(json_string_is(message, "jsonrpc", "2.0"));
    if (json_string_is(message, "method", "notifications/progress"))
        return;
    const cJSON *result = json_member(message, "result");
    const cJSON *id = json_member(message, "id");
    assert_true(result ? id && !json_member(message, "error")
                       : json_integer(json_member(message, "error"), "code", 0) <= -32000);
    if (id)
        cJSON_AddItemToArray(ids, cJSON_Duplicate(id, true));
    const cJSON *content = json_member(result, "content");
    if (!content)
        return;
    AUTO_JSON cJSON *text = NULL;
    struct subtx_error err;
    assert_int_equal(json_parse(bytes_of(json_string(content->child, "text")), &text, &err), 0);
    assert_true(cJSON_Compare(text, json_member(result, "structuredContent"), true));
}

static void check_output(struct bytes output, cJSON *ids)
{
    assert_true(output.size == 0 || output.data[output.size - 1] == '\n');
    while (output.size > 0) {
        AUTO_JSON cJSON *line = NULL;
        struct subtx_error err;
        assert_int_equal(json_parse(input_until(&output, '\n'), &line, &err), SUBTX_OK);
        if (!cJSON_IsArray(line))
            check_message(line, ids);
        for (const cJSON *item = cJSON_IsArray(line) ? line->child : NULL; item; item = item->next)
            check_message(item, ids);
    }
}

/* Takes one such id off the array. */
static bool take_id(cJSON *ids, const cJSON *id)
{
    cJSON *item = ids->child;
    while (item &&
           !(cJSON_IsNumber(id) ? cJSON_IsNumber(item) && item->valuedouble == id->valuedouble
                                : cJSON_Compare(item, id, true)))
        item = item->next;
    bool found = item != NULL;
    cJSON_Delete(cJSON_DetachItemViaPointer(ids, item));
    return found;
}

/* The real parser is the judge of which lines are requests, and of their ids. */
static size_t count_unanswered(struct bytes input, cJSON *ids)
{
    size_t count = 0;
    while (input.size > 0) {
        struct bytes line = input_until(&input, '\n');
        AUTO_JSON cJSON *message = NULL;
        struct subtx_error err;
        if (json_parse(line, &message, &err) != SUBTX_OK || !json_member(message, "method") ||
            !memmem(line.data, line.size, "\"id\"", 4) || memmem(line.data, line.size, "\\u006", 5))
            continue;
        const cJSON *id = json_member(message, "id");
        count += (cJSON_IsString(id) || cJSON_IsNumber(id)) && !take_id(ids, id);
    }
    return count;
}

void fuzz_one(struct bytes input)
{
    AUTO(request_release)
    struct request flags = {.root = "/project", .model = "script/none", .max_steps = STEP_CAP};
    struct mcp_settings settings;
    struct subtx_error err;
    assert_true(list_add(&flags.verify, &flags.arena, "make test"));
    assert_int_equal(subtx_scope_new(&flags.scope, &err), SUBTX_OK);
    assert_int_equal(subtx_scope_add(flags.scope, SUBTX_RULE_ALL, "src", &err), SUBTX_OK);
    assert_int_equal(mcp_settings_make(&flags, 0, &settings, &err), SUBTX_OK);

    AUTO(buffer_release) struct buffer whole = {0};
    AUTO(buffer_release) struct buffer in_pieces = {0};
    size_t cancelled = converse(&settings, input, SIZE_MAX, &whole);
    converse(&settings, input, 1 + input.size % 13, &in_pieces);
    assert_true(bytes_equal(buffer_bytes(&whole), buffer_bytes(&in_pieces)));

    AUTO_JSON cJSON *ids = cJSON_CreateArray();
    check_output(buffer_bytes(&whole), ids);
    assert_true(count_unanswered(input, ids) <= cancelled);
}
