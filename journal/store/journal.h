/* journal.h: a project and its store, as one handle. */
#ifndef JOURNAL_STORE_JOURNAL_H
#define JOURNAL_STORE_JOURNAL_H

#include "journal/interface/collector.h"
#include "journal/interface/project.h"
#include "journal/store/store.h"
#include "journal/tree/tree.h"

struct subtx_journal {
    struct tree tree;
    struct store store;
    uint64_t history_days; /* each is 0 unless it was set */
    uint64_t history_bytes;
    journal_collector *collect; /* or NULL */
};

/* With neither open. NULL without memory. */
struct subtx_journal *journal_new(void);

#endif
