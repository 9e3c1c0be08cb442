/*
 * update.h: replacing a file's contents, only if they are the ones that the caller knows.
 *
 * The known contents are those of `if_hash`, else those that the child last read or wrote. A person
 * may replace a file unseen; a model only one that it knows whole.
 */
#ifndef ENGINE_TOOLS_UPDATE_H
#define ENGINE_TOOLS_UPDATE_H

#include "engine/tools/call.h"

struct update {
    struct opened_file file; /* its `fd` is negative if the file is absent */
    const char *path;        /* clean, with links resolved */
    struct hash hash;        /* of the present contents; zero if they do not matter */
    struct buffer contents;
};

#define UPDATE_NONE              \
    {                            \
        .file = OPENED_FILE_NONE \
    }

void update_release(struct update *update);

/* Claims and opens the call's path. If it is absent, SUBTX_NOT_FOUND leaves `update` fit for use.
 */
MUST_CHECK enum subtx_status update_open(struct tool_call *call, struct update *update,
                                         struct subtx_error *err);
/* Fills `contents`. SUBTX_LIMIT if they are too large to edit. */
MUST_CHECK enum subtx_status update_load(struct tool_call *call, struct update *update,
                                         struct subtx_error *err);
/* SUBTX_CONFLICT, code "unread", if a model would replace the open file without knowing it all. */
MUST_CHECK enum subtx_status update_check_read(struct tool_call *call, const struct update *update,
                                               struct subtx_error *err);
/*
 * Writes the file, if it is still as it was loaded or known. The result ends with its hash if the
 * caller knows it whole.
 */
MUST_CHECK enum subtx_status update_save(struct tool_call *call, struct update *update,
                                         struct bytes contents, struct subtx_error *err);

/* SUBTX_CONFLICT unless the open file is as known. Gives its hash, or zero if none is known. */
MUST_CHECK enum subtx_status update_verify(struct tool_call *call, const struct opened_file *file,
                                           struct hash *hash, struct subtx_error *err);

#endif
