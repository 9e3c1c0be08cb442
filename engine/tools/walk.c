#include "engine/tools/walk.h"

#include "journal/base/path.h"
#include "journal/git/git.h"

#include <errno.h>
#include <string.h>

enum subtx_status walk_open(struct walk *walk, struct tool_call *call, struct subtx_error *err)
{
    walk->call = call;
    AUTO(listing_release) struct listing listing = {0};
    TRY(transaction_list(call->transaction, call->arguments.path, &listing, err));
    walk->start = arena_text(&call->arena, listing.path);
    if (!walk->start)
        return error_memory(err);

    const char *glob = call->arguments.glob;
    if (glob)
        TRY(glob_compile(&call->arena, glob, &walk->glob, err));
    walk->by_name = glob && !strchr(glob, '/');

    TRY(transaction_open_ignore(call->transaction, &walk->ignore, err));
    bool ignored = false;
    if (*walk->start)
        TRY(ignore_check(walk->ignore, walk->start, IGNORE_FOLDER, &ignored, err));
    if (ignored)
        walk_close(walk);
    return SUBTX_OK;
}

void walk_close(struct walk *walk)
{
    ignore_close(take_pointer(&walk->ignore));
}

bool walk_may_skip(const struct subtx_error *err)
{
    if (err->status == SUBTX_IO)
        return err->system_error == EACCES || err->system_error == EPERM ||
               err->system_error == ENAMETOOLONG;
    return err->status == SUBTX_NOT_FOUND || err->status == SUBTX_INVALID ||
           err->status == SUBTX_DENIED || err->status == SUBTX_LIMIT;
}

/* Models write a glob relative to `path` as often as relative to the root, so both count. */
static bool test_glob(const struct walk *walk, const char *path,
                      bool (*test)(const struct glob *glob, const char *path))
{
    return test(&walk->glob, path) ||
           (*walk->start && test(&walk->glob, path + strlen(walk->start) + 1));
}

static bool matches(const struct walk *walk, const char *path)
{
    if (!walk->call->arguments.glob)
        return true;
    return walk->by_name ? glob_match(&walk->glob, path_name(path))
                         : test_glob(walk, path, glob_match);
}

static bool worth_entering(const struct walk *walk, const struct walk_entry *entry)
{
    if (entry->type != S_IFDIR || entry->ignored)
        return false;
    return !walk->call->arguments.glob || walk->by_name ||
           test_glob(walk, entry->path, glob_reaches_under);
}

enum subtx_status walk_folder(struct walk *walk, const char *folder, struct arena *arena,
                              struct list *entries, struct subtx_error *err)
{
    AUTO(listing_release) struct listing listing = {0};
    enum subtx_status status =
        transaction_list(walk->call->transaction, *folder ? folder : ".", &listing, err);
    if (status != SUBTX_OK) {
        walk->unreadable++;
        return walk_may_skip(err) ? SUBTX_OK : status;
    }
    for (size_t i = 0; i < listing.entries.count; i++) {
        TRY(call_poll(walk->call, err));
        const struct os_entry *found = listing.entries.items[i];
        if (path_in_git(found->name))
            continue;
        const char *path = path_join(arena, folder, found->name);
        struct walk_entry *entry = arena_alloc(arena, sizeof *entry);
        if (!path || !entry || !list_add(entries, arena, entry))
            return error_memory(err);
        *entry = (struct walk_entry){path, found->type, .matches = matches(walk, path)};
        bool is_folder = found->type == S_IFDIR;
        if (walk->ignore && (is_folder || entry->matches))
            TRY(ignore_check(walk->ignore, path, is_folder ? IGNORE_FOLDER : IGNORE_FILE,
                             &entry->ignored, err));
    }
    return SUBTX_OK;
}

/* The longest path that can be listed bounds the depth. */
static enum subtx_status visit_under(struct walk *walk, const char *folder, walk_visit *visit,
                                     void *context, bool *done, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    TRY(walk_folder(walk, folder, &arena, &entries, err));
    for (size_t i = 0; i < entries.count && !*done; i++) {
        const struct walk_entry *entry = entries.items[i];
        if (entry->matches)
            TRY(visit(context, entry, done, err));
        if (!*done && worth_entering(walk, entry))
            TRY(visit_under(walk, entry->path, visit, context, done, err));
    }
    return SUBTX_OK;
}

enum subtx_status walk_project(struct walk *walk, walk_visit *visit, void *context,
                               struct subtx_error *err)
{
    bool done = false;
    return visit_under(walk, walk->start, visit, context, &done, err);
}
