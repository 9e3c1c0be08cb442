#include "journal/transaction/apply.h"

#include "journal/tree/mounts.h"

#include <errno.h>

enum {
    GAP_NS = 1000, /* less than it takes to publish a file */
};

struct pieces {
    struct subtx_transaction *transaction;
    struct arena arena;
    bool copies; /* since the move leads to another mount */
    struct list steps;
};

static void pieces_release(struct pieces *pieces)
{
    arena_release(&pieces->arena);
}

static enum subtx_status add_piece(struct pieces *pieces, struct step step, struct subtx_error *err)
{
    struct step *copy = arena_alloc(&pieces->arena, sizeof *copy);
    if (!list_add(&pieces->steps, &pieces->arena, copy))
        return error_memory(err);
    *copy = step;
    return SUBTX_OK;
}

/* The file is looked at again when it is deleted, so an edit since this copy is a conflict. */
static enum subtx_status split_file_move(struct pieces *pieces, const char *source,
                                         const char *destination, struct subtx_error *err)
{
    struct new_blobs *blobs = &pieces->transaction->blobs;
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(blobs);
    struct observation seen;
    struct capture capture = {.content = blob_writer_sink(&writer)};
    enum subtx_status status =
        observe_path(&pieces->transaction->journal->tree, source, &capture, &seen, err);
    AUTO(buffer_release) struct buffer attributes = capture.attributes;
    TRY(status);
    TRY(observation_check_replaceable(&seen, source, err));
    struct state *state = &seen.version.state;
    if (!state_has_content(state))
        return error_path(err, SUBTX_CONFLICT, "conflict", source,
                          "somebody else changed %s just now; look at it again", source);
    TRY(blob_writer_finish(&writer, &state->content, err));
    if (attributes.size > 0)
        TRY(new_blobs_add(blobs, buffer_bytes(&attributes), &state->attributes, err));
    TRY(add_piece(pieces, (struct step){.path = destination, .after.state = *state}, err));
    return add_piece(pieces, (struct step){.path = source, .before = seen.version}, err);
}

/* A new folder like the old, a move for each thing in it, and the old one's removal. */
static enum subtx_status split_move(struct pieces *pieces, const char *source,
                                    const char *destination, struct subtx_error *err)
{
    const struct tree *tree = &pieces->transaction->journal->tree;
    struct observation seen;
    struct capture capture = {0};
    enum subtx_status status = observe_path(tree, source, &capture, &seen, err);
    AUTO(buffer_release) struct buffer attributes = capture.attributes;
    TRY(status);
    TRY(observation_check_readable(&seen, source, err));
    if (seen.version.state.kind == KIND_ABSENT)
        return SUBTX_OK;
    if (seen.version.state.kind != KIND_DIRECTORY && pieces->copies)
        return split_file_move(pieces, source, destination, err);
    if (seen.version.state.kind != KIND_DIRECTORY)
        return add_piece(pieces,
                         (struct step){.path = source,
                                       .destination = destination,
                                       .before = seen.version,
                                       .after = seen.version},
                         err);

    TRY(observation_check_replaceable(&seen, source, err));
    struct step make = {.path = destination, .after.state = seen.version.state, .implied = true};
    if (attributes.size > 0)
        TRY(new_blobs_add(&pieces->transaction->blobs, buffer_bytes(&attributes),
                          &make.after.state.attributes, err));
    TRY(add_piece(pieces, make, err));

    struct list entries = {0};
    int rc = tree_list(tree, source, &pieces->arena, &entries);
    if (rc < 0)
        return error_io(err, rc, "list", source);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        const char *from = NULL;
        const char *to = NULL;
        TRY(path_join_bounded(&pieces->arena, source, name, &from, err));
        TRY(path_join_bounded(&pieces->arena, destination, name, &to, err));
        TRY(split_move(pieces, from, to, err));
    }
    return add_piece(pieces, (struct step){.path = source, .before = seen.version, .implied = true},
                     err);
}

static enum subtx_status publish_part(struct subtx_transaction *transaction,
                                      const struct list *steps, size_t first, size_t end,
                                      log_save *save, struct subtx_error *err)
{
    struct list part = {steps->items + first, end - first, end - first};
    return end > first ? log_publish(transaction, &part, save, err) : SUBTX_OK;
}

/*
 * No rename leads to another mount, and overlayfs cannot rename a folder of a lower layer. Such a
 * move is tried alone, and split if the kernel does refuse it.
 */
static enum subtx_status publish_in_parts(struct subtx_transaction *transaction,
                                          const struct list *steps, log_save *save,
                                          struct subtx_error *err)
{
    const struct tree *tree = &transaction->journal->tree;
    size_t first = 0;
    for (size_t i = 0; i < steps->count; i++) {
        struct step *step = steps->items[i];
        /* What such a move took along may be another inode by now. */
        if (first > 0)
            step->before.identity = (struct identity){0};
        if (!step->destination)
            continue;
        bool crosses = mounts_differ(tree, step->path, step->destination);
        if (!crosses &&
            (step->before.state.kind != KIND_DIRECTORY || !mounts_is_on_overlay(tree, step->path)))
            continue;
        TRY(publish_part(transaction, steps, first, i, save, err));
        first = i + 1;
        enum subtx_status status = publish_part(transaction, steps, i, first, save, err);
        if (status != SUBTX_IO || err->system_error != EXDEV) {
            TRY(status);
            continue;
        }
        AUTO(pieces_release) struct pieces pieces = {.transaction = transaction, .copies = crosses};
        TRY(split_move(&pieces, step->path, step->destination, err));
        TRY(log_publish(transaction, &pieces.steps, save, err));
    }
    return publish_part(transaction, steps, first, steps->count, save, err);
}

static int newest_first(const void *a, const void *b)
{
    int64_t x = (*(const struct step *const *)a)->modified_ns;
    int64_t y = (*(const struct step *const *)b)->modified_ns;
    return (x < y) - (x > y);
}

/*
 * After `make; edit a.c`, publishing a.c before a.o would make the stale a.o look up to date. The
 * command's own times will not do either: a build outside may have run since they were set.
 */
static void order_times(const struct subtx_transaction *transaction, size_t first)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list files = {0};
    bool by_command = false;
    for (size_t i = first; i < transaction->steps.count; i++) {
        const struct step *step = transaction->steps.items[i];
        if (step_is_in_force(step) && !step->destination && step->after.state.kind == KIND_FILE) {
            list_add(&files, &arena, step);
            by_command |= step->by_command;
        }
    }
    if (!by_command || files.count < 2)
        return;
    list_sort(&files, newest_first);

    /* By ctime, which nobody can set ahead, and which runs on the clock that later edits get. */
    const struct tree *tree = &transaction->journal->tree;
    int64_t time_ns = 0;
    for (size_t i = 0; i < files.count; i++) {
        struct os_info info;
        if (tree_stat(tree, ((const struct step *)files.items[i])->path, &info) == 0 &&
            info.changed_ns > time_ns)
            time_ns = info.changed_ns;
    }
    for (size_t i = 0; time_ns > 0 && i < files.count; i++) {
        const char *path = ((const struct step *)files.items[i])->path;
        if (i > 0 && newest_first(&files.items[i - 1], &files.items[i]) != 0)
            time_ns -= GAP_NS;
        AUTO_CLOSE int parent_fd = tree_open_parent(tree, path);
        if (parent_fd >= 0)
            os_touch(parent_fd, path_name(path), time_ns);
    }
}

enum subtx_status apply_steps(struct subtx_transaction *transaction, const struct list *steps,
                              log_save *save, struct subtx_error *err)
{
    size_t first = transaction->steps.count;
    TRY(publish_in_parts(transaction, steps, save, err));
    order_times(transaction, first);
    return SUBTX_OK;
}
