/* describe.h: a scope in words. */
#ifndef JOURNAL_SCOPE_DESCRIBE_H
#define JOURNAL_SCOPE_DESCRIBE_H

#include "journal/base/buffer.h"

#include <subtx/journal.h>

/* Appends one short clause, such as "it allows writing src, docs and deleting build". */
void describe_grants(const struct subtx_scope *scope, struct buffer *text);

/* Appends the scope in words, one line for each kind of rule. Long lists are cut, with a count. */
void scope_describe(const struct subtx_scope *scope, struct buffer *text);

#endif
