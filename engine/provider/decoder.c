#include "engine/provider/decoder.h"

#include "engine/provider/complaint.h"

#include <string.h>

struct decoder decoder_start(const struct protocol *protocol)
{
    return (struct decoder){.protocol = protocol, .reply = reply_empty()};
}

void decoder_release(struct decoder *decoder)
{
    reply_release(&decoder->reply);
    event_stream_release(&decoder->events);
    buffer_release(&decoder->document);
}

/* Parses `text` for `reader`. If it is not JSON, the reply fails with `code`. */
static void read_json(struct reply *reply, struct bytes text,
                      void (*reader)(struct reply *, const cJSON *), const char *code)
{
    AUTO_JSON cJSON *value = NULL;
    struct subtx_error err;
    enum subtx_status status = json_parse_pieces(text, &value, &err);
    if (status == SUBTX_OK)
        reader(reply, value);
    else if (status == SUBTX_INVALID)
        reply_fail(reply, code, "its reply is cut off or malformed (%s)", err.message);
    else
        reply->arena.failed = true;
}

static bool is_last_event(const char *last_event, struct bytes data)
{
    return last_event && bytes_start_with(data, bytes_of(last_event));
}

static void feed_events(struct decoder *decoder, struct bytes piece, const char *malformed_code)
{
    struct reply *reply = &decoder->reply;
    struct stream_event event;
    while (!reply_failed(reply) && !reply->ended &&
           event_stream_next(&decoder->events, &piece, &event)) {
        decoder->event_count++;
        if (event.is_error)
            reply_fail_with_text(reply, event.data);
        else if (is_last_event(decoder->protocol->last_event, event.data))
            reply->may_end = reply->ended = true;
        else
            read_json(reply, event.data, decoder->protocol->read_event, malformed_code);
    }
}

static void check_room(struct reply *reply, const struct buffer *pending)
{
    reply->arena.failed |= pending->failed;
    if (pending->size > REPLY_MAX_BYTES)
        reply->kept_bytes = pending->size;
}

bool decoder_feed(struct decoder *decoder, struct bytes piece)
{
    /* Proxies get the content type wrong, so go by the first byte after any space or mark. */
    while (decoder->form == BODY_UNSEEN && piece.size > 0) {
        if (!strchr(" \t\r\n\xef\xbb\xbf", *piece.data))
            decoder->form = strchr("{[", *piece.data) ? BODY_DOCUMENT : BODY_EVENTS;
        else
            piece = bytes_after(piece, 1);
    }
    if (decoder->form == BODY_DOCUMENT)
        buffer_append(&decoder->document, piece.data, piece.size);
    else
        feed_events(decoder, piece, "invalid_reply");
    check_room(&decoder->reply, &decoder->document);
    check_room(&decoder->reply, &decoder->events.text);
    return !reply_failed(&decoder->reply) && !decoder->reply.ended;
}

static void end_body(struct decoder *decoder)
{
    struct reply *reply = &decoder->reply;
    if (decoder->form == BODY_UNSEEN)
        reply_fail(reply, "invalid_reply", "its reply was empty");
    else if (decoder->form == BODY_EVENTS)
        feed_events(decoder, bytes_of("\n\n\n"), "reply_cut"); /* the last event may be unended */
    else if (*buffer_text(&decoder->document) == '[')
        reply_fail_with_text(reply, buffer_bytes(&decoder->document)); /* as Gemini sends errors */
    else
        read_json(reply, buffer_bytes(&decoder->document), decoder->protocol->read_document,
                  "reply_cut");

    if (reply_failed(reply) || reply->may_end)
        return;
    if (decoder->event_count > 0)
        reply_fail(reply, "reply_cut", "its reply was cut off before the turn ended");
    else
        reply_fail(reply, "invalid_reply",
                   "its reply is not in the %s protocol; check the base URL and the protocol",
                   decoder->protocol->name);
}

/* A turn without calls ends the task, so the server must have said that the model finished. */
static void check_stop(struct reply *reply)
{
    for (size_t i = 0; i < reply->parts.count; i++)
        if (((const struct part *)reply->parts.items[i])->kind == PART_CALL)
            return;
    if (reply->stop == SUBTX_STOP_CUT)
        reply_fail(reply, "reply_cut", "its reply stopped without saying that the model finished");
    else if (reply->stop == SUBTX_STOP_END && reply->promises_calls)
        reply_fail(reply, "reply_cut", "it ended the turn for tool calls, but sent none");
}

/*
 * Arguments are never mended. A NUL cannot travel in them, so it is spelt in a way that the JSON
 * validator is sure to refuse, even after a backslash.
 */
static void append_arguments(struct buffer *out, const struct buffer *pieces)
{
    AUTO(buffer_release) struct buffer joined = {0};
    json_join_pieces(&joined, buffer_bytes(pieces));
    out->failed |= joined.failed;
    const char *text = buffer_text(&joined);
    for (size_t at = strspn(text, " \t\r\n"); at < joined.size; at++) {
        size_t size = strlen(text + at);
        buffer_append(out, text + at, size);
        at += size;
        if (at < joined.size)
            buffer_append_text(out, " \\u0000");
    }
}

static bool give_part(const struct part *part, struct subtx_turn *turn)
{
    AUTO(buffer_release) struct buffer text = {0};
    if (part->kind == PART_TEXT) {
        pieces_append_text(&text, &part->text);
        subtx_turn_add_text(turn, buffer_text(&text), text.size);
    } else if (part->kind == PART_CALL) {
        append_arguments(&text, &part->text);
        struct subtx_call call = {part->id, part->name, buffer_text(&text)};
        subtx_turn_add_call(turn, &call);
    }
    return !text.failed;
}

bool decoder_finish(struct decoder *decoder, struct subtx_turn *turn)
{
    struct reply *reply = &decoder->reply;
    if (!reply_failed(reply))
        end_body(decoder);
    check_stop(reply);
    event_stream_release(&decoder->events);
    buffer_release(&decoder->document);
    if (reply_failed(reply))
        return false;

    AUTO(buffer_release) struct buffer native = {0};
    AUTO_JSON cJSON *items = cJSON_CreateArray();
    decoder->protocol->fill_native(items, reply);
    json_print(&native, items);
    subtx_turn_set_native(turn, buffer_text(&native));
    reply->arena.failed |= native.failed;
    for (size_t i = 0; i < reply->parts.count; i++)
        reply->arena.failed |= !give_part(reply->parts.items[i], turn);
    if (reply_failed(reply))
        return false;
    reply_stop(reply, SUBTX_STOP_END);
    subtx_turn_set_stop(turn, reply->stop);
    return true;
}
