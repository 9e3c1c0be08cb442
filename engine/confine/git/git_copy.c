#include "engine/confine/git/git_copy.h"

#include "engine/secrets/git_config.h"
#include "journal/base/path.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

enum {
    FILES_MAX = 64, /* that are copied of a folder, such as the reflogs */
    INCLUDES_MAX = 32,
};

#define BORROWED "borrowed" /* the objects that there are already */

/* Whatever no list names, such as a stored password, is left out if it could leak. */
static const char copied[] = "HEAD *_HEAD MERGE_MSG MERGE_MODE gitdir description";
static const char shown[] = "refs packed-refs reftable shallow";
static const char cleaned[] = "info logs";
/* These hold no credential, but may hold the contents of files. */
static const char with_history[] = "rebase-merge rebase-apply sequencer";
static const char made_apart[] = "index sharedindex.* objects modules commondir config "
                                 "config.worktree lfs rr-cache MERGE_RR AUTO_MERGE *.lock *.ipc "
                                 "*_EDITMSG SQUASH_MSG gc.* " BORROWED;
/* Links even if there is nothing to lead to, so that none can be made. */
static const char *const guarded[] = {"config",  "config.worktree", "refs", "packed-refs",
                                      "shallow", "hooks",           "info", "reftable"};

static const char *real_of(const struct git_copy *copy, const char *name)
{
    return reach_join(copy->reach, copy->folder->real, name);
}

/* With `in_part`, also if it only holds something that is. */
static bool is_hidden(const struct policy *policy, const char *real, bool in_part)
{
    size_t size = strlen(policy->root);
    if (!real || !path_within(real, policy->root) || !real[size])
        return false;
    const char *clean = real + size + 1;
    for (size_t i = 0; i < policy->absent.count; i++)
        if (path_within(clean, policy->absent.items[i]) ||
            (in_part && path_within(policy->absent.items[i], clean)))
            return true;
    return false;
}

bool git_copy_is_hidden(const struct policy *policy, const char *real)
{
    return is_hidden(policy, real, false);
}

/*
 * A pattern that happens to match the name of a branch or a pack must not take all the others. And
 * our own search of the history, which alone has an `output`, must miss no commit.
 */
static bool is_left_out(const struct git_copy *copy, const char *name)
{
    return !copy->policy->output &&
           is_hidden(copy->policy, real_of(copy, name), !reach_is_among("refs objects", name));
}

/* Exposing a folder that merely holds git's frees nothing in that. */
static bool is_open(const struct git_copy *copy, const char *name)
{
    for (size_t i = 0; i < copy->policy->expose.count; i++) {
        const char *named = reach_resolve(copy->reach, copy->policy->expose.items[i]);
        const char *path = real_of(copy, name);
        if (named && path && path_within(path, named) &&
            (path_within(named, copy->folder->real) || path_in_git(named + 1)))
            return true;
    }
    return !copy->policy->can_leak;
}

static int put(int folder_fd, const char *name, struct bytes content)
{
    return file_write(folder_fd, name, O_EXCL, content);
}

static int put_link(int folder_fd, const char *name, const char *target)
{
    int rc = target ? os_make_link(folder_fd, name, target) : 0;
    return rc == -EEXIST ? 0 : rc;
}

/* Where the command will find what is at `real`. */
static const char *show(const struct git_copy *copy, const char *real)
{
    if (!real || !list_add(&copy->folder->shown, copy->reach->arena, real))
        return NULL;
    return arena_format(copy->reach->arena, "%s%s", copy->policy->git.shown_under, real);
}

static const char *show_entry(const struct git_copy *copy, const char *name)
{
    return is_left_out(copy, name) ? NULL
                                   : show(copy, reach_resolve(copy->reach, real_of(copy, name)));
}

/* Git repeats a URL as it was typed, in FETCH_HEAD and in every reflog. */
static int copy_file(const struct git_copy *copy, const char *path, int folder_fd)
{
    struct bytes text = file_read(copy->reach->arena, path, 0);
    if (!text.data || is_open(copy, path + strlen(copy->folder->real) + 1))
        return text.data ? put(folder_fd, path_name(path), text) : 0;
    AUTO(buffer_release) struct buffer clean = {0};
    urls_without_credentials(text, &clean);
    return clean.failed ? -ENOMEM : put(folder_fd, path_name(path), buffer_bytes(&clean));
}

/* Files come before folders, so that the logs of HEAD and of the stash are never left out. */
static int copy_folder(const struct git_copy *copy, const char *path, int parent_fd, int *left)
{
    int rc = os_make_directory(parent_fd, path_name(path), 0700);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open_directory(parent_fd, path_name(path));
    rc = fd < 0 ? fd : 0;
    const struct reach_entry *entries = reach_list(copy->reach, path);
    for (const struct reach_entry *entry = entries; rc == 0 && entry->path; entry++)
        if (S_ISREG(entry->type) && --*left >= 0)
            rc = copy_file(copy, entry->path, fd);
    for (const struct reach_entry *entry = entries; rc == 0 && entry->path; entry++)
        if (S_ISDIR(entry->type) && --*left >= 0)
            rc = copy_folder(copy, entry->path, fd, left);
    return rc;
}

static int link_fixed(const struct git_copy *copy, const char *name)
{
    return put_link(copy->fd, name, reach_join(copy->reach, copy->fixed, name));
}

static int add_entry(const struct git_copy *copy, const struct reach_entry *entry)
{
    const char *name = entry->name;
    if (reach_is_among(made_apart, name) || is_left_out(copy, name) ||
        (strcmp(name, "worktrees") == 0 && copy->folder->has_private_worktree))
        return 0;
    if (reach_is_among(copied, name))
        return copy_file(copy, entry->path, copy->fd);
    if (is_open(copy, name) || reach_is_among(shown, name) ||
        (!copy->folder->hides_history && reach_is_among(with_history, name)))
        return put_link(copy->fd, name, show_entry(copy, name));
    if (!reach_is_among(cleaned, name))
        return 0;
    int rc = copy_folder(copy, entry->path, copy->fixed_fd, &(int){FILES_MAX});
    return rc < 0 ? rc : link_fixed(copy, name);
}

/* Settings */

static void append_path(struct buffer *text, const char *start, const char *path)
{
    buffer_printf(text, "%s = \"", start);
    for (; path && *path; path++)
        if (strchr("\"\\\n", *path))
            buffer_printf(text, "\\%c", *path == '\n' ? 'n' : *path);
        else
            buffer_append_byte(text, *path);
    buffer_printf(text, "\"\n");
}

static int put_settings(const struct git_copy *copy, const char *path, const char *name,
                        const char *more, int *includes);

/* From a mirror the files that settings include cannot be read, nor found by a relative path. */
static int copy_includes(const struct git_copy *copy, const char *path, const char *rest,
                         struct buffer *out, int *includes)
{
    struct reach *reach = copy->reach;
    const char *folder = arena_bytes(reach->arena, path_parent(bytes_of(path)));
    bool is_include = false;
    int rc = 0;
    for (const char *line; rc == 0 && (line = reach_next(reach, &rest, '\n'));) {
        const char *start = line + strspn(line, " \t");
        if (*start == '[')
            is_include = strncasecmp(start, "[include", strlen("[include")) == 0;
        const char *target =
            is_include ? git_config_path(reach->arena, start, "path", folder) : NULL;
        if (!target) {
            buffer_printf(out, "%s\n", line);
        } else if (++*includes <= INCLUDES_MAX) {
            const char *name = arena_format(reach->arena, "included-%d", *includes);
            append_path(out, "\tpath", reach_join(reach, copy->fixed, name));
            rc = name ? put_settings(copy, target, name, "", includes) : -ENOMEM;
        }
    }
    return rc;
}

static int put_settings(const struct git_copy *copy, const char *path, const char *name,
                        const char *more, int *includes)
{
    const char *real = reach_resolve(copy->reach, path);
    struct bytes text = file_read(copy->reach->arena, real, 0);
    if (!text.data || is_hidden(copy->policy, real, false))
        return 0;
    AUTO(buffer_release) struct buffer clean = {0};
    AUTO(buffer_release) struct buffer out = {0};
    if (is_open(copy, name))
        buffer_append(&clean, text.data, text.size);
    else
        git_config_without_credentials(text, &clean);
    if (copy->policy->hosts.count > 0)
        git_config_drop_proxies(copy->reach->arena, &clean);
    int rc = 0;
    if (*copy->policy->git.shown_under)
        buffer_append(&out, clean.data, clean.size);
    else
        rc = copy_includes(copy, path, buffer_text(&clean), &out, includes);
    buffer_printf(&out, "%s", more);
    if (strcmp(name, "config") == 0)
        copy->folder->config = arena_text(copy->reach->arena, buffer_text(&clean));
    if (clean.failed || out.failed)
        return -ENOMEM;
    return rc < 0 ? rc : put(copy->fixed_fd, name, buffer_bytes(&out));
}

static int add_settings(const struct git_copy *copy)
{
    AUTO(buffer_release) struct buffer more = {0};
    if (copy->tree)
        append_path(&more, "\n[core]\n\tfsmonitor = false\n\tworktree", copy->tree);
    /* Each of these would have git look for what is not there. */
    if (copy->folder->history && !is_open(copy, "objects"))
        buffer_printf(&more, "\n[status]\n\trenames = false\n[diff]\n\tignoreSubmodules = all\n");
    int includes = 0;
    int rc = more.failed ? -ENOMEM : 0;
    for (const char *rest = "config config.worktree", *name;
         rc == 0 && (name = reach_next(copy->reach, &rest, ' '));)
        rc = put_settings(copy, real_of(copy, name), name, buffer_text(&more), &includes);
    return rc;
}

/* Objects */

static int add_objects(const struct git_copy *copy)
{
    const char *history = copy->folder->history;
    const char *borrowed = !copy->folder->hides_history || is_open(copy, "objects")
                               ? show_entry(copy, "objects")
                               : show(copy, reach_join(copy->reach, history, "objects"));
    int rc = borrowed ? put_link(copy->fd, BORROWED, borrowed)
                      : os_make_directory(copy->fd, BORROWED, 0700);
    if (rc == 0)
        rc = os_make_directory(copy->fd, "objects", 0700);
    if (rc < 0)
        return rc == -EEXIST ? 0 : rc;
    AUTO_CLOSE int fd = os_open_directory(copy->fd, "objects");
    rc = fd < 0 ? fd : os_make_directory(fd, "info", 0700);
    AUTO_CLOSE int info_fd = rc < 0 ? rc : os_open_directory(fd, "info");
    return info_fd < 0 ? info_fd : put(info_fd, "alternates", bytes_of("../" BORROWED "\n"));
}

/* A writable folder `name`, with only the `objects` of the real one. */
static int add_large_files(const struct git_copy *copy, const char *name)
{
    if (copy->folder->hides_history && !is_open(copy, name))
        return 0;
    const char *objects = show_entry(copy, reach_join(copy->reach, name, "objects"));
    if (!objects)
        return 0;
    int rc = os_make_directory(copy->fd, name, 0700);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open_directory(copy->fd, name);
    return fd < 0 ? fd : put_link(fd, "objects", objects);
}

int git_copy_fill(const struct git_copy *copy)
{
    /* One mount then serves for all. */
    if (is_open(copy, "") && !is_hidden(copy->policy, copy->folder->real, true))
        show(copy, copy->folder->real);
    int rc = add_settings(copy);
    for (const struct reach_entry *entry = reach_list(copy->reach, copy->folder->real);
         rc == 0 && entry->path; entry++)
        rc = add_entry(copy, entry);
    for (size_t i = 0; rc == 0 && i < COUNT_OF(guarded); i++)
        rc = link_fixed(copy, guarded[i]);
    if (rc == 0)
        rc = put_link(copy->fd, "HEAD.lock", "commands cannot move git's refs");
    if (rc == 0 && copy->common)
        return put(copy->fd, "commondir", bytes_of(copy->common));
    /* Git LFS writes a file in its `tmp` each time that it is asked whether one has changed. */
    if (rc == 0)
        rc = add_large_files(copy, "lfs");
    /* git-annex keeps the logins of its remotes beside its objects. */
    if (rc == 0 && !is_open(copy, "annex"))
        rc = add_large_files(copy, "annex");
    return rc < 0 ? rc : add_objects(copy);
}

const char *git_copy_find_change(int fd, struct bytes head)
{
    struct os_info info;
    for (size_t i = 0; i < COUNT_OF(guarded); i++)
        if (os_stat(fd, guarded[i], &info) == 0 && !S_ISLNK(info.mode))
            return guarded[i];
    AUTO_CLOSE int head_fd = os_open(fd, "HEAD", O_RDONLY | O_NONBLOCK, 0);
    AUTO(buffer_release) struct buffer now = {0};
    bool is_same =
        head_fd == -ENOENT || (head_fd >= 0 && os_read_all(head_fd, head.size, &now) == 0 &&
                               bytes_equal(buffer_bytes(&now), head));
    return is_same ? NULL : "HEAD";
}
