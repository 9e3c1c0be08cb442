#include "engine/confine/process/system.h"

#include "engine/confine/process/search_path.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    READ_LIMIT_BYTES = 16 << 20,
    MOUNT_POINT_FIELD = 4,
};

int system_read(const char *path, struct buffer *content)
{
    AUTO_CLOSE int fd = os_open(AT_FDCWD, path, O_RDONLY, 0);
    return fd < 0 ? fd : os_read_all(fd, READ_LIMIT_BYTES, content);
}

/* The kernel writes a space, tab, line break or backslash as three octal digits. */
static const char *unescape(struct arena *arena, const char *field)
{
    char *path = arena_bytes(arena, (struct bytes){field, strcspn(field, " \n")});
    char *to = path;
    for (const char *from = path; from && *from; from++) {
        bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ =
            (char)(escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escaped ? 3 : 0;
    }
    if (to)
        *to = '\0';
    return path;
}

void system_mount_points(struct arena *arena, struct list *points)
{
    AUTO(buffer_release) struct buffer table = {0};
    if (system_read("/proc/self/mountinfo", &table) < 0)
        return; /* Mounting will tell. */
    int field = 0;
    for (const char *at = buffer_text(&table); *at; at++) {
        if (*at == '\n')
            field = 0;
        else if (*at == ' ' && ++field == MOUNT_POINT_FIELD)
            list_add(points, arena, unescape(arena, at + 1));
    }
}

const char *system_mount_under(const struct list *points, const char *folder)
{
    for (size_t i = 0; i < points->count; i++)
        if (path_within(points->items[i], folder) && strcmp(points->items[i], folder) != 0)
            return points->items[i];
    return NULL;
}

void system_sockets(struct arena *arena, struct list *paths)
{
    AUTO(buffer_release) struct buffer table = {0};
    if (system_read("/proc/self/net/unix", &table) < 0)
        return;
    for (const char *at = buffer_text(&table); (at = strstr(at, " /")); at += strcspn(at, "\n"))
        list_add(paths, arena, arena_bytes(arena, (struct bytes){at + 1, strcspn(at + 1, "\n")}));
    list_sort_unique(paths);
}

enum subtx_status system_find_bubblewrap(const char *root, struct arena *arena,
                                         const char **program, struct subtx_error *err)
{
    const char *folders = getenv("PATH");
    if (!folders)
        folders = "/usr/bin:/bin";
    for (struct found_program found; search_path_next(arena, &folders, "bwrap", &found);) {
        if (!path_within(found.path, root) && !path_within(found.real, root)) {
            *program = found.real;
            return SUBTX_OK;
        }
    }
    if (arena->failed)
        return error_memory(err);
    return error_set(err, SUBTX_UNSUPPORTED, "no_sandbox",
                     "commands cannot run, because bubblewrap (`bwrap`) is not on PATH; install "
                     "the package bubblewrap, 0.8 or later. Work without commands needs none");
}

static bool setting_is(const char *path, const char *value)
{
    AUTO(buffer_release) struct buffer text = {0};
    return system_read(path, &text) == 0 && strcmp(buffer_text(&text), value) == 0;
}

bool system_restricts_namespaces(void)
{
    return setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
}

static const char *cure_for(enum system_need need)
{
    if (setting_is("/proc/sys/user/max_user_namespaces", "0\n"))
        return "user namespaces are turned off; as root, run `sysctl -w "
               "user.max_user_namespaces=15000`";
    if (geteuid() != 0 && setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        return "user namespaces are for root only; as root, run `sysctl -w "
               "kernel.unprivileged_userns_clone=1`";
    if (geteuid() != 0 && system_restricts_namespaces())
        return "AppArmor restricts user namespaces; install subtx from its .deb, which brings a "
               "profile that allows them";
    if (need == NEED_OVERLAY)
        return "it takes Linux 5.12 or later with the overlay module, and a project on a local "
               "file system";
    if (need == NEED_BUBBLEWRAP)
        return "check that bubblewrap is 0.8 or later, and that `bwrap --unshare-all --ro-bind / / "
               "true` works";
    return "containers usually forbid this, which the mirror does not need";
}

enum subtx_status system_refused(enum system_need need, const char *detail, struct subtx_error *err)
{
    static const char *const causes[] = {
        [NEED_NAMESPACE] = "the kernel refuses a user namespace",
        [NEED_OVERLAY] = "the kernel refuses an overlay on the project",
        [NEED_PROC] = "the kernel refuses a private /proc",
        [NEED_BUBBLEWRAP] = "bubblewrap could not start",
    };
    return error_set(err, SUBTX_UNSUPPORTED, "no_sandbox",
                     "commands cannot run, because %s (%.*s): %s", causes[need],
                     (int)strcspn(detail, "\r\n"), detail, cure_for(need));
}
