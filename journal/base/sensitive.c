#include "journal/base/sensitive.h"

#include "journal/base/map.h"
#include "journal/base/path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
    RANDOM_WORD_BYTES = 12,
};

#define SIZED(text)            \
    {                          \
        text, sizeof(text) - 1 \
    }

/* A star stands only at one end of a name: each file of a project is tried against them all. */
static const struct {
    struct bytes name;
    enum secrecy secrecy;
    /* The name counts only directly in it, or with a slash, anywhere after it. */
    const char *folder;
} secret_files[] = {
    {SIZED("*.env"), SECRET_ALWAYS, NULL},
    {SIZED(".env.*"), SECRET_ALWAYS, NULL},
    {SIZED(".env-*"), SECRET_ALWAYS, NULL},
    {SIZED(".env_*"), SECRET_ALWAYS, NULL},
    {SIZED(".env~"), SECRET_ALWAYS, NULL},
    {SIZED(".env *"), SECRET_ALWAYS, NULL}, /* a file manager's copy */
    {SIZED("#.env*"), SECRET_ALWAYS, NULL},
    {SIZED("env.local"), SECRET_ALWAYS, NULL},
    {SIZED(".envrc*"), SECRET_ALWAYS, NULL},
    {SIZED("*"), SECRET_ALWAYS, ".env.d"},
    {SIZED("*"), SECRET_ALWAYS, ".envs"},
    {SIZED("*"), SECRET_ALWAYS, ".envs/."}, /* its other folders may be virtual environments */
    {SIZED(".*"), SECRET_ALWAYS, ".envs/"},
    {SIZED("*"), SECRET_ALWAYS, ".secrets/"},
    {SIZED("*.txt"), SECRET_ALWAYS, "secrets"}, /* as Docker Compose has them */
    {SIZED("key.properties"), SECRET_ALWAYS, NULL},
    {SIZED("keystore.properties"), SECRET_ALWAYS, NULL},
    {SIZED("secrets.properties"), SECRET_ALWAYS, NULL},
    {SIZED("local.settings.json"), SECRET_ALWAYS, NULL},
    {SIZED("..env.*"), SECRET_ALWAYS, NULL}, /* an editor's swap file */
    {SIZED(".dev.vars*"), SECRET_ALWAYS, NULL},
    {SIZED(".flaskenv"), SECRET_ALWAYS, NULL},
    {SIZED("*.key"), SECRET_ALWAYS, NULL},
    {SIZED("*.p12"), SECRET_ALWAYS, NULL},
    {SIZED("*.pfx"), SECRET_ALWAYS, NULL},
    {SIZED("*.ppk"), SECRET_ALWAYS, NULL},
    {SIZED("*.jks"), SECRET_ALWAYS, NULL},
    {SIZED("*.keystore"), SECRET_ALWAYS, NULL},
    {SIZED("*.kdbx"), SECRET_ALWAYS, NULL},
    {SIZED("*.tfvars"), SECRET_ALWAYS, NULL},
    {SIZED("*.tfvars.json"), SECRET_ALWAYS, NULL},
    {SIZED("*.tfstate"), SECRET_ALWAYS, NULL},
    {SIZED("*.tfstate.backup"), SECRET_ALWAYS, NULL},
    {SIZED(".netrc"), SECRET_ALWAYS, NULL},
    {SIZED(".pgpass"), SECRET_ALWAYS, NULL},
    {SIZED(".htpasswd"), SECRET_ALWAYS, NULL},
    {SIZED(".git-credentials"), SECRET_ALWAYS, NULL},
    {SIZED(".secrets"), SECRET_ALWAYS, NULL},
    {SIZED(".vault-token"), SECRET_ALWAYS, NULL},
    {SIZED(".vault_pass*"), SECRET_ALWAYS, NULL},
    {SIZED("*kubeconfig"), SECRET_ALWAYS, NULL},
    {SIZED("*credentials.json"), SECRET_ALWAYS, NULL},
    {SIZED("credentials.toml"), SECRET_ALWAYS, NULL},
    {SIZED("credentials.yml"), SECRET_ALWAYS, NULL},
    {SIZED("credentials.yaml"), SECRET_ALWAYS, NULL},
    {SIZED("secrets.json"), SECRET_ALWAYS, NULL},
    {SIZED("secrets.toml"), SECRET_ALWAYS, NULL},
    {SIZED("secrets.yml"), SECRET_ALWAYS, NULL},
    {SIZED("secrets.yaml"), SECRET_ALWAYS, NULL},
    {SIZED("config"), SECRET_ALWAYS, ".kube"},
    {SIZED("config.json"), SECRET_ALWAYS, ".docker"},
    {SIZED("*.pem"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*.p8"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*.asc"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*_key"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*_rsa"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*_dsa"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*_ecdsa"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*_ed25519"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("id_rsa*"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("id_ecdsa*"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("id_ed25519*"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*key.json"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*account.json"), SECRET_WITH_PRIVATE_KEY, NULL},
    {SIZED("*"), SECRET_WITH_PRIVATE_KEY, ".ssh"},
    {SIZED("credentials"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED("auth.json"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED("token.json"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED(".yarnrc.yml"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED(".sentryclirc"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED(".npmrc"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED("config"), SECRET_WITH_CREDENTIAL, ".cargo"},
    {SIZED("config.toml"), SECRET_WITH_CREDENTIAL, ".cargo"},
    {SIZED("pip.conf"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED(".pypirc"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED("*mcp.json"), SECRET_WITH_CREDENTIAL, NULL},
    {SIZED("settings.local.json"), SECRET_WITH_CREDENTIAL, ".claude"},
};

/* JSON files, under the names that cloud consoles give to the keys that they hand out. */
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
static const struct {
    const char *pattern;
    enum secrecy secrecy;
} downloaded_keys[] = {
    {"client_secret*", SECRET_WITH_CREDENTIAL},
    {"*adminsdk*", SECRET_WITH_PRIVATE_KEY},
    {"*service?account*", SECRET_WITH_PRIVATE_KEY},
    {"*-" HEX4 HEX4 HEX4 ".json", SECRET_WITH_PRIVATE_KEY},
};

static const char *const example_words[] = {"example", "sample", "template", ".dist", ".tmpl"};

static const char *const credential_words[] = {
    "token", "secret", "passw",   "_pw",         "auth",
    "key",   "bearer", "\"env\"", "\"headers\"", /* of an MCP server, whatever their names */
};

static const char *const package_folders[] = {
    "node_modules", "bower_components", "site-packages", "dist-packages", "__pycache__",
};

static const char *const startup_files[] = {
    /* Agents. */
    ".claude", ".codex", ".gemini", ".cursor", ".windsurf", ".opencode", "opencode.json",
    "opencode.jsonc", ".aider.conf.yml", ".mcp.json",
    /* Shells and editors. */
    ".envrc", ".direnv", ".vscode", "*.code-workspace", ".idea", ".zed", ".devcontainer",
    ".devcontainer.json", ".exrc", ".nvim.lua", ".dir-locals.el",
    /* Git's hooks, and what they take their commands from. */
    ".husky", ".githooks", ".gitconfig", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml",
    "lefthook-local.yml"};

/* In more than the bit of a letter's case. This rules out most names at a glance. */
static bool surely_differ(char a, char b)
{
    return (a | 0x20) != (b | 0x20);
}

static inline bool name_matches(struct bytes pattern, struct bytes name)
{
    size_t size = pattern.size;
    char first = pattern.data[0];
    char last = pattern.data[size - 1];
    if (first != '*' && (name.size == 0 || surely_differ(first, name.data[0])))
        return false;
    if (last != '*' && (name.size == 0 || surely_differ(last, name.data[name.size - 1])))
        return false;
    if (first == '*')
        return name.size >= size - 1 &&
               strncasecmp(name.data + name.size - (size - 1), pattern.data + 1, size - 1) == 0;
    if (last == '*')
        return name.size >= size - 1 && strncasecmp(name.data, pattern.data, size - 1) == 0;
    return name.size == size && strncasecmp(name.data, pattern.data, size) == 0;
}

static bool is_among(const char *const *patterns, size_t count, struct bytes name)
{
    for (size_t i = 0; i < count; i++)
        if (name_matches(bytes_of(patterns[i]), name))
            return true;
    return false;
}

static bool mentions_any(const char *const *words, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

bool sensitive_is_example(const char *name)
{
    return mentions_any(example_words, COUNT_OF(example_words), name);
}

bool sensitive_is_package_folder(const char *name)
{
    return is_among(package_folders, COUNT_OF(package_folders), bytes_of(name));
}

/* Up to the first component that is among `names`. Empty if none is, outside package folders. */
static struct bytes prefix_ending_in(const char *const *names, size_t count, const char *path)
{
    for (const char *at = path; *at; at += *at == '/') {
        struct bytes name = {at, strcspn(at, "/")};
        at += name.size;
        if (is_among(names, count, name))
            return (struct bytes){path, (size_t)(at - path)};
        if (is_among(package_folders, COUNT_OF(package_folders), name))
            break;
    }
    return (struct bytes){0};
}

static bool is_in(const char *path, const char *folder)
{
    struct bytes parent = path_parent(bytes_of(path));
    if (folder[0] == '.' && !memchr(path, '.', parent.size))
        return false;
    if (strchr(folder, '/'))
        return strcasestr(path, folder) != NULL;
    size_t above = path_parent(parent).size;
    size_t start = above > 0 ? above + 1 : 0;
    return name_matches(bytes_of(folder), bytes_after(parent, start));
}

enum secrecy sensitive_secrecy(const char *path)
{
    struct bytes name = bytes_of(path_name(path));
    for (size_t i = 0; i < COUNT_OF(secret_files); i++) {
        if (!name_matches(secret_files[i].name, name) ||
            (secret_files[i].folder && !is_in(path, secret_files[i].folder)))
            continue;
        /* `example.com.key` is no example. */
        bool is_example = (strcasestr(name.data, ".env") || strcasestr(name.data, ".vars") ||
                           strcasestr(name.data, ".tfvars")) &&
                          sensitive_is_example(name.data);
        if (is_example || prefix_ending_in(package_folders, COUNT_OF(package_folders), path).size)
            return SECRET_NEVER;
        return secret_files[i].secrecy;
    }
    if (!name_matches(bytes_of("*.json"), name) ||
        prefix_ending_in(package_folders, COUNT_OF(package_folders), path).size)
        return SECRET_NEVER;
    for (size_t i = 0; i < COUNT_OF(downloaded_keys); i++)
        if (fnmatch(downloaded_keys[i].pattern, name.data, FNM_CASEFOLD) == 0)
            return downloaded_keys[i].secrecy;
    return SECRET_NEVER;
}

bool sensitive_is_settings(const char *path)
{
    const char *name = path_name(path);
    return sensitive_secrecy(path) == SECRET_WITH_CREDENTIAL &&
           (strcmp(name, ".npmrc") == 0 || strcmp(name, "pip.conf") == 0 ||
            (name_matches(bytes_of("config*"), bytes_of(name)) && is_in(path, ".cargo")));
}

static bool has_login_in_url(const char *text)
{
    for (const char *url = text; (url = strstr(url, "://")); url += 3) {
        size_t size = strcspn(url, "@ \n");
        /* A slash before it leads to a package's scope, as in `https://host/@scope`. */
        if (url[size] == '@' && url[size - 1] != '/' && strncmp(url, "://git@", size + 1) != 0)
            return true;
    }
    return false;
}

bool sensitive_holds_secret(enum secrecy secrecy, const char *head)
{
    if (secrecy == SECRET_WITH_PRIVATE_KEY)
        return strstr(head, "PRIVATE KEY") != NULL;
    if (secrecy == SECRET_WITH_CREDENTIAL)
        return mentions_any(credential_words, COUNT_OF(credential_words), head) ||
               has_login_in_url(head);
    return secrecy == SECRET_ALWAYS;
}

/* A word that is long, and has digits or both cases, as generated keys do and settings rarely. */
static bool has_random_word(struct bytes line)
{
    size_t length = 0;
    bool digit = false;
    bool lower = false;
    bool upper = false;
    for (size_t i = 0; i < line.size; i++) {
        unsigned char c = (unsigned char)line.data[i];
        bool continues = !isspace(c) && !strchr("=:./\"'", c);
        length = continues ? length + 1 : 0;
        digit = continues && (digit || isdigit(c));
        lower = continues && (lower || islower(c));
        upper = continues && (upper || isupper(c));
        if (length >= RANDOM_WORD_BYTES && (digit || (lower && upper)))
            return true;
    }
    return false;
}

bool sensitive_adds_secret(struct bytes committed, struct bytes now)
{
    AUTO(arena_release) struct arena arena = {0};
    struct map known = {0};
    while (committed.size > 0)
        map_put(&known, &arena, bytes_take_line(&committed), &known);
    while (now.size > 0) {
        struct bytes line = bytes_take_line(&now);
        if (map_get(&known, line))
            continue;
        const char *text = arena_bytes(&arena, line);
        /* With a NUL it is binary or UTF-16, and there is no telling. */
        if (!text || strlen(text) < line.size || has_random_word(line) ||
            sensitive_holds_secret(SECRET_WITH_CREDENTIAL, text))
            return true;
    }
    return false;
}

struct bytes sensitive_startup_file(const char *path)
{
    return prefix_ending_in(startup_files, COUNT_OF(startup_files), path);
}
