/* notice.h: telling a model, once, that its work has been undone or redone. */
#ifndef ENGINE_HOOKS_NOTICE_H
#define ENGINE_HOOKS_NOTICE_H

#include "engine/hooks/watch.h"

/* From now on there may be something to tell that session. */
MUST_CHECK enum subtx_status notice_enrol(struct watch *watch, const char *session,
                                          struct subtx_error *err);
/* Appends what it has not been told, if anything. That counts as told once the watch is saved. */
MUST_CHECK enum subtx_status notice_take(struct watch *watch, const char *session,
                                         struct buffer *text, struct subtx_error *err);

#endif
