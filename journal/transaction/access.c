/* Reading the project from inside a transaction. */
#include "journal/draft/resolve.h"
#include "journal/git/git.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/claims.h"

#include <errno.h>
#include <string.h>

enum subtx_status transaction_resolve(struct subtx_transaction *transaction, const char *path,
                                      enum follow follow, char **resolved, struct subtx_error *err)
{
    /* By the name given too, so that a hidden link tells nothing of where it leads. */
    AUTO_FREE char *given = NULL;
    AUTO_FREE char *real = NULL;
    enum subtx_status status = path_clean(transaction->journal->tree.path, path, &given, err);
    if (status != SUBTX_DENIED)
        TRY(status == SUBTX_OK ? transaction_check(transaction, ACCESS_READ, given, err) : status);
    TRY(draft_view_resolve(transaction->view, path, follow, &real, err));
    if (!given || strcmp(given, real) != 0)
        TRY(transaction_check(transaction, ACCESS_READ, real, err));
    *resolved = take_pointer(&real);
    return SUBTX_OK;
}

void opened_file_release(struct opened_file *file)
{
    cleanup_close(&file->fd);
    free(file->path);
    *file = (struct opened_file)OPENED_FILE_NONE;
}

static enum subtx_status unreachable(int rc, const char *operation, const char *path,
                                     struct subtx_error *err)
{
    if (!os_is_missing(rc))
        return error_io(err, rc, operation, path);
    return error_path(err, SUBTX_NOT_FOUND, "not_found", path,
                      "%s does not exist; list its folder to see what does", path);
}

static enum subtx_status check_regular(int rc, const struct os_info *info, const char *path,
                                       struct subtx_error *err)
{
    if (rc < 0)
        return unreachable(rc, "read", path, err);
    if (S_ISDIR(info->mode))
        return error_path(err, SUBTX_INVALID, "is_directory", path,
                          "%s is a folder; list it, or name a file in it", path[0] ? path : ".");
    if (!S_ISREG(info->mode))
        return error_path(err, SUBTX_INVALID, "special_file", path,
                          "%s is a FIFO, socket or device, not a file; leave it alone", path);
    return SUBTX_OK;
}

enum subtx_status transaction_open_file(struct subtx_transaction *transaction, const char *path,
                                        enum intent intent, struct opened_file *file,
                                        struct subtx_error *err)
{
    AUTO_FREE char *real = NULL;
    TRY(transaction_resolve(transaction, path, FOLLOW_ALL, &real, err));
    if (intent == INTENT_UPDATE) {
        TRY(transaction_check_usable(transaction, err));
        TRY(transaction_check(transaction, ACCESS_WRITE, real, err));
        TRY(claims_prepare(transaction, real, false, err));
    }

    /* Before opening, which can have effects on a device, and again on what was opened. */
    struct os_info info;
    AUTO_CLOSE int fd = -1;
    TRY(check_regular(draft_view_stat(transaction->view, real, &info), &info, real, err));
    enum subtx_status status = draft_view_open(transaction->view, real, &fd, err);
    if (status != SUBTX_OK && !os_is_missing(-err->system_error))
        return status;
    TRY(check_regular(fd < 0 ? -ENOENT : os_stat(fd, "", &info), &info, real, err));
    *file = (struct opened_file){take_fd(&fd), take_pointer(&real), info.size};
    return SUBTX_OK;
}

enum subtx_status transaction_open_listed(struct subtx_transaction *transaction, const char *path,
                                          struct opened_file *file, struct subtx_error *err)
{
    const struct tree *tree = &transaction->journal->tree;
    AUTO_FREE char *clean = NULL;
    TRY(path_clean(tree->path, path, &clean, err));
    AUTO_CLOSE int fd = draft_view_is_untouched(transaction->view, bytes_of(clean))
                            ? os_open_file_beneath(tree->fd, clean)
                            : -1;
    struct os_info info;
    if (fd < 0 || os_stat(fd, "", &info) < 0 || !S_ISREG(info.mode) || info.names != 1)
        return transaction_open_file(transaction, path, INTENT_READ, file, err);
    TRY(transaction_check_plain(transaction, clean, err));
    *file = (struct opened_file){take_fd(&fd), take_pointer(&clean), info.size};
    return SUBTX_OK;
}

enum subtx_status subtx_transaction_read(struct subtx_transaction *transaction, const char *path,
                                         char **content, size_t *size, struct subtx_error *err)
{
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    AUTO(buffer_release) struct buffer bytes = {0};
    TRY(transaction_open_file(transaction, path, INTENT_READ, &file, err));
    int rc = os_read_all(file.fd, JOURNAL_FILE_LIMIT_BYTES, &bytes);
    if (rc < 0)
        return error_io(err, rc, "read", file.path);
    size_t count = bytes.size;
    char *taken = buffer_take(&bytes);
    if (!taken)
        return error_memory(err);
    *content = taken;
    *size = count;
    return SUBTX_OK;
}

void listing_release(struct listing *listing)
{
    arena_release(&listing->arena);
    *listing = (struct listing){0};
}

static bool is_visible(const struct subtx_transaction *transaction, const char *path)
{
    for (const struct level *level = transaction->level; level; level = level->outer)
        if (level->scope && !scope_allows(level->scope, ACCESS_READ, path))
            return false;
    struct subtx_error hidden;
    return !path_is_temporary(path) &&
           transaction_check_origin(transaction, path, &hidden) == SUBTX_OK;
}

enum subtx_status transaction_list(struct subtx_transaction *transaction, const char *path,
                                   struct listing *listing, struct subtx_error *err)
{
    const struct draft_view *view = transaction->view;
    AUTO_FREE char *real = NULL;
    TRY(transaction_resolve(transaction, path, FOLLOW_ALL, &real, err));

    AUTO(listing_release) struct listing found = {0};
    struct list all = {0};
    struct os_info info;
    int rc = draft_view_list(view, real, &found.arena, &all);
    if (rc == -ENOTDIR && draft_view_stat(view, real, &info) == 0)
        return error_path(err, SUBTX_INVALID, "not_directory", real,
                          "%s is not a folder; read it instead", real);
    if (rc < 0)
        return unreachable(rc, "list", real, err);

    found.path = arena_text(&found.arena, real);
    for (size_t i = 0; i < all.count; i++) {
        const struct os_entry *entry = all.items[i];
        const char *inside = path_join(&found.arena, real, entry->name);
        if (inside && is_visible(transaction, inside))
            list_add(&found.entries, &found.arena, entry);
    }
    if (found.arena.failed)
        return error_memory(err);
    *listing = found;
    found.arena = (struct arena){0}; /* the caller's now */
    return SUBTX_OK;
}

static struct bytes read_rules(const void *context, struct arena *arena, const char *path)
{
    const struct subtx_transaction *transaction = context;
    AUTO(buffer_release) struct buffer text = {0};
    AUTO_CLOSE int fd = -1;
    struct os_info info;
    struct subtx_error ignored; /* as git passes over rules that it cannot read */
    if (draft_view_stat(transaction->view, path, &info) < 0 || !S_ISREG(info.mode) ||
        draft_view_open(transaction->view, path, &fd, &ignored) != SUBTX_OK)
        return (struct bytes){0};
    bool is_read = os_read_all(fd, JOURNAL_TEXT_LIMIT_BYTES, &text) == 0;
    const char *copy = is_read ? arena_bytes(arena, buffer_bytes(&text)) : NULL;
    arena->failed |= text.failed;
    return (struct bytes){copy, copy ? text.size : 0};
}

enum subtx_status transaction_open_ignore(const struct subtx_transaction *transaction,
                                          struct ignore **ignore, struct subtx_error *err)
{
    return ignore_open_through(transaction->journal->tree.path, read_rules, transaction, ignore,
                               err);
}
