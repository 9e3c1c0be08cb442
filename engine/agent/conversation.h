/*
 * conversation.h: a child's messages. They are only ever appended to, because providers cache
 * prefixes and bind reasoning blocks to all that came before; or else dropped all at once.
 *
 * Zero is empty. Everything is copied. After a failed allocation `arena.failed` is set, and the
 * conversation must not be sent.
 */
#ifndef ENGINE_AGENT_CONVERSATION_H
#define ENGINE_AGENT_CONVERSATION_H

#include "engine/provider/turn.h"
#include "journal/base/error.h"

struct conversation {
    struct arena arena;
    struct list messages; /* struct subtx_message */
};

void conversation_release(struct conversation *conversation);
struct subtx_messages conversation_messages(const struct conversation *conversation);
/* The bytes of its texts and of its calls' arguments. */
size_t conversation_size(const struct conversation *conversation);
/* The model's latest text that is not blank, or NULL. */
const char *conversation_last_words(const struct conversation *conversation);
/* Drops the messages. What the arena holds stays valid. */
void conversation_forget(struct conversation *conversation);

void conversation_add_user(struct conversation *conversation, const char *text);
/* Malformed arguments are recorded as `{}`, since servers refuse to be sent them. */
void conversation_add_turn(struct conversation *conversation, const struct subtx_turn *turn);
void conversation_add_answer(struct conversation *conversation, const struct subtx_call *call,
                             const char *text, enum subtx_verdict verdict);

/* SUBTX_INVALID, with a message for the model, unless the arguments are one JSON object. */
MUST_CHECK enum subtx_status call_check_arguments(const struct subtx_call *call,
                                                  struct subtx_error *err);

#endif
