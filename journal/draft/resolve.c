#include "journal/draft/resolve.h"

#include "journal/draft/read.h"
#include "journal/store/journal.h"

#include <errno.h>
#include <string.h>

enum {
    LINK_LIMIT = 40, /* as the kernel's */
};

struct walk {
    const struct draft_view *view;
    const char *given;
    struct buffer done; /* clean, and free of links */
    char *rest;         /* what is still to walk, from `at` on */
    size_t at;
    int links;
    size_t missing_at; /* the size of `done` where it stops existing, or 0 */
};

static void walk_release(struct walk *walk)
{
    buffer_release(&walk->done);
    free(walk->rest);
}

/* As path_clean(), but an absolute path may also reach the project through a link outside it. */
static enum subtx_status enter(const struct tree *tree, const char *path, char **clean,
                               struct subtx_error *err)
{
    enum subtx_status status = path_clean(tree->path, path, clean, err);
    if (status != SUBTX_DENIED || path[0] != '/')
        return status;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *prefix = text_format("%.*s", (int)(end - path), path);
        AUTO_FREE char *real = NULL;
        int rc = prefix ? os_real_path(prefix, &real) : -ENOMEM;
        if (rc < 0)
            return rc == -ENOMEM ? error_memory(err) : status;
        if (path_within(real, tree->path)) {
            AUTO_FREE char *inside = text_format("%s%s", real, end);
            return inside ? path_clean(tree->path, inside, clean, err) : error_memory(err);
        }
    }
    return status;
}

/* Takes over `rest`, which may be NULL for lack of memory. */
static enum subtx_status go_on_with(struct walk *walk, char *rest, struct subtx_error *err)
{
    AUTO_FREE char *owned = rest;
    if (!owned)
        return error_memory(err);
    free(take_pointer(&walk->rest));
    walk->at = 0;
    if (owned[0] != '/') {
        walk->rest = take_pointer(&owned);
        return SUBTX_OK;
    }
    buffer_resize(&walk->done, 0);
    enum subtx_status status = enter(walk->view->tree, owned, &walk->rest, err);
    if (status == SUBTX_DENIED)
        return error_path(err, SUBTX_DENIED, "outside_project", walk->given,
                          "%s leads through a link to somewhere outside the project; use a path "
                          "inside it",
                          walk->given);
    return status;
}

static void drop_last(struct walk *walk)
{
    buffer_resize(&walk->done, path_parent(buffer_bytes(&walk->done)).size);
    if (walk->done.size < walk->missing_at)
        walk->missing_at = 0;
}

static void add_name(struct walk *walk, struct bytes name)
{
    if (walk->done.size > 0)
        buffer_append_byte(&walk->done, '/');
    buffer_append(&walk->done, name.data, name.size);
}

/* Adds a name to `done` and looks at it, respelled if it exists in another composition. */
static int look(struct walk *walk, struct bytes name, struct os_info *info)
{
    size_t folder_size = walk->done.size;
    add_name(walk, name);
    int rc = walk->missing_at > 0 ? -ENOENT
                                  : draft_view_stat(walk->view, buffer_text(&walk->done), info);
    if (rc != -ENOENT || walk->missing_at > 0 || bytes_are_ascii(name))
        return rc;

    AUTO_FREE char *folder = text_format("%.*s", (int)folder_size, buffer_text(&walk->done));
    const char *spelling = NULL;
    rc = folder ? draft_view_respell(walk->view, folder, path_name(buffer_text(&walk->done)),
                                     &spelling)
                : -ENOMEM;
    if (rc < 0)
        return rc;
    drop_last(walk);
    add_name(walk, bytes_of(spelling));
    rc = draft_view_stat(walk->view, buffer_text(&walk->done), info);
    if (rc < 0) {
        drop_last(walk);
        add_name(walk, name);
    }
    return rc;
}

static enum subtx_status descend(struct walk *walk, struct bytes name, enum follow follow,
                                 struct subtx_error *err)
{
    struct os_info info;
    int rc = look(walk, name, &info);
    if (walk->done.failed)
        return error_memory(err);
    if (rc < 0 && walk->missing_at == 0)
        walk->missing_at = walk->done.size;
    if (rc < 0)
        return os_is_missing(rc) ? SUBTX_OK : error_io(err, rc, "look at", walk->given);
    const char *rest = walk->rest + walk->at;
    if (!S_ISLNK(info.mode) || (rest[0] == '\0' && follow == FOLLOW_PARENTS))
        return SUBTX_OK;

    if (++walk->links > LINK_LIMIT)
        return error_path(err, SUBTX_INVALID, "link_loop", walk->given,
                          "the links in %s lead in a circle; delete or repoint one", walk->given);
    AUTO(buffer_release) struct buffer text = {0};
    TRY(draft_view_read_link(walk->view, buffer_text(&walk->done), &text, err));
    drop_last(walk);
    return go_on_with(walk, text_format("%s/%s", buffer_text(&text), rest), err);
}

/* Most paths have real folders above them, which one call can tell. */
static void skip_real_parents(struct walk *walk)
{
    struct bytes parent = path_parent(bytes_of(walk->rest));
    AUTO_CLOSE int fd = parent.size > 0 && draft_view_is_untouched(walk->view, parent)
                            ? tree_open_folder(walk->view->tree, parent)
                            : -1;
    if (fd >= 0) {
        add_name(walk, parent);
        walk->at = parent.size + 1;
    }
}

enum subtx_status draft_view_resolve(const struct draft_view *view, const char *path,
                                     enum follow follow, char **resolved, struct subtx_error *err)
{
    AUTO(walk_release) struct walk walk = {.view = view, .given = path};
    const struct tree *tree = view->tree;
    TRY(enter(tree, path, &walk.rest, err));
    skip_real_parents(&walk);
    while (walk.rest[walk.at]) {
        struct bytes name = {walk.rest + walk.at, strcspn(walk.rest + walk.at, "/")};
        walk.at += name.size + strspn(name.data + name.size, "/");
        if (name.size == 0 || bytes_equal(name, bytes_of(".")))
            continue;
        if (!bytes_equal(name, bytes_of("..")))
            TRY(descend(&walk, name, follow, err));
        else if (walk.done.size > 0)
            drop_last(&walk);
        else
            TRY(go_on_with(&walk, text_format("%s/../%s", tree->path, walk.rest + walk.at), err));
    }
    if (walk.done.failed)
        return error_memory(err);
    /* Links can make a path longer than the limit. */
    return path_clean(NULL, walk.done.size > 0 ? walk.done.data : ".", resolved, err);
}

enum subtx_status journal_resolve(const struct subtx_journal *journal, const char *path,
                                  enum follow follow, char **resolved, struct subtx_error *err)
{
    return draft_view_resolve(&(struct draft_view){.tree = &journal->tree}, path, follow, resolved,
                              err);
}
