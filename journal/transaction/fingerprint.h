/* fingerprint.h: telling whether a transaction's files were written between two moments. */
#ifndef JOURNAL_TRANSACTION_FINGERPRINT_H
#define JOURNAL_TRANSACTION_FINGERPRINT_H

#include "journal/base/error.h"
#include "journal/base/hash.h"

/*
 * Publishes what is queued, and digests what is now at each declared or touched path. A file that
 * is changed and changed back gives another fingerprint.
 */
MUST_CHECK enum subtx_status transaction_fingerprint(struct subtx_transaction *transaction,
                                                     struct hash *fingerprint,
                                                     struct subtx_error *err);

#endif
