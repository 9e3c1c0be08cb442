#include "engine/confine/policy/home.h"

#include "journal/base/path.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_PERSON_UID = 1000,
    PASSWD_ENTRY_BYTES = 4096,
};

/*
 * A folder that holds a mixture, and what in it is what. It is where the variable says, and at its
 * default in each home folder. Outer ones come first.
 */
static const struct place {
    const char *variable;
    const char *in_home;
    bool takes_writes;  /* programs keep locks and logs in the folder itself */
    bool is_impersonal; /* so that it is closed only for being in a home folder */
    const char *toolchains;
    const char *caches;
    const char *credentials; /* masked even where all else can be read */
} places[] = {
    {NULL, "",
     .toolchains = ".rustup .pyenv .nvm .volta .fnm .nodenv .rbenv .rvm .asdf .sdkman .jenv .goenv "
                   ".ghcup .opam .elan .jdks sdk .bun/bin .deno/bin .rye .pixi/envs .nix-profile "
                   ".local/lib .local/pipx/venvs .local/pipx/shared .gem/ruby .conda/envs "
                   ".terminfo",
     .caches =
         ".ccache .m2/repository .m2/wrapper .ivy2/cache .nuget/packages .node-gyp "
         ".pnpm-store .yarn/berry/cache .bun/install/cache .bundle/cache .cabal/packages "
         ".cabal/store .stack/programs .stack/snapshots .stack/pantry .conan2/p .hex/packages "
         ".pub-cache/hosted .conda/pkgs .cmake/packages",
     .credentials =
         ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .yarnrc.yml .pypirc "
         ".gem/credentials .m2/settings.xml .password-store .vault-token "
         ".terraform.d/credentials.tfrc.json .pgpass .my.cnf .s3cfg .claude .claude.json .codex "
         ".gemini .env .bash_history .zsh_history .mozilla .pki .Xauthority"},
    {"XDG_CONFIG_HOME", ".config", .toolchains = "nvm",
     .credentials = "subtx gh hub glab-cli gcloud git/credentials github-copilot anthropic openai "
                    "op rclone containers/auth.json google-chrome chromium"},
    {"XDG_DATA_HOME", ".local/share",
     .toolchains =
         "mise/installs uv/python uv/tools pipx/venvs pipx/shared fnm virtualenvs gem/ruby",
     .caches = "pnpm/store virtualenv", .credentials = "keyrings opencode/auth.json"},
    {"XDG_STATE_HOME", ".local/state", .credentials = "subtx"},
    {"XDG_CACHE_HOME", ".cache", .takes_writes = true,
     .caches = "pip uv pypoetry pdm pre-commit go-build ccache sccache zig bazel bazelisk node "
               "node-gyp yarn pnpm deno composer coursier ms-playwright Cypress puppeteer vcpkg "
               "huggingface/hub torch",
     .credentials = "huggingface/token"},
    {"CARGO_HOME", ".cargo", .takes_writes = true, .toolchains = "bin env",
     .caches = "registry git", .credentials = "credentials credentials.toml"},
    {"npm_config_cache", ".npm", .takes_writes = true, .caches = "_cacache _npx"},
    {"GRADLE_USER_HOME", ".gradle", .takes_writes = true, .caches = "caches wrapper jdks",
     .credentials = "gradle.properties"},
    {"GOPATH", "go", .is_impersonal = true, .caches = "pkg"},
};

/* Folders that are nothing but a cache. */
static const char cache_variables[] =
    "CARGO_TARGET_DIR GOCACHE GOMODCACHE CCACHE_DIR SCCACHE_DIR "
    "PIP_CACHE_DIR UV_CACHE_DIR YARN_CACHE_FOLDER NPM_CONFIG_CACHE";
/* Made for the command if they are missing from $HOME, besides the places that take writes. */
static const char first_caches[] = "go go/pkg .m2 .m2/repository";

static const char other_homes[] = "/home /root /Users /mnt/c/Users";
static const char system_credentials[] = "shadow shadow- gshadow gshadow- ssh ssl/private";

/* Accounts that are no person's have such folders for a home. */
static const char system_folders[] =
    "/ /bin /dev /dev/* /etc /opt /proc /proc/* /run /sbin /tmp /usr /usr/bin "
    "/usr/local /usr/sbin /usr/share /var /var/tmp";

struct list home_find(struct reach *reach)
{
    char space[PASSWD_ENTRY_BYTES];
    struct passwd entry;
    struct passwd *user = NULL;
    getpwuid_r(geteuid(), &entry, space, sizeof space, &user);
    const char *named = reach_follow(reach, getenv("HOME"));
    const char *listed = reach_follow(reach, user ? user->pw_dir : NULL);
    struct list homes = {0};
    if (named)
        list_add(&homes, reach->arena, named);
    if (listed && !(named && strcmp(named, listed) == 0))
        list_add(&homes, reach->arena, listed);
    return homes;
}

const char *home_stores(struct reach *reach)
{
    const char *named = getenv("SUBTX_HOME");
    const char *state = getenv("XDG_STATE_HOME");
    if (!state || *state != '/')
        state = reach_join(reach, getenv("HOME"), ".local/state");
    return reach_resolve(reach, named && *named ? named : reach_join(reach, state, "subtx"));
}

bool home_is_folder_variable(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i].variable && strcmp(places[i].variable, name) == 0)
            return true;
    return reach_is_among(cache_variables, name);
}

static void add_folder(const struct policy *policy, struct reach *reach, enum reach_kind kind,
                       const char *real)
{
    if (real && !path_within(real, policy->root) && !reach_is_among(system_folders, real))
        reach_add(reach, (struct reach_rule){kind, real, .is_personal = true});
}

static void close_other_homes(const struct policy *policy, struct reach *reach)
{
    for (const char *rest = other_homes, *path; (path = reach_next(reach, &rest, ' '));)
        add_folder(policy, reach, REACH_EMPTY, reach_resolve(reach, path));
    /* Not getpwent(), which may ask a server for every user of a company. */
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return;
    char space[PASSWD_ENTRY_BYTES];
    struct passwd entry;
    for (struct passwd *user; fgetpwent_r(file, &entry, space, sizeof space, &user) == 0;)
        if (user->pw_uid >= FIRST_PERSON_UID && !reach_is_blank(reach_at(reach, user->pw_dir)))
            add_folder(policy, reach, REACH_EMPTY, reach_resolve(reach, user->pw_dir));
    fclose(file);
}

static bool holds_any(const char *folder, const struct list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_within(paths->items[i], folder))
            return true;
    return false;
}

/* Each folder that is the place. A variable that names a home folder makes it no other place. */
static struct list find_place(const struct place *place, const struct list *homes,
                              struct reach *reach)
{
    struct list found = {0};
    for (size_t i = 0; i <= homes->count; i++) {
        const char *path = i < homes->count  ? reach_join(reach, homes->items[i], place->in_home)
                           : place->variable ? getenv(place->variable)
                                             : NULL;
        const char *real = reach_follow(reach, path);
        if (real)
            list_add(&found, reach->arena, real);
    }
    list_sort_unique(&found);
    return found;
}

static void add_cache(const struct policy *policy, const struct list *homes, struct reach *reach,
                      const char *path)
{
    const char *real = reach_follow(reach, path);
    if (real && !holds_any(real, homes) && !path_within(real, policy->root) &&
        !reach_is_among(system_folders, real))
        reach_add(reach, (struct reach_rule){REACH_THROWAWAY, .path = real});
}

/* A program that runs for the first time must be able to make its cache. */
static void add_missing(const struct policy *policy, struct reach *reach, const char *path)
{
    const char *parent = path ? arena_bytes(reach->arena, path_parent(bytes_of(path))) : NULL;
    struct stat info;
    if (parent && lstat(path, &info) != 0)
        add_folder(policy, reach, REACH_PRIVATE,
                   reach_join(reach, reach_resolve(reach, parent), path_name(path)));
}

static void add_place(const struct policy *policy, const struct list *homes, struct reach *reach,
                      const struct place *place, const char *folder)
{
    if (!place->is_impersonal && !holds_any(folder, homes) &&
        (policy->can_leak || place->takes_writes))
        add_folder(policy, reach,
                   !place->takes_writes ? REACH_EMPTY
                   : policy->can_leak   ? REACH_PRIVATE
                                        : REACH_THROWAWAY,
                   folder);
    /* Read-only even in a folder that takes writes: what is installed there should not vanish. */
    for (const char *rest = place->toolchains, *name; (name = reach_next(reach, &rest, ' '));) {
        const char *real = reach_follow(reach, reach_join(reach, folder, name));
        const struct reach_rule *around = reach_at(reach, real);
        if (reach_is_personal(reach, real) || (around && around->kind == REACH_THROWAWAY))
            reach_add(reach, (struct reach_rule){REACH_READ, .path = real});
    }
    for (const char *rest = place->caches, *name; (name = reach_next(reach, &rest, ' '));)
        add_cache(policy, homes, reach, reach_join(reach, folder, name));
}

void home_add(const struct policy *policy, const struct list *homes, struct reach *reach)
{
    if (policy->can_leak)
        close_other_homes(policy, reach);
    const char *runtime = reach_resolve(reach, getenv("XDG_RUNTIME_DIR"));
    if (runtime && policy->can_leak && !reach_at(reach, runtime))
        add_folder(policy, reach, REACH_EMPTY, runtime);
    for (size_t i = 0; i < homes->count; i++)
        if (policy->can_leak || i == 0)
            add_folder(policy, reach, policy->can_leak ? REACH_EMPTY : REACH_READ, homes->items[i]);

    const char *home = getenv("HOME");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct list folders = find_place(&places[i], homes, reach);
        for (size_t j = 0; j < folders.count; j++)
            add_place(policy, homes, reach, &places[i], folders.items[j]);
        const char *named = places[i].takes_writes ? getenv(places[i].variable) : NULL;
        if (places[i].takes_writes)
            add_missing(policy, reach, named ? named : reach_join(reach, home, places[i].in_home));
    }
    for (const char *rest = first_caches, *name; (name = reach_next(reach, &rest, ' '));)
        add_missing(policy, reach, reach_join(reach, home, name));
    for (const char *rest = cache_variables, *name; (name = reach_next(reach, &rest, ' '));) {
        add_cache(policy, homes, reach, getenv(name));
        add_missing(policy, reach, getenv(name));
    }
}

static bool is_let_through(const struct policy *policy, struct reach *reach, const char *real)
{
    const struct list *lists[] = {&policy->expose, &policy->share};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++) {
            const char *named = reach_resolve(reach, lists[i]->items[j]);
            if (named && strcmp(named, real) == 0)
                return true;
        }
    return false;
}

/* The path without links if it was masked, or NULL. */
static const char *mask(const struct policy *policy, const struct list *homes, struct reach *reach,
                        const char *path)
{
    const char *real = path && access(path, R_OK) == 0 ? reach_resolve(reach, path) : NULL;
    if (!real || path_within(policy->root, real) || holds_any(real, homes) ||
        reach_is_among(system_folders, real) || is_let_through(policy, reach, real))
        return NULL;
    if (!reach_is_blank(reach_at(reach, real)))
        reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = real});
    return real;
}

static void mask_names(const struct policy *policy, const struct list *homes, struct reach *reach,
                       const char *folder, const char *names)
{
    for (const char *name; (name = reach_next(reach, &names, ' '));) {
        const char *real = mask(policy, homes, reach, reach_join(reach, folder, name));
        /* As when ~/.ssh/id_ed25519 is a link into ~/dotfiles. */
        for (const struct reach_entry *entry = reach_list(reach, real); entry->path; entry++) {
            const char *link = S_ISLNK(entry->type) ? entry->path : NULL;
            struct stat info;
            if (link && stat(link, &info) == 0 && S_ISREG(info.st_mode) &&
                !(info.st_mode & S_IXOTH))
                mask(policy, homes, reach, link);
        }
    }
}

void home_mask_credentials(const struct policy *policy, const struct list *homes,
                           struct reach *reach)
{
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct list folders = find_place(&places[i], homes, reach);
        for (size_t j = 0; j < folders.count; j++)
            mask_names(policy, homes, reach, folders.items[j], places[i].credentials);
    }
    if (geteuid() == 0)
        mask_names(policy, homes, reach, "/etc", system_credentials);
}
