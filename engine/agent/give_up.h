/* give_up.h: the one tool that the loop offers itself, beside those of any dispatcher. */
#ifndef ENGINE_AGENT_GIVE_UP_H
#define ENGINE_AGENT_GIVE_UP_H

#include "journal/base/arena.h"

#include <subtx/engine.h>

/*
 * Adds `give_up` to `tools`, in `arena`, and says whether it did. It does not if there are no
 * tools, since the server may then know none, or if one of them has that name.
 */
bool give_up_offer(struct subtx_tools *tools, struct arena *arena);
bool give_up_is_called(const struct subtx_call *call);
/* Appends the call's reason, if it has one. A malformed call gives up all the same. */
void give_up_append_reason(const struct subtx_call *call, struct buffer *reason);

#endif
