#include "engine/setup/dotfile.h"

#include "engine/json/json.h"
#include "journal/base/hash.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

const char *dotfile_folder(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *folder =
        slash ? arena_bytes(arena, (struct bytes){path, (size_t)(slash - path)}) : NULL;
    return folder ? folder : "";
}

enum subtx_status dotfile_read(const char *path, struct arena *arena, struct dotfile *file,
                               struct subtx_error *err)
{
    struct os_info info;
    int rc = os_stat(AT_FDCWD, path, &info);
    *file = (struct dotfile){.path = path, .contents = bytes_of("")};
    if (rc == -ENOENT)
        return SUBTX_OK;
    AUTO_FREE char *real = NULL;
    if (rc == 0) {
        file->is_linked = S_ISLNK(info.mode);
        rc = os_real_path(path, &real);
    }
    if (rc < 0)
        return error_io(err, rc, file->is_linked ? "follow the link" : "read", path);
    AUTO_CLOSE int fd = os_open(AT_FDCWD, real, O_RDONLY | O_NONBLOCK, 0);
    rc = fd < 0 ? fd : os_stat(fd, "", &info);
    if (rc == 0 && !S_ISREG(info.mode))
        return error_set(err, SUBTX_INVALID, "not_a_file", "it is not a regular file");
    AUTO(buffer_release) struct buffer contents = {0};
    if (rc == 0)
        rc = os_read_all(fd, JSON_MAX_BYTES, &contents);
    if (rc < 0)
        return error_io(err, rc, "read", path);
    file->path = arena_text(arena, real);
    file->exists = true;
    file->contents = (struct bytes){arena_buffer(arena, &contents), contents.size};
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status dotfile_check(const struct dotfile *file, struct subtx_error *err)
{
    struct os_info info;
    if (!file->exists || os_stat(AT_FDCWD, file->path, &info) < 0)
        return SUBTX_OK;
    const char *obstacle = NULL;
    if (!(info.mode & S_IWUSR) || access(file->path, W_OK) != 0)
        obstacle = "it is read-only";
    else if (info.names > 1)
        obstacle = "it has hard links, which replacing it would part; use a symbolic link";
    else if (!os_may_own(info.owner, info.group))
        obstacle = "it has an owner or a group that you cannot give to a file";
    return obstacle ? error_set(err, SUBTX_INVALID, "not_replaceable", "%s", obstacle) : SUBTX_OK;
}

/* Where a file is, and the name beside it that holds what is coming or going. */
struct place {
    int folder_fd;
    const char *name;
    char spare[32];
};

static int copy_metadata(const struct place *place, int fd)
{
    AUTO_CLOSE int old = os_open(place->folder_fd, place->name, O_RDONLY | O_NONBLOCK, 0);
    struct os_info info;
    int rc = old < 0 ? old : os_stat(old, "", &info);
    if (rc < 0)
        return rc;
    rc = os_set_owner(place->folder_fd, place->spare, info.owner, info.group);
    AUTO(buffer_release) struct buffer names = {0};
    if (rc >= 0)
        rc = os_attribute_names(old, &names);
    for (size_t at = 0; rc >= 0 && at < names.size; at += strlen(names.data + at) + 1) {
        AUTO(buffer_release) struct buffer value = {0};
        rc = os_attribute_get(old, names.data + at, &value);
        if (rc >= 0)
            rc = os_attribute_set(fd, names.data + at, buffer_bytes(&value));
        /* The system labels a new file itself, and may let nobody else do so. */
        if (text_starts_with(names.data + at, "security."))
            rc = 0;
    }
    return rc < 0 ? rc : os_set_mode(fd, info.mode & 07777);
}

static int stage(const struct place *place, const struct dotfile *file, struct bytes contents)
{
    AUTO_CLOSE int fd = os_open(place->folder_fd, place->spare, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = fd < 0 ? fd : os_write_all(fd, contents);
    if (rc >= 0 && file->exists)
        rc = copy_metadata(place, fd);
    /* Otherwise a power cut could leave the settings empty. */
    return rc < 0 ? rc : os_sync(fd);
}

/* Whether the file holds just that, and nobody is about to write more. */
static bool holds(const struct place *place, const char *name, struct bytes contents)
{
    AUTO_CLOSE int fd = os_open(place->folder_fd, name, O_RDONLY | O_NONBLOCK, 0);
    AUTO(buffer_release) struct buffer found = {0};
    return fd >= 0 && !os_has_writer(fd) && os_read_all(fd, JSON_MAX_BYTES, &found) >= 0 &&
           bytes_equal(buffer_bytes(&found), contents);
}

static int move_in(const struct place *place, enum os_rename how)
{
    return os_rename(place->folder_fd, place->spare, place->folder_fd, place->name, how);
}

/* These three give -EEXIST or -ENOENT if another writer came first. */

static int create(const struct place *place)
{
    int rc = move_in(place, OS_RENAME_NO_REPLACE);
    return os_lacks_rename(rc)
               ? os_link(place->folder_fd, place->spare, place->folder_fd, place->name)
               : rc;
}

static int replace(struct place *place, struct bytes old, struct bytes new)
{
    if (!holds(place, place->name, old))
        return -EEXIST;
    int rc = move_in(place, OS_RENAME_EXCHANGE);
    /* As on NFS, where the look above is all that can be done. */
    if (os_lacks_rename(rc))
        return move_in(place, OS_RENAME_REPLACE);
    if (rc < 0 || holds(place, place->spare, old))
        return rc;
    rc = move_in(place, OS_RENAME_EXCHANGE);
    /* What came out may be yet another write, and then it is the newest. */
    if (rc == 0 && !holds(place, place->spare, new))
        rc = move_in(place, OS_RENAME_EXCHANGE);
    if (rc < 0)
        place->spare[0] = '\0'; /* it holds another's write, and must stay */
    return rc < 0 ? rc : -EEXIST;
}

static int take_away(struct place *place, struct bytes old)
{
    if (!holds(place, place->name, old))
        return -EEXIST;
    int rc =
        os_rename(place->folder_fd, place->name, place->folder_fd, place->spare, OS_RENAME_REPLACE);
    if (rc < 0 || holds(place, place->spare, old))
        return rc;
    rc = create(place);
    if (rc < 0 && rc != -EEXIST)
        place->spare[0] = '\0'; /* as above */
    return rc < 0 ? rc : -EEXIST;
}

static int open_folder_of(const char *path)
{
    AUTO_FREE char *folder = strndup(path, (size_t)(strrchr(path, '/') + 1 - path));
    return folder ? os_open_path(folder) : -ENOMEM;
}

enum subtx_status dotfile_write(const struct dotfile *file, const struct bytes *contents,
                                struct subtx_error *err)
{
    AUTO_CLOSE int folder_fd = open_folder_of(file->path);
    if (folder_fd < 0)
        return error_io(err, folder_fd, "open the folder of", file->path);
    struct place place = {folder_fd, strrchr(file->path, '/') + 1, ".subtx-setup-"};
    random_hex(place.spare + strlen(place.spare), 13);
    int rc = contents ? stage(&place, file, *contents) : take_away(&place, file->contents);
    if (rc >= 0 && contents)
        rc = file->exists ? replace(&place, file->contents, *contents) : create(&place);
    /* Otherwise a power cut could keep the removal below and forget the exchange. */
    int synced = os_sync(folder_fd);
    int cleared = place.spare[0] ? os_unlink(folder_fd, place.spare) : 0;
    if (rc == -EEXIST || rc == -ENOENT)
        return error_set(err, SUBTX_CONFLICT, "conflict", "another program keeps writing it");
    if (rc < 0)
        return error_io(err, rc, "write", file->path);
    if (cleared < 0 && cleared != -ENOENT)
        return error_io(err, cleared, "remove a temporary file beside", file->path);
    return synced < 0 ? error_io(err, synced, "sync the folder of", file->path) : SUBTX_OK;
}

enum subtx_status dotfile_make_folder(const char *path, struct subtx_error *err)
{
    AUTO_CLOSE int parent = open_folder_of(path);
    int rc = parent < 0 ? parent : os_make_directory(parent, strrchr(path, '/') + 1, 0700);
    /* Otherwise a power cut could lose the folder with the receipt that is in it. */
    if (rc == 0 || rc == -EEXIST)
        rc = os_sync(parent);
    return rc < 0 ? error_io(err, rc, "make the folder", path) : SUBTX_OK;
}
