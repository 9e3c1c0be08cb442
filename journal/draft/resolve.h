/* resolve.h: from a path as somebody gave it to the one that is really meant. */
#ifndef JOURNAL_DRAFT_RESOLVE_H
#define JOURNAL_DRAFT_RESOLVE_H

#include "journal/base/path.h"

struct draft_view;

/*
 * Gives a clean path with no link on the way, for the caller to free. It need not exist. A name
 * that exists only in another Unicode composition is given as it exists, so that it gets no twin.
 * SUBTX_DENIED ("outside_project") if the path or a link leads out of the project.
 */
MUST_CHECK enum subtx_status draft_view_resolve(const struct draft_view *view, const char *path,
                                                enum follow follow, char **resolved,
                                                struct subtx_error *err);

#endif
