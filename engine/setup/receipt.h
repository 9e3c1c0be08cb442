/*
 * receipt.h: what `setup` has added for one agent, kept in that agent's folder.
 *
 * It tells our entries from the same ones made by hand, and a `"hooks": {}` that we made from one
 * that was there. Each line is the hash of one fact, so a receipt can confirm that something we
 * are looking at is ours, and can never name something to delete. It is saved before the change
 * that it describes, and only grows until all is removed.
 */
#ifndef ENGINE_SETUP_RECEIPT_H
#define ENGINE_SETUP_RECEIPT_H

#include "engine/setup/dotfile.h"

enum fact {
    FACT_MADE,  /* a folder, file or container did not exist */
    FACT_SHUT,  /* a container was `{}` or `[]` */
    FACT_WROTE, /* an entry or a whole file, with this `detail` */
};

struct receipt {
    struct arena *arena;
    struct dotfile file;
    struct list added; /* lines that are not saved yet */
};

MUST_CHECK enum subtx_status receipt_read(const char *path, struct arena *arena,
                                          struct receipt *receipt, struct subtx_error *err);
bool receipt_has(const struct receipt *receipt, enum fact fact, const char *place,
                 const char *detail);
void receipt_add(struct receipt *receipt, enum fact fact, const char *place, const char *detail);
/* As dotfile_write(). Read it again before it is saved again. */
MUST_CHECK enum subtx_status receipt_save(const struct receipt *receipt, struct subtx_error *err);

#endif
