/* cancel.h: a flag that a signal handler can set, and that poll() can wait for. */
#ifndef ENGINE_HTTP_CANCEL_H
#define ENGINE_HTTP_CANCEL_H

#include <subtx/engine.h>

/* Makes `cancel` as if it had never been requested. */
void cancel_withdraw(struct subtx_cancel *cancel);

#endif
