#include "engine/confine/policy/environment.h"

#include "engine/confine/policy/programs.h"
#include "engine/secrets/git_config.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
    GIT_SETTINGS_MAX = 1000,
    SHORTEST_TOKEN_BYTES = 12,
    TOKEN_CHANGES = 4,
    SHORTEST_SECRET_BYTES = 8, /* anything shorter turns up in innocent text */
};

/* With those of programs.h, all that a command gets if what it reads can leave the machine. */
static const char build_names[] =
    "PATH HOME USER LOGNAME PWD HOSTNAME LANG LANGUAGE LC_* TZ TZDIR TERM COLORTERM COLUMNS LINES "
    "NO_COLOR FORCE_COLOR CLICOLOR* EDITOR VISUAL PAGER CI XDG_*_HOME XDG_*_DIRS MANPATH "
    "SOURCE_DATE_EPOCH http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY "
    "NO_PROXY AS NM RANLIB STRIP CPP CFLAGS CXXFLAGS CPPFLAGS FFLAGS LDFLAGS LDLIBS MAKEFLAGS "
    "CMAKE_* CTEST_* NINJA_STATUS PKG_CONFIG* CCACHE_DIR SCCACHE_DIR *SAN_OPTIONS OMP_NUM_THREADS "
    "NIX_CC* NIX_BINTOOLS* NIX_CFLAGS_* NIX_LDFLAGS* NIX_LD NIX_LD_LIBRARY_PATH "
    "GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM "
    "GIT_CEILING_DIRECTORIES GIT_PAGER GIT_TERMINAL_PROMPT CARGO_* RUST_* RUSTUP_* RUSTFLAGS "
    "RUSTDOCFLAGS GOPATH GOBIN GOCACHE GOMODCACHE GOFLAGS GOOS GOARCH GOPROXY GOPRIVATE GONOSUMDB "
    "GOSUMDB GOTOOLCHAIN GOWORK CGO_* PYTHON[A-Z]* PYENV_VERSION PIP_* UV_* CONDA_DEFAULT_ENV "
    "NODE_ENV NODE_OPTIONS NVM_BIN NVM_INC npm_config_* NPM_CONFIG_* YARN_CACHE_FOLDER "
    "COREPACK_HOME COREPACK_ENABLE_* COREPACK_NPM_REGISTRY RBENV_VERSION ASDF_*_VERSION "
    "BUNDLE_PATH BUNDLE_GEMFILE GRADLE_USER_HOME GRADLE_OPTS MAVEN_OPTS JAVA_OPTS "
    "JAVA_TOOL_OPTIONS";
/* As in JAVA_OPTS=-Dhttp.proxyPassword=... */
static const char *const secret_options[] = {"*passw*=*", "*token*=*",  "*secret*=*", "*key=*",
                                             "*[._]pw=*", "*[._]pwd=*", "*[._]pass=*"};

/* These are withheld from every command. */
static const char *const secret_names[] = {
    "*KEY",      "*KEYS",        "*KEY_*",       "*TOKEN",    "*TOKENS",    "*TOKEN_*",
    "*SECRET*",  "*PASSW*",      "*PASSPHRASE*", "*_PASS",    "*_PWD",      "*_PAT",
    "*_OTP",     "*CREDENTIAL*", "*AUTH",        "*AUTH_*",   "*AUTHORIZ*", "*COOKIE*",
    "*WEBHOOK*", "*_DSN",        "*_JWT",        "*_SESSION",
};
static const char *const secret_values[] = {
    "sk-*", "gh[opsu]_*", "github_pat_*", "glpat-*", "xox[abp]-*", "*PRIVATE KEY-----*",
};
static const char *const private_names[] = {
    "OPENAI_*", "ANTHROPIC_*",     "SUBTX_*", "DBUS_*",     "DISPLAY",        "WAYLAND_DISPLAY",
    "TMUX*",    "XDG_RUNTIME_DIR", "TMPDIR",  "XAUTHORITY", "GPG_AGENT_INFO", "TMP",
    "TEMP",
};
static const char *const own_keys[] = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "SUBTX_TOKEN"};

static bool matches_any(const char *const *patterns, size_t count, const char *text, int flags)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, flags) == 0)
            return true;
    return false;
}

static bool has_password_in_url(const char *value)
{
    const char *scheme_end = strstr(value, "://");
    return scheme_end && scheme_end[3 + strcspn(scheme_end + 3, "/@ ")] == '@';
}

static bool holds_key(const char *value, const char *key_variable)
{
    const char *key = getenv(key_variable);
    return key && strlen(key) >= SHORTEST_SECRET_BYTES && strstr(value, key);
}

static bool holds_named_key(const struct policy *policy, const char *value)
{
    for (size_t i = 0; i < policy->key_variables.count; i++)
        if (holds_key(value, policy->key_variables.items[i]))
            return true;
    return false;
}

bool environment_is_secret(const char *name, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(own_keys); i++)
        if (holds_key(value, own_keys[i]))
            return true;
    return matches_any(secret_names, COUNT_OF(secret_names), name, FNM_CASEFOLD) ||
           matches_any(secret_values, COUNT_OF(secret_values), value, 0) ||
           has_password_in_url(value);
}

bool environment_is_for_builds(const char *name)
{
    return reach_is_among(build_names, name) || reach_is_among(programs_variables, name);
}

void environment_append_proxy(struct bytes text, struct buffer *out)
{
    const char *end = text.size > 0 ? memrchr(text.data, '@', text.size) : NULL;
    if (!end || memmem(text.data, text.size, "://", 3)) {
        urls_without_credentials(text, out);
        return;
    }
    const char *start = text.data + strcspn(text.data, "=@");
    start = *start == '=' ? start + 1 + strspn(start + 1, " \t\"'") : text.data;
    buffer_append(out, text.data, (size_t)(start - text.data));
    buffer_append(out, end + 1, text.size - (size_t)(end + 1 - text.data));
}

/* Random text changes often between digits, capitals and small letters, and names seldom do. */
static bool looks_random(struct bytes word)
{
    size_t changes = 0;
    size_t run = 0;
    bool has_digit = false;
    for (size_t i = 1; i < word.size; i++) {
        int before = (unsigned char)word.data[i - 1];
        int byte = (unsigned char)word.data[i];
        run = isalnum(byte) ? run + 1 : 0;
        has_digit = run > 0 && (has_digit || isdigit(byte));
        changes += isalnum(before) && isalnum(byte) &&
                   (!isdigit(before) != !isdigit(byte) || (islower(before) && isupper(byte)));
        if (has_digit && run >= SHORTEST_TOKEN_BYTES)
            return true;
    }
    return word.size >= SHORTEST_TOKEN_BYTES && changes >= TOKEN_CHANGES;
}

void environment_append_urls(struct bytes text, const char *name, struct buffer *out)
{
    AUTO(buffer_release) struct buffer clean = {0};
    urls_without_credentials(text, &clean);
    out->failed |= clean.failed;
    int slashes = -1; /* since the scheme of a URL, the third of which begins its path */
    for (const char *at = buffer_text(&clean); *at;) {
        struct bytes word = {at, strcspn(at, "/?&=, \t\r\"'")};
        if (slashes > 2 && looks_random(word))
            buffer_printf(out, "withheld%s%s", *name ? "-" : "", name);
        else
            buffer_append(out, word.data, word.size);
        at += word.size;
        if (word.size > 0 && strncmp(at - 1, "://", 3) == 0)
            slashes = word.size >= 5 && strncmp(at - 5, "file:", 5) == 0 ? -1 : 0;
        if (slashes >= 0)
            slashes = strchr("/?&=", *at) ? slashes + 1 : -1;
        if (*at)
            buffer_append_byte(out, *at++);
    }
}

/* What the command gets for the value, or NULL. */
static const char *value_for(const struct policy *policy, struct arena *arena, const char *name,
                             const char *value)
{
    if (list_has(&policy->env, name))
        return value;
    if (holds_named_key(policy, value) || list_has(&policy->key_variables, name) ||
        matches_any(private_names, COUNT_OF(private_names), name, 0))
        return NULL;
    if (!policy->can_leak)
        return environment_is_secret(name, value) ? NULL : value;
    if (!environment_is_for_builds(name) ||
        matches_any(secret_options, COUNT_OF(secret_options), value, FNM_CASEFOLD))
        return NULL;
    AUTO(buffer_release) struct buffer clean = {0};
    if (strcasestr(name, "_proxy"))
        environment_append_proxy(bytes_of(value), &clean);
    else
        environment_append_urls(bytes_of(value), name, &clean);
    arena->failed |= clean.failed;
    return environment_is_secret(name, buffer_text(&clean))
               ? NULL
               : arena_text(arena, buffer_text(&clean));
}

static void set(struct reach *reach, const char *name, const char *value)
{
    if (name)
        list_add(&reach->variables, reach->arena, arena_format(reach->arena, "%s=%s", name, value));
}

static bool is_git_setting(const char *name)
{
    return strcmp(name, "GIT_CONFIG_COUNT") == 0 || fnmatch("GIT_CONFIG_KEY_*", name, 0) == 0 ||
           fnmatch("GIT_CONFIG_VALUE_*", name, 0) == 0;
}

/* Whether it would stay, as it is, in a file of git's settings. */
static bool is_plain_git_setting(const struct policy *policy, const char *key, const char *value)
{
    const char *last = strrchr(key, '.');
    if (!last || environment_is_secret("", key) || environment_is_secret("", value) ||
        holds_named_key(policy, value))
        return false;
    if (!policy->can_leak)
        return !strcasestr(last, "header");
    AUTO_FREE char *text =
        text_format("[%.*s]\n\t%s = \"%s\"\n", (int)strcspn(key, "."), key, last + 1, value);
    AUTO(buffer_release) struct buffer clean = {0};
    git_config_without_credentials(bytes_of(text ? text : ""), &clean);
    return text && strcmp(buffer_text(&clean), text) == 0;
}

/* Git dies unless it finds each numbered key and value, so they stay or go in pairs. */
static void add_git_settings(const struct policy *policy, struct reach *reach)
{
    const char *given = getenv("GIT_CONFIG_COUNT");
    unsigned long count = given ? strtoul(given, NULL, 10) : 0;
    unsigned long kept = 0;
    struct arena *arena = reach->arena;
    for (unsigned long i = 0; i < count && i < GIT_SETTINGS_MAX; i++) {
        const char *key_name = arena_format(arena, "GIT_CONFIG_KEY_%lu", i);
        const char *value_name = arena_format(arena, "GIT_CONFIG_VALUE_%lu", i);
        const char *key = key_name ? getenv(key_name) : NULL;
        const char *value = value_name ? getenv(value_name) : NULL;
        if (!key || !value)
            continue;
        if (list_has(&policy->env, value_name) || is_plain_git_setting(policy, key, value)) {
            set(reach, arena_format(arena, "GIT_CONFIG_KEY_%lu", kept), key);
            set(reach, arena_format(arena, "GIT_CONFIG_VALUE_%lu", kept++), value);
        } else {
            list_add(&reach->withheld, arena, value_name);
        }
    }
    if (given)
        list_add(&reach->variables, arena, arena_format(arena, "GIT_CONFIG_COUNT=%lu", kept));
}

void environment_build(const struct policy *policy, struct reach *reach)
{
    for (char **entry = environ; entry && *entry; entry++) {
        size_t size = strcspn(*entry, "=");
        const char *name = arena_bytes(reach->arena, (struct bytes){*entry, size});
        if (!name || !(*entry)[size] || is_git_setting(name))
            continue;
        const char *value = value_for(policy, reach->arena, name, *entry + size + 1);
        if (value)
            set(reach, name, value);
        if (!value || strstr(value, "withheld-"))
            list_add(&reach->withheld, reach->arena, name);
    }
    add_git_settings(policy, reach);
}

void environment_add_secrets(const struct list *allowed, struct redactor *redactor)
{
    for (size_t i = 0; i < allowed->count; i++) {
        const char *value = getenv(allowed->items[i]);
        static const char *const short_forms[] = {"*_SK", "*_PW"};
        if (value &&
            (environment_is_secret(allowed->items[i], value) ||
             matches_any(short_forms, COUNT_OF(short_forms), allowed->items[i], FNM_CASEFOLD) ||
             matches_any(secret_options, COUNT_OF(secret_options), value, FNM_CASEFOLD)))
            redactor_add_variable(redactor, allowed->items[i], value);
    }
}
