#include "journal/publish/stage.h"

#include "journal/tree/attributes.h"

#include <errno.h>

enum {
    OPEN_AT_ONCE = 64, /* files whose write-back runs while the next ones are written */
};

static int write_chunk(void *fd, struct bytes chunk)
{
    return os_write_all(*(const int *)fd, chunk);
}

static int set_owner(int dir_fd, const char *name, const struct state *state)
{
    struct os_info info;
    int rc = os_stat(dir_fd, name, &info);
    if (rc < 0 || (info.owner == state->owner && info.group == state->group))
        return rc;
    return os_set_owner(dir_fd, name, state->owner, state->group);
}

/* In this order: a new owner clears set-id bits and capabilities, and an access list sets a mode.
 */
static enum subtx_status apply_metadata(const struct store *store, const struct step *step, int fd,
                                        struct subtx_error *err)
{
    const struct state *state = &step->after.state;
    int rc = 0;
    if (step->after.state.metadata == METADATA_EXACT) {
        AUTO(buffer_release) struct buffer attributes = {0};
        TRY(blob_read(store, &state->attributes, step->path, &attributes, err));
        rc = set_owner(fd, "", state);
        if (rc == 0)
            rc = attributes_apply(fd, buffer_bytes(&attributes));
    }
    if (rc == 0 && step->after.state.metadata != METADATA_INHERITED)
        rc = os_set_mode(fd, state->mode);
    return rc < 0 ? error_io(err, rc, "keep the owner, mode and attributes of", step->path)
                  : SUBTX_OK;
}

/* The kernel has a say in metadata, so the record is of what was really made. */
static enum subtx_status describe(const struct tree *tree, int dir_fd, const char *name,
                                  struct step *step, struct new_blobs *blobs,
                                  struct subtx_error *err)
{
    struct version made = {.state = step->after.state};
    bool link = made.state.kind == KIND_LINK;
    AUTO(buffer_release) struct buffer attributes = {0};
    struct os_info info;
    int rc = os_stat(dir_fd, name, &info);
    if (rc == 0)
        rc = tree_identify(tree, dir_fd, name, &info, &made.identity);
    if (rc == 0 && !link)
        rc = attributes_read(dir_fd, &attributes);
    if (rc < 0)
        return error_io(err, rc, "write", step->path);

    made.identity.provisional = false;
    made.state.metadata = METADATA_EXACT;
    made.state.mode = link ? 0 : info.mode & 07777U;
    made.state.owner = info.owner;
    made.state.group = info.group;
    made.state.attributes = (struct hash){{0}};
    if (attributes.size > 0)
        TRY(new_blobs_add(blobs, buffer_bytes(&attributes), &made.state.attributes, err));
    step->after = made;
    return SUBTX_OK;
}

static enum subtx_status stage_link(const struct wave *wave, const struct flight *flight,
                                    const char *name, struct new_blobs *blobs,
                                    struct subtx_error *err)
{
    struct step *step = flight->step;
    AUTO(buffer_release) struct buffer text = {0};
    TRY(new_blobs_read(wave->publisher->blobs, &step->after.state.content, step->path, &text, err));
    int rc = os_make_link(flight->folder_fd, name, buffer_text(&text));
    if (rc == -ENOENT)
        return wave_folder_gone(step->path, err);
    if (rc == 0 && step->after.state.metadata == METADATA_EXACT)
        rc = set_owner(flight->folder_fd, name, &step->after.state);
    if (rc < 0)
        return error_io(err, rc, "make the link", step->path);
    return describe(wave->publisher->tree, flight->folder_fd, name, step, blobs, err);
}

static int create(int folder_fd, const char *name, const struct step *step)
{
    bool folder = step->after.state.kind == KIND_DIRECTORY;
    /* Private until it has its real owner and mode. */
    mode_t mode = step->after.state.metadata == METADATA_INHERITED ? step->after.state.mode
                  : folder                                         ? 0700
                                                                   : 0600;
    if (!folder)
        return os_open(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, mode);
    int rc = os_make_directory(folder_fd, name, mode);
    return rc < 0 ? rc : os_open_directory(folder_fd, name);
}

static enum subtx_status stage(const struct wave *wave, struct flight *flight,
                               struct new_blobs *blobs, struct subtx_error *err)
{
    struct step *step = flight->step;
    struct temporary temporary = wave_temporary(wave, step);
    if (step->after.state.kind == KIND_LINK)
        return stage_link(wave, flight, temporary.name, blobs, err);

    flight->staged_fd = create(flight->folder_fd, temporary.name, step);
    if (flight->staged_fd == -ENOENT)
        return wave_folder_gone(step->path, err);
    if (flight->staged_fd < 0)
        return error_io(err, flight->staged_fd, "write", step->path);
    if (step->after.state.kind == KIND_FILE) {
        struct sink sink = {write_chunk, &flight->staged_fd};
        TRY(new_blobs_stream(wave->publisher->blobs, &step->after.state.content, &sink, step->path,
                             err));
        if (wave->count > 1)
            os_start_sync(flight->staged_fd);
    }
    TRY(apply_metadata(wave->publisher->blobs->store, step, flight->staged_fd, err));
    return describe(wave->publisher->tree, flight->staged_fd, "", step, blobs, err);
}

static enum subtx_status sync_staged(struct flight *flight, struct subtx_error *err)
{
    /* Otherwise a power cut could leave the swapped-in file empty, or with the wrong mode. */
    AUTO_CLOSE int fd = take_fd(&flight->staged_fd);
    int rc = fd >= 0 ? os_sync(fd) : 0;
    return rc < 0 ? error_sync(err, rc, flight->step->path) : SUBTX_OK;
}

enum subtx_status wave_stage(struct wave *wave, struct new_blobs *attributes,
                             struct subtx_error *err)
{
    for (size_t first = 0; first < wave->count; first += OPEN_AT_ONCE) {
        size_t end = first + OPEN_AT_ONCE < wave->count ? first + OPEN_AT_ONCE : wave->count;
        for (size_t i = first; i < end; i++)
            if (step_is_staged(wave->flights[i].step))
                TRY(stage(wave, &wave->flights[i], attributes, err));
        for (size_t i = first; i < end; i++)
            TRY(sync_staged(&wave->flights[i], err));
    }
    return SUBTX_OK;
}
