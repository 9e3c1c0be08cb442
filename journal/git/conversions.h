/*
 * conversions.h: whether gitattributes(5) may make a file's bytes differ from those of its blob.
 *
 * This errs towards yes: no line takes back what another says. Check the arena for failure.
 */
#ifndef JOURNAL_GIT_CONVERSIONS_H
#define JOURNAL_GIT_CONVERSIONS_H

#include "journal/git/ignore_rules.h"

/* Zero converts nothing. */
struct conversions {
    struct ignore_rules rules;
    bool of_everything; /* also in all folders below */
};

void conversions_add(struct conversions *conversions, struct arena *arena, struct bytes attributes);
/* `path` is relative to the folder that the attributes belong to. */
bool conversions_may_apply(const struct conversions *conversions, const char *path);

#endif
