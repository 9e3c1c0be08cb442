#include "journal/history/own_edits.h"

#include "journal/base/limits.h"
#include "journal/git/merge.h"
#include "journal/store/blob.h"

static bool is_mergeable(const struct state *state)
{
    return state->kind == KIND_FILE && state->size <= JOURNAL_TEXT_LIMIT_BYTES;
}

static enum subtx_status take_out(const struct store *store, const struct step *write,
                                  const char *path, struct buffer *content, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer before = {0};
    AUTO(buffer_release) struct buffer after = {0};
    AUTO(buffer_release) struct buffer current = *content;
    *content = (struct buffer){0};
    TRY(blob_read(store, &write->before.state.content, path, &before, err));
    TRY(blob_read(store, &write->after.state.content, path, &after, err));
    return merge_three_way(buffer_bytes(&after), buffer_bytes(&current), buffer_bytes(&before),
                           content, err);
}

enum subtx_status own_edits_take_out(const struct store *store, const struct list *writes,
                                     const char *path, struct state *state, struct buffer *content,
                                     struct subtx_error *err)
{
    struct state found = ((const struct step *)writes->items[writes->count - 1])->before.state;
    *state = version_absent.state;
    if (!is_mergeable(&found))
        return SUBTX_OK;
    TRY(blob_read(store, &found.content, path, content, err));
    for (size_t i = writes->count - 1; i-- > 0;) {
        const struct step *write = writes->items[i];
        if (!is_mergeable(&write->before.state) || !is_mergeable(&write->after.state))
            return SUBTX_OK;
        enum subtx_status status = take_out(store, write, path, content, err);
        if (status != SUBTX_OK)
            return status == SUBTX_CONFLICT ? SUBTX_OK : status;
        if (found.mode == write->after.state.mode)
            found.mode = write->before.state.mode;
    }
    found.size = content->size;
    found.content = hash_of(buffer_bytes(content));
    *state = found;
    return SUBTX_OK;
}
