#include "engine/confine/landlock/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define RIGHT(name) LANDLOCK_ACCESS_FS_##name

/* TRUNCATE, scopes and the network's rights are newer than the oldest headers that we build with.
 */
enum {
    TRUNCATE = 1 << 14,
    BIND_AND_CONNECT = 3,
    SCOPE_SIGNALS = 2,
    ABI_WITH_SCOPES = 6,
    ALL = (1 << 15) - 1,
    READ = RIGHT(EXECUTE) | RIGHT(READ_FILE) | RIGHT(READ_DIR),
    WRITE = ALL & ~(RIGHT(MAKE_CHAR) | RIGHT(MAKE_BLOCK)),
    OF_FILES = RIGHT(EXECUTE) | RIGHT(READ_FILE) | RIGHT(WRITE_FILE) | TRUNCATE,
    OF_DEVICES = RIGHT(READ_FILE) | RIGHT(WRITE_FILE),
};

struct ruleset_attributes {
    uint64_t handled_for_files;
    uint64_t handled_for_network;
    uint64_t scoped; /* an older kernel takes it if it is 0 */
};

static const char *const devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                      "/dev/urandom", "/dev/tty",  "/dev/ptmx", "/dev/pts/ptmx"};

struct builder {
    const struct fence *fence;
    int rules_fd;
    uint64_t handled;
    int rc;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi < 0 ? -errno : (int)abi;
}

bool landlock_judges_signals(void)
{
    return landlock_abi() >= ABI_WITH_SCOPES;
}

/* What has gone meanwhile, or is a link, needs no rule. */
static void allow_fd(struct builder *builder, int fd, uint64_t rights)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || S_ISLNK(info.st_mode))
        return;
    struct landlock_path_beneath_attr rule = {
        rights & builder->handled & (S_ISDIR(info.st_mode) ? ALL : OF_FILES), fd};
    if (rule.allowed_access &&
        syscall(SYS_landlock_add_rule, builder->rules_fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) &&
        errno != EBADFD)
        builder->rc = -errno;
}

static void allow(struct builder *builder, const char *path, uint64_t rights)
{
    AUTO_CLOSE int fd = path ? open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    allow_fd(builder, fd, rights);
}

/* As far down as `rule` decides. */
static void allow_under(struct builder *builder, const struct reach_rule *rule, const char *path)
{
    uint64_t rights = rule && rule->kind == REACH_SHARED ? WRITE : READ;
    struct reach *reach = builder->fence->reach;
    if (!(rights & builder->handled))
        return;
    if (!fence_narrows_under(builder->fence, path)) {
        allow(builder, path, rights);
        return;
    }
    for (const struct reach_entry *entry = reach_list(reach, path); entry->path; entry++)
        if (!S_ISLNK(entry->type) && reach_at(reach, entry->path) == rule)
            allow_under(builder, rule, entry->path);
}

/* One that is exposed, or is in an exposed folder, can be used, as a socket can. */
static void allow_fifos(struct builder *builder, const struct reach_rule *rule)
{
    struct reach *reach = builder->fence->reach;
    struct stat info;
    if (lstat(rule->path, &info) == 0 && S_ISFIFO(info.st_mode))
        allow(builder, rule->path, OF_DEVICES);
    for (const struct reach_entry *entry = reach_list(reach, rule->path); entry->path; entry++)
        if (S_ISFIFO(entry->type) && reach_at(reach, entry->path) == rule)
            allow(builder, entry->path, OF_DEVICES);
}

int landlock_build(const struct fence *fence, enum landlock_subject subject)
{
    bool is_command = subject == LANDLOCK_COMMAND;
    struct ruleset_attributes attributes = {
        is_command ? ALL : ALL & ~READ,
        is_command && !fence->reach->net ? BIND_AND_CONNECT : 0,
        is_command && landlock_judges_signals() ? SCOPE_SIGNALS : 0,
    };
    AUTO_CLOSE int fd =
        (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (fd < 0)
        return -errno;
    struct builder builder = {fence, fd, attributes.handled_for_files, 0};
    if (!reach_at(fence->reach, "/"))
        allow_under(&builder, NULL, "/");
    for (size_t i = 0; i < fence->reach->rules.count; i++) {
        const struct reach_rule *rule = fence->reach->rules.items[i];
        if (!fence_closes(rule) && rule->kind != REACH_LINK)
            allow_under(&builder, rule, rule->path);
        if (rule->kind == REACH_EXPOSED)
            allow_fifos(&builder, rule);
    }
    allow(&builder, fence->mirror, WRITE);
    allow(&builder, fence->private_folder, READ);
    allow(&builder, reach_join(fence->reach, fence->private_folder, FENCE_TEMPORARY), WRITE);
    allow(&builder, reach_join(fence->reach, fence->private_folder, FENCE_SHARED_MEMORY), WRITE);
    for (size_t i = 0; i < fence->writable.count; i++)
        allow(&builder, fence->writable.items[i], WRITE);
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        allow(&builder, devices[i], OF_DEVICES);
    allow_fd(&builder, fence->terminal_fd, OF_DEVICES);
    if (!is_command)
        allow(&builder, "/dev/pts", OF_DEVICES);
    if (!is_command && fence->shortcut)
        allow(&builder, reach_resolve(fence->reach, FENCE_SHORTCUTS), RIGHT(REMOVE_FILE));
    if (fence->reach->arena->failed)
        return -ENOMEM;
    return builder.rc < 0 ? builder.rc : take_fd(&fd);
}

int landlock_enter(int rules_fd)
{
    /* With no new privileges, root's next program does not get them back. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || syscall(SYS_capset, &header, none) != 0 ||
        syscall(SYS_landlock_restrict_self, rules_fd, 0) != 0)
        return -errno;
    return 0;
}
