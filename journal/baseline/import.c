#include "journal/baseline/import.h"

static const char *const omissions[] = {
    [OMITTED_IGNORED] = "it was an ignored folder, or one of dependencies",
    [OMITTED_UNREADABLE] = "it could not be read",
    [OMITTED_TOO_LARGE] = "it is past the limit of 64 MiB for a file, or 16 MiB for an ignored one",
    [OMITTED_NO_ROOM] =
        "uncommitted files are past the limit of 512 MiB, or the disk is nearly full",
    [OMITTED_CHANGING] = "it kept changing while it was read",
    [OMITTED_TOO_MANY] = "it is past the limit of 500,000 files, or of 256 folders deep",
};

static enum subtx_status send_bytes(void *context, const struct sink *sink, struct subtx_error *err)
{
    int rc = sink->take(sink->context, *(const struct bytes *)context);
    return rc < 0 ? error_io(err, rc, "store", "a file's contents") : SUBTX_OK;
}

/* Sets `*cause` if the version cannot be had. */
static enum subtx_status import_entry(struct comparison *comparison, struct recording *recording,
                                      const struct entry *entry, struct version *version,
                                      const char **cause, struct subtx_error *err)
{
    enum kind kind = entry_kind(entry);
    *version = (struct version){.state = {kind, kind == KIND_LINK ? 0 : entry->mode & 07777U,
                                          entry->owner, .group = entry->group}};
    AUTO(buffer_release) struct buffer content = {0};
    if (entry_is_omitted(entry)) {
        *cause = omissions[entry->keeping];
    } else if (entry->keeping == KEPT_IN_GIT) {
        struct objects *objects = sources_objects(&comparison->sources, entry->git.objects);
        if (!objects || !objects_read(objects, &entry->git.id, &content))
            *cause = "git no longer has it";
        /* As when core.autocrlf has been turned off since the file was checked out. */
        else if (content.size != entry->size)
            *cause = "git has only a converted form of it";
    } else if (entry->keeping == KEPT_STORED) {
        enum subtx_status status =
            tables_read_content(comparison->update.database, entry, &content, err);
        if (status != SUBTX_DAMAGED)
            TRY(status);
        else
            *cause = "its copy in the store is damaged";
    }
    if (content.failed)
        return error_memory(err);
    if (*cause)
        return SUBTX_OK;
    struct bytes bytes = entry->attributes;
    struct state attributes = {0};
    if (bytes.size > 0)
        TRY(recording_import(recording, send_bytes, &bytes, &attributes, err));
    version->state.attributes = attributes.content;
    bytes = buffer_bytes(&content);
    return state_has_content(&version->state)
               ? recording_import(recording, send_bytes, &bytes, &version->state, err)
               : SUBTX_OK;
}

static bool is_still_there(const struct tree *tree, const struct change *change)
{
    struct os_info info;
    return tree_stat(tree, change->shown.path, &info) == 0 &&
           stamp_of(&info) == change->after.stamp;
}

/* The tree also has the identity, and contents that the baseline left out. */
static enum subtx_status observe_after(const struct tree *tree, struct recording *recording,
                                       const struct change *change, struct version *version,
                                       bool *observed, struct subtx_error *err)
{
    const struct entry *after = &change->after;
    /* Such a file is worth its space only as the way back to an earlier one. */
    if (after->mode == 0 ||
        (entry_is_omitted(after) && (S_ISDIR(after->mode) || change->before.mode == 0)) ||
        !is_still_there(tree, change))
        return SUBTX_OK;
    TRY(recording_observe(recording, change->shown.path, version, err));
    *observed = version->state.kind == change->shown.after && is_still_there(tree, change);
    return SUBTX_OK;
}

enum subtx_status import_change(struct comparison *comparison, struct recording *recording,
                                const struct change *change, struct recorded_change *imported,
                                const char **gap, struct subtx_error *err)
{
    struct recorded_change made = {.path = change->shown.path};
    const char *cause = NULL;
    const char *side = "old";
    TRY(import_entry(comparison, recording, &change->before, &made.before, &cause, err));
    bool observed = false;
    if (!cause) {
        side = "new";
        TRY(observe_after(comparison->tree, recording, change, &made.after, &observed, err));
    }
    if (!cause && !observed)
        TRY(import_entry(comparison, recording, &change->after, &made.after, &cause, err));
    *gap = NULL;
    if (cause) {
        *gap = arena_format(comparison->update.arena, "%s %s, and its %s version was not kept: %s",
                            made.path,
                            change->after.mode == 0    ? "was deleted"
                            : change->before.mode == 0 ? "was created"
                                                       : "changed",
                            side, cause);
        return *gap ? SUBTX_OK : error_memory(err);
    }
    *imported = made;
    return SUBTX_OK;
}
