/* shrink.h: giving the database's unused pages back to the file system. */
#ifndef JOURNAL_RECORDS_SHRINK_H
#define JOURNAL_RECORDS_SHRINK_H

#include "journal/records/database.h"

/*
 * LMDB's file never gets shorter, so this makes holes of the pages that the next write would be
 * free to overwrite. No crash and no reader can therefore need them. Where the file system has no
 * holes, the pages simply wait to be reused.
 */
MUST_CHECK enum subtx_status database_shrink(struct database *database, struct subtx_error *err);

#endif
