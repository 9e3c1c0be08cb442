#include "journal/publish/settle.h"

#include "journal/base/limits.h"
#include "journal/base/path.h"
#include "journal/publish/race.h"

#include <errno.h>
#include <stdio.h>

/* What is to be done with a step's temporary. */
enum leftover {
    LEFTOVER_NONE,
    LEFTOVER_SPENT,     /* the old side, or a new side that was never in the tree */
    LEFTOVER_WITHDRAWN, /* the new side, which may have been in the tree for a moment */
    LEFTOVER_FOREIGN,
};

static enum subtx_status look(const struct wave *wave, int folder_fd, const char *name,
                              const char *path, struct observation *seen, struct subtx_error *err)
{
    *seen = (struct observation){0};
    int rc =
        folder_fd < 0 ? folder_fd : observe_at(wave->publisher->tree, folder_fd, name, NULL, seen);
    return rc < 0 && !os_is_missing(rc) ? error_io(err, rc, "look at", path) : SUBTX_OK;
}

static enum subtx_status look_at_target(const struct wave *wave, const struct flight *flight,
                                        struct observation *seen, struct subtx_error *err)
{
    const char *path = flight->step->path;
    return look(wave, flight->folder_fd, path_name(path), path, seen, err);
}

static enum subtx_status look_at_temporary(const struct wave *wave, const struct flight *flight,
                                           struct observation *seen, struct subtx_error *err)
{
    return look(wave, flight->folder_fd, wave_temporary(wave, flight->step).name,
                flight->step->path, seen, err);
}

/* With no trace of either side, assume whichever leaves the path to be held and named. */
static void presume(struct flight *flight)
{
    flight->outcome = flight->step->undo ? STEP_ABANDONED : STEP_RESOLVED;
    flight->in_doubt = true;
}

static enum subtx_status judge_move(const struct wave *wave, struct flight *flight,
                                    struct subtx_error *err)
{
    const struct step *step = flight->step;
    struct observation source;
    struct observation destination;
    TRY(look_at_target(wave, flight, &source, err));
    TRY(look(wave, flight->destination_fd, path_name(step->destination), step->destination,
             &destination, err));
    if (identity_equal(&source.version.identity, &step->before.identity))
        flight->outcome = STEP_ABANDONED;
    else if (identity_equal(&destination.version.identity, &step->after.identity))
        flight->outcome = STEP_RESOLVED;
    else
        presume(flight);
    return SUBTX_OK;
}

/* A swap frees the old inode for reuse, so its number alone is not enough, even on overlayfs. */
static bool is_still(const struct version *now, const struct version *before)
{
    struct identity exact = before->identity;
    exact.provisional = false;
    return now->state.kind == before->state.kind && identity_equal(&now->identity, &exact);
}

/* For when no temporary tells. */
static enum subtx_status judge_by_target(const struct wave *wave, struct flight *flight,
                                         struct subtx_error *err)
{
    const struct step *step = flight->step;
    if (flight->swap != SWAP_UNKNOWN) {
        flight->outcome = flight->swap == SWAP_MADE ? STEP_RESOLVED : STEP_ABANDONED;
        return SUBTX_OK;
    }
    if (step->destination)
        return judge_move(wave, flight, err);

    struct observation seen;
    TRY(look_at_target(wave, flight, &seen, err));
    const struct version *now = &seen.version;
    bool published = step_action(step) == STEP_CHANGE_MODE
                         ? now->state.mode == step->after.state.mode
                     : step->after.state.kind == KIND_ABSENT
                         ? now->state.kind == KIND_ABSENT
                         : identity_equal(&now->identity, &step->after.identity);
    if (published)
        flight->outcome = STEP_RESOLVED;
    else if (is_still(now, &step->before) || state_equal(&now->state, &step->before.state))
        flight->outcome = STEP_ABANDONED;
    else
        presume(flight);
    return SUBTX_OK;
}

static bool is_side(const struct observation *seen, const struct version *side)
{
    /* A copy-up can give what was only observed on overlayfs another inode. */
    return !seen->busy && state_equal(&seen->version.state, &side->state) &&
           (side->identity.provisional || identity_equal(&seen->version.identity, &side->identity));
}

/* Sets the flight's outcome as things stand. Changes nothing. */
static enum subtx_status judge(const struct wave *wave, struct flight *flight,
                               enum leftover *leftover, struct subtx_error *err)
{
    const struct step *step = flight->step;
    enum step_action action = step_action(step);
    *leftover = LEFTOVER_NONE;
    if (step_is_staged(step) &&
        (flight->swap == SWAP_NOT_MADE || step->after.identity.inode == 0)) {
        flight->outcome = STEP_ABANDONED;
        *leftover = flight->folder_fd >= 0 ? LEFTOVER_SPENT : LEFTOVER_NONE;
        return os_is_missing(flight->folder_fd) || flight->folder_fd >= 0
                   ? SUBTX_OK
                   : error_io(err, flight->folder_fd, "reach", step->path);
    }

    struct observation seen = {0};
    if (action == STEP_REPLACE || action == STEP_DELETE ||
        (action == STEP_CREATE && flight->swap == SWAP_UNKNOWN))
        TRY(look_at_temporary(wave, flight, &seen, err));
    if (seen.version.state.kind == KIND_ABSENT)
        return judge_by_target(wave, flight, err);

    if (action == STEP_CREATE || identity_equal(&seen.version.identity, &step->after.identity)) {
        flight->outcome = STEP_ABANDONED;
        *leftover = LEFTOVER_WITHDRAWN;
    } else {
        flight->outcome = STEP_RESOLVED;
        *leftover = is_side(&seen, &step->before) ? LEFTOVER_SPENT : LEFTOVER_FOREIGN;
    }
    return SUBTX_OK;
}

static int remove_temporary(const struct wave *wave, const struct flight *flight)
{
    struct temporary temporary = wave_temporary(wave, flight->step);
    int rc = os_unlink(flight->folder_fd, temporary.name);
    if (rc == -EISDIR)
        rc = os_remove_directory(flight->folder_fd, temporary.name);
    return rc == -ENOENT ? 0 : rc;
}

struct rescue_name {
    char text[80];
};

static struct rescue_name rescue_name_of(const struct wave *wave, const struct step *step)
{
    struct rescue_name name;
    snprintf(name.text, sizeof name.text, "subtx-rescued-%.8s-%zu", wave->publisher->nonce,
             step->index);
    return name;
}

static void note_rescue(const struct wave *wave, const struct step *step, const struct race *race)
{
    if (race->rescued[0] != '\0')
        wave_note(wave, "two other writers changed %s at once; one version is beside it, as %s",
                  step->path, race->rescued);
}

/* After this, the names are as if each swap were one call. */
static enum subtx_status mend_swap(const struct wave *wave, const struct flight *flight,
                                   struct subtx_error *err)
{
    const struct step *step = flight->step;
    struct swap swap = wave_swap(wave, flight);
    struct rescue_name rescue_name = rescue_name_of(wave, step);
    struct race race = {swap.tree, swap.folder_fd, swap.name, .rescue_name = rescue_name.text};
    int rc = swap_mend(&swap, step, &race.temporary);
    if (rc == 0 && race.temporary.name[0] != '\0')
        rc = race_rescue(&race);
    note_rescue(wave, step, &race);
    if (swap.unsynced)
        return error_sync(err, rc, step->path);
    return rc < 0 ? error_io(err, rc, "finish the swap of", step->path) : SUBTX_OK;
}

/* Writers raced the step on both sides of its swap, and the temporary has one's only copy. */
static enum subtx_status reconcile(const struct wave *wave, struct flight *flight,
                                   struct subtx_error *err)
{
    const struct step *step = flight->step;
    struct rescue_name rescue_name = rescue_name_of(wave, step);
    struct race race = {wave->publisher->tree, flight->folder_fd, path_name(step->path),
                        wave_temporary(wave, step), .rescue_name = rescue_name.text};

    const struct state *after = &step->after.state;
    AUTO(buffer_release) struct buffer content = {0};
    struct subtx_error ignored;
    bool mergeable = step_action(step) == STEP_REPLACE && after->kind == KIND_FILE &&
                     after->size <= JOURNAL_TEXT_LIMIT_BYTES &&
                     new_blobs_read(wave->publisher->blobs, &after->content, step->path, &content,
                                    &ignored) == SUBTX_OK;
    struct race_base base = {after, buffer_bytes(&content), flight->outcome == STEP_ABANDONED};
    bool merged = false;
    int rc = mergeable ? race_merge(&race, base, &merged) : race_rescue(&race);
    if (merged)
        flight->outcome = STEP_ABANDONED;
    note_rescue(wave, step, &race);
    return rc < 0 ? error_io(err, rc, "clear the temporary of", step->path) : SUBTX_OK;
}

static enum subtx_status dispose(const struct wave *wave, struct flight *flight,
                                 struct subtx_error *err)
{
    const struct step *step = flight->step;
    /* Otherwise a power cut could undo a putting back, yet keep the removal that follows it. */
    int rc = os_sync(flight->folder_fd);
    if (rc < 0)
        return error_sync(err, rc, step->path);

    struct observation seen;
    TRY(look_at_temporary(wave, flight, &seen, err));
    const struct state *state = &seen.version.state;
    bool stored = state->kind == KIND_ABSENT || state_equal(state, &step->before.state) ||
                  state_equal(state, &step->after.state);
    rc = stored && !seen.busy ? remove_temporary(wave, flight) : -ENOTEMPTY;
    if (rc == -ENOTEMPTY)
        return reconcile(wave, flight, err);
    return rc < 0 ? error_io(err, rc, "clear the temporary of", step->path) : SUBTX_OK;
}

static enum subtx_status put_back(const struct wave *wave, struct flight *flight,
                                  struct subtx_error *err)
{
    const struct step *step = flight->step;
    struct observation seen;
    TRY(look_at_target(wave, flight, &seen, err));
    bool vacant = seen.version.state.kind == KIND_ABSENT;
    flight->raced = true;
    if (step_action(step) == STEP_DELETE ? vacant : is_side(&seen, &step->after)) {
        struct swap swap = wave_swap(wave, flight);
        int rc = vacant ? swap_place(&swap) : swap_exchange(&swap);
        if (rc == -EEXIST && swap.torn)
            TRY(mend_swap(wave, flight, err));
        else if (swap.unsynced)
            return error_sync(err, rc, step->path);
        else if (swap.torn || (rc < 0 && rc != -EEXIST && rc != -ENOENT && rc != -EOPNOTSUPP))
            return error_io(err, rc, "put back another writer's version of", step->path);
        if (rc == 0)
            flight->outcome = STEP_ABANDONED;
    }
    TRY(dispose(wave, flight, err));
    flight->in_doubt = flight->outcome == STEP_RESOLVED;
    return SUBTX_OK;
}

/* Otherwise a power cut could keep the record of a folder's new mode, but not the mode. */
static enum subtx_status sync_changed_folder(const struct flight *flight, struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open_directory(flight->folder_fd, path_name(flight->step->path));
    int rc = fd >= 0 ? os_sync(fd) : fd;
    return rc < 0 && rc != -EACCES && !os_is_missing(rc) ? error_sync(err, rc, flight->step->path)
                                                         : SUBTX_OK;
}

/* Until both folders are synced, a power cut can leave a moved file in both: btrfs does. */
static enum subtx_status mend_torn_move(const struct wave *wave, const struct flight *flight,
                                        struct subtx_error *err)
{
    const struct step *step = flight->step;
    if (flight->swap != SWAP_UNKNOWN || flight->outcome != STEP_ABANDONED ||
        flight->destination_fd == flight->folder_fd || step->before.state.kind == KIND_DIRECTORY)
        return SUBTX_OK;
    const char *name = path_name(step->destination);
    struct observation source;
    struct observation destination;
    TRY(look_at_target(wave, flight, &source, err));
    TRY(look(wave, flight->destination_fd, name, step->destination, &destination, err));
    if (destination.names < 2 ||
        !identity_equal(&source.version.identity, &destination.version.identity) ||
        !state_equal(&source.version.state, &destination.version.state))
        return SUBTX_OK;
    int rc = os_unlink(flight->destination_fd, name);
    return rc < 0 ? error_io(err, rc, "remove the second name", step->destination) : SUBTX_OK;
}

/* So that `make` sees a file that came back. */
static void freshen_moved(const struct wave *wave, const struct flight *flight)
{
    const struct step *step = flight->step;
    bool comes_back = step->undo || (wave->publisher->freshens_moves && flight->swap == SWAP_MADE);
    if (comes_back && flight->outcome == STEP_RESOLVED && step->after.state.kind == KIND_FILE)
        os_touch(flight->destination_fd, path_name(step->destination), 0);
}

static enum subtx_status settle(const struct wave *wave, struct flight *flight,
                                struct subtx_error *err)
{
    enum leftover leftover = LEFTOVER_NONE;
    TRY(judge(wave, flight, &leftover, err));
    if (flight->step->destination) {
        freshen_moved(wave, flight);
        return mend_torn_move(wave, flight, err);
    }
    if (leftover == LEFTOVER_FOREIGN)
        return put_back(wave, flight, err);
    if (leftover == LEFTOVER_WITHDRAWN)
        return dispose(wave, flight, err);
    if (step_action(flight->step) == STEP_CHANGE_MODE && flight->folder_fd >= 0)
        return sync_changed_folder(flight, err);

    int rc = leftover == LEFTOVER_SPENT ? remove_temporary(wave, flight) : 0;
    return rc < 0 ? error_io(err, rc, "clear the temporary of", flight->step->path) : SUBTX_OK;
}

static void mark_outcome(const struct wave *wave, const struct flight *flight)
{
    const struct step_log *log = &wave->publisher->log;
    log->mark(log->context, flight->step, flight->outcome, flight->in_doubt);
}

static bool may_have_taken_a_file_out(const struct wave *wave)
{
    for (size_t i = 0; i < wave->count; i++) {
        enum step_action action = step_action(wave->flights[i].step);
        if ((action == STEP_REPLACE || action == STEP_DELETE) &&
            wave->flights[i].swap != SWAP_NOT_MADE)
            return true;
    }
    return false;
}

static bool may_have_temporary(const struct step *step)
{
    return step_is_staged(step) || state_has_content(&step->before.state);
}

enum subtx_status wave_settle(struct wave *wave, struct subtx_error *err)
{
    for (size_t i = 0; i < wave->count; i++) {
        const struct flight *flight = &wave->flights[i];
        if (flight->swap == SWAP_UNKNOWN && flight->folder_fd >= 0 &&
            may_have_temporary(flight->step))
            TRY(mend_swap(wave, flight, err));
    }
    /* Otherwise a disk with no journal could free an old file while its name still leads to it. */
    if (may_have_taken_a_file_out(wave))
        TRY(wave_sync_folders(wave, err));
    for (size_t i = 0; i < wave->count; i++)
        TRY(settle(wave, &wave->flights[i], err));
    /* Otherwise the store could record a swap, or a temporary's removal, that the disk forgets. */
    TRY(wave_sync_folders(wave, err));
    for (size_t i = 0; i < wave->count; i++)
        mark_outcome(wave, &wave->flights[i]);
    return SUBTX_OK;
}

static enum subtx_status judge_only(struct wave *wave, struct subtx_error *err)
{
    for (size_t i = 0; i < wave->count; i++) {
        enum leftover leftover = LEFTOVER_NONE;
        TRY(judge(wave, &wave->flights[i], &leftover, err));
        mark_outcome(wave, &wave->flights[i]);
    }
    return SUBTX_OK;
}

struct search {
    struct arena arena;
    struct map paths; /* of the temporaries, by name */
    bool done;
};

static void search_release(struct search *search)
{
    arena_release(&search->arena);
}

/* Whether the temporary or one of the step's own files shows that this is still its folder. */
static bool has_trace(const struct wave *wave, const struct flight *flight)
{
    const struct step *step = flight->step;
    const char *name = path_name(step->path);
    struct os_info info;
    struct identity identity;
    int fd = flight->folder_fd;
    if (fd < 0)
        return !os_is_missing(fd);
    return os_stat(fd, wave_temporary(wave, step).name, &info) == 0 ||
           (os_stat(fd, name, &info) == 0 &&
            tree_identify(wave->publisher->tree, fd, name, &info, &identity) == 0 &&
            (identity_equal(&identity, &step->before.identity) ||
             identity_equal(&identity, &step->after.identity)));
}

/* After a crash and `mv src lib`, the step is settled in `lib`, where its temporary now is. */
static enum subtx_status add_pending(struct wave *wave, struct step *step, struct search *search,
                                     struct subtx_error *err)
{
    const struct flight *flight = wave_add(wave, step);
    if (!may_have_temporary(step) || path_name(step->path) == step->path || has_trace(wave, flight))
        return SUBTX_OK;
    if (!search->done)
        TRY(temporaries_search(wave->publisher->tree, wave->publisher->nonce, &search->arena,
                               &search->paths, err));
    search->done = true;
    const char *path = map_get(&search->paths, bytes_of(wave_temporary(wave, step).name));
    if (path)
        wave_relocate_last(wave, path);
    return SUBTX_OK;
}

static enum subtx_status for_pending(const struct publisher *publisher, const struct list *steps,
                                     enum subtx_status (*finish)(struct wave *,
                                                                 struct subtx_error *),
                                     struct subtx_error *err)
{
    /* They are the last steps, and of one wave (invariant 5). */
    size_t next = steps->count;
    while (next > 0 && ((const struct step *)steps->items[next - 1])->status == STEP_PENDING)
        next--;
    AUTO(search_release) struct search search = {0};
    while (next < steps->count) {
        AUTO(wave_release) struct wave wave = {.publisher = publisher};
        while (next < steps->count && wave_has_room(&wave))
            TRY(add_pending(&wave, steps->items[next++], &search, err));
        TRY(finish(&wave, err));
    }
    return SUBTX_OK;
}

enum subtx_status settle_pending(const struct publisher *publisher, const struct list *steps,
                                 struct subtx_error *err)
{
    return for_pending(publisher, steps, wave_settle, err);
}

enum subtx_status judge_pending(const struct publisher *publisher, const struct list *steps,
                                struct subtx_error *err)
{
    return for_pending(publisher, steps, judge_only, err);
}
