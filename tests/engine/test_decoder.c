/* The three protocols without a network: real recordings, and cases derived from known quirks. */
#include "tests/support/test.h"

#include "engine/json/value.h"
#include "engine/provider/anthropic.h"
#include "engine/provider/chat.h"
#include "engine/provider/decoder.h"
#include "engine/provider/remote.h"
#include "engine/provider/responses.h"
#include "engine/provider/turn.h"

#include <glob.h>

#define STREAMS SOURCE_DIR "/../shared/streams"

struct decoded {
    struct decoder decoder;
    struct subtx_turn turn;
    bool whole;
};

static void decoded_release(struct decoded *decoded)
{
    decoder_release(&decoded->decoder);
    turn_release(&decoded->turn);
}

static struct decoded decode(const struct protocol *protocol, struct bytes body, size_t piece)
{
    struct decoded decoded = {.decoder = decoder_start(protocol)};
    for (size_t at = 0; at < body.size; at += piece) {
        size_t size = body.size - at < piece ? body.size - at : piece;
        if (!decoder_feed(&decoded.decoder, (struct bytes){body.data + at, size}))
            break;
    }
    decoded.whole = decoder_finish(&decoded.decoder, &decoded.turn);
    if (!decoded.whole)
        assert_int_equal(decoded.turn.calls.count, 0);
    return decoded;
}

/* The request that follows `turn`. It must be valid JSON whatever the server had sent. */
static struct buffer next_request(const struct protocol *protocol, const struct subtx_turn *turn)
{
    struct subtx_message said = {
        .role = SUBTX_ROLE_ASSISTANT,
        .text = buffer_text(&turn->text),
        .calls = {(const struct subtx_call *const *)turn->calls.items, turn->calls.count},
        .native = turn->native,
    };
    const struct subtx_message *messages[] = {&said};
    struct buffer body = {0};
    protocol_print_request(protocol, &(struct request_settings){.model = "m"},
                           &(struct subtx_prompt){.messages = {messages, 1}}, &body);
    struct subtx_error err;
    assert_ok(json_validate(buffer_bytes(&body), &err));
    return body;
}

/* Recordings */

struct recording {
    const struct protocol *protocol;
    struct buffer body;
    const cJSON *expected;
};

static void for_each_recording(void (*check)(const struct recording *))
{
    glob_t found = {0};
    if (glob(STREAMS "/*.sse", 0, NULL, &found) != 0) {
        print_message("no recorded streams in %s\n", STREAMS);
        skip();
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        print_message("  %s\n", strrchr(path, '/') + 1);
        AUTO_FREE char *expected_path = text_format("%.*sexpect.json", (int)strlen(path) - 3, path);
        AUTO_JSON cJSON *expected = NULL;
        struct subtx_error err;
        assert_ok(json_read_file(expected_path, &expected, &err));
        const struct protocol *protocol =
            remote_find_protocol(bytes_of(json_string(expected, "protocol")));
        struct recording recording = {protocol ? protocol : &protocol_chat, read_file(path),
                                      expected};
        check(&recording);
        buffer_release(&recording.body);
    }
    globfree(&found);
}

/* Returns whether every call has whole arguments. */
static bool check_calls(const struct subtx_turn *turn, const cJSON *expected)
{
    const cJSON *wanted = json_member(expected, "tool_calls")->child;
    bool sound = true;
    for (size_t i = 0; i < turn->calls.count; i++) {
        const struct subtx_call *call = turn->calls.items[i];
        AUTO_JSON cJSON *arguments = NULL;
        struct subtx_error err;
        if (json_parse(bytes_of(call->arguments), &arguments, &err) != SUBTX_OK) {
            sound = false;
            continue;
        }
        if (!wanted)
            fail_test("an extra call of %s", call->name);
        assert_string_equal(call->name, json_string(wanted, "name"));
        assert_true(cJSON_Compare(arguments, json_member(wanted, "arguments"), true));
        assert_true(*call->id);
        wanted = wanted->next;
    }
    assert_null(wanted);
    return sound;
}

static void check_recording(const struct recording *recording)
{
    const cJSON *expected = recording->expected;
    const size_t pieces[] = {recording->body.size, 1};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        AUTO(decoded_release)
        struct decoded got = decode(recording->protocol, buffer_bytes(&recording->body), pieces[i]);
        const struct reply *reply = &got.decoder.reply;
        assert_string_equal(buffer_text(&got.turn.text), json_string(expected, "text"));
        assert_int_equal(reply->input_tokens, json_integer(expected, "input_tokens", UNKNOWN));
        assert_int_equal(reply->output_tokens, json_integer(expected, "output_tokens", UNKNOWN));
        bool clean = check_calls(&got.turn, expected) && got.turn.stop == SUBTX_STOP_END;
        assert_int_equal(clean, !json_member(expected, "error"));
        if (!got.whole)
            assert_string_equal(buffer_text(&reply->failure), json_string(expected, "error"));
    }
}

static void recordings_give_their_text_calls_and_usage_whole_and_bytewise(void **state)
{
    (void)state;
    for_each_recording(check_recording);
}

static void check_cuts(const struct recording *recording)
{
    struct bytes body = buffer_bytes(&recording->body);
    AUTO(decoded_release) struct decoded full = decode(recording->protocol, body, body.size);
    for (size_t size = 0; size < body.size && full.whole; size += 1 + body.size / 97) {
        AUTO(decoded_release)
        struct decoded cut = decode(recording->protocol, (struct bytes){body.data, size}, size);
        if (!cut.whole)
            continue;
        assert_string_equal(buffer_text(&cut.turn.text), buffer_text(&full.turn.text));
        check_calls(&cut.turn, recording->expected);
    }
}

static void a_cut_recording_gives_the_whole_turn_or_nothing(void **state)
{
    (void)state;
    for_each_recording(check_cuts);
}

/* The last value of each kind is the final one: an item's first appearance can be partial. */
static void check_reasoning_returns(const struct recording *recording)
{
    static const char *const marks[] = {"\"signature\":\"", "\"data\":\"",
                                        "\"encrypted_content\":\""};
    struct bytes body = buffer_bytes(&recording->body);
    AUTO(decoded_release) struct decoded got = decode(recording->protocol, body, body.size);
    AUTO(buffer_release) struct buffer request = next_request(recording->protocol, &got.turn);
    const char *summary = strstr(body.data, "response.completed");
    for (size_t i = 0; i < COUNT_OF(marks) && got.whole; i++) {
        const char *last = NULL;
        for (const char *at = strstr(body.data, marks[i]); at && (!summary || at < summary);
             at = strstr(at + 1, marks[i]))
            last = at + strlen(marks[i]);
        AUTO_FREE char *value = last ? strndup(last, strcspn(last, "\"")) : NULL;
        if (value)
            assert_contains(buffer_text(&request), value);
    }
}

static void recorded_signatures_and_encrypted_reasoning_go_back(void **state)
{
    (void)state;
    for_each_recording(check_reasoning_returns);
}

/* Derived cases. In their text an apostrophe stands for a double quote. */

#define EVENT(json) "data: " json "\n\n"
#define DELTA(members) EVENT("{'choices':[{'delta':{" members "}}]}")
#define CALL(members) DELTA("'tool_calls':[{" members "}]")
#define FINISH(reason) EVENT("{'choices':[{'finish_reason':'" reason "'}]}")
#define BARE_DONE EVENT("[DONE]")
#define DONE FINISH("stop") BARE_DONE
#define BLOCK(members) \
    EVENT("{'type':'content_block_start','index':0,'content_block':{" members "}}")
#define MORE(members) EVENT("{'type':'content_block_delta','index':0,'delta':{" members "}}")
#define STOP(reason)                                                       \
    EVENT("{'type':'message_delta','delta':{'stop_reason':'" reason "'}}") \
    EVENT("{'type':'message_stop'}")
#define ITEM(members) EVENT("{'type':'response.output_item.done','item':{" members "}}")
#define ENDED(how, members) EVENT("{'type':'response." how "','response':{" members "}}")

struct derived {
    const char *body;
    const char *outcome;  /* "STOP TEXT NAME(ARGUMENTS)...", or the start of "CODE: MESSAGE" */
    const char *returned; /* part of the next request, or NULL */
};

static struct buffer with_quotes(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++)
        buffer_append_byte(&out, *text == '\'' ? '"' : *text);
    return out;
}

static void check_outcome(const struct decoded *got, const char *outcome)
{
    static const char *const stops[] = {"cut", "end", "length", "refusal", "pause"};
    const struct reply *reply = &got->decoder.reply;
    AUTO(buffer_release) struct buffer expected = with_quotes(outcome);
    AUTO(buffer_release) struct buffer actual = {0};
    if (got->whole)
        buffer_printf(&actual, "%s %s", stops[got->turn.stop], buffer_text(&got->turn.text));
    else
        buffer_printf(&actual, "%s%s: %s", reply->transient ? "transient " : "",
                      reply->failure_code, buffer_text(&reply->failure));
    if (!got->whole && actual.size > expected.size)
        buffer_resize(&actual, expected.size);
    for (size_t i = 0; i < got->turn.calls.count; i++) {
        const struct subtx_call *call = got->turn.calls.items[i];
        buffer_printf(&actual, "%s(%s)", call->name, call->arguments);
    }
    assert_bytes(buffer_bytes(&actual), buffer_bytes(&expected));
}

static void check_derived(const struct protocol *protocol, const struct derived *cases)
{
    for (; cases->body; cases++) {
        AUTO(buffer_release) struct buffer body = with_quotes(cases->body);
        AUTO(decoded_release) struct decoded got = decode(protocol, buffer_bytes(&body), body.size);
        AUTO(decoded_release) struct decoded bytewise = decode(protocol, buffer_bytes(&body), 1);
        check_outcome(&got, cases->outcome);
        check_outcome(&bytewise, cases->outcome);
        if (cases->returned) {
            AUTO(buffer_release) struct buffer request = next_request(protocol, &got.turn);
            AUTO(buffer_release) struct buffer returned = with_quotes(cases->returned);
            assert_contains(buffer_text(&request), buffer_text(&returned));
        }
    }
}

/* clang-format off */
static const struct derived framing[] = {
    {"data:{'choices':[{'delta':\r\ndata: {'content':'é'}}]}\r\n\r\n: alive\r\rdata:{'choices':[{'finish_reason':'stop'}]}\r\r",
     "end é", NULL},
    {"\xef\xbb\xbf" DELTA("'content':'a'") "data:\n\n" FINISH("stop"), "end a", NULL},
    {DELTA("'content':'a'") FINISH("stop") "data: [DONE]", "end a", NULL},
    {DELTA("'content':'a'") DONE EVENT("junk"), "end a", NULL},
    {DELTA("'content':'a'") FINISH(""), "reply_cut", NULL},
    {DELTA("'content':'a'") FINISH("stop") "data: {'usa", "reply_cut", NULL},
    {EVENT("{broken") DONE, "invalid_reply", NULL},
    {"", "invalid_reply: its reply was empty", NULL},
    {"<html>hello</html>\n", "invalid_reply: its reply is not in the openai protocol", NULL},
    {"\n{'choices':[{'message':{'content':'a','tool_calls':[{'function':{'name':'f'}},"
     "{'function':{'name':'f'}}]}}]}", "end af({})f({})", NULL},
    {"{'choices':[{'message':{'content':'a", "reply_cut", NULL},
    {0},
};

static const struct derived odd_calls[] = {
    {CALL("'index':0,'id':'a','function':{'name':'f','arguments':'{}'}")
     CALL("'index':0,'id':'b','function':{'name':'f','arguments':'{ }'}") DONE,
     "end f({})f({ })", NULL},
    {CALL("'index':0,'id':'a','function':{'name':'f','arguments':'{'}")
     CALL("'index':1,'id':'b','function':{'name':'g','arguments':'{'}")
     CALL("'index':0,'id':'a','function':{'name':'f','arguments':' '}")
     CALL("'index':1,'id':'','function':{'name':'','arguments':'}'}")
     CALL("'index':0,'id':null,'function':{'name':null,'arguments':'}'}") DONE,
     "end f({ })g({})", "'id':'a'"},
    {CALL("'id':'','function':{'name':'f','arguments':'{}'}")
     CALL("'id':'','function':{'name':'f','arguments':'{'}")
     CALL("'function':{'arguments':' }'}") FINISH("stop"), "end f({})f({ })", NULL},
    {CALL("'function':{'name':'f','arguments':{'a':1}}") FINISH("tool_calls") FINISH("tool_calls"),
     "end f({'a':1})", "'arguments':'{\\'a\\':1}'"},
    {CALL("'function':{'name':'f'}") FINISH("length") FINISH("stop") DONE, "length f({})", NULL},
    {DELTA("'refusal':'no'") FINISH("stop"), "refusal no", NULL},
    {0},
};

static const struct derived odd_characters[] = {
    {DELTA("'content':'\\ud83d'") DELTA("'content':'\\ude00'") DONE, "end 😀", NULL},
    {DELTA("'content':'\xc3'") DELTA("'content':'\xa9'") DONE, "end é", NULL},
    {DELTA("'content':'a\\u0000b'") DONE, "end a\xef\xbf\xbd" "b", NULL},
    {CALL("'function':{'name':'f','arguments':'[\\'\\ud83d'}")
     CALL("'function':{'arguments':'\\ude00\\']'}") DONE, "end f(['😀'])", NULL},
    /* The validator refuses each of these, so none can run with altered text. */
    {CALL("'function':{'name':'f','arguments':'{}\\u0000x'}") DONE, "end f({} \\u0000x)", NULL},
    {CALL("'function':{'name':'f','arguments':{'a':'b\\u0000c'}}") DONE,
     "end f({'a':'b \\u0000c'})", NULL},
    {CALL("'function':{'name':'f','arguments':{'a':'\\ud83d'}}") DONE,
     "end f({'a':'\xed\xa0\xbd'})", NULL},
    {0},
};

static const struct derived chat_errors[] = {
    {CALL("'function':{'name':'f'}") EVENT("{'error':{'code':500,'message':'m'}}") DONE,
     "transient provider_error: m", NULL},
    {EVENT("{'error':{'code':429,'message':'m'}}"), "transient provider_error: m", NULL},
    {EVENT("{'error':{'code':'502','message':'m'}}"), "transient provider_error: m", NULL},
    {EVENT("{'error':{'code':400,'message':'m'}}"), "provider_error: m", NULL},
    {EVENT("{'error':{'code':'server_is_overloaded'}}"), "transient provider_error", NULL},
    {DELTA("'content':'a'") FINISH("insufficient_system_resource"), "transient provider_error", NULL},
    {EVENT("{'error':{'message':'m','metadata':{'raw':'why'}}}"), "provider_error: m: why", NULL},
    {"error: {'message':'m'}\n\n", "provider_error: m", NULL},
    {"data: plain words\nevent: error\n\n", "provider_error: plain words", NULL},
    {"{'error':'m'}", "provider_error: m", NULL},
    {"[{'error':{'message':'m'}}]", "provider_error: m", NULL},
    {CALL("'function':{'name':'f'}") FINISH("error") DONE, "provider_error", NULL},
    {0},
};

#define SAID DELTA("'content':'a'")
static const struct derived chat_endings[] = {
    {SAID FINISH("eos") BARE_DONE, "end a", NULL},
    {SAID FINISH("stop_sequence") BARE_DONE, "end a", NULL},
    {SAID FINISH("model_context_window_exceeded") BARE_DONE, "context_full", NULL},
    {SAID FINISH("sensitive") BARE_DONE, "refusal a", NULL},
    {SAID FINISH("network_error") BARE_DONE, "provider_error: it ended the turn with 'net", NULL},
    {SAID FINISH("repetition") DONE, "provider_error", NULL},
    {SAID FINISH("stop") FINISH("content_filter: x") BARE_DONE, "provider_error", NULL},
    {SAID BARE_DONE, "reply_cut", NULL},
    {SAID FINISH("tool_calls") BARE_DONE, "reply_cut", NULL},
    {"{'choices':[{'message':{'content':'a'}}]}", "reply_cut", NULL},
    {CALL("'function':{'name':'f'}") FINISH("odd") BARE_DONE, "provider_error", NULL},
    {CALL("'function':{'name':'f'}") BARE_DONE, "end f({})", NULL},
    {0},
};

#define THINKING(text) "{'type':'thinking','thinking':[{'type':'text','text':'" text "'}]}"
static const struct derived chat_reasoning[] = {
    {DELTA("'content':[" THINKING("a") "]") DELTA("'content':[" THINKING("b") "]")
     DELTA("'content':'c'") DONE, "end c",
     "{'role':'assistant','content':[" THINKING("ab") ",{'type':'text','text':'c'}]}"},
    {CALL("'id':'a','function':{'name':'f'}") CALL("'extra_content':{'google':{'s':'x'}}")
     CALL("'id':'b','function':{'name':'g'}") DONE, "end f({})g({})",
     "'name':'f','arguments':'{}'},'extra_content':{'google':{'s':'x'}}},{'id':'b'"},
    {DELTA("'reasoning_content':'a'") DELTA("'reasoning_content':'b','content':'c'") DONE, "end c",
     "{'role':'assistant','content':'c','reasoning_content':'ab'}"},
    {DELTA("'reasoning_details':[{'type':'t','index':0,'text':'a'}]")
     DELTA("'reasoning_details':[{'type':'t','index':0,'text':'b','signature':'s'},"
           "{'type':'e','index':0,'data':'d'}]") DONE, "end ",
     "'reasoning_details':[{'type':'t','index':0,'text':'ab','signature':'s'},"
     "{'type':'e','index':0,'data':'d'}]"},
    {DELTA("'content':'c','reasoning':null") DONE, "end c", "{'role':'assistant','content':'c'}"},
    {0},
};

#define FUNCTION "'type':'function_call','id':'i','call_id':'c','name':'f','arguments':'{}'"
static const struct derived responses[] = {
    {ITEM("'type':'message','phase':'p','content':[{'text':'a'}]") ITEM(FUNCTION)
     ENDED("completed", ""), "end af({})",
     "[{'type':'message','phase':'p','content':[{'text':'a'}]},"
     "{'type':'function_call','call_id':'c','name':'f','arguments':'{}','id':'i'}]"},
    {ENDED("completed", "'output':[{" FUNCTION "}]"), "end f({})", NULL},
    {"{'status':'completed','output':[{" FUNCTION "}]}", "end f({})", NULL},
    {ITEM(FUNCTION) ENDED("incomplete", ""), "length f({})", NULL},
    {ENDED("incomplete", "'incomplete_details':{'reason':'content_filter'}"), "refusal ", NULL},
    {ITEM(FUNCTION), "reply_cut", NULL},
    {ENDED("incomplete", "'incomplete_details':{'reason':'odd'}"), "provider_error", NULL},
    {ENDED("completed", "'status':'cancelled'"), "provider_error", NULL},
    {ENDED("completed", "'status':'incomplete'"), "length ", NULL},
    {"{'output':[{'type':'message','content':[{'text':'a'}]}]}", "reply_cut", NULL},
    {EVENT("{'type':'response.output_item.added'}") ENDED("completed", ""), "reply_cut", NULL},
    {ENDED("failed", "'error':{'code':'server_error','message':'m'}"),
     "transient provider_error: m", NULL},
    {ITEM(FUNCTION) ENDED("failed", ""), "provider_error", NULL},
    {EVENT("{'type':'error','code':'x','message':'m'}"), "provider_error: m", NULL},
    {EVENT("{'type':'error','error':{'message':'m'}}"), "provider_error: m", NULL},
    {0},
};

#define TOOL_USE "'type':'tool_use','id':'i','name':'f'"
static const struct derived anthropic[] = {
    {BLOCK(TOOL_USE) MORE("'partial_json':'{ }'") STOP("tool_use"), "end f({ })", "'input':{ }"},
    {BLOCK(TOOL_USE ",'input':{'a':1}") STOP("tool_use"), "end f({'a':1})", NULL},
    {"{'content':[{'type':'text','text':'a'},{" TOOL_USE "}]}", "end af({})", NULL},
    {BLOCK("'type':'thinking','thinking':''") MORE("'signature':'s'") STOP("pause_turn"), "pause ",
     "[{'type':'thinking','thinking':'','signature':'s'}]"},
    {BLOCK("'type':'text'") MORE("'text':' '") STOP("end_turn"), "end  ", "'messages':[]"},
    {BLOCK(TOOL_USE) STOP("max_tokens"), "length f({})", NULL},
    {BLOCK("'type':'text','text':'a'") STOP("network_error"), "provider_error", NULL},
    {BLOCK("'type':'text','text':'a'") STOP("tool_use"), "reply_cut", NULL},
    {BLOCK("'type':'text','text':'a'") STOP(""), "reply_cut", NULL},
    {"{'content':[{'type':'text','text':'a'}]}", "reply_cut", NULL},
    {STOP("refusal"), "refusal ", NULL},
    {BLOCK(TOOL_USE) STOP("schema_enforcement_failed"), "provider_error", NULL},
    {BLOCK(TOOL_USE), "reply_cut", NULL},
    {MORE("'partial_json':'{}'") STOP("tool_use"), "invalid_reply", NULL},
    {BLOCK(TOOL_USE) EVENT("{'type':'error','error':{'type':'overloaded_error','message':'m'}}"),
     "transient provider_error: m", NULL},
    {0},
};
/* clang-format on */

#define DERIVED_TEST(name, protocol, cases) \
    static void name(void **state)          \
    {                                       \
        (void)state;                        \
        check_derived(&(protocol), cases);  \
    }

DERIVED_TEST(any_framing_is_read_and_a_cut_is_noticed, protocol_chat, framing)
DERIVED_TEST(calls_are_told_apart_whichever_marks_are_missing, protocol_chat, odd_calls)
DERIVED_TEST(split_characters_join_and_nul_cuts_nothing, protocol_chat, odd_characters)
DERIVED_TEST(errors_after_http_200_fail_the_turn, protocol_chat, chat_errors)
DERIVED_TEST(only_a_known_good_ending_ends_a_chat_turn, protocol_chat, chat_endings)
DERIVED_TEST(chat_reasoning_goes_back_as_it_came, protocol_chat, chat_reasoning)
DERIVED_TEST(responses_end_as_their_last_event_says, protocol_responses, responses)
DERIVED_TEST(anthropic_turns_end_as_their_stop_reason_says, protocol_anthropic, anthropic)

static void assert_endless_stream_is_stopped(const char *start, struct bytes repeated)
{
    AUTO(decoder_release) struct decoder decoder = decoder_start(&protocol_anthropic);
    assert_true(decoder_feed(&decoder, bytes_of(start)));
    for (size_t fed = 0; decoder_feed(&decoder, repeated); fed += repeated.size)
        assert_true(fed <= REPLY_MAX_BYTES);
    assert_string_equal(decoder.reply.failure_code, "reply_too_large");
}

static void a_turn_cannot_grow_without_end(void **state)
{
    (void)state;
    char filler[1 << 16];
    memset(filler, 'a', sizeof filler);
    assert_endless_stream_is_stopped("data: ", (struct bytes){filler, sizeof filler});
    assert_endless_stream_is_stopped("{", (struct bytes){filler, sizeof filler});
    AUTO(buffer_release) struct buffer block = with_quotes(BLOCK(TOOL_USE));
    assert_endless_stream_is_stopped("", buffer_bytes(&block));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recordings_give_their_text_calls_and_usage_whole_and_bytewise),
        cmocka_unit_test(a_cut_recording_gives_the_whole_turn_or_nothing),
        cmocka_unit_test(recorded_signatures_and_encrypted_reasoning_go_back),
        cmocka_unit_test(any_framing_is_read_and_a_cut_is_noticed),
        cmocka_unit_test(calls_are_told_apart_whichever_marks_are_missing),
        cmocka_unit_test(split_characters_join_and_nul_cuts_nothing),
        cmocka_unit_test(errors_after_http_200_fail_the_turn),
        cmocka_unit_test(only_a_known_good_ending_ends_a_chat_turn),
        cmocka_unit_test(chat_reasoning_goes_back_as_it_came),
        cmocka_unit_test(responses_end_as_their_last_event_says),
        cmocka_unit_test(anthropic_turns_end_as_their_stop_reason_says),
        cmocka_unit_test(a_turn_cannot_grow_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
