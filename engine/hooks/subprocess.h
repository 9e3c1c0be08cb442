/* subprocess.h: work in a forked process, so that its caller outlives a crash and ends a hang. */
#ifndef ENGINE_HOOKS_SUBPROCESS_H
#define ENGINE_HOOKS_SUBPROCESS_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

typedef enum subtx_status subprocess_work(void *context, struct buffer *out,
                                          struct subtx_error *err);

/*
 * Appends the work's `out` if it succeeds. Of a failure, only the message is passed on. The work
 * may set itself an earlier deadline with alarm().
 */
MUST_CHECK enum subtx_status subprocess_run(subprocess_work *work, void *context,
                                            int64_t deadline_ms, struct buffer *out,
                                            struct subtx_error *err);

/* Reads to the end, and drops what comes once `text` is past `limit`. False at the deadline. */
bool subprocess_read(int fd, size_t limit, int64_t deadline_ms, struct buffer *text);

#endif
