/* changes_add.c: a command's changes as one batch of the transaction. */
#include "engine/workspace/changes/changes.h"

#include "journal/base/path.h"
#include "journal/interface/transaction.h"

#include <string.h>

enum {
    ATTEMPTS = 32, /* each leaves out one more change that the journal refused */
};

/* Every change is gone through twice, so that a refusal comes before anything is touched. */
enum pass {
    PASS_CHECK,
    PASS_QUEUE,
};

struct adder {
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

static enum subtx_status submit(const struct adder *adder, const struct exact_change *exact,
                                struct subtx_error *err)
{
    return adder->pass == PASS_CHECK
               ? check(adder->changes, exact, err)
               : transaction_queue_exact(adder->changes->transaction, exact, err);
}

static struct exact_change change_of(const struct adder *adder, enum subtx_change_kind kind,
                                     const struct item *item)
{
    /* The reading tested the ctime of those with other names, before we could alter it. */
    return (struct exact_change){
        .change = {.kind = kind, .path = item->path},
        .content_fd = -1,
        .unchanged_since_ns = item->hard_linked ? 0 : adder->changes->originals->since_ns,
        .base = item->base,
    };
}

static enum subtx_status submit_from_base(const struct adder *adder, struct exact_change *exact,
                                          struct subtx_error *err)
{
    if (exact->base != BASE_SAVED)
        return submit(adder, exact, err);
    struct os_info saved;
    AUTO_CLOSE int fd = os_open(adder->changes->originals->saved_fd,
                                originals_name(exact->change.path).text, O_RDONLY, 0);
    int rc = fd < 0 ? fd : os_stat(fd, "", &saved);
    if (rc < 0)
        return error_io(err, rc, "read the saved version of", exact->change.path);
    exact->base_fd = fd;
    exact->base_mode = saved.mode;
    return submit(adder, exact, err);
}

static enum subtx_status set_folder(const struct adder *adder, const char *path, uint32_t mode,
                                    bool is_parent, struct subtx_error *err)
{
    struct exact_change exact = {
        {.kind = SUBTX_KIND_MKDIR, .path = path}, -1, true, mode, .is_parent = is_parent};
    return submit(adder, &exact, err);
}

static uint32_t opened(uint32_t mode)
{
    return (mode & ALLPERMS) | (geteuid() == 0 ? 0 : S_IRWXU);
}

/* Makes a folder or changes its mode. One that forbids changes in it does so only at the end. */
static enum subtx_status open_folder(struct adder *adder, struct mode_change change, bool is_parent,
                                     struct subtx_error *err)
{
    struct arena *arena = &adder->changes->arena;
    if (opened(change.after) != change.after) {
        struct mode_change *closing = arena_alloc(arena, sizeof *closing);
        if (!list_add(&adder->closing, arena, closing))
            return error_memory(err);
        *closing = change;
    }
    return set_folder(adder, change.path, opened(change.after), is_parent, err);
}

static enum subtx_status write_item(const struct adder *adder, const struct item *item,
                                    struct subtx_error *err)
{
    bool is_link = S_ISLNK(item->mode);
    struct exact_change exact =
        change_of(adder, is_link ? SUBTX_KIND_SYMLINK : SUBTX_KIND_WRITE, item);
    exact.change.flags = item->replaces || item->base != BASE_CURRENT ? 0 : SUBTX_CHANGE_CREATE;
    exact.modified_ns = item->modified_ns;
    exact.has_mode = !is_link;
    exact.mode = item->mode & ALLPERMS;
    if (adder->pass == PASS_CHECK)
        return submit(adder, &exact, err);

    AUTO(buffer_release) struct buffer text = {0};
    struct source upper = adder->changes->upper;
    AUTO_CLOSE int fd = is_link ? -1 : source_open(upper, item->path);
    int rc = is_link ? source_read_link(upper, item->path, &text) : fd;
    if (rc < 0)
        return error_io(err, rc, "read the command's version of", item->path);
    exact.content_fd = fd;
    exact.change.content = text.data;
    exact.change.content_size = text.size;
    return submit_from_base(adder, &exact, err);
}

static enum subtx_status make_item(struct adder *adder, const struct item *item,
                                   struct subtx_error *err)
{
    if (item->moved_from) {
        struct exact_change exact = change_of(adder, SUBTX_KIND_MOVE, item->moved_from);
        exact.change.destination = item->path;
        return submit(adder, &exact, err);
    }
    if (!S_ISDIR(item->mode))
        return write_item(adder, item, err);
    struct mode_change change = {item->path, .after = item->mode & ALLPERMS};
    TRY(open_folder(adder, change, item->children.count > 0, err));
    for (size_t i = 0; i < item->children.count; i++)
        TRY(make_item(adder, item->children.items[i], err));
    return SUBTX_OK;
}

/* Whether all in it can be deleted on the same terms. */
static bool is_plain(const struct item *item)
{
    for (size_t i = 0; i < item->children.count; i++)
        if (!is_plain(item->children.items[i]))
            return false;
    return !item->hard_linked && item->base == BASE_CURRENT;
}

static enum subtx_status remove_item(const struct adder *adder, const struct item *item,
                                     struct subtx_error *err)
{
    if (item->moved)
        return SUBTX_OK;
    struct exact_change exact = change_of(adder, SUBTX_KIND_DELETE, item);
    if (adder->pass == PASS_QUEUE && is_plain(item))
        exact.change.flags = SUBTX_CHANGE_RECURSIVE;
    for (size_t i = 0; !exact.change.flags && i < item->children.count; i++)
        TRY(remove_item(adder, item->children.items[i], err));
    return submit_from_base(adder, &exact, err);
}

/* The command made these writable before it emptied them, which the layer does not show. */
static enum subtx_status open_removed(const struct adder *adder, const struct item *item,
                                      struct subtx_error *err)
{
    if (item->moved || !S_ISDIR(item->mode))
        return SUBTX_OK;
    if (opened(item->mode) != (item->mode & ALLPERMS))
        TRY(set_folder(adder, item->path, opened(item->mode), true, err));
    for (size_t i = 0; i < item->children.count; i++)
        TRY(open_removed(adder, item->children.items[i], err));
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

static enum subtx_status change_mode(struct adder *adder, const struct mode_change *change,
                                     struct subtx_error *err)
{
    const struct changes *changes = adder->changes;
    bool stays = change->before == change->after;
    if (stays &&
        (opened(change->before) == change->before ||
         !(has_item_in(&changes->gone, change->path) || has_item_in(&changes->made, change->path))))
        return SUBTX_OK;
    return open_folder(adder, *change, stays, err);
}

static enum subtx_status make_items(struct adder *adder, bool replacing, struct subtx_error *err)
{
    const struct list *made = &adder->changes->made;
    for (size_t i = 0; i < made->count; i++)
        if (((const struct item *)made->items[i])->replaces == replacing)
            TRY(make_item(adder, made->items[i], err));
    return SUBTX_OK;
}

/* New paths first, since moves take things out of what is removed; then what needed that gone. */
static enum subtx_status go_through(struct changes *changes, enum pass pass,
                                    struct subtx_error *err)
{
    struct adder adder = {changes, .pass = pass};
    for (size_t i = 0; i < changes->modes.count; i++)
        TRY(change_mode(&adder, changes->modes.items[i], err));
    for (size_t i = 0; i < changes->gone.count; i++)
        TRY(open_removed(&adder, changes->gone.items[i], err));
    TRY(make_items(&adder, false, err));
    for (size_t i = 0; i < changes->gone.count; i++)
        TRY(remove_item(&adder, changes->gone.items[i], err));
    TRY(make_items(&adder, true, err));
    for (size_t i = adder.closing.count; i-- > 0;) {
        const struct mode_change *change = adder.closing.items[i];
        TRY(set_folder(&adder, change->path, change->after, true, err));
    }
    return SUBTX_OK;
}

/* A level of its own, so that a failure of ours between two changes takes back the first. */
static enum subtx_status queue_all(struct changes *changes, struct subtx_error *err)
{
    TRY(subtx_transaction_nest(changes->transaction, NULL, err));
    enum subtx_status status = go_through(changes, PASS_QUEUE, err);
    if (status == SUBTX_OK)
        return subtx_transaction_absorb(changes->transaction, err);
    struct subtx_error ignored; /* the transaction keeps the reason */
    subtx_transaction_retract(changes->transaction, &ignored);
    return status;
}

enum subtx_status changes_add(struct changes *changes, struct subtx_error *err)
{
    TRY(go_through(changes, PASS_CHECK, err));
    if (changes->fault.status == SUBTX_OK)
        return queue_all(changes, err);
    *err = changes->fault;
    return err->status;
}

/* Keeping what is allowed */

static bool is_refused(const struct changes *changes, const char *path)
{
    return map_get(&changes->refused, bytes_of(path)) != NULL;
}

/* A folder in which something has to stay stays too, and the rest of it goes singly. */
static bool sift_gone(struct adder *checker, struct item *item, struct list *kept,
                      struct list *dropped)
{
    struct changes *changes = checker->changes;
    struct subtx_error refusal;
    struct list inside = {0};
    bool whole = true;
    for (size_t i = 0; !item->moved && i < item->children.count; i++)
        whole &= sift_gone(checker, item->children.items[i], &inside, dropped);
    struct exact_change exact = change_of(checker, SUBTX_KIND_DELETE, item);
    if (item->moved ||
        (whole && !is_refused(changes, item->path) && check(changes, &exact, &refusal) == SUBTX_OK))
        return list_add(kept, &changes->arena, item);
    if (whole)
        list_add(dropped, &changes->arena, item->path);
    changes_refuse(changes, item->path); /* so nothing can take its place */
    for (size_t i = 0; i < inside.count; i++)
        list_add(kept, &changes->arena, inside.items[i]);
    return false;
}

static void sift_made(struct adder *checker, struct list *items, struct list *dropped)
{
    struct changes *changes = checker->changes;
    struct subtx_error refusal;
    size_t kept = 0;
    for (size_t i = 0; i < items->count; i++) {
        struct item *item = items->items[i];
        if (!item->moved_from && !is_refused(changes, item->path))
            sift_made(checker, &item->children, dropped);
        if (is_refused(changes, item->path) || make_item(checker, item, &refusal) != SUBTX_OK)
            list_add(dropped, &changes->arena, item->path);
        else
            items->items[kept++] = item;
    }
    items->count = kept;
}

static void sift(struct changes *changes, struct list *dropped)
{
    struct adder checker = {changes, .pass = PASS_CHECK};
    struct subtx_error refusal;
    struct list gone = {0};
    for (size_t i = 0; i < changes->gone.count; i++)
        sift_gone(&checker, changes->gone.items[i], &gone, dropped);
    changes->gone = gone;
    sift_made(&checker, &changes->made, dropped);
    for (size_t i = 0; i < changes->modes.count; i++) {
        struct mode_change *change = changes->modes.items[i];
        if (change->after != change->before &&
            (is_refused(changes, change->path) ||
             change_mode(&checker, change, &refusal) != SUBTX_OK)) {
            change->after = change->before;
            list_add(dropped, &changes->arena, change->path);
        }
    }
}

/* Undoes the pairing, and tells the items at the path of `cause` what the journal made of them. */
static void learn(struct changes *changes, const struct list *items,
                  const struct subtx_error *cause)
{
    for (size_t i = 0; i < items->count; i++) {
        struct item *item = items->items[i];
        item->moved_from = NULL;
        item->moved = item->part_moved = false;
        learn(changes, &item->children, cause);
        if (strcmp(item->path, cause->path) != 0)
            continue;
        if (cause->status == SUBTX_CONFLICT && item->base == BASE_CURRENT)
            item->base = BASE_UNKNOWN;
        else
            changes_refuse(changes, item->path);
    }
}

enum subtx_status changes_add_allowed(struct changes *changes, struct list *dropped,
                                      struct subtx_error *err)
{
    for (int attempt = 1;; attempt++) {
        sift(changes, dropped);
        list_sort_unique(dropped);
        if (changes->arena.failed)
            return error_memory(err);
        enum subtx_status status = queue_all(changes, err);
        if (status == SUBTX_OK || attempt == ATTEMPTS || !err->path[0] ||
            transaction_failure(changes->transaction))
            return status;
        learn(changes, &changes->gone, err);
        learn(changes, &changes->made, err);
    }
}
