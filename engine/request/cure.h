/* cure.h: the program's own cure for a condition that the journal reports. */
#ifndef ENGINE_REQUEST_CURE_H
#define ENGINE_REQUEST_CURE_H

#include "journal/base/error.h"

/* A copy of `error` whose message ends in the command or flag that helps, if there is one. */
struct subtx_error error_with_cure(const struct subtx_error *error);

#endif
