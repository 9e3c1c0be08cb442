/* settings.h: the policy for tools' settings, which hold for a command without their credentials.
 */
#ifndef ENGINE_CONFINE_POLICY_SETTINGS_H
#define ENGINE_CONFINE_POLICY_SETTINGS_H

#include "engine/confine/policy/reach.h"

/* The user's and the system's settings of git, npm, pip and cargo. */
void settings_add(const struct policy *policy, const struct list *homes, struct reach *reach);

/* Appends lines of `key = value` without their credentials. Check the buffer. */
void settings_clean(const struct policy *policy, const char *text, struct buffer *cleaned);

/* One file of git's settings, with those that it includes and the rules that it names. */
void settings_add_git(struct reach *reach, const char *path);

#endif
