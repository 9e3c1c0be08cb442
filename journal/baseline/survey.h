/* survey.h: finding, with threads, the folders that are no longer as they were listed. */
#ifndef JOURNAL_BASELINE_SURVEY_H
#define JOURNAL_BASELINE_SURVEY_H

#include "journal/base/arena.h"

/*
 * Sets `has_changed` in each struct listing that may have. It takes one stat for each entry, and
 * reads no folder: a name that comes or goes changes the folder's stamp. Check the arena.
 */
void survey_listings(int root_fd, const struct list *listings, struct arena *arena);

#endif
