/* network.h: how a command that is allowed some hosts finds the proxy (proxy.h) and reaches it. */
#ifndef ENGINE_CONFINE_NETWORK_H
#define ENGINE_CONFINE_NETWORK_H

#include "engine/confine/reach.h"

/* Names the proxy in the command's variables, in place of the user's own. */
void network_add_variables(const struct policy *policy, struct reach *reach);

/*
 * Moves this process into a new network namespace, with only a loopback, and sends the proxy a
 * listener on that. A failure sets errno.
 */
MUST_CHECK bool network_enter(int door_fd);

#endif
