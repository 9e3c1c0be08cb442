/*
 * native.h: what a server must be sent back with its own turn, such as signed reasoning.
 *
 * It is kept as a printed JSON array, in the turn's order. An object is an item as the server
 * wants it. An array marks the place of the next call, and holds an object with that call's extra
 * members. The call itself is taken from the message, where a missing id has been made up and
 * broken arguments have been replaced.
 */
#ifndef ENGINE_PROVIDER_NATIVE_H
#define ENGINE_PROVIDER_NATIVE_H

#include "engine/provider/reply.h"

/* Adds a call's mark, or any other part as the object that it came as, to an array. */
void native_add_part(cJSON *native, const struct part *part);

/*
 * Adds the message's items to the array `items`, and its calls to `calls`, which may be the same.
 * Each call comes exactly once, marked or not, as an object that `fill` begins.
 */
void native_replay(const struct subtx_message *message, cJSON *items, cJSON *calls,
                   void (*fill)(cJSON *object, const struct subtx_call *call));

#endif
