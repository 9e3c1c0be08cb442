/* real_names.h: making a scope's rules hold for paths that they name through links. */
#ifndef JOURNAL_TRANSACTION_REAL_NAMES_H
#define JOURNAL_TRANSACTION_REAL_NAMES_H

#include "journal/interface/view.h"
#include "journal/scope/scope.h"

/*
 * Changes are checked by their real paths, so a rule that goes through a link gets a twin that
 * does not. A grant follows the links above an exact path. A guard also follows the path itself,
 * and the folders before a glob's first wildcard.
 */
MUST_CHECK enum subtx_status real_names_add(const struct draft_view *view,
                                            struct subtx_scope *scope, struct subtx_error *err);

#endif
