#include "journal/publish/publish.h"

#include "journal/base/path.h"
#include "journal/publish/order.h"
#include "journal/publish/settle.h"
#include "journal/publish/stage.h"

#include <errno.h>
#include <string.h>

enum {
    WAVE_CAPTURE_BYTES = 16 << 20,
};

struct batch {
    enum publishing how;
    struct arena arena;
    struct new_blobs captured; /* what the wave will replace, and the attributes of what it makes */
    struct wave wave;
};

static void batch_release(struct batch *batch)
{
    wave_release(&batch->wave);
    new_blobs_clear(&batch->captured);
    arena_release(&batch->arena);
}

static enum subtx_status overtaken(const char *path, struct subtx_error *err)
{
    return error_path(err, SUBTX_CONFLICT, "conflict", path,
                      "somebody else changed %s just now, so it was left alone; look at it again",
                      path);
}

static bool is_as_planned(const struct version *seen, const struct version *planned)
{
    if (planned->identity.inode != 0 && !identity_equal(&seen->identity, &planned->identity))
        return false;
    if (planned->state.kind == KIND_DIRECTORY)
        return seen->state.kind == KIND_DIRECTORY;
    /* An earlier step made it, and the plan could not know what it would inherit. */
    if (planned->state.metadata != METADATA_EXACT)
        return state_same_content(&seen->state, &planned->state);
    return state_equal(&seen->state, &planned->state);
}

/* Looks at what the step will replace, and keeps a copy of those very bytes (invariant 1). */
static enum subtx_status capture(struct batch *batch, const struct flight *flight,
                                 struct observation *seen, struct subtx_error *err)
{
    const struct step *step = flight->step;
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(&batch->captured);
    struct capture copy = {0};
    /* What an undo replaces is the after side of a step, and so is stored already. */
    const struct step_log *log = &batch->wave.publisher->log;
    bool stored = step->undo && batch->how != PUBLISH_UNDO_MERGED;
    if (!stored && state_has_content(&step->before.state) &&
        !(log->has && log->has(log->context, &step->before.state.content)))
        copy.content = blob_writer_sink(&writer);
    int rc = observe_at(batch->wave.publisher->tree, flight->folder_fd, path_name(step->path),
                        &copy, seen);
    AUTO(buffer_release) struct buffer attributes = copy.attributes;
    if (rc < 0)
        return error_io(err, rc, "keep a copy of", step->path);

    struct state *state = &seen->version.state;
    if (copy.content.take && state_has_content(state))
        TRY(blob_writer_finish(&writer, &state->content, err));
    if (attributes.size > 0 && state->kind != KIND_OPAQUE)
        TRY(new_blobs_add(&batch->captured, buffer_bytes(&attributes), &state->attributes, err));
    return SUBTX_OK;
}

static enum subtx_status check_folders(const struct flight *flight, struct subtx_error *err)
{
    int rc = flight->folder_fd < 0 ? flight->folder_fd : flight->destination_fd;
    const char *path = flight->folder_fd < 0 ? flight->step->path : flight->step->destination;
    if (rc >= 0)
        return SUBTX_OK;
    if (rc == -ENOENT)
        return wave_folder_gone(path, err);
    return os_is_missing(rc) ? overtaken(path, err) : error_io(err, rc, "reach", path);
}

static int take_stamp(int folder_fd, const char *path, struct stamp *stamp)
{
    struct os_info info;
    int rc = os_stat(folder_fd, path_name(path), &info);
    *stamp = (struct stamp){0};
    if (rc == 0 && !S_ISDIR(info.mode))
        *stamp = (struct stamp){info.inode, info.size, (uint64_t)info.modified_ns};
    return rc == -ENOENT ? 0 : rc;
}

/* Checks that the step still fits the tree, and completes its before side. */
static enum subtx_status prepare(struct batch *batch, struct flight *flight, bool *needed,
                                 struct subtx_error *err)
{
    struct step *step = flight->step;
    struct observation seen;
    TRY(check_folders(flight, err));
    int rc = take_stamp(flight->folder_fd, step->path, &flight->seen);
    if (rc < 0)
        return error_io(err, rc, "look at", step->path);
    TRY(capture(batch, flight, &seen, err));
    /* Transactions may share a new folder, and another has made it first. */
    *needed = step->undo || !step_makes_folder(step) || seen.version.state.kind != KIND_DIRECTORY;
    if (!*needed)
        return SUBTX_OK;
    if (!is_as_planned(&seen.version, &step->before))
        return overtaken(step->path, err);

    enum step_action action = step_action(step);
    step->before = seen.version;
    if (action == STEP_MOVE)
        TRY(observation_check_unmounted(&seen, step->path, err));
    if (action == STEP_MOVE || action == STEP_CHANGE_MODE) {
        uint32_t mode = action == STEP_MOVE ? seen.version.state.mode : step->after.state.mode;
        step->after = seen.version;
        step->after.state.mode = mode;
        return SUBTX_OK;
    }
    seen.replaceable |= step->undo;
    TRY(observation_check_replaceable(&seen, step->path, err));
    if (!step->undo && seen.version.state.kind == KIND_FILE && seen.names > 1)
        wave_note(&batch->wave,
                  "%s was a hard link: its other names keep the old contents, and are no "
                  "longer linked to it",
                  step->path);
    return SUBTX_OK;
}

static struct step *copy_step(struct arena *arena, const struct step *planned, bool undo)
{
    struct step *step = arena_alloc(arena, sizeof *step);
    if (!step)
        return NULL;
    *step = (struct step){
        .path = arena_text(arena, planned->path),
        .destination = planned->destination ? arena_text(arena, planned->destination) : NULL,
        .before = planned->before,
        .after.state = planned->after.state,
        .manifest = planned->manifest,
        .implied = planned->implied,
        .undo = undo,
        .stands_for = undo ? planned->stands_for : (struct identity){0},
        .modified_ns = planned->modified_ns,
        .by_command = planned->by_command && !undo,
        .answers = planned->answers,
    };
    if (step->answers.count > 0) {
        size_t size = step->answers.count * sizeof *step->answers.indexes;
        uint64_t *indexes = arena_alloc(arena, size);
        if (!indexes)
            return NULL;
        step->answers.indexes = memcpy(indexes, planned->answers.indexes, size);
    }
    for (size_t i = 0; undo && i < planned->undoes.count; i++)
        if (!list_add(&step->undoes, arena, planned->undoes.items[i]))
            return NULL;
    return step->path && (step->destination || !planned->destination) ? step : NULL;
}

/* Takes steps from `round`, starting at `*next`, for as long as they fit. */
static enum subtx_status fill_wave(struct batch *batch, const struct list *round, size_t *next,
                                   struct subtx_error *err)
{
    struct wave *wave = &batch->wave;
    while (*next < round->count && wave_has_room(wave) &&
           batch->captured.bytes_in_memory < WAVE_CAPTURE_BYTES &&
           (wave->count == 0 || batch->how != PUBLISH_UNDO_SINGLY)) {
        struct step *step =
            copy_step(wave->publisher->arena, round->items[(*next)++], batch->how != PUBLISH_WORK);
        if (!step)
            return error_memory(err);
        struct flight *flight = wave_add(wave, step);
        flight->swap = SWAP_NOT_MADE;
        bool needed = true;
        TRY(prepare(batch, flight, &needed, err));
        wave->count -= !needed;
    }
    return SUBTX_OK;
}

static int change_mode(const struct flight *flight)
{
    AUTO_CLOSE int fd = os_open_directory(flight->folder_fd, path_name(flight->step->path));
    return fd < 0 ? fd : os_set_mode(fd, flight->step->after.state.mode);
}

/* A file can get another inode from a copy-up on overlayfs, and from its new name on FUSE. */
static void identify_again(const struct swap *swap, struct step *step)
{
    struct observation seen;
    bool copied_up = step->destination && step->after.identity.provisional &&
                     step->after.state.kind == KIND_FILE;
    if ((copied_up || (swap->renumbered && state_has_content(&step->after.state))) &&
        observe_at(swap->tree, swap->destination_fd, swap->destination, NULL, &seen) == 0 &&
        state_equal(&seen.version.state, &step->after.state))
        step->after.identity = seen.version.identity;
}

/* How each step reaches its name (invariant 2). None of these can destroy anything. */
static int make_swap(const struct flight *flight, struct swap *swap)
{
    int fd = flight->folder_fd;
    /*
     * The last look is as late as it can be. A move brings nothing out to compare afterwards, and
     * a swap that has to be undone has shown its file for a moment.
     */
    struct stamp now = flight->seen;
    int rc = now.inode != 0 ? take_stamp(fd, flight->step->path, &now) : 0;
    if (rc < 0 || memcmp(&now, &flight->seen, sizeof now) != 0)
        return rc < 0 ? rc : -ENOENT;
    switch (step_action(flight->step)) {
    case STEP_CREATE:
        return swap_place(swap);
    case STEP_REPLACE:
        return swap_exchange(swap);
    case STEP_DELETE:
        return swap_take_out(swap);
    case STEP_REMOVE_FOLDER:
        return os_remove_directory(fd, swap->name);
    case STEP_CHANGE_MODE:
        return change_mode(flight);
    default:
        return swap_move(swap);
    }
}

static enum subtx_status explain_refusal(const struct wave *wave, const struct flight *flight,
                                         int rc, struct subtx_error *err)
{
    const struct step *step = flight->step;
    struct os_info info;
    if (rc == -EEXIST && !step->undo && step_makes_folder(step) &&
        os_stat(flight->folder_fd, path_name(step->path), &info) == 0 && S_ISDIR(info.mode))
        return SUBTX_OK;
    /* Going back may be too late: the newcomer can have the name of a file that has just gone. */
    if (rc == -ENOTEMPTY && !step->undo && step_action(step) == STEP_REMOVE_FOLDER &&
        wave->publisher->spares_folders) {
        wave_note(wave, "the folder %s stays, because somebody else has put something in it",
                  step->path);
        return SUBTX_OK;
    }
    if (rc == -ENOENT && step->destination && os_stat(flight->destination_fd, "", &info) == 0 &&
        info.names == 0)
        return wave_folder_gone(step->destination, err);
    if (rc == -EEXIST || rc == -ENOTEMPTY || os_is_missing(rc))
        return overtaken(rc == -EEXIST && step->destination ? step->destination : step->path, err);
    if (rc == -ETXTBSY)
        return observation_refuse_busy(step->path, err);
    if (rc == -EOPNOTSUPP)
        return error_path(
            err, SUBTX_UNSUPPORTED, "unsupported_file_system", step->path,
            "the file system of %s allows neither a hard link to it nor a rename that "
            "never replaces, so somebody else's save could be destroyed; move the "
            "project to one that does",
            step->path);
    const char *operation = step->destination                       ? "move"
                            : step->after.state.kind == KIND_ABSENT ? "delete"
                                                                    : "write";
    return error_io(err, rc, operation, step->path);
}

static enum subtx_status stage_and_swap(struct batch *batch, struct subtx_error *err)
{
    struct wave *wave = &batch->wave;
    struct list staged = {0};
    for (size_t i = 0; i < wave->count; i++)
        if (step_is_staged(wave->flights[i].step) &&
            !list_add(&staged, &batch->arena, wave->flights[i].step))
            return error_memory(err);
    if (staged.count > 0) {
        const struct step_log *log = &wave->publisher->log;
        TRY(wave_stage(wave, &batch->captured, err));
        TRY(log->update(log->context, &staged, &batch->captured, err));
    }
    for (size_t i = 0; i < wave->count; i++) {
        struct flight *flight = &wave->flights[i];
        struct swap swap = wave_swap(wave, flight);
        int rc = make_swap(flight, &swap);
        /* A call that fails with EIO may have had its effect all the same. */
        flight->swap = rc == 0 ? SWAP_MADE : rc == -EIO || swap.torn ? SWAP_UNKNOWN : SWAP_NOT_MADE;
        if (rc == 0)
            identify_again(&swap, flight->step);
        else if (swap.unsynced)
            return error_sync(err, rc, flight->step->path);
        else
            TRY(explain_refusal(wave, flight, rc, err));
    }
    return SUBTX_OK;
}

static enum subtx_status publish_wave(struct batch *batch, struct subtx_error *err)
{
    const struct step_log *log = &batch->wave.publisher->log;
    struct list steps = {0};
    for (size_t i = 0; i < batch->wave.count; i++)
        if (!list_add(&steps, &batch->arena, batch->wave.flights[i].step))
            return error_memory(err);
    TRY(log->add(log->context, &steps, &batch->captured, err));
    enum subtx_status status = stage_and_swap(batch, err);

    struct subtx_error unsettled;
    if (wave_settle(&batch->wave, &unsettled) != SUBTX_OK) {
        if (status != SUBTX_IO)
            *err = unsettled;
        return err->status;
    }
    for (size_t i = 0; status == SUBTX_OK && i < batch->wave.count; i++)
        if (batch->wave.flights[i].raced)
            return overtaken(batch->wave.flights[i].step->path, err);
    return status;
}

enum subtx_status publish(const struct publisher *publisher, const struct list *planned,
                          enum publishing how, struct subtx_error *err)
{
    AUTO(batch_release)
    struct batch batch = {
        .how = how,
        .captured = {.store = publisher->blobs->store, .number = publisher->blobs->number},
        .wave.publisher = publisher,
    };
    struct list rounds = {0};
    if (!order_rounds(planned, &batch.arena, &rounds))
        return error_memory(err);

    const struct step_log *log = &publisher->log;
    size_t done = 0;
    for (size_t i = 0; i < rounds.count; i++) {
        const struct list *round = rounds.items[i];
        for (size_t next = 0; next < round->count;) {
            TRY(log->proceed(log->context, done + next, planned->count, err));
            TRY(fill_wave(&batch, round, &next, err));
            if (batch.wave.count > 0)
                TRY(publish_wave(&batch, err));
            wave_release(&batch.wave);
            new_blobs_clear(&batch.captured);
        }
        done += round->count;
    }
    return log->proceed(log->context, done, done, err);
}
