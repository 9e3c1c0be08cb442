/*
 * manifest.h: the names in a folder when it was moved, parents first.
 *
 * Taking the move back needs none of this, but showing it as a patch does.
 */
#ifndef JOURNAL_MODEL_MANIFEST_H
#define JOURNAL_MODEL_MANIFEST_H

#include "journal/base/codec.h"
#include "journal/model/state.h"

struct manifest_entry {
    enum kind kind;
    const char *path; /* relative to the folder */
};

static inline void manifest_add(struct buffer *manifest, struct manifest_entry entry)
{
    encode_number(manifest, entry.kind);
    encode_text(manifest, entry.path);
}

/* False at the end. */
static inline bool manifest_next(struct decoder *manifest, struct arena *arena,
                                 struct manifest_entry *entry)
{
    if (manifest->rest.size == 0)
        return false;
    entry->kind = (enum kind)decode_at_most(manifest, KIND_OPAQUE);
    entry->path = decode_text(manifest, arena);
    return !manifest->failed && !arena->failed;
}

#endif
