/*
 * retention.h: dropping old history, oldest first, while it is past the journal's age or size.
 *
 * Open and unrecovered transactions are never dropped, nor is one that is being undone or redone.
 */
#ifndef JOURNAL_STORE_RETENTION_H
#define JOURNAL_STORE_RETENTION_H

#include "journal/store/journal.h"

/*
 * After each transaction: a few at a time, never the one that ended last, and without complaint.
 * Unless the journal was given a limit, it spares those that deleted a file or never landed.
 */
void retention_trim(struct subtx_journal *journal);

#endif
