/*
 * publish.h: the one routine by which steps reach the project.
 *
 * Each wave (wave.h) is looked at, recorded as pending, staged, swapped and settled. A file is
 * refused if a read lease shows it open for writing, or if its owner or attributes could not be put
 * back. A folder is removed only by rmdir(). Folders are synced between a swap and the removal of
 * what came out: a disk that kept only the removal would free a file to which the name still leads.
 */
#ifndef JOURNAL_PUBLISH_PUBLISH_H
#define JOURNAL_PUBLISH_PUBLISH_H

#include "journal/publish/log.h"

enum publishing {
    PUBLISH_WORK,
    PUBLISH_UNDO,        /* takes earlier steps of the same log back */
    PUBLISH_UNDO_SINGLY, /* the same on a full disk: each step frees its space before the next */
    PUBLISH_UNDO_MERGED, /* the same around others' edits, so what it replaces is not stored yet */
};

/*
 * Publishes copies of `planned` (struct step), with the effect of doing them in order.
 *
 * SUBTX_CONFLICT means that a path was not in its step's before state, and was left alone; its
 * `system_error` is ENOENT if the path's folder has gone. After any failure the steps that were
 * published stay so, for the caller to take back. Steps stay pending only if the disk failed.
 */
MUST_CHECK enum subtx_status publish(const struct publisher *publisher, const struct list *planned,
                                     enum publishing how, struct subtx_error *err);

#endif
