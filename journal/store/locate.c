#include "journal/store/locate.h"

#include "journal/base/path.h"
#include "journal/interface/project.h"
#include "journal/store/migrate.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define TAG_FILE "project"
#define INDEXED_FILE ".indexed" /* no store from before there were tags is left to be found */

enum {
    NAME_HINT_BYTES = 32,
    NAME_HASH_DIGITS = 16,
    TAG_LIMIT_BYTES = 2 * SUBTX_PATH_MAX,
};

struct name {
    char text[NAME_HINT_BYTES + NAME_HASH_DIGITS + 2];
};

/* A name in the home, and what is there. */
struct candidate {
    struct name name;
    bool exists;
    struct identity identity;      /* zero if unknown */
    char root[SUBTX_PATH_MAX + 1]; /* "" if unknown */
};

struct home {
    const char *path;
    int fd;
};

/* Names */

static struct name hashed_name(const char *hint, struct bytes content)
{
    struct name name;
    struct hash hash = hash_of(content);
    snprintf(name.text, sizeof name.text, "%.*s-%.*s", NAME_HINT_BYTES, hint, NAME_HASH_DIGITS,
             hash_format(&hash).text);
    return name;
}

/* The hint is for people. A later `attempt` is for when a project that has left has the name. */
static struct name store_name(const char *root, unsigned attempt)
{
    char hint[NAME_HINT_BYTES + 1];
    snprintf(hint, sizeof hint, "%s", path_name(root));
    for (char *at = hint; *at; at++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-", *at))
            *at = '_';
    struct name name = hashed_name(hint, bytes_of(root));
    for (unsigned i = 0; i < attempt; i++)
        name = hashed_name(hint, bytes_of(name.text));
    return name;
}

static bool is_store_name(const char *name)
{
    const char *dash = strrchr(name, '-');
    return dash && strlen(name) < sizeof(struct name) && strlen(dash + 1) == NAME_HASH_DIGITS &&
           strspn(dash + 1, "0123456789abcdef") == NAME_HASH_DIGITS;
}

static struct name path_link(const char *root)
{
    return hashed_name(".path", bytes_of(root));
}

static struct name folder_link(const struct identity *identity)
{
    const uint64_t key[] = {identity->inode, identity->birth_ns};
    return hashed_name(".folder", (struct bytes){(const char *)key, sizeof key});
}

/* Identities */

/* Without a birth time, another disk, or this one mounted again, can give a stranger the same. */
static bool can_be_followed(const struct identity *identity)
{
    return identity->birth_ns != 0;
}

static bool is_same_folder(const struct identity *a, const struct identity *b)
{
    return identity_equal(a, b) && a->birth_ns == b->birth_ns;
}

static bool is_folder_at(const struct tree *project, const char *path,
                         const struct identity *identity, struct os_info *info)
{
    struct identity found;
    return os_stat(AT_FDCWD, path, info) == 0 && info->inode == identity->inode &&
           tree_identify(project, AT_FDCWD, path, info, &found) == 0 &&
           is_same_folder(&found, identity);
}

/* A copy of a whole disk has its identities too. Then the original is still where it was. */
static bool is_copy_of(const struct tree *project, const struct candidate *store)
{
    struct os_info original;
    struct os_info own;
    return is_folder_at(project, store->root, &store->identity, &original) &&
           os_stat(project->fd, "", &own) == 0 && own.device != original.device;
}

static bool is_born_before(const char *path, const struct identity *identity)
{
    struct os_info info;
    return os_stat(AT_FDCWD, path, &info) < 0 || info.birth_ns < identity->birth_ns;
}

/*
 * Where the folder that used to be at the project's path is now, or NULL. After `mv app app.old;
 * mkdir app` it is beside the project. After `mv work work.old; mkdir -p work/app` it is beside a
 * parent that is newer than it.
 */
static const char *find_predecessor(const struct tree *project, const struct identity *identity,
                                    struct arena *arena)
{
    for (struct bytes at = bytes_of(project->path); at.size > 0; at = path_parent(at)) {
        struct bytes parent = path_parent(at);
        const char *above = arena_format(arena, "%.*s/", (int)parent.size, parent.data);
        AUTO_CLOSE int fd = above ? os_open_path(above) : -ENOMEM;
        struct list entries = {0};
        if (fd < 0 || os_list(fd, arena, &entries) < 0)
            return NULL;
        for (size_t i = 0; i < entries.count; i++) {
            const struct os_entry *entry = entries.items[i];
            if (!S_ISDIR(entry->type))
                continue;
            struct os_info info;
            const char *path =
                arena_format(arena, "%s%s%s", above, entry->name, project->path + at.size);
            if (path && is_folder_at(project, path, identity, &info))
                return path;
        }
        if (is_born_before(above, identity))
            return NULL;
    }
    return NULL;
}

/* Links and tags. Each function returns 0 or a negative errno value. */

static struct name temporary_name(void)
{
    struct name name = {".new-"};
    random_hex(name.text + strlen(name.text), NAME_HASH_DIGITS);
    return name;
}

/* `rc` says how making the temporary went. */
static int put_in_place(int dir_fd, const struct name *temporary, const char *name, int rc)
{
    if (rc == 0)
        rc = os_rename(dir_fd, temporary->text, dir_fd, name, OS_RENAME_REPLACE);
    int ignored = rc < 0 ? os_unlink(dir_fd, temporary->text) : 0;
    (void)ignored;
    return rc;
}

/* Leaves `name` alone if the link names no store. */
static int look_up(const struct home *home, struct name link, struct name *name)
{
    AUTO(buffer_release) struct buffer text = {0};
    int rc = os_read_link(home->fd, link.text, &text);
    if (rc < 0)
        return rc == -ENOENT || rc == -EINVAL ? 0 : rc;
    buffer_resize(&text, strcspn(buffer_text(&text), "/"));
    if (is_store_name(buffer_text(&text)))
        memcpy(name->text, text.data, text.size + 1);
    return 0;
}

static int look_up_path(const struct home *home, const char *root, struct name *name)
{
    *name = store_name(root, 0);
    return look_up(home, path_link(root), name);
}

/* A link leads to the tag, so that a backup that follows links does not copy the store again. */
static int point(const struct home *home, struct name link, const struct name *name)
{
    struct name current = {{0}};
    int rc = look_up(home, link, &current);
    if (rc < 0 || strcmp(current.text, name->text) == 0)
        return rc;
    char text[sizeof name->text + sizeof TAG_FILE];
    snprintf(text, sizeof text, "%s/" TAG_FILE, name->text);
    struct name temporary = temporary_name();
    return put_in_place(home->fd, &temporary, link.text,
                        os_make_link(home->fd, temporary.text, text));
}

static int open_store(const struct home *home, const struct name *name)
{
    AUTO_FREE char *path = text_format("%s/%s", home->path, name->text);
    return path ? os_open_path(path) : -ENOMEM;
}

/* Leaves `text` empty if there is no tag, or something else in its place. */
static int read_tag(int store_fd, struct buffer *text)
{
    AUTO_CLOSE int fd = os_open(store_fd, TAG_FILE, O_RDONLY | O_NONBLOCK, 0);
    int rc = fd < 0 ? fd : os_read_all(fd, TAG_LIMIT_BYTES, text);
    if (rc != -ENOENT && rc != -ELOOP && rc != -EISDIR && rc != -EFBIG)
        return rc;
    buffer_resize(text, 0);
    return 0;
}

static int tag(const struct home *home, const struct name *name, const struct identity *identity,
               const char *root)
{
    AUTO(buffer_release) struct buffer old = {0};
    AUTO_FREE char *text = text_format("%" PRIx64 " %" PRIx64 " %" PRIx64 " %s\n", identity->inode,
                                       identity->handle, identity->birth_ns, root);
    if (!text)
        return -ENOMEM;
    int rc = can_be_followed(identity) ? point(home, folder_link(identity), name) : 0;
    AUTO_CLOSE int store_fd = rc < 0 ? rc : open_store(home, name);
    rc = store_fd < 0 ? store_fd : read_tag(store_fd, &old);
    if (rc < 0 || strcmp(buffer_text(&old), text) == 0)
        return rc;
    struct name temporary = temporary_name();
    AUTO_CLOSE int fd = os_open(store_fd, temporary.text, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return put_in_place(store_fd, &temporary, TAG_FILE,
                        fd < 0 ? fd : os_write_all(fd, bytes_of(text)));
}

/* Says that the store belongs to that folder, at `root`. */
static int assign(const struct home *home, const struct name *name, const struct identity *identity,
                  const char *root)
{
    struct name current;
    int rc = look_up_path(home, root, &current);
    if (rc == 0 && strcmp(current.text, name->text) != 0)
        rc = point(home, path_link(root), name);
    return rc < 0 ? rc : tag(home, name, identity, root);
}

static bool parse_tag(const char *text, struct candidate *store)
{
    uint64_t numbers[3];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char *end = NULL;
        numbers[i] = strtoull(text, &end, 16);
        if (*end != ' ')
            return false;
        text = end + 1;
    }
    size_t size = strlen(text);
    if (size == 0 || text[size - 1] != '\n')
        return false;
    store->identity = (struct identity){numbers[0], numbers[1], .birth_ns = numbers[2]};
    snprintf(store->root, sizeof store->root, "%.*s", (int)size - 1, text);
    return true;
}

/* For a store without a tag. Whatever keeps it from being read is reported when it is opened. */
static void tag_from_records(const struct home *home, int store_fd, struct candidate *store)
{
    AUTO(arena_release) struct arena arena = {0};
    struct subtx_error ignored;
    struct origin origin;
    const char *path = path_join(&arena, home->path, store->name.text);
    if (!path || store_read_origin(store_fd, path, &arena, &origin, &ignored) != SUBTX_OK)
        return;
    store->identity = origin.identity;
    /* Otherwise somebody has given the store the name of another path. */
    if (strcmp(store_name(origin.root, 0).text, store->name.text) == 0)
        snprintf(store->root, sizeof store->root, "%s", origin.root);
    tag(home, &store->name, &store->identity, store->root);
}

static int load(const struct home *home, struct name name, struct candidate *store)
{
    *store = (struct candidate){.name = name};
    AUTO_CLOSE int fd = name.text[0] ? open_store(home, &name) : -ENOENT;
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    store->exists = true;
    AUTO(buffer_release) struct buffer text = {0};
    int rc = read_tag(fd, &text);
    if (rc == 0 && !parse_tag(buffer_text(&text), store))
        tag_from_records(home, fd, store);
    return rc;
}

/* Choosing */

static int list_stores(const struct home *home, struct arena *arena, struct list *stores)
{
    struct list entries = {0};
    int rc = os_list(home->fd, arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        if (!S_ISDIR(entry->type) || !is_store_name(entry->name))
            continue;
        struct name name = {{0}};
        struct candidate store;
        memcpy(name.text, entry->name, strlen(entry->name));
        struct store_entry *listed = arena_alloc(arena, sizeof *listed);
        if (load(home, name, &store) == -ENOMEM || !list_add(stores, arena, listed))
            return -ENOMEM;
        *listed = (struct store_entry){path_join(arena, home->path, entry->name),
                                       arena_text(arena, store.root)};
    }
    return arena->failed ? -ENOMEM : rc;
}

/* Loading a store tags it. Once is enough to find projects that were renamed under format 1. */
static int index_once(const struct home *home)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list stores = {0};
    struct os_info info;
    if (os_stat(home->fd, INDEXED_FILE, &info) == 0)
        return 0;
    int rc = list_stores(home, &arena, &stores);
    if (rc < 0 || stores.count == 0)
        return rc;
    int fd = os_open(home->fd, INDEXED_FILE, O_WRONLY | O_CREAT, 0600);
    cleanup_close(&fd);
    return 0;
}

static bool is_at(const struct candidate *store, const char *root)
{
    return store->exists && (!store->root[0] || strcmp(store->root, root) == 0);
}

/* `store->exists` is false if no store belongs to the project's identity. */
static int find_by_folder(const struct home *home, const struct tree *project,
                          struct candidate *store)
{
    struct name name = {{0}};
    int rc = can_be_followed(&project->identity) ? index_once(home) : 0;
    if (rc == 0)
        rc = look_up(home, folder_link(&project->identity), &name);
    if (rc == 0)
        rc = load(home, name, store);
    /* Neither a tag nor a transaction: then the link is all that is known. */
    if (rc == 0 && store->identity.inode != 0 &&
        (!is_same_folder(&store->identity, &project->identity) || is_copy_of(project, store)))
        store->exists = false;
    return rc;
}

/* Every process comes to the same name, also when another is halfway through making the store. */
static int find_free_name(const struct home *home, const struct tree *project,
                          struct candidate *store)
{
    for (unsigned attempt = 0;; attempt++) {
        int rc = load(home, store_name(project->path, attempt), store);
        if (rc < 0 || !store->exists ||
            (is_at(store, project->path) &&
             (store->identity.inode == 0 || is_same_folder(&store->identity, &project->identity))))
            return rc;
    }
}

static int choose(const struct home *home, const struct tree *project, struct candidate *store)
{
    struct name name;
    int rc = look_up_path(home, project->path, &name);
    if (rc == 0)
        rc = load(home, name, store);
    if (rc < 0 ||
        (is_at(store, project->path) && is_same_folder(&store->identity, &project->identity)))
        return rc;

    struct candidate own = {0};
    rc = find_by_folder(home, project, &own);
    if (rc < 0)
        return rc;
    if (own.exists) {
        *store = own;
        return 0;
    }
    if (is_at(store, project->path)) {
        AUTO(arena_release) struct arena arena = {0};
        const char *elsewhere = can_be_followed(&store->identity)
                                    ? find_predecessor(project, &store->identity, &arena)
                                    : NULL;
        if (!elsewhere)
            return arena.failed ? -ENOMEM : 0;
        tag(home, &store->name, &store->identity, elsewhere);
    }
    return find_free_name(home, project, store);
}

/* The real path of a folder that may not exist yet. */
static int future_real_path(const char *path, char **real)
{
    int rc = os_real_path(path, real);
    if (rc != -ENOENT || strcmp(path, ".") == 0)
        return rc;

    struct bytes parent = path_parent(bytes_of(path));
    const char *top = path[0] == '/' ? "/" : ".";
    AUTO_FREE char *above =
        text_format("%.*s%s", (int)parent.size, parent.data, parent.size > 0 ? "" : top);
    AUTO_FREE char *real_above = NULL;
    rc = above ? future_real_path(above, &real_above) : -ENOMEM;
    if (rc < 0)
        return rc;
    const char *name = path_name(path);
    if (strcmp(name, "..") == 0)
        return -ENOENT;
    bool same = name[0] == '\0' || strcmp(name, ".") == 0;
    *real = text_format("%s%s%s", real_above, same || real_above[1] == '\0' ? "" : "/",
                        same ? "" : name);
    return *real ? 0 : -ENOMEM;
}

enum subtx_status store_check_outside(const char *path, const char *root, struct subtx_error *err)
{
    if (strcmp(root, "/") != 0 && !path_within(path, root))
        return SUBTX_OK;
    return error_condition(
        err, SUBTX_INVALID, "store_in_project", NULL, CONDITION_STORE_IN_PROJECT, NULL,
        "the store would be at %s, inside the project %s; set SUBTX_HOME to a folder "
        "outside it",
        path, root);
}

static enum subtx_status make_store(const struct home *home, const struct tree *project,
                                    const struct name *name, const char *path,
                                    struct subtx_error *err)
{
    AUTO_CLOSE int store_fd = folder_make_with_parents(path);
    AUTO_CLOSE int home_fd = store_fd < 0 ? store_fd : os_open_path(home->path);
    struct home made = {home->path, home_fd};
    int rc = home_fd < 0 ? home_fd : assign(&made, name, &project->identity, project->path);
    return rc < 0 ? error_io(err, rc, "open the store (SUBTX_HOME moves it)", path) : SUBTX_OK;
}

enum subtx_status store_locate(const char *home_folder, const struct tree *project,
                               enum store_mode mode, char **path, struct subtx_error *err)
{
    AUTO_FREE char *real_home = NULL;
    int rc = future_real_path(home_folder, &real_home);
    if (rc < 0)
        return error_io(err, rc, "use as SUBTX_HOME", home_folder);
    AUTO_CLOSE int home_fd = os_open_path(real_home);
    struct home home = {real_home, home_fd};
    struct candidate store = {.name = store_name(project->path, 0)};
    if (home_fd != -ENOENT)
        rc = home_fd < 0 ? home_fd : choose(&home, project, &store);
    AUTO_FREE char *located = text_format("%s/%s", real_home, store.name.text);
    if (!located || rc == -ENOMEM)
        return error_memory(err);
    if (rc < 0)
        return error_io(err, rc, "open the store (SUBTX_HOME moves it)", located);

    if (store.exists || mode == STORE_CREATE)
        TRY(store_check_outside(located, project->path, err));
    if (!store.exists && mode == STORE_CREATE)
        TRY(make_store(&home, project, &store.name, located, err));
    /* A failure is left to the next opening, so that a full disk does not stop a recovery. */
    if (store.exists && (mode == STORE_CREATE || store.identity.inode == 0 ||
                         is_same_folder(&store.identity, &project->identity)))
        assign(&home, &store.name, &project->identity, project->path);
    *path = take_pointer(&located);
    return SUBTX_OK;
}

enum subtx_status store_list(const char *home_folder, struct arena *arena, struct list *stores,
                             struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open_path(home_folder);
    int rc = fd < 0 ? fd : list_stores(&(struct home){home_folder, fd}, arena, stores);
    return rc < 0 && rc != -ENOENT ? error_io(err, rc, "list", home_folder) : SUBTX_OK;
}
