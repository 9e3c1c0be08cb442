/* recording.h: what the journal itself may ask of an open recording (interface/recorded.h). */
#ifndef JOURNAL_HISTORY_RECORDING_H
#define JOURNAL_HISTORY_RECORDING_H

#include "journal/interface/recorded.h"

struct arena *recording_arena(struct recording *recording);
struct subtx_journal *recording_journal(const struct recording *recording);

#endif
