/* environment.h: the policy for the variables that a command gets. */
#ifndef ENGINE_CONFINE_POLICY_ENVIRONMENT_H
#define ENGINE_CONFINE_POLICY_ENVIRONMENT_H

#include "engine/confine/policy/reach.h"
#include "engine/secrets/redactor.h"

/* Sorts this process's variables into those that the command gets and those that are withheld. */
void environment_build(const struct policy *policy, struct reach *reach);

/* Whether its name or its value says that a variable is secret. */
bool environment_is_secret(const char *name, const char *value);
/* Whether the variable is on the allow-list. */
bool environment_is_for_builds(const char *name);
/* Appends a proxy's address, or a setting of one, less its credentials. It needs no scheme. */
void environment_append_proxy(struct bytes text, struct buffer *out);

/* Adds each secret among the variables that `allowed` lets through. */
void environment_add_secrets(const struct list *allowed, struct redactor *redactor);

/*
 * Appends `text` with no logins in its URLs, and "withheld-NAME" for each part of their paths that
 * looks like a token. To drop such a URL would send an installer to the public registry instead.
 */
void environment_append_urls(struct bytes text, const char *name, struct buffer *out);

#endif
