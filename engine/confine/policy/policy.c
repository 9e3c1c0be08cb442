#include "engine/confine/policy/policy.h"

#include "engine/confine/policy/environment.h"
#include "engine/confine/policy/git_folder.h"
#include "engine/confine/policy/home.h"
#include "engine/confine/policy/network.h"
#include "engine/confine/policy/programs.h"
#include "engine/confine/policy/secret_files.h"
#include "engine/confine/policy/settings.h"
#include "journal/base/path.h"

#include <string.h>

static const char *const private_folders[] = {"/tmp", "/var/tmp", "/run", "/var/run"};

/* The folder of all projects' stores, unless it has other uses; then this project's alone. */
static const char *find_stores(const struct policy *policy, struct reach *reach)
{
    const char *store = reach_resolve(reach, policy->store);
    const char *all = store ? arena_bytes(reach->arena, path_parent(bytes_of(store))) : NULL;
    const char *home = reach_resolve(reach, getenv("HOME"));
    bool has_other_uses =
        !all || !*all || path_within(policy->root, all) || (home && path_within(home, all));
    return has_other_uses ? store : all;
}

static bool overlap(const char *a, const char *b)
{
    return b && (path_within(a, b) || path_within(b, a));
}

static enum subtx_status check_shared(const struct policy *policy, struct reach *reach,
                                      const char *path, struct subtx_error *err)
{
    const char *real = reach_resolve(reach, path);
    if (!real)
        return error_path(err, SUBTX_NOT_FOUND, "not_found", path,
                          "--share names %.1500s, which does not exist; create it first", path);
    if (overlap(real, policy->root))
        return error_path(err, SUBTX_INVALID, "usage", path,
                          "--share names %.1500s, which %s the project, where all writes go "
                          "through the journal; share only what is outside, and use --scope inside",
                          path, path_within(real, policy->root) ? "is in" : "holds");
    if (overlap(real, find_stores(policy, reach)) || overlap(real, home_stores(reach)))
        return error_path(err, SUBTX_INVALID, "usage", path,
                          "--share names %.1500s, which holds subtx's stores or is in them; share "
                          "only the file or folder that the command needs",
                          path);
    return SUBTX_OK;
}

enum subtx_status policy_check(const struct policy *policy, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct reach reach = {.arena = &arena};
    const char *store = reach_resolve(&reach, policy->store);
    for (size_t i = 0; i < policy->expose.count; i++) {
        const char *path = policy->expose.items[i];
        const char *real = reach_resolve(&reach, path);
        if (!real)
            return error_path(err, SUBTX_NOT_FOUND, "not_found", path,
                              "--expose names %.1500s, which does not exist; check the path", path);
        if (store && path_within(real, store))
            return error_set(err, SUBTX_DENIED, "protected",
                             "%s is in the store, which no command may see; leave out that "
                             "--expose",
                             real);
    }
    for (size_t i = 0; i < policy->share.count; i++)
        TRY(check_shared(policy, &reach, policy->share.items[i], err));
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

/* Whatever is at `path`, even in a private folder. */
static void add_system_file(struct reach *reach, const char *path)
{
    const char *real = reach_follow(reach, path);
    if (reach_is_blank(reach_at(reach, real)))
        reach_add(reach, (struct reach_rule){REACH_EXPOSED, .path = real});
}

static void add_system(const struct policy *policy, struct reach *reach)
{
    for (size_t i = 0; i < COUNT_OF(private_folders); i++)
        reach_add(reach, (struct reach_rule){REACH_PRIVATE,
                                             .path = reach_resolve(reach, private_folders[i])});
    add_system_file(reach, "/run/current-system"); /* all of NixOS's programs */
    if (policy->net)
        add_system_file(reach, "/etc/resolv.conf");
    /* Where users come from a directory service, this socket alone knows their names. */
    reach_add(reach, (struct reach_rule){REACH_EXPOSED,
                                         .path = reach_resolve(reach, "/var/lib/sss/pipes/nss")});
}

/*
 * Whether naming the folder `named` lifts a rule inside it. Naming /tmp, or another folder that
 * happens to hold a home folder or the project, frees nothing in those.
 */
static bool lifts(const char *named, const struct reach_rule *rule, const struct list *guarded)
{
    for (size_t i = 0; i < guarded->count; i++) {
        const char *folder = guarded->items[i];
        if (path_within(rule->path, folder) && !path_within(named, folder))
            return false;
    }
    return path_within(rule->path, named);
}

static void let_through(const struct policy *policy, struct reach *reach, const char *path,
                        enum reach_kind kind, const struct list *guarded)
{
    reach_follow(reach, path);
    const char *real = reach_resolve(reach, path);
    if (!real)
        return;
    bool is_cache = false;
    size_t kept = 0;
    for (size_t i = 0; i < reach->rules.count; i++) {
        struct reach_rule *rule = reach->rules.items[i];
        bool is_lifted = lifts(real, rule, guarded) && rule->kind != REACH_PROJECT &&
                         rule->kind != REACH_PROJECT_READ && rule->kind != REACH_LINK;
        bool is_writable =
            rule->kind == REACH_THROWAWAY || (rule->kind == REACH_PRIVATE && rule->is_personal);
        /* A cache that is exposed still takes writes, or the build would break. */
        if (is_lifted && is_writable && kind == REACH_EXPOSED) {
            rule->kind = rule->is_missing ? REACH_PRIVATE : REACH_THROWAWAY;
            is_cache |= strcmp(rule->path, real) == 0;
        } else if (is_lifted) {
            continue;
        }
        reach->rules.items[kept++] = rule;
    }
    reach->rules.count = kept;
    if (!is_cache && !path_within(real, policy->root) && strcmp(real, "/") != 0)
        reach_add(reach, (struct reach_rule){kind, .path = real});
}

/* A rule there would bring the path back. */
static void drop_absent(const struct policy *policy, struct reach *reach)
{
    size_t kept = 0;
    for (size_t i = 0; i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        bool is_inside =
            path_within(rule->path, policy->root) && strcmp(rule->path, policy->root) != 0;
        bool is_absent = is_inside && rule->is_missing;
        for (size_t j = 0; is_inside && j < policy->absent.count; j++)
            is_absent |=
                path_within(rule->path + strlen(policy->root) + 1, policy->absent.items[j]);
        if (!is_absent)
            reach->rules.items[kept++] = reach->rules.items[i];
    }
    reach->rules.count = kept;
}

static void add_personal(const struct policy *policy, struct reach *reach)
{
    struct list homes = home_find(reach);
    home_add(policy, &homes, reach);
    if (policy->can_leak)
        programs_add(reach);
    settings_add(policy, &homes, reach);
    struct list guarded = git_folder_add(policy, reach);
    home_mask_credentials(policy, &homes, reach);
    if (policy->can_leak)
        secret_files_mask_around(reach, policy->root);

    list_add_all(&guarded, reach->arena, homes);
    list_add(&guarded, reach->arena, policy->root);
    for (size_t i = 0; i < policy->expose.count; i++)
        let_through(policy, reach, policy->expose.items[i], REACH_EXPOSED, &guarded);
    for (size_t i = 0; i < policy->share.count; i++)
        let_through(policy, reach, policy->share.items[i], REACH_SHARED, &guarded);
    reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = find_stores(policy, reach)});
    drop_absent(policy, reach);
    git_folder_let_find(policy, reach);
    git_folder_add_private(policy, reach);
}

enum subtx_status policy_apply(const struct policy *policy, struct reach *reach,
                               struct subtx_error *err)
{
    TRY(policy_check(policy, err));
    reach->net = policy->net;
    reach->sockets = policy->net || !policy->store;
    reach->has_proxy = policy->hosts.count > 0;
    environment_build(policy, reach);
    if (reach->has_proxy)
        network_add_variables(policy, reach);
    add_system(policy, reach);
    reach_add(reach, (struct reach_rule){REACH_PROJECT, .path = policy->root});
    if (policy->store)
        add_personal(policy, reach);
    reach_settle(reach);
    return reach->arena->failed ? error_memory(err) : SUBTX_OK;
}
