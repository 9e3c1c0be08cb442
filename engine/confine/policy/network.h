/* network.h: how a command that is allowed some hosts finds the proxy (proxy.h) and reaches it. */
#ifndef ENGINE_CONFINE_POLICY_NETWORK_H
#define ENGINE_CONFINE_POLICY_NETWORK_H

#include "engine/confine/policy/reach.h"

#include <sys/socket.h>

/* Names the proxy in the command's variables, in place of the user's own. */
void network_add_variables(const struct policy *policy, struct reach *reach);

/*
 * Moves this process into a new network namespace, with only a loopback, and sends the proxy a
 * listener on that. A failure sets errno.
 */
MUST_CHECK bool network_enter(int door_fd);

/*
 * Where there is no such namespace, a supervisor connects for the command. If `address` is the
 * proxy's, network_connect() joins the TCP socket `fd`, which does not block, to the proxy. It
 * gives 0 or a negative errno value.
 */
bool network_is_proxy(const struct sockaddr *address);
MUST_CHECK int network_connect(int fd, const struct sockaddr *address, socklen_t size, int door_fd);

#endif
