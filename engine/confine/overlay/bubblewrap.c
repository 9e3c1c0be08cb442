#include "engine/confine/overlay/bubblewrap.h"

#include "engine/confine/overlay/assembly.h"
#include "engine/confine/process/system.h"
#include "journal/base/path.h"

#include <string.h>
#include <unistd.h>

/* Tells that the command is confined, and takes the command's standard error. */
#define STARTED "printf '\\0' >&2; exec 2>&3 3>&-; "

struct planner {
    const struct confined_command *command;
    struct reach *reach;
    struct arena *arena;
    struct bubblewrap_call *call;
};

static void say(struct planner *planner, const char *const *words)
{
    for (; *words; words++)
        list_add(&planner->call->words, planner->arena, *words);
}

#define SAY(planner, ...) say(planner, (const char *const[]){__VA_ARGS__, NULL})

/* Bubblewrap makes /proc, and so also what is mounted in it. */
static bool is_left_to_bubblewrap(const struct mount *mount)
{
    return path_within(mount->target, "/proc");
}

static void add_mount(struct planner *planner, struct mount mount)
{
    if (mount.prepared)
        list_add(&planner->call->prepared, planner->arena, mount.prepared);
    if (is_left_to_bubblewrap(&mount)) {
        SAY(planner, mount.option, mount.source);
        SAY(planner, mount.target);
        return;
    }
    struct mount *copy = arena_alloc(planner->arena, sizeof *copy);
    if (list_add(&planner->call->mounts, planner->arena, copy))
        *copy = mount;
}

/* A caller who stands in a masked folder starts in an empty one of that name. */
static void say_start(struct planner *planner)
{
    const char *root = planner->command->policy.root;
    const char *folder = planner->command->folder;
    if (path_within(folder, root))
        planner->call->start =
            arena_format(planner->arena, MOUNTS_PROJECT "/%s", folder + strlen(root));
    else if (reach_is_blank(reach_at(planner->reach, folder)) || path_within(folder, "/dev"))
        add_mount(planner, (struct mount){"--dir", .target = folder});
}

static void say_mounts(struct planner *planner, const char *run, const struct list *mounts)
{
    /* The tree's own mounts say where devices work. */
    SAY(planner, "--dev-bind", reach_join(planner->reach, run, ASSEMBLY_ROOT), "/");
    for (size_t i = 0; i < mounts->count; i++)
        add_mount(planner, *(const struct mount *)mounts->items[i]);
    say_start(planner);
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = mounts->items[i];
        if (mount->is_sealed && is_left_to_bubblewrap(mount))
            SAY(planner, "--remount-ro", mount->target);
    }
}

/* Bubblewrap itself runs unconfined, so the loader's variables take effect only inside. */
static void say_environment(struct planner *planner)
{
    for (size_t i = 0; i < planner->reach->variables.count; i++) {
        const char *entry = planner->reach->variables.items[i];
        struct bytes name = {entry, strcspn(entry, "=")};
        if (bytes_start_with(name, bytes_of("LD_")) && entry[name.size])
            SAY(planner, "--setenv", arena_bytes(planner->arena, name), entry + name.size + 1);
        else
            list_add(&planner->call->environment, planner->arena, entry);
    }
}

/*
 * The command is in a session of its own, and so cannot reach the caller's terminal. If it has a
 * terminal, a shell stays to lead the session, and makes that the controlling one by opening it.
 * The leader must be inside the sandbox, or job control could not name its process group.
 */
static void say_command(struct planner *planner, int terminal_fd)
{
    const char *starter = STARTED "exec \"$@\"";
    if (terminal_fd >= 0) {
        SAY(planner, "--as-pid-1");
        starter = arena_format(
            planner->arena, STARTED "true </proc/self/fd/%d; trap : INT QUIT; (exec \"$@\"); exit",
            terminal_fd);
    }
    const struct confined_command *command = planner->command;
    SAY(planner, "--new-session", "--chdir", command->folder, "--", "/bin/sh", "-c", starter,
        "subtx");
    for (size_t i = 0; i < command->arguments.count; i++)
        SAY(planner, command->arguments.items[i]);
}

/*
 * A command inherits the AppArmor profile that lets subtx make user namespaces, and must not gain
 * by it. Bubblewrap can forbid them only in a user namespace of its own, where root would lose
 * every other user's files.
 */
static void say_no_namespaces(struct planner *planner)
{
    if (geteuid() == 0)
        planner->call->forbid_namespaces = true;
    else
        SAY(planner, "--unshare-user", "--disable-userns");
}

static void end_with_null(struct list *list, struct arena *arena)
{
    if (list_add(list, arena, ""))
        list->items[--list->count] = NULL;
}

enum subtx_status bubblewrap_plan(const struct confined_command *command, struct reach *reach,
                                  const char *memory, int terminal_fd, struct bubblewrap_call *call,
                                  struct subtx_error *err)
{
    struct arena *arena = reach->arena;
    struct planner planner = {command, reach, arena, call};
    const char *root = command->policy.root;
    const char *program = NULL;
    TRY(system_find_bubblewrap(root, arena, &program, err));
    struct list points = {0};
    system_mount_points(arena, &points);
    const char *inside = system_mount_under(&points, root);
    if (inside)
        return error_set(err, SUBTX_UNSUPPORTED, "no_sandbox",
                         "commands cannot run, because the project holds the mount point %s, and "
                         "the kernel allows no overlay on such a folder; unmount it, or choose a "
                         "--root beside it",
                         inside);
    const char *run = arena_format(arena, "%s/" MOUNTS_RUN, memory);
    struct list mounts = run ? mounts_plan(reach, &points, run, root) : (struct list){0};
    if (arena->failed)
        return error_memory(err);

    SAY(&planner, program, "--die-with-parent", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
        "--unshare-cgroup-try", "--cap-drop", "ALL",
        reach->net || reach->has_proxy ? NULL : "--unshare-net");
    /* Root may treat anybody's files as it does outside, but mounts and devices are past it. */
    if (geteuid() == 0)
        SAY(&planner, "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER", "--cap-add",
            "CAP_CHOWN");
    if (system_restricts_namespaces())
        say_no_namespaces(&planner);
    say_mounts(&planner, run, &mounts);
    say_environment(&planner);
    say_command(&planner, terminal_fd);
    end_with_null(&call->words, arena);
    end_with_null(&call->environment, arena);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
