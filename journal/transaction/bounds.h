/* bounds.h: a transaction's chain of scopes and its guard, by which every path is judged. */
#ifndef JOURNAL_TRANSACTION_BOUNDS_H
#define JOURNAL_TRANSACTION_BOUNDS_H

#include "journal/transaction/transaction.h"

/* `scope` is copied, and may be NULL. */
MUST_CHECK enum subtx_status transaction_push_level(struct subtx_transaction *transaction,
                                                    const struct subtx_scope *scope,
                                                    struct subtx_error *err);

/* As transaction_check(), for a change whose contents nobody gets to see: it may be of a secret. */
MUST_CHECK enum subtx_status transaction_check_unseen(const struct subtx_transaction *transaction,
                                                      enum access access, const char *path,
                                                      struct subtx_error *err);
/* As transaction_check(), to read a file that has one name and that the draft has not moved. */
MUST_CHECK enum subtx_status transaction_check_plain(const struct subtx_transaction *transaction,
                                                     const char *path, struct subtx_error *err);
/* As transaction_check_move(), for what is in a folder: a secret may go along if it stays hidden.
 */
MUST_CHECK enum subtx_status transaction_check_carried(const struct subtx_transaction *transaction,
                                                       const char *source, const char *destination,
                                                       struct subtx_error *err);

/* Adds the entries of the folder at a clean path, hidden ones too. */
MUST_CHECK enum subtx_status transaction_list_all(const struct subtx_transaction *transaction,
                                                  const char *path, struct arena *arena,
                                                  struct list *entries, struct subtx_error *err);
/* Checks the move of each thing in a folder, and adds it to `manifest`. */
MUST_CHECK enum subtx_status
transaction_check_folder_move(const struct subtx_transaction *transaction, const char *source,
                              const char *destination, struct buffer *manifest,
                              struct subtx_error *err);

/* SUBTX_DENIED if a scope hides the path at which the project really has this one. */
MUST_CHECK enum subtx_status transaction_check_origin(const struct subtx_transaction *transaction,
                                                      const char *path, struct subtx_error *err);

#endif
