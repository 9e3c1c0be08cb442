/* message.h: what a chat is told about a run, and that text in the parts that a channel takes. */
#ifndef ENGINE_CHAT_MESSAGE_H
#define ENGINE_CHAT_MESSAGE_H

#include "engine/chat/channel.h"

/* Appends the outcome, the changed files and the reply. `result` may also be a refusal. */
void message_compose(const char *task_name, const cJSON *result, struct buffer *text);

/*
 * Takes the next part from the start of `rest`, and replaces `part` with it: escaped, and within
 * the channel's limit. A part ends between two characters, and after a line if one ends in its
 * second half. False when nothing but white space is left, which services refuse.
 */
bool message_next_part(const struct channel *channel, struct bytes *rest, struct buffer *part);

#endif
