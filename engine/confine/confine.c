#include "engine/confine/confine.h"

#include "engine/confine/git/git_history.h"
#include "engine/confine/git/git_private.h"
#include "engine/confine/landlock/fence_plan.h"
#include "engine/confine/launch.h"
#include "engine/confine/policy/policy.h"
#include "engine/confine/process/system.h"
#include "engine/confine/proxy.h"
#include "engine/workspace/common/layer.h"
#include "journal/interface/project.h"
#include "journal/interface/secrets.h"
#include "journal/os/clock.h"
#include "journal/os/file.h"

#include <errno.h>
#include <string.h>

/* Every system has this folder, no project is in it, and only the namespace sees it covered. */
#define PROBE_MEMORY "/dev/pts"

enum {
    PROBE_TIMEOUT_MS = 60 * 1000,
};

struct confinement {
    const struct subtx_transaction *transaction;
    struct arena arena;
    struct namespace namespace;
    struct git_history history;
    struct git_private git;
    bool has_survivors; /* perhaps, of the latest command or of one that prepared for it */
};

const char *confine_name(enum view_kind kind)
{
    return kind == VIEW_MIRROR ? "mirror" : "overlay";
}

enum sandbox_wish confine_wish(const char *name)
{
    if (!name || strcmp(name, "auto") == 0)
        return SANDBOX_AUTO;
    return strcmp(name, confine_name(VIEW_MIRROR)) == 0 ? SANDBOX_MIRROR : SANDBOX_OVERLAY;
}

/* Runs an empty command. */
static enum subtx_status probe_overlay(const char *root, struct subtx_error *err)
{
    AUTO_CLOSE int root_fd = os_open_path(root);
    if (root_fd < 0)
        return error_io(err, root_fd, "open", root);
    AUTO(namespace_close) struct namespace namespace = NAMESPACE_CLOSED;
    TRY(namespace_open(&namespace, PROBE_MEMORY, err));
    int rc = os_make_directory(namespace.memory_fd, "upper", 0700);
    if (rc < 0)
        return error_io(err, rc, "prepare", "the sandbox");

    void *words[] = {"/bin/sh", "-c", ":"};
    struct confined_command command = {
        .policy = {.root = root},
        .view = {root_fd,
                 {{root}, PROBE_MEMORY "/upper", PROBE_MEMORY "/work"},
                 .layers = {namespace.memory_fd, PROBE_MEMORY}},
        .folder = root,
        .arguments = {words, COUNT_OF(words), COUNT_OF(words)},
        .deadline_ms = clock_monotonic_ms() + PROBE_TIMEOUT_MS,
    };
    AUTO(command_result_release) struct command_result result = {0};
    enum subtx_status status = launch_run(&namespace, &command, &result, err);
    return status == SUBTX_TIMEOUT ? system_refused(NEED_BUBBLEWRAP, "it hung", err) : status;
}

bool confine_falls_back(enum sandbox_wish wish, enum subtx_status status, struct subtx_error *err)
{
    struct subtx_error mirror;
    if (wish != SANDBOX_AUTO || status != SUBTX_UNSUPPORTED || strcmp(err->code, "no_sandbox") != 0)
        return false;
    if (fence_probe("Nor can they run in a mirror", &mirror) == SUBTX_OK)
        return true;
    struct subtx_error overlay = *err;
    (void)error_set(err, status, "no_sandbox", "%.1400s. %.500s", overlay.message, mirror.message);
    return false;
}

enum subtx_status confine_probe(const char *root, enum sandbox_wish wish,
                                struct confine_choice *choice, struct subtx_error *err)
{
    *choice = (struct confine_choice){.kind = VIEW_MIRROR};
    if (wish == SANDBOX_MIRROR)
        return fence_probe("commands cannot run in a mirror", err);
    enum subtx_status status = probe_overlay(root, err);
    if (!confine_falls_back(wish, status, err)) {
        choice->kind = VIEW_OVERLAY;
        return status;
    }
    choice->no_overlay = *err;
    return SUBTX_OK;
}

enum subtx_status confine_check(const struct policy *policy, struct subtx_error *err)
{
    TRY(policy_check(policy, err));
    /* Then the first command tries the overlay, and a trial here would only start it twice. */
    if (policy->sandbox == SANDBOX_AUTO && fence_probe("", &(struct subtx_error){0}) == SUBTX_OK)
        return SUBTX_OK;
    struct confine_choice choice;
    return confine_probe(policy->root, policy->sandbox, &choice, err);
}

static enum subtx_status open_namespace(struct confinement *made,
                                        struct subtx_transaction *transaction,
                                        struct subtx_error *err)
{
    AUTO_CLOSE int work_fd = transaction_open_work(transaction);
    int rc = work_fd < 0 ? work_fd : layer_renew(work_fd, "stage");
    const char *work = rc < 0 ? NULL : file_path_of(&made->arena, work_fd);
    const char *memory = work ? arena_format(&made->arena, "%s/stage", work) : NULL;
    if (!memory)
        return error_io(err, rc < 0 ? rc : -ENOMEM, "prepare", "the sandbox");
    return namespace_open(&made->namespace, memory, err);
}

enum subtx_status confine_open(struct subtx_transaction *transaction, enum view_kind kind,
                               struct confinement **confinement, struct subtx_error *err)
{
    AUTO(confine_close_pointer) struct confinement *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct confinement){transaction, .namespace = NAMESPACE_CLOSED};
    if (kind == VIEW_OVERLAY)
        TRY(open_namespace(made, transaction, err));
    *confinement = take_pointer(&made);
    return SUBTX_OK;
}

void confine_close(struct confinement *confinement)
{
    if (!confinement)
        return;
    git_history_release(&confinement->history);
    git_private_release(&confinement->git);
    namespace_close(&confinement->namespace);
    arena_release(&confinement->arena);
    free(confinement);
}

struct folder_handle confine_memory(const struct confinement *confinement)
{
    return (struct folder_handle){confinement->namespace.memory_fd, confinement->namespace.memory};
}

struct attending {
    struct git_private *git;
    const struct confined_command *command;
};

static void attend(void *context)
{
    const struct attending *attending = context;
    git_private_serve(attending->git);
    if (attending->command->meanwhile)
        attending->command->meanwhile(attending->command->context);
}

static enum subtx_status launch(struct confinement *confinement,
                                const struct confined_command *command,
                                struct command_result *result, struct subtx_error *err)
{
    enum subtx_status status = launch_run(&confinement->namespace, command, result, err);
    confinement->has_survivors |= !result->all_ended;
    result->all_ended = !confinement->has_survivors;
    return status;
}

/*
 * What the last command wrote has other inodes and times now that it is in the draft. Until git has
 * looked at those files again, `git apply --index` would say that they do not match the index.
 */
static enum subtx_status refresh_index(struct confinement *confinement,
                                       struct confined_command command, struct subtx_error *err)
{
    void *words[] = {"git", "update-index", "-q", "--unmerged", "--refresh"};
    command.arguments = (struct list){words, COUNT_OF(words), COUNT_OF(words)};
    command.folder = command.policy.root;
    command.streams = (struct streams){0};
    command.policy.hosts = (struct list){0};
    AUTO(command_result_release) struct command_result result = {0};
    return launch(confinement, &command, &result, err);
}

static enum subtx_status run_with_git(void *context, struct confined_command *command,
                                      struct command_result *result, struct subtx_error *err)
{
    struct confinement *confinement = context;
    struct git_private *git = &confinement->git;
    /* Folders are made and removed far quicker in memory, which only an overlay has. */
    struct folder_handle parent =
        command->view.kind == VIEW_OVERLAY ? confine_memory(confinement) : command->view.layers;
    enum subtx_status status =
        git_private_prepare(git, confinement->transaction, parent, command, err);
    struct confined_command attended = *command;
    attended.meanwhile = attend;
    attended.context = &(struct attending){git, command};
    if (status == SUBTX_OK && git->has_staged && !command->is_trial) {
        status = refresh_index(confinement, attended, err);
        git_private_look_again(git);
    }
    if (status == SUBTX_OK)
        status = launch(confinement, &attended, result, err);
    struct subtx_error later;
    enum subtx_status finished =
        git_private_finish(git, command, status == SUBTX_OK ? err : &later);
    return status == SUBTX_OK ? finished : status;
}

void confine_take_back(struct confinement *confinement)
{
    git_private_take_back(&confinement->git);
}

enum subtx_status confine_run(struct confinement *confinement, struct confined_command command,
                              struct command_result *result, struct subtx_error *err)
{
    const struct subtx_transaction *transaction = confinement->transaction;
    const struct subtx_journal *journal = transaction_journal(transaction);
    AUTO(arena_release) struct arena arena = {0};
    command.policy.root = subtx_journal_root(journal);
    command.policy.store = file_path_of(&arena, journal_store_fd(journal));
    confinement->has_survivors = false;
    command.policy.absent = command.view.absent;
    command.policy.repositories = guard_inner_repositories(transaction_guard(transaction));
    command.policy.secrets = guard_last_found(transaction_guard(transaction));
    if (!command.policy.store)
        return error_memory(err);
    TRY(git_history_prepare(&confinement->history, transaction,
                            (struct git_history_runner){run_with_git, confinement}, &command, err));
    AUTO(proxy_stop) struct proxy proxy = PROXY_STOPPED;
    TRY(proxy_start(&proxy, &command.policy.hosts, err));
    command.door_fd = proxy.door_fd;
    enum subtx_status status = run_with_git(confinement, &command, result, err);
    proxy_take_notes(&proxy, &result->hints);
    return status;
}
