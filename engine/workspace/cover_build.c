/* cover_build.c: making the cover that was planned. */
#include "engine/workspace/cover.h"

#include "engine/workspace/layer.h"
#include "journal/base/path.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/os/os.h"

#include <errno.h>

struct builder {
    const struct subtx_transaction *transaction;
    int root_fd;
    int layer_fd;
};

static bool is_folder(const struct cover_entry *covered)
{
    return !covered->state || covered->shared || covered->state->kind == KIND_DIRECTORY;
}

static int dress(const struct builder *builder, const struct cover_entry *covered, int fd)
{
    const struct state *state = covered->state;
    if (state && !covered->shared && !covered->from_project)
        return layer_dress(fd, state->mode, state->owner, state->group);
    struct os_info info;
    if (layer_stat(builder->root_fd, covered->now_at ? covered->now_at : covered->path, &info) <
            0 &&
        layer_stat(builder->root_fd, covered->path, &info) < 0)
        return os_set_mode(fd, 0755);
    return layer_dress(fd, info.mode, info.owner, info.group);
}

static int write_to(void *context, struct bytes chunk)
{
    return os_write_all(*(const int *)context, chunk);
}

/* SUBTX_NOT_FOUND if the project no longer has what was to be copied from it. */
static enum subtx_status fetch(const struct builder *builder, const struct cover_entry *covered,
                               const struct sink *sink, struct subtx_error *err)
{
    /* The store need not have the bytes of what was only moved. */
    if (!covered->now_at ||
        (!covered->from_project &&
         siblings_read(builder->transaction, covered->state, covered->path, NULL, err) == SUBTX_OK))
        return siblings_read(builder->transaction, covered->state, covered->path, sink, err);
    uint32_t type = covered->state->kind == KIND_LINK ? S_IFLNK : S_IFREG;
    struct hash unused;
    int rc = layer_read(builder->root_fd, covered->now_at, type, sink, &unused);
    if (os_is_missing(rc)) /* the move is pending, or has been taken back */
        rc = layer_read(builder->root_fd, covered->path, type, sink, &unused);
    if (os_is_missing(rc) || rc == -EACCES)
        return SUBTX_NOT_FOUND;
    return rc < 0 ? error_io(err, rc, "copy", covered->now_at) : SUBTX_OK;
}

static enum subtx_status make_file(const struct builder *builder, const struct cover_entry *covered,
                                   int parent_fd, struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open(parent_fd, path_name(covered->path), O_WRONLY | O_CREAT, 0600);
    if (fd < 0)
        return error_io(err, fd, "show the snapshot of", covered->path);
    TRY(fetch(builder, covered, &(struct sink){write_to, &fd}, err));
    struct os_info now;
    struct timespec modified = covered->modified;
    if (!covered->of_sibling && layer_stat(builder->root_fd, covered->path, &now) == 0 &&
        now.modified_ns > modified.tv_sec * 1000000000 + modified.tv_nsec)
        modified = (struct timespec){now.modified_ns / 1000000000, now.modified_ns % 1000000000};
    int rc = futimens(fd, (struct timespec[]){modified, modified}) == 0
                 ? dress(builder, covered, fd)
                 : -errno;
    return rc < 0 ? error_io(err, rc, "show the snapshot of", covered->path) : SUBTX_OK;
}

static enum subtx_status make(const struct builder *builder, const struct cover_entry *covered,
                              struct subtx_error *err)
{
    const char *name = path_name(covered->path);
    AUTO_CLOSE int parent_fd = layer_open_parent(builder->layer_fd, covered->path);
    int rc = parent_fd;
    if (os_is_missing(rc))
        return SUBTX_OK; /* what is above it hides it already */
    if (rc >= 0 && is_folder(covered)) {
        rc = os_make_directory(parent_fd, name, 0700);
    } else if (rc >= 0 && covered->state->kind == KIND_FILE) {
        return make_file(builder, covered, parent_fd, err);
    } else if (rc >= 0 && covered->state->kind == KIND_LINK) {
        AUTO(buffer_release) struct buffer text = {0};
        struct sink sink = sink_to_buffer(&text);
        TRY(fetch(builder, covered, &sink, err));
        rc = os_make_link(parent_fd, name, buffer_text(&text));
    } else if (rc >= 0 && covered->is_mount_point) {
        AUTO_CLOSE int fd = os_open(parent_fd, name, O_WRONLY | O_CREAT, 0444);
        rc = fd;
    } else if (rc >= 0) {
        rc = layer_make_whiteout(parent_fd, name);
    }
    return rc < 0 ? error_io(err, rc, "prepare the sandbox's view of", covered->path) : SUBTX_OK;
}

/* Only in folders that the project has too: in any other, a whiteout would itself be listed. */
static int blank_out(const struct builder *builder, const char *path)
{
    AUTO_CLOSE int real_fd = layer_open_parent(builder->root_fd, path);
    AUTO_CLOSE int parent_fd = real_fd < 0 ? -1 : layer_open_parent(builder->layer_fd, path);
    int rc = parent_fd < 0 ? 0 : layer_make_whiteout(parent_fd, path_name(path));
    return rc == -EEXIST ? 0 : rc;
}

/* A sibling may have ended since the plan, and its snapshots have been pruned. */
static bool may_be_pruned(struct cover *cover, const struct subtx_transaction *transaction)
{
    struct sibling_news news = {0};
    struct subtx_error ignored;
    return siblings_news(transaction, &cover->mark, &cover->arena, &news, &ignored) == SUBTX_OK &&
           news.incomplete;
}

/* A step is recorded before it is made, so any that got into a copy from the project is known. */
static enum subtx_status check_copies(struct cover *cover,
                                      const struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    if (cover->paths.count == 0)
        return SUBTX_OK;
    struct sibling_news news = {0};
    struct map changed = {0};
    TRY(siblings_news(transaction, &cover->mark, &cover->arena, &news, err));
    for (size_t i = 0; i < news.paths.count; i++)
        if (!map_put(&changed, &cover->arena, bytes_of(news.paths.items[i]), cover))
            return error_memory(err);
    cover->outdated = news.incomplete;
    for (size_t i = 0; i < cover->paths.count; i++) {
        const struct cover_entry *covered = cover_at(cover, cover->paths.items[i]);
        cover->outdated |= covered->from_project && covered->now_at &&
                           map_get(&changed, bytes_of(covered->now_at));
    }
    return SUBTX_OK;
}

enum subtx_status cover_build(struct cover *cover, const struct subtx_transaction *transaction,
                              int layer_fd, struct subtx_error *err)
{
    struct builder builder = {transaction, journal_root_fd(transaction_journal(transaction)),
                              layer_fd};
    for (size_t i = 0; i < cover->paths.count; i++) {
        const char *path = cover->paths.items[i];
        enum subtx_status status = make(&builder, cover_at(cover, path), err);
        if (status == SUBTX_DAMAGED && may_be_pruned(cover, transaction))
            status = SUBTX_NOT_FOUND;
        if (status != SUBTX_NOT_FOUND)
            TRY(status);
        else if (layer_remove(layer_fd, path) < 0)
            return error_io(err, -EIO, "prepare the sandbox's view of", path);
    }
    for (size_t i = 0; i < cover->temporaries.paths.count; i++) {
        int rc = blank_out(&builder, cover->temporaries.paths.items[i]);
        if (rc < 0)
            return error_io(err, rc, "prepare", "the sandbox");
    }
    /* Last and from the inside out, since a folder's mode may forbid writing. */
    for (size_t i = cover->paths.count; i-- > 0;) {
        const struct cover_entry *covered = cover_at(cover, cover->paths.items[i]);
        AUTO_CLOSE int fd = is_folder(covered) ? os_open_beneath(layer_fd, covered->path) : -1;
        int rc = fd < 0 ? 0 : dress(&builder, covered, fd);
        if (rc < 0)
            return error_io(err, rc, "prepare the sandbox's view of", covered->path);
    }
    return check_copies(cover, transaction, err);
}
