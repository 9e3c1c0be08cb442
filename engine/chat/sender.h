/*
 * sender.h: sending text to a chat, on any channel.
 *
 * A rate limit is waited out for as long as the service asks, and a passing failure is tried again,
 * both a few times and within three minutes for each chat. An error holds no secret: at most the
 * scheme, host and port of an address.
 */
#ifndef ENGINE_CHAT_SENDER_H
#define ENGINE_CHAT_SENDER_H

#include "engine/chat/channel.h"
#include "engine/http/http.h"

/* Blocks. It stops at the first part that cannot be sent. */
MUST_CHECK enum subtx_status sender_send(struct http_client *client, const struct channel *channel,
                                         const struct chat *chat, struct bytes text,
                                         const struct subtx_cancel *cancel,
                                         struct subtx_error *err);

#endif
