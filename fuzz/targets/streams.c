/*
 * A model's reply, read as each protocol: where the network cuts it changes nothing, a reply that
 * is not whole yields no call, and whatever was accepted can be sent back as valid JSON.
 */
#include "fuzz/support/fuzz.h"

#include "engine/provider/anthropic.h"
#include "engine/provider/chat.h"
#include "engine/provider/decoder.h"
#include "engine/provider/responses.h"
#include "engine/provider/turn.h"
#include "journal/base/utf8.h"

static void list_events(struct bytes body, size_t piece_size, struct buffer *listing)
{
    AUTO(event_stream_release) struct event_stream stream = {0};
    while (body.size > 0) {
        struct bytes piece = input_bytes(&body, piece_size);
        for (struct stream_event event; event_stream_next(&stream, &piece, &event);) {
            buffer_printf(listing, "%d %zu ", event.is_error, event.data.size);
            buffer_append(listing, event.data.data, event.data.size);
        }
        assert_int_equal(piece.size, 0);
    }
}

/* All that the loop would learn from the body: why it failed, or the request that follows it. */
static void decode(const struct protocol *protocol, struct bytes body, size_t piece_size,
                   struct buffer *outcome)
{
    AUTO(decoder_release) struct decoder decoder = decoder_start(protocol);
    while (body.size > 0 && decoder_feed(&decoder, input_bytes(&body, piece_size)))
        continue;
    AUTO(turn_release) struct subtx_turn turn = {0};
    if (!decoder_finish(&decoder, &turn)) {
        assert_int_equal(turn.calls.count, 0);
        assert_non_null(decoder.reply.failure_code);
        buffer_append_text(outcome, decoder.reply.failure_code);
        return;
    }
    assert_true(utf8_is_valid(buffer_bytes(&turn.text)));
    struct subtx_error err;
    for (size_t i = 0; i < turn.calls.count; i++) {
        struct subtx_call *call = turn.calls.items[i];
        buffer_printf(outcome, "%s\n", call->arguments);
        call->id = "id"; /* a missing one is made up at random */
        if (json_validate(bytes_of(call->arguments), &err) != SUBTX_OK)
            call->arguments = "{}"; /* as the loop has it */
    }
    AUTO(buffer_release) struct buffer next = {0};
    struct subtx_message said = {
        .role = SUBTX_ROLE_ASSISTANT,
        .text = buffer_text(&turn.text),
        .calls = {(const struct subtx_call *const *)turn.calls.items, turn.calls.count},
        .native = turn.native,
    };
    const struct subtx_message *messages[] = {&said};
    protocol_print_request(protocol, &(struct request_settings){.model = "m"},
                           &(struct subtx_prompt){.messages = {messages, 1}}, &next);
    AUTO_JSON cJSON *request = NULL;
    assert_true(utf8_is_valid(buffer_bytes(&next)));
    /* What the server sent goes back as it came, repeated keys and deep nesting included. */
    if (json_parse_pieces(buffer_bytes(&next), &request, &err) != SUBTX_OK &&
        !strstr(err.message, "deep"))
        fail_test("%s: %s", err.message, buffer_text(&next));
    buffer_printf(outcome, "%d %s", turn.stop, buffer_text(&next));
}

void fuzz_one(struct bytes input)
{
    static const struct protocol *const protocols[] = {&protocol_chat, &protocol_responses,
                                                       &protocol_anthropic};
    size_t piece_size = 1 + input.size % 7;
    AUTO(buffer_release) struct buffer whole = {0};
    AUTO(buffer_release) struct buffer split = {0};
    list_events(input, SIZE_MAX, &whole);
    list_events(input, piece_size, &split);
    assert_bytes(buffer_bytes(&split), buffer_bytes(&whole));

    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        buffer_resize(&whole, 0);
        buffer_resize(&split, 0);
        decode(protocols[i], input, SIZE_MAX, &whole);
        decode(protocols[i], input, piece_size, &split);
        assert_bytes(buffer_bytes(&split), buffer_bytes(&whole));
    }
}
