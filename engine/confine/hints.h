/* hints.h: telling which of the things that were kept from a command it seems to have wanted. */
#ifndef ENGINE_CONFINE_HINTS_H
#define ENGINE_CONFINE_HINTS_H

#include "engine/confine/policy/reach.h"

/*
 * Appends a line for each, with the flag that lets it through. Only what the command or its output
 * mentions is named. Unless it failed, only a refused write beside something exposed is: a
 * program may pass over a login that it could not save.
 */
void hints_find(const struct confined_command *command, struct reach *reach, const char *output,
                int exit_code, struct buffer *lines);

#endif
