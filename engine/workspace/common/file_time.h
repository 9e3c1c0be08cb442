/*
 * file_time.h: making sure that later changes get later times, if possible without waiting.
 *
 * Files are dated by a clock that moves only at the kernel's ticks, up to 10 ms apart. From Linux
 * 6.13, a file whose times have been read gets an exact one at its next change, and no file gets an
 * earlier time after that (Documentation/filesystems/multigrain-ts.rst). So one such change does
 * what a wait for the next tick would.
 */
#ifndef ENGINE_WORKSPACE_COMMON_FILE_TIME_H
#define ENGINE_WORKSPACE_COMMON_FILE_TIME_H

#include "engine/workspace/common/view.h"

/* After this, no change to the view's project or layers gets a time before its `since_ns`. */
void file_time_reach(const struct project_view *view);

#endif
