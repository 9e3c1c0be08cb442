#include "journal/base/path.h"

#include "journal/base/utf8.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

static bool is_separator_or_end(char character)
{
    return character == '/' || character == '\0';
}

/* Cleans a relative path in place. False if a ".." had nothing left to take away. */
static bool collapse(char *path)
{
    bool inside = true;
    size_t size = 0;
    for (const char *at = path; *at;) {
        struct bytes name = {at, strcspn(at, "/")};
        at += name.size + (at[name.size] == '/');
        if (bytes_equal(name, bytes_of(".."))) {
            inside = inside && size > 0;
            size = path_parent((struct bytes){path, size}).size;
        } else if (name.size > 0 && !bytes_equal(name, bytes_of("."))) {
            if (size > 0)
                path[size++] = '/';
            memmove(path + size, name.data, name.size);
            size += name.size;
        }
    }
    path[size] = '\0';
    return inside;
}

/* Turns an absolute path into one relative to `root`, in place. */
static bool strip_root(char *path, const char *root)
{
    collapse(path + 1);
    if (!root || !path_within(path, root))
        return false;
    const char *rest = path + strlen(root);
    rest += *rest == '/';
    memmove(path, rest, strlen(rest) + 1);
    return true;
}

static enum subtx_status check_lengths(const char *path, struct subtx_error *err)
{
    if (strlen(path) > SUBTX_PATH_MAX)
        return error_path(err, SUBTX_LIMIT, "path_too_long", path,
                          "the path %.80s... is longer than the limit of %d bytes", path,
                          SUBTX_PATH_MAX);
    for (const char *at = path; *at; at += *at == '/') {
        size_t size = strcspn(at, "/");
        if (size > NAME_MAX)
            return error_path(err, SUBTX_LIMIT, "path_too_long", path,
                              "the name %.80s... is longer than the limit of %d bytes", at,
                              NAME_MAX);
        at += size;
    }
    return SUBTX_OK;
}

enum subtx_status path_clean(const char *root, const char *path, char **clean,
                             struct subtx_error *err)
{
    if (!path || !*path)
        return error_set(err, SUBTX_INVALID, "invalid_path",
                         "the path is empty; the project itself is \".\"");
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return error_memory(err);
    if (!(*copy == '/' ? strip_root(copy, root) : collapse(copy)))
        return error_path(err, SUBTX_DENIED, "outside_project", path,
                          "%.1500s is outside the project; use a path relative to its root", path);
    TRY(check_lengths(copy, err));
    *clean = take_pointer(&copy);
    return SUBTX_OK;
}

bool path_within(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return size == 0 || (strncmp(path, folder, size) == 0 &&
                         (folder[size - 1] == '/' || is_separator_or_end(path[size])));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct bytes path_parent(struct bytes path)
{
    const char *slash = path.size > 0 ? memrchr(path.data, '/', path.size) : NULL;
    return (struct bytes){path.data, slash ? (size_t)(slash - path.data) : 0};
}

bool path_in_git(const char *path)
{
    for (const char *at = path; *at; at += *at == '/') {
        if (strncasecmp(at, ".git", 4) == 0 && is_separator_or_end(at[4]))
            return true;
        at += strcspn(at, "/");
    }
    return false;
}

bool path_is_temporary(const char *path)
{
    return text_starts_with(path, PATH_TEMPORARY_PREFIX) || strstr(path, "/" PATH_TEMPORARY_PREFIX);
}

/* Composes valid text in `points`, which allocates nothing, so that comparing cannot fail. */
static struct bytes compose_run(struct bytes run, utf8proc_int32_t *points, size_t capacity)
{
    const utf8proc_option_t options = UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    utf8proc_ssize_t count =
        utf8proc_decompose((const utf8proc_uint8_t *)run.data, (utf8proc_ssize_t)run.size, points,
                           (utf8proc_ssize_t)capacity, options);
    if (count < 0 || (size_t)count >= capacity)
        return run;
    utf8proc_ssize_t size = utf8proc_reencode(points, count, options);
    return size < 0 ? run : (struct bytes){(const char *)points, (size_t)size};
}

const char *path_compose(const char *path, struct path_composed *room)
{
    if (bytes_are_ascii(bytes_of(path)))
        return path;
    utf8proc_int32_t points[2 * SUBTX_PATH_MAX];
    size_t size = 0;
    for (const char *at = path; *at;) {
        size_t valid = utf8_valid_size(bytes_of(at));
        struct bytes run = {at, valid > 0 ? valid : 1};
        at += run.size;
        if (valid > 0)
            run = compose_run(run, points, COUNT_OF(points));
        if (run.size >= sizeof room->text - size)
            return path;
        memcpy(room->text + size, run.data, run.size);
        size += run.size;
    }
    room->text[size] = '\0';
    return room->text;
}

char *path_join(struct arena *arena, const char *folder, const char *name)
{
    size_t folder_size = strlen(folder);
    char *path = arena_alloc(arena, folder_size + strlen(name) + 2);
    if (path)
        stpcpy(stpcpy(stpcpy(path, folder), folder_size > 0 && name[0] ? "/" : ""), name);
    return path;
}

enum subtx_status path_join_bounded(struct arena *arena, const char *folder, const char *name,
                                    const char **path, struct subtx_error *err)
{
    *path = path_join(arena, folder, name);
    if (!*path)
        return error_memory(err);
    if (strlen(*path) > SUBTX_PATH_MAX)
        return error_path(err, SUBTX_LIMIT, "path_too_long", folder,
                          "a path under %.1500s would pass the limit of %d bytes; shorten it",
                          folder, SUBTX_PATH_MAX);
    return SUBTX_OK;
}
