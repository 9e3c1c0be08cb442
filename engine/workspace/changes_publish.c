/* changes_publish.c: a command's changes as one batch of the transaction. */
#include "engine/workspace/changes.h"

#include "engine/workspace/layer.h"
#include "journal/base/path.h"
#include "journal/interface/transaction.h"

/* Every change is gone through twice, so that a refusal comes before anything is touched. */
enum pass {
    PASS_CHECK,
    PASS_QUEUE,
};

struct publisher {
    struct changes *changes;
    enum pass pass;
    struct list closing; /* struct mode_change: modes that had to wait, outermost first */
};

static enum subtx_status check(const struct changes *changes, const struct exact_change *exact,
                               struct subtx_error *err)
{
    const struct subtx_change *change = &exact->change;
    if (change->kind == SUBTX_KIND_MOVE)
        return transaction_check_move(changes->transaction, change->path, change->destination, err);
    enum access access = change->kind == SUBTX_KIND_DELETE ? ACCESS_DELETE
                         : exact->is_parent                ? ACCESS_UNGUARDED
                                                           : ACCESS_WRITE;
    return transaction_check(changes->transaction, access, change->path, err);
}

static enum subtx_status submit(const struct publisher *publisher, const struct exact_change *exact,
                                struct subtx_error *err)
{
    return publisher->pass == PASS_CHECK
               ? check(publisher->changes, exact, err)
               : transaction_queue_exact(publisher->changes->transaction, exact, err);
}

static struct exact_change change_of(const struct publisher *publisher, enum subtx_change_kind kind,
                                     const struct item *item)
{
    /* The reading tested the ctime of those with other names, before we could alter it. */
    return (struct exact_change){
        .change = {.kind = kind, .path = item->path},
        .content_fd = -1,
        .unchanged_since_ns = item->hard_linked ? 0 : publisher->changes->since_ns,
    };
}

static enum subtx_status set_folder(const struct publisher *publisher, const char *path,
                                    uint32_t mode, bool is_parent, struct subtx_error *err)
{
    struct exact_change exact = {
        {.kind = SUBTX_KIND_MKDIR, .path = path}, -1, true, mode, .is_parent = is_parent};
    return submit(publisher, &exact, err);
}

static uint32_t opened(uint32_t mode)
{
    return (mode & ALLPERMS) | (geteuid() == 0 ? 0 : S_IRWXU);
}

/* Makes a folder or changes its mode. One that forbids changes in it does so only at the end. */
static enum subtx_status open_folder(struct publisher *publisher, struct mode_change change,
                                     bool is_parent, struct subtx_error *err)
{
    struct arena *arena = &publisher->changes->arena;
    if (opened(change.after) != change.after) {
        struct mode_change *closing = arena_alloc(arena, sizeof *closing);
        if (!list_add(&publisher->closing, arena, closing))
            return error_memory(err);
        *closing = change;
    }
    return set_folder(publisher, change.path, opened(change.after), is_parent, err);
}

static enum subtx_status write_item(const struct publisher *publisher, const struct item *item,
                                    struct subtx_error *err)
{
    bool is_link = S_ISLNK(item->mode);
    struct exact_change exact =
        change_of(publisher, is_link ? SUBTX_KIND_SYMLINK : SUBTX_KIND_WRITE, item);
    exact.change.flags = item->replaces ? 0 : SUBTX_CHANGE_CREATE;
    exact.has_mode = !is_link;
    exact.mode = item->mode & ALLPERMS;
    if (publisher->pass == PASS_CHECK)
        return submit(publisher, &exact, err);

    AUTO(buffer_release) struct buffer text = {0};
    const char *name = path_name(item->path);
    AUTO_CLOSE int parent_fd = layer_open_parent(publisher->changes->upper_fd, item->path);
    AUTO_CLOSE int fd = parent_fd < 0 || is_link ? -1 : os_open(parent_fd, name, O_RDONLY, 0);
    int rc = parent_fd < 0 ? parent_fd : is_link ? os_read_link(parent_fd, name, &text) : fd;
    if (rc < 0)
        return error_io(err, rc, "read the command's version of", item->path);
    exact.content_fd = fd;
    exact.change.content = text.data;
    exact.change.content_size = text.size;
    return submit(publisher, &exact, err);
}

static enum subtx_status make_item(struct publisher *publisher, const struct item *item,
                                   struct subtx_error *err)
{
    if (item->moved_from) {
        struct exact_change exact = change_of(publisher, SUBTX_KIND_MOVE, item->moved_from);
        exact.change.destination = item->path;
        return submit(publisher, &exact, err);
    }
    if (!S_ISDIR(item->mode))
        return write_item(publisher, item, err);
    struct mode_change change = {item->path, .after = item->mode & ALLPERMS};
    TRY(open_folder(publisher, change, item->children.count > 0, err));
    for (size_t i = 0; i < item->children.count; i++)
        TRY(make_item(publisher, item->children.items[i], err));
    return SUBTX_OK;
}

static bool holds_hard_link(const struct item *item)
{
    for (size_t i = 0; i < item->children.count; i++)
        if (holds_hard_link(item->children.items[i]))
            return true;
    return item->hard_linked;
}

static enum subtx_status remove_item(const struct publisher *publisher, const struct item *item,
                                     struct subtx_error *err)
{
    if (item->moved)
        return SUBTX_OK;
    struct exact_change exact = change_of(publisher, SUBTX_KIND_DELETE, item);
    if (publisher->pass == PASS_QUEUE && !holds_hard_link(item))
        exact.change.flags = SUBTX_CHANGE_RECURSIVE;
    for (size_t i = 0; !exact.change.flags && i < item->children.count; i++)
        TRY(remove_item(publisher, item->children.items[i], err));
    return submit(publisher, &exact, err);
}

/* The command made these writable before it emptied them, which the layer does not show. */
static enum subtx_status open_removed(const struct publisher *publisher, const struct item *item,
                                      struct subtx_error *err)
{
    if (item->moved || !S_ISDIR(item->mode))
        return SUBTX_OK;
    if (opened(item->mode) != (item->mode & ALLPERMS))
        TRY(set_folder(publisher, item->path, opened(item->mode), true, err));
    for (size_t i = 0; i < item->children.count; i++)
        TRY(open_removed(publisher, item->children.items[i], err));
    return SUBTX_OK;
}

static bool has_item_in(const struct list *items, const char *folder)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        if (bytes_equal(path_parent(bytes_of(item->path)), bytes_of(folder)))
            return true;
    }
    return false;
}

static enum subtx_status change_mode(struct publisher *publisher, const struct mode_change *change,
                                     struct subtx_error *err)
{
    const struct changes *changes = publisher->changes;
    bool stays = change->before == change->after;
    if (stays &&
        (opened(change->before) == change->before ||
         !(has_item_in(&changes->gone, change->path) || has_item_in(&changes->made, change->path))))
        return SUBTX_OK;
    return open_folder(publisher, *change, stays, err);
}

static enum subtx_status make_items(struct publisher *publisher, bool replacing,
                                    struct subtx_error *err)
{
    const struct list *made = &publisher->changes->made;
    for (size_t i = 0; i < made->count; i++)
        if (((const struct item *)made->items[i])->replaces == replacing)
            TRY(make_item(publisher, made->items[i], err));
    return SUBTX_OK;
}

/* New paths first, since moves take things out of what is removed; then what needed that gone. */
static enum subtx_status go_through(struct changes *changes, enum pass pass,
                                    struct subtx_error *err)
{
    struct publisher publisher = {changes, .pass = pass};
    for (size_t i = 0; i < changes->modes.count; i++)
        TRY(change_mode(&publisher, changes->modes.items[i], err));
    for (size_t i = 0; i < changes->gone.count; i++)
        TRY(open_removed(&publisher, changes->gone.items[i], err));
    TRY(make_items(&publisher, false, err));
    for (size_t i = 0; i < changes->gone.count; i++)
        TRY(remove_item(&publisher, changes->gone.items[i], err));
    TRY(make_items(&publisher, true, err));
    for (size_t i = publisher.closing.count; i-- > 0;) {
        const struct mode_change *change = publisher.closing.items[i];
        TRY(set_folder(&publisher, change->path, change->after, true, err));
    }
    return SUBTX_OK;
}

static void unpair(const struct list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        struct item *item = items->items[i];
        item->moved_from = NULL;
        item->moved = item->part_moved = false;
        unpair(&item->children);
    }
}

static void drop_items(struct changes *changes, struct list *items, struct list *dropped)
{
    size_t kept = 0;
    for (size_t i = 0; i < items->count; i++) {
        struct item *item = items->items[i];
        if (map_get(&changes->refused, bytes_of(item->path)))
            list_add(dropped, &changes->arena, item->path);
        else
            items->items[kept++] = item;
    }
    items->count = kept;
}

enum subtx_status changes_drop_refused(struct changes *changes, struct list *dropped,
                                       struct subtx_error *err)
{
    struct publisher checker = {changes, .pass = PASS_CHECK};
    struct subtx_error refusal;
    unpair(&changes->made);
    unpair(&changes->gone);
    for (size_t i = 0; i < changes->made.count; i++) {
        const struct item *item = changes->made.items[i];
        if (make_item(&checker, item, &refusal) != SUBTX_OK)
            changes_refuse(changes, item->path);
    }
    for (size_t i = 0; i < changes->gone.count; i++) {
        const struct item *item = changes->gone.items[i];
        if (remove_item(&checker, item, &refusal) != SUBTX_OK)
            changes_refuse(changes, item->path);
    }
    drop_items(changes, &changes->made, dropped);
    drop_items(changes, &changes->gone, dropped);
    for (size_t i = 0; i < changes->modes.count; i++) {
        struct mode_change *change = changes->modes.items[i];
        if (change->after != change->before &&
            (map_get(&changes->refused, bytes_of(change->path)) ||
             change_mode(&checker, change, &refusal) != SUBTX_OK)) {
            change->after = change->before;
            list_add(dropped, &changes->arena, change->path);
        }
    }
    list_sort_unique(dropped);
    changes->fault.status = SUBTX_OK;
    return changes->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status changes_publish(struct changes *changes, struct subtx_error *err)
{
    TRY(go_through(changes, PASS_CHECK, err));
    if (changes->fault.status != SUBTX_OK) {
        *err = changes->fault;
        return err->status;
    }
    /* A level of its own, so that a failure of ours between two changes takes back the first. */
    TRY(subtx_transaction_nest(changes->transaction, NULL, err));
    enum subtx_status status = go_through(changes, PASS_QUEUE, err);
    if (status == SUBTX_OK) {
        TRY(subtx_transaction_absorb(changes->transaction, err));
        changes_order_times(changes);
        return SUBTX_OK;
    }
    struct subtx_error ignored; /* the transaction keeps the reason */
    subtx_transaction_retract(changes->transaction, &ignored);
    return status;
}
