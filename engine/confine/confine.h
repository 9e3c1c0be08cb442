/* confine.h: whether commands can run on this system. */
#ifndef ENGINE_CONFINE_CONFINE_H
#define ENGINE_CONFINE_CONFINE_H

#include "journal/base/error.h"

/*
 * Runs an empty command in a sandbox over the project at the absolute path `root`. It needs no
 * store and leaves nothing behind. If commands cannot run there, the status is SUBTX_UNSUPPORTED,
 * with code "no_sandbox" and a message that gives the cause and the cure.
 */
MUST_CHECK enum subtx_status sandbox_probe(const char *root, struct subtx_error *err);

#endif
