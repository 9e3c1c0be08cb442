/* project.h: driving the journal of the fixture's project in few words. Failures fail the test. */
#ifndef TESTS_SUPPORT_PROJECT_H
#define TESTS_SUPPORT_PROJECT_H

#include "journal/interface/project.h"
#include "journal/interface/transaction.h"

#define AUTO_JOURNAL AUTO(subtx_journal_close_pointer) struct subtx_journal *
#define AUTO_TRANSACTION AUTO(subtx_transaction_close_pointer) struct subtx_transaction *
#define AUTO_REPORT AUTO(subtx_report_free_pointer) struct subtx_report *

/* The journal of the current folder. */
struct subtx_journal *project_open(void);
/* Its store, with a sparse reserve: on tmpfs, a real one costs more than all the rest of a trial.
 */
void project_make_store(void);

/* `pattern` is the whole scope. `options` may be NULL, and needs no size. */
enum subtx_status project_try_begin(struct subtx_journal *journal, const char *pattern,
                                    const struct subtx_transaction_options *options,
                                    struct subtx_transaction **transaction,
                                    struct subtx_error *err);
struct subtx_transaction *project_begin(struct subtx_journal *journal, const char *pattern);

/*
 * A change in words: "write PATH TEXT", "link PATH TEXT", "delete PATH" (recursive), "move PATH
 * PATH" or "mkdir PATH".
 */
enum subtx_status project_try(struct subtx_transaction *transaction, const char *words,
                              struct subtx_error *err);
enum subtx_status project_try_queue(struct subtx_transaction *transaction, const char *words,
                                    struct subtx_error *err);
/* Several, separated by "; ". */
void project_do(struct subtx_transaction *transaction, const char *script);
/* The same in a transaction of its own with that id, which commits. */
void project_commit(struct subtx_journal *journal, const char *id, const char *script);
/* The same in a process of its own, which is then killed. No journal may be open. */
void project_crash(const char *id, const char *script);

/* Commits an undo or a redo; the status is that of beginning it. */
enum subtx_status project_undo(struct subtx_journal *journal, const char *id,
                               struct subtx_error *err);
enum subtx_status project_redo(struct subtx_journal *journal, const char *id,
                               struct subtx_error *err);

struct subtx_report *project_report(const struct subtx_transaction *transaction);

/* Replaces a file the way most editors do: by renaming a new one over it. */
void replace_file(const char *path, const char *text);

/* `expected` is the items, separated by spaces. */
#define assert_list(list, expected) project_check_list(list, expected, __FILE__, __LINE__)
void project_check_list(struct subtx_list list, const char *expected, const char *file, int line);

#endif
