/*
 * chats.h: the `channels` section of the user's config, the only source of addresses and secrets.
 *
 *     "channels": {"slack": {"token": "…", "chats": {"ops": {"id": "C123"}}}}
 *
 * A setting beside `chats` holds for each chat that lacks its own. Errors name settings, and never
 * quote their values.
 */
#ifndef ENGINE_CHAT_CHATS_H
#define ENGINE_CHAT_CHATS_H

#include "engine/chat/channel.h"
#include "engine/request/config.h"

/* Refuses a section with any mistake in it. */
MUST_CHECK enum subtx_status chats_check(const struct config *config, struct subtx_error *err);

/*
 * Adds a struct chat for the one whose name or id is `wanted`, or for all if that is NULL. Their
 * strings may be the config's. SUBTX_NOT_FOUND if there is none.
 */
MUST_CHECK enum subtx_status chats_find(const struct config *config, const struct channel *channel,
                                        const char *wanted, struct arena *arena, struct list *chats,
                                        struct subtx_error *err);

/* Reads a chat's id, which people also write as a number. It is copied; absent, it is left. */
MUST_CHECK enum subtx_status chats_read_id(const cJSON *object, const char *key,
                                           struct arena *arena, const char **id,
                                           struct subtx_error *err);

#endif
