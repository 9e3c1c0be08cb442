/*
 * log.h: all that publishing asks of whoever keeps the record of its steps.
 *
 * Publishing knows nothing of transactions, claims or the store's records.
 */
#ifndef JOURNAL_PUBLISH_LOG_H
#define JOURNAL_PUBLISH_LOG_H

#include "journal/model/step.h"
#include "journal/store/blob.h"

struct step_log {
    /* Gives pending steps their indexes and records them, durably, with what they replace. */
    enum subtx_status (*add)(void *context, const struct list *steps, struct new_blobs *replaced,
                             struct subtx_error *err);
    /* Records, durably, the completed after sides of steps that are staged. */
    enum subtx_status (*update)(void *context, const struct list *steps,
                                struct new_blobs *attributes, struct subtx_error *err);
    /* What became of a step. Its record may come later. `in_doubt` if that is only presumed. */
    void (*mark)(void *context, struct step *step, enum step_status outcome, bool in_doubt);
    /* Whether it has these contents already, so that they need no copy. May be NULL. */
    bool (*has)(void *context, const struct hash *content);
    /* A remark for people. */
    void (*note)(void *context, const char *text);
    /* Told how far the work has come, before each wave and at the end. A failure stops it. */
    enum subtx_status (*proceed)(void *context, size_t done, size_t total, struct subtx_error *err);
    void *context;
};

struct publisher {
    const struct tree *tree;
    /*
     * These, or else their store, have the steps' new contents once they are added to the log.
     * Their work folder takes large copies.
     */
    const struct new_blobs *blobs;
    const char *nonce;   /* in the names of temporaries */
    struct arena *arena; /* for the steps that are added */
    bool freshens_moves; /* moved files get a new time, as those that are taken back do */
    bool spares_folders; /* one that is to go stays if somebody has just put something in it */
    struct step_log log;
};

#endif
