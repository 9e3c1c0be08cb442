/*
 * editable.h: the project's folders that Python's editable installs import from.
 *
 * Such an install holds the real project's path, which cannot be read beside a mirror.
 */
#ifndef ENGINE_CONFINE_POLICY_EDITABLE_H
#define ENGINE_CONFINE_POLICY_EDITABLE_H

#include "engine/confine/policy/reach.h"

/* Appends a colon and the absolute path for each, of the virtualenv at `prefix`, if not NULL. */
void editable_find(struct reach *reach, const char *prefix, const char *root,
                   struct buffer *folders);

#endif
