/* consent.h: whether a scope asks for a sensitive file (base/sensitive.h) on purpose. */
#ifndef JOURNAL_SCOPE_CONSENT_H
#define JOURNAL_SCOPE_CONSENT_H

#include "journal/scope/scope.h"

/*
 * Whether `scope` asks for `path`, or for something in it, by spelling out `top`: the sensitive
 * file or folder at or above it. `.env`, `.env*` and `*.key` do; `.`, `config` and `*.json` do not.
 */
bool consent_is_given(const struct subtx_scope *scope, const char *top, const char *path);

#endif
