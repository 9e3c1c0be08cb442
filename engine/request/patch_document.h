/* patch_document.h: a transaction's patch, for every front. */
#ifndef ENGINE_REQUEST_PATCH_DOCUMENT_H
#define ENGINE_REQUEST_PATCH_DOCUMENT_H

#include "engine/request/request.h"
#include "engine/request/result.h"
#include "journal/base/buffer.h"

/* Adds `patch` to an open object, and `patch_base64` if that is not UTF-8. */
void patch_put_json(struct buffer *out, struct bytes patch);

/* Both take `id` and `visible` as history_diff() does. */

MUST_CHECK enum subtx_status patch_stream(const struct request *project, const char *id,
                                          const struct subtx_scope *visible,
                                          const struct sink *sink, struct subtx_error *err);
/* Fills an empty result: `id`, `outcome` and the patch. */
MUST_CHECK enum subtx_status patch_document(const struct request *project, const char *id,
                                            const struct subtx_scope *visible,
                                            struct result *result, struct subtx_error *err);

#endif
