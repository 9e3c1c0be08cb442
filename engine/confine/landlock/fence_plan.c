#include "engine/confine/landlock/fence_plan.h"

#include "engine/confine/landlock/landlock.h"
#include "engine/confine/landlock/stand_in.h"
#include "engine/confine/overlay/supervisor.h"
#include "engine/confine/policy/editable.h"
#include "engine/confine/policy/home.h"
#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"
#include "journal/os/process.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#define REFUSED(err, lead, format, ...) \
    error_set(err, SUBTX_UNSUPPORTED, "no_sandbox", "%s, because " format, lead, __VA_ARGS__)

enum {
    TMPDIR_BYTES_MAX = 64,
};

/* Only a new process can tell, since a filter is for good. It stays until its input ends. */
static _Noreturn void try_listener(const struct trap_filter *filter)
{
    int listener = -1;
    int rc = trap_install(filter, &listener);
    char byte = 0;
    _exit(read(STDIN_FILENO, &byte, 1) < 0 ? errno : -rc);
}

static enum subtx_status probe_supervising(const char *lead, struct subtx_error *err)
{
    struct trap_filter filter;
    int ends[2];
    int rc = trap_compile(&(struct trap_rule){"fchmod", .action = TRAP_NOTIFY}, 1, 0, &filter);
    if (rc < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_io(err, rc < 0 ? rc : -errno, "prepare", "the sandbox");
    pid_t helper = process_fork(ends, 1);
    if (helper == 0)
        try_listener(&filter);
    struct iovec place = {&rc, sizeof rc};
    int unread = helper > 0 && process_vm_readv(helper, &place, 1, &place, 1, 0) < 0 ? errno : 0;
    close(ends[0]);
    close(ends[1]);
    if (helper < 0)
        return error_io(err, helper, "prepare", "the sandbox");
    int refused = process_wait(helper);
    if (refused)
        return REFUSED(err, lead,
                       "the kernel refuses a seccomp listener (%s): run subtx outside any other "
                       "sandbox that has one",
                       strerror(refused));
    if (unread)
        return REFUSED(err, lead,
                       "subtx may not read its own children's memory (%s): as root, run `sysctl -w "
                       "kernel.yama.ptrace_scope=1`, or let the container call process_vm_readv",
                       strerror(unread));
    return SUBTX_OK;
}

enum subtx_status fence_probe(const char *lead, struct subtx_error *err)
{
    int abi = landlock_abi();
    if (abi < 0)
        return REFUSED(err, lead,
                       "the kernel has no Landlock (%s): use Linux 6.7 or later, with `landlock` "
                       "in its `lsm=` list",
                       strerror(-abi));
    if (abi < LANDLOCK_ABI_NEEDED)
        return REFUSED(err, lead,
                       "the kernel's Landlock is too old (ABI %d): use Linux 6.7 or later", abi);
    return probe_supervising(lead, err);
}

static void add_rule(struct reach *reach, enum reach_kind kind, const char *path)
{
    reach_add(reach, (struct reach_rule){kind, .path = path});
}

/* What mounts would have seen to. */
static void add_rules(const struct confined_command *command, struct reach *reach)
{
    const char *root = command->policy.root;
    add_rule(reach, REACH_EMPTY, "/proc");
    add_rule(reach, REACH_EMPTY, "/dev");
    for (size_t i = 0; i < command->view.lent.count; i++)
        add_rule(reach, REACH_READ, reach_join(reach, root, command->view.lent.items[i]));
    for (size_t i = 0; i < command->view.absent.count; i++) {
        const char *path = reach_join(reach, root, command->view.absent.items[i]);
        if (!fence_closes(reach_at(reach, path)))
            add_rule(reach, REACH_EMPTY, path);
    }
}

/* `path` itself, unless it is in the project by that name or by way of links outside. */
static const char *in_mirror(const struct fence *fence, const char *path)
{
    struct arena *arena = fence->reach->arena;
    if (!path || *path != '/')
        return path;
    if (path_within(path, fence->root))
        return arena_format(arena, "%s%s", fence->mirror, path + strlen(fence->root));
    const char *real = reach_resolve(fence->reach, path);
    return real && path_within(real, fence->root) ? in_mirror(fence, real) : path;
}

/* As in PATH, --file=PATH and -IPATH. */
static const char *argument_for(const struct fence *fence, const char *word)
{
    size_t lead = *word != '-' ? 0 : word[1] && word[2] == '/' ? 2 : strcspn(word, "=");
    lead += word[lead] == '=';
    const char *path = in_mirror(fence, word + lead);
    return path ? arena_format(fence->reach->arena, "%.*s%s", (int)lead, word, path) : NULL;
}

static const char *paths_for(const struct fence *fence, const char *value)
{
    AUTO(buffer_release) struct buffer paths = {0};
    for (const char *at = value, *end; *at; at = end + (*end == ':')) {
        end = strchrnul(at, ':');
        const char *path = in_mirror(
            fence, arena_bytes(fence->reach->arena, (struct bytes){at, (size_t)(end - at)}));
        buffer_printf(&paths, "%s%.1s", path ? path : "", end);
    }
    return arena_buffer(fence->reach->arena, &paths);
}

struct planner {
    struct fence *fence;
    int private_fd;
    const char *home; /* the real one, or NULL */
    int rc;
};

static const char *make_private(struct planner *planner, const char *name, const char *real)
{
    int rc = real && name ? stand_in_make(planner->fence, real, planner->private_fd, name) : 0;
    if (rc == 0 && name)
        rc = os_make_directory(planner->private_fd, name, 0700);
    if (rc < 0 && rc != -EEXIST)
        planner->rc = rc;
    return reach_join(planner->fence->reach, planner->fence->private_folder, name);
}

/* For a variable such as CARGO_HOME. */
static const char *folder_for(struct planner *planner, const char *name, const char *value)
{
    const struct fence *fence = planner->fence;
    const char *real = reach_resolve(fence->reach, value);
    real = real ? real : value;
    if (*real != '/' || path_within(real, fence->root))
        return in_mirror(fence, value);
    if (planner->home && planner->home[1] && path_within(real, planner->home))
        return arena_format(fence->reach->arena, "%s/" FENCE_HOME "%s", fence->private_folder,
                            real + strlen(planner->home));
    return make_private(planner, name, real);
}

static void set(struct fence *fence, const char *name, const char *value)
{
    struct arena *arena = fence->reach->arena;
    list_add(&fence->environment, arena, value ? arena_format(arena, "%s=%s", name, value) : NULL);
}

/* Programs add some 40 bytes to TMPDIR for a socket, whose path can have only 107. */
static const char *shorten(struct fence *fence, const char *path)
{
    uint64_t number = 0;
    if (!path || strlen(path) <= TMPDIR_BYTES_MAX || getentropy(&number, sizeof number) != 0)
        return path;
    const char *link =
        arena_format(fence->reach->arena, FENCE_SHORTCUTS "/subtx-%016" PRIx64, number);
    if (!link || symlink(path, link) != 0)
        return path;
    fence->shortcut = link;
    return link;
}

static void add_variables(struct planner *planner)
{
    struct fence *fence = planner->fence;
    struct reach *reach = fence->reach;
    set(fence, "HOME", make_private(planner, FENCE_HOME, planner->home));
    set(fence, "TMPDIR", shorten(fence, make_private(planner, FENCE_TEMPORARY, NULL)));
    set(fence, "PWD", fence->start);
    for (size_t i = 0; i < reach->variables.count; i++) {
        const char *entry = reach->variables.items[i];
        const char *value = strchr(entry, '=') + 1;
        const char *name =
            arena_bytes(reach->arena, (struct bytes){entry, (size_t)(value - 1 - entry)});
        if (name && !reach_is_among("HOME TMPDIR PWD", name))
            set(fence, name,
                home_is_folder_variable(name) ? folder_for(planner, name, value)
                                              : paths_for(fence, value));
    }
}

static void add_editable_installs(const struct project_view *view, const char *root,
                                  struct reach *reach)
{
    AUTO(buffer_release) struct buffer folders = {0};
    editable_find(reach, getenv("VIRTUAL_ENV"), root, &folders);
    for (size_t i = 0; i < view->lent.count; i++)
        editable_find(reach, reach_join(reach, root, view->lent.items[i]), root, &folders);
    if (folders.size == 0)
        return;
    struct list *variables = &reach->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const char *entry = variables->items[i];
        if (text_starts_with(entry, "PYTHONPATH=")) {
            char *longer = arena_format(reach->arena, "%s%s", entry, buffer_text(&folders));
            variables->items[i] = longer ? longer : variables->items[i];
            return;
        }
    }
    list_add(variables, reach->arena,
             arena_format(reach->arena, "PYTHONPATH=%s", buffer_text(&folders) + 1));
}

static void end_with_null(struct list *list, struct arena *arena)
{
    if (list_add(list, arena, ""))
        list->items[--list->count] = NULL;
}

enum subtx_status fence_plan(const struct confined_command *command, struct reach *reach,
                             int terminal_fd, struct fence *fence, struct subtx_error *err)
{
    const struct folder_handle *layers = &command->view.layers;
    struct arena *arena = reach->arena;
    int rc = layer_renew(layers->fd, FENCE_PRIVATE);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open(layers->fd, FENCE_PRIVATE, O_PATH | O_DIRECTORY, 0);
    *fence = (struct fence){
        reach,
        command->policy.root,
        reach_resolve(reach, command->view.mirror),
        reach_join(reach, reach_resolve(reach, layers->path), FENCE_PRIVATE),
        .terminal_fd = terminal_fd == STDERR_FILENO ? SUPERVISOR_ERROR_FD : terminal_fd,
    };
    if (fd < 0 || !fence->mirror || !fence->private_folder)
        return error_io(err, fd < 0 ? fd : -ENOENT, "prepare", "the sandbox");
    add_rules(command, reach);
    fence->start = in_mirror(fence, command->folder);
    struct planner planner = {fence, fd, reach_resolve(reach, getenv("HOME")), 0};
    make_private(&planner, FENCE_SHARED_MEMORY, NULL);
    add_editable_installs(&command->view, fence->root, reach);
    add_variables(&planner);

    static const char *const starter[] = {"/bin/sh", "-c", "exec \"$@\"", "subtx"};
    list_add_items(&fence->words, arena, starter, COUNT_OF(starter));
    for (size_t i = 0; i < command->arguments.count; i++)
        list_add(&fence->words, arena, argument_for(fence, command->arguments.items[i]));
    end_with_null(&fence->words, arena);
    end_with_null(&fence->environment, arena);
    if (planner.rc < 0)
        return error_io(err, planner.rc, "prepare", "the sandbox");
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

void fence_release(struct fence *fence)
{
    if (fence->shortcut)
        unlink(fence->shortcut);
}

void fence_clear(const struct project_view *view)
{
    int left_for_the_next_command = os_remove_tree(view->layers.fd, FENCE_PRIVATE);
    (void)left_for_the_next_command;
}
