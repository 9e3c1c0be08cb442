/*
 * delivery.h: one message on its way to a task's chats, in a thread of its own so that a slow
 * service holds up nothing else. The config is read anew for each, so a renewed token needs no
 * restart. The thread shares nothing with its caller until it has ended.
 */
#ifndef ENGINE_CHAT_DELIVERY_H
#define ENGINE_CHAT_DELIVERY_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

struct delivery;

/* A NULL `chat` means every known chat of the channel. */
MUST_CHECK enum subtx_status delivery_start(const char *root, const char *channel, const char *chat,
                                            struct bytes text, struct delivery **delivery,
                                            struct subtx_error *err);
/* Cancels it, if it has not ended, and waits for the thread. */
void delivery_close(struct delivery *delivery);

/* Readable once it has ended. */
int delivery_fd(const struct delivery *delivery);
bool delivery_has_ended(const struct delivery *delivery);
void delivery_cancel(struct delivery *delivery);
/* After the end: which chats did not get the message and why, or NULL if all did. */
const char *delivery_failure(const struct delivery *delivery);

DEFINE_CLEANUP(struct delivery, delivery_close)

#endif
