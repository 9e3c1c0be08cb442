/*
 * withheld.h: what history holds that a parent must not see.
 *
 * A person's own work, with no model and no network, runs without the fence and may have printed
 * any secret. So may work that history no longer knows.
 */
#ifndef ENGINE_VERBS_COMMON_WITHHELD_H
#define ENGINE_VERBS_COMMON_WITHHELD_H

#include "engine/request/request.h"
#include "journal/base/buffer.h"
#include "journal/interface/parts.h"

#define WITHHELD_NOTICE "[withheld: this ran without the fence around secrets; the user can see it]"

/* Replaces the output, the results and the error's message of such work, wherever it is. */
MUST_CHECK enum subtx_status withhold_unfenced(const struct request *project, cJSON *document,
                                               struct subtx_error *err);
/* Whether the output file of the run with this whole id may be shown. */
MUST_CHECK enum subtx_status run_was_fenced(const struct request *project, const char *id,
                                            bool *fenced, struct subtx_error *err);

/* parts_diff() or stat_stream(). */
typedef enum subtx_status change_stream(struct subtx_journal *journal,
                                        const struct showing *showing, const struct sink *sink,
                                        struct subtx_error *err);

/* A transaction's changes without hidden and secret files, and with exposed values blanked. */
MUST_CHECK enum subtx_status patch_stream_for_model(const struct request *project,
                                                    struct subtx_journal *journal,
                                                    change_stream *stream, struct showing showing,
                                                    const struct sink *sink,
                                                    struct subtx_error *err);

#endif
