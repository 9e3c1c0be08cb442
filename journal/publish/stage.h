/* stage.h: making the new side of each step, complete and durable, under its temporary name. */
#ifndef JOURNAL_PUBLISH_STAGE_H
#define JOURNAL_PUBLISH_STAGE_H

#include "journal/publish/wave.h"

/* Completes each `step->after`, whose attributes are added to `attributes`. */
MUST_CHECK enum subtx_status wave_stage(struct wave *wave, struct new_blobs *attributes,
                                        struct subtx_error *err);

#endif
