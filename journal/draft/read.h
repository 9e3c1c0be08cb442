/* read.h: looking at the project through a draft. See interface/view.h too. */
#ifndef JOURNAL_DRAFT_READ_H
#define JOURNAL_DRAFT_READ_H

#include "journal/draft/places.h"

/* As observe_path(). `content`, unless NULL, gets the bytes of a file or a link. */
MUST_CHECK enum subtx_status draft_view_observe(const struct draft_view *view, const char *path,
                                                struct buffer *content, struct observation *seen,
                                                struct subtx_error *err);

/* As spellings_find(), in the folder at a clean path. What it finds may have gone since. */
MUST_CHECK int draft_view_respell(const struct draft_view *view, const char *folder,
                                  const char *name, const char **found);

#endif
