#include "engine/agent/conversation.h"

#include "engine/agent/answer.h"
#include "engine/json/json.h"
#include "engine/text/space.h"

#include <string.h>

void conversation_release(struct conversation *conversation)
{
    arena_release(&conversation->arena);
}

struct subtx_messages conversation_messages(const struct conversation *conversation)
{
    const struct list *messages = &conversation->messages;
    return (struct subtx_messages){(const struct subtx_message *const *)messages->items,
                                   messages->count};
}

size_t conversation_size(const struct conversation *conversation)
{
    size_t size = 0;
    for (size_t i = 0; i < conversation->messages.count; i++) {
        const struct subtx_message *message = conversation->messages.items[i];
        size += strlen(message->text);
        for (size_t j = 0; j < message->calls.count; j++)
            size += strlen(message->calls.items[j]->arguments);
    }
    return size;
}

const char *conversation_last_words(const struct conversation *conversation)
{
    for (size_t i = conversation->messages.count; i-- > 0;) {
        const struct subtx_message *message = conversation->messages.items[i];
        if (message->role == SUBTX_ROLE_ASSISTANT && !text_is_blank(message->text))
            return message->text;
    }
    return NULL;
}

void conversation_forget(struct conversation *conversation)
{
    conversation->messages = (struct list){0};
}

static void add(struct conversation *conversation, struct subtx_message message, struct bytes text)
{
    struct arena *arena = &conversation->arena;
    AUTO(buffer_release) struct buffer clean = {0};
    utf8_append_bounded(&clean, text, SIZE_MAX);
    arena->failed |= clean.failed;
    message.text = arena_bytes(arena, buffer_bytes(&clean));

    struct subtx_message *copy = arena_alloc(arena, sizeof *copy);
    if (copy)
        *copy = message;
    list_add(&conversation->messages, arena, copy);
}

void conversation_add_user(struct conversation *conversation, const char *text)
{
    add(conversation, (struct subtx_message){.role = SUBTX_ROLE_USER}, bytes_of(text));
}

enum subtx_status call_check_arguments(const struct subtx_call *call, struct subtx_error *err)
{
    if (json_validate(bytes_of(call->arguments), err) != SUBTX_OK)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "not run, because the arguments are cut off or malformed: %s. Send the "
                         "call again, whole",
                         err->message);
    if (call->arguments[strspn(call->arguments, " \t\r\n")] != '{')
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "not run, because the arguments must be a JSON object");
    return SUBTX_OK;
}

static struct subtx_call *copy_call(struct arena *arena, const struct subtx_call *call)
{
    struct subtx_call *copy = arena_alloc(arena, sizeof *copy);
    if (!copy)
        return NULL;
    struct subtx_error err;
    bool sound = call_check_arguments(call, &err) == SUBTX_OK;
    copy->id = arena_text(arena, call->id);
    copy->name = arena_text(arena, call->name);
    copy->arguments = sound ? arena_text(arena, call->arguments) : "{}";
    return copy;
}

void conversation_add_turn(struct conversation *conversation, const struct subtx_turn *turn)
{
    struct arena *arena = &conversation->arena;
    struct list calls = {0};
    for (size_t i = 0; i < turn->calls.count; i++)
        list_add(&calls, arena, copy_call(arena, turn->calls.items[i]));
    struct subtx_message message = {
        .role = SUBTX_ROLE_ASSISTANT,
        .calls = {(const struct subtx_call *const *)calls.items, calls.count},
        .native = turn->native ? arena_text(arena, turn->native) : NULL,
    };
    add(conversation, message, buffer_bytes(&turn->text));
}

void conversation_add_answer(struct conversation *conversation, const struct subtx_call *call,
                             const char *text, enum subtx_verdict verdict)
{
    struct subtx_message message = {
        .role = SUBTX_ROLE_TOOL,
        .call_id = arena_text(&conversation->arena, call->id),
        .is_error = verdict != SUBTX_CALL_DONE,
    };
    add(conversation, message, bytes_of(text));
}
