#include "engine/confine/overlay/supervisor.h"

#include "engine/confine/overlay/assembly.h"
#include "engine/confine/overlay/renamer.h"
#include "engine/confine/policy/network.h"
#include "journal/os/clock.h"
#include "journal/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

_Noreturn void supervisor_report(enum supervisor_event event, int value)
{
    struct supervisor_report message = {event, value};
    _exit(write(SUPERVISOR_REPORT_FD, &message, sizeof message) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

void supervisor_require(bool done, enum supervisor_event failure)
{
    if (!done)
        supervisor_report(failure, errno);
}

int supervisor_watch_children(void)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    return signalfd(-1, &child_ended, SFD_CLOEXEC);
}

struct mount_options {
    char text[256];
    int fds[OVERLAY_LOWERS_MAX + 2];
    size_t count;
};

/* By descriptor, since a path may be too long for the options, or hold their separators. */
static void add_layer(struct mount_options *options, const char *before, const char *path)
{
    int fd = options->fds[options->count++] = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t used = strlen(options->text);
    snprintf(options->text + used, sizeof options->text - used, "%s/proc/self/fd/%d", before, fd);
}

static bool mount_overlay(const struct overlay *overlay, const char *target)
{
    /* Without `volatile`, unmounting would sync the whole file system that holds the store. */
    struct mount_options options = {.text = "userxattr,index=off"};
    for (size_t i = 0; i < OVERLAY_LOWERS_MAX; i++)
        if (overlay->lowers[i])
            add_layer(&options, options.count == 0 ? ",lowerdir=" : ":", overlay->lowers[i]);
    if (overlay->upper) {
        add_layer(&options, ",volatile,upperdir=", overlay->upper);
        add_layer(&options, ",workdir=", overlay->work);
    }
    bool mounted = mkdir(target, 0700) == 0 &&
                   mount("subtx", target, "overlay", MS_NOSUID | MS_NODEV, options.text) == 0;
    int cause = errno;
    for (size_t i = 0; i < options.count; i++)
        cleanup_close(&options.fds[i]);
    errno = cause;
    return mounted;
}

static bool mount_throwaway(const struct prepared *prepared)
{
    char upper[32];
    char work[32];
    snprintf(upper, sizeof upper, "%s.upper", prepared->name);
    snprintf(work, sizeof work, "%s.work", prepared->name);
    struct overlay overlay = {{prepared->folder}, upper, work};
    struct stat info;
    return stat(prepared->folder, &info) == 0 && mkdir(upper, 0700) == 0 &&
           mkdir(work, 0700) == 0 && chmod(upper, info.st_mode & ALLPERMS) == 0 &&
           mount_overlay(&overlay, prepared->name);
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

/* Without an upper layer it takes two lower ones. The second has the places of added folders. */
static bool mount_read_only(const struct prepared *prepared)
{
    char below[32];
    char path[PATH_MAX];
    snprintf(below, sizeof below, "%s.below", prepared->name);
    mkdir(below, 0700);
    for (size_t i = 0; i < prepared->added.count; i++) {
        snprintf(path, sizeof path, "%s/%s/", below, (const char *)prepared->added.items[i]);
        make_folders(path);
    }
    if (!mount_overlay(&(struct overlay){.lowers = {prepared->folder, below}}, prepared->name))
        return false;
    for (size_t i = 0; i < prepared->added.count; i++) {
        snprintf(path, sizeof path, "%s/%s", prepared->name,
                 (const char *)prepared->added.items[i]);
        mount("subtx", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700");
    }
    return true;
}

static bool write_file(const char *name, const char *text)
{
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

/* As bubblewrap gives up, since the cause may be a file that has just gone away. */
static void require_mount(bool done, const char *target)
{
    if (done)
        return;
    dprintf(SUPERVISOR_STARTED_FD, "no mount on %s: %s\n", target, strerror(errno));
    supervisor_report(SUPERVISOR_EXITED, EXIT_FAILURE);
}

static void prepare(const struct prepared *prepared)
{
    if (prepared->text) {
        supervisor_require(write_file(prepared->name, prepared->text), SUPERVISOR_NO_NAMESPACE);
    } else if (!(prepared->is_writable ? mount_throwaway(prepared) : mount_read_only(prepared))) {
        /* A folder that can have no overlay is still shown, read-only. */
        require_mount(assembly_show(prepared->folder, prepared->name), prepared->folder);
    }
}

static void assemble(const struct list *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = mounts->items[i];
        require_mount(assembly_add(mount), mount->target);
    }
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = mounts->items[i];
        require_mount(!mount->is_sealed || assembly_seal(mount), mount->target);
    }
}

/* The setting is that of the user namespace which this process is in. */
static bool forbid_namespaces(void)
{
    AUTO_CLOSE int fd = open("/proc/sys/user/max_user_namespaces", O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, "0", 1) == 1;
}

static void mount_all(const struct supervisor_orders *orders)
{
    supervisor_require(
        setns(SUPERVISOR_USER_FD, CLONE_NEWUSER) == 0 &&
            setns(SUPERVISOR_MOUNT_FD, CLONE_NEWNS) == 0 && unshare(CLONE_NEWNS) == 0 &&
            chdir(orders->memory) == 0 &&
            mount("subtx", MOUNTS_RUN, "tmpfs", MS_NOSUID, "mode=0700,size=50%") == 0 &&
            chdir(MOUNTS_RUN) == 0 && mknod(MOUNTS_EMPTY_FILE, S_IFREG | 0400, 0) == 0,
        SUPERVISOR_NO_NAMESPACE);
    supervisor_require(!orders->call->forbid_namespaces || forbid_namespaces(),
                       SUPERVISOR_NO_NAMESPACE);
    supervisor_require(assembly_show("/", ASSEMBLY_ROOT), SUPERVISOR_NO_OVERLAY);
    struct stat root;
    supervisor_require(stat(orders->root, &root) == 0 &&
                           root.st_dev == orders->root_identity.st_dev &&
                           root.st_ino == orders->root_identity.st_ino,
                       SUPERVISOR_ROOT_MOVED);
    supervisor_require(mount_overlay(&orders->project, MOUNTS_PROJECT), SUPERVISOR_NO_OVERLAY);
    supervisor_require(!orders->call->start ||
                           open(orders->call->start, O_PATH | O_DIRECTORY | O_CLOEXEC) >= 0,
                       SUPERVISOR_NO_FOLDER);
    for (size_t i = 0; i < orders->call->prepared.count; i++)
        prepare(orders->call->prepared.items[i]);
    assemble(&orders->call->mounts);
}

static _Noreturn void become_bubblewrap(const struct supervisor_orders *orders,
                                        const struct renamer *renamer)
{
    /* The stop pipe tells whether subtx and the supervisor were both killed before this took
     * effect. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (poll(&(struct pollfd){SUPERVISOR_STOP_FD, POLLIN, 0}, 1, 0) != 0)
        _exit(EXIT_FAILURE);
    supervisor_require(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0,
                       SUPERVISOR_NO_PROC);
    renamer_attach(renamer);

    for (int fd = 0; fd <= SUPERVISOR_ERROR_FD; fd++)
        fcntl(fd, F_SETFD, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    char *const *words = (char *const *)orders->call->words.items;
    execve(words[0], words, (char *const *)orders->call->environment.items);
    supervisor_report(SUPERVISOR_NO_BUBBLEWRAP, errno);
}

/* False if the time ran out. */
static bool wait_for_end(int ended_fd, int64_t deadline_ms)
{
    struct pollfd watched[] = {{ended_fd, POLLIN, 0}, {SUPERVISOR_STOP_FD, POLLIN, 0}};
    for (int left_ms; (left_ms = clock_left_ms(deadline_ms)) > 0;)
        if (poll(watched, COUNT_OF(watched), left_ms) > 0)
            return true;
    return false;
}

_Noreturn void supervisor_main(const struct supervisor_orders *orders)
{
    setsid();
    mount_all(orders);
    int ended_fd = supervisor_watch_children();
    supervisor_require(!orders->has_proxy || network_enter(SUPERVISOR_DOOR_FD),
                       SUPERVISOR_NO_NAMESPACE);
    /* While it holds these two, neither subtx nor a recovery reads the upper layer. */
    const int held_fds[] = {SUPERVISOR_REPORT_FD, SUPERVISOR_LAYERS_FD};
    struct renamer renamer;
    supervisor_require(renamer_start(&renamer, MOUNTS_PROJECT, held_fds), SUPERVISOR_NO_BUBBLEWRAP);
    supervisor_require(chdir("/") == 0 && unshare(CLONE_NEWPID) == 0, SUPERVISOR_NO_NAMESPACE);
    pid_t bubblewrap = ended_fd < 0 ? -1 : fork();
    supervisor_require(bubblewrap >= 0, SUPERVISOR_NO_BUBBLEWRAP);
    if (bubblewrap == 0)
        become_bubblewrap(orders, &renamer);
    for (int fd = 0; fd <= SUPERVISOR_ERROR_FD; fd++)
        close(fd);

    bool in_time = wait_for_end(ended_fd, orders->deadline_ms);
    kill(bubblewrap, SIGKILL);
    int status = process_wait(bubblewrap);
    if (!renamer_finish(&renamer))
        supervisor_report(SUPERVISOR_RENAME_CUT_SHORT, 0);
    supervisor_report(in_time ? SUPERVISOR_EXITED : SUPERVISOR_TIMED_OUT, status);
}
