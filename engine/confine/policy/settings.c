#include "engine/confine/policy/settings.h"

#include "engine/confine/policy/environment.h"
#include "engine/secrets/git_config.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/base/utf8.h"
#include "journal/git/git.h"
#include "journal/os/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

enum {
    INCLUDE_DEPTH_MAX = 10, /* as in git */
};

enum format {
    FORMAT_GIT,
    FORMAT_NPM,  /* cleaned for every command, since it is a usual place of credentials */
    FORMAT_KEYS, /* lines of `key = value` under `[section]`, as in INI and TOML */
    FORMAT_HARMLESS,
};

/* Each file is under the folder that the variable names, and under its default in each home. */
static const struct {
    enum format format;
    const char *variable;
    const char *in_home;
    const char *names;
} files[] = {
    {FORMAT_GIT, NULL, "", ".gitconfig"},
    {FORMAT_GIT, "XDG_CONFIG_HOME", ".config", "git/config"},
    {FORMAT_HARMLESS, "XDG_CONFIG_HOME", ".config", "git/ignore git/attributes"},
    {FORMAT_NPM, NULL, "", ".npmrc"},
    {FORMAT_KEYS, NULL, "", ".pip/pip.conf .yarnrc"},
    {FORMAT_KEYS, "XDG_CONFIG_HOME", ".config", "pip/pip.conf uv/uv.toml go/env mise/config.toml"},
    {FORMAT_KEYS, "CARGO_HOME", ".cargo", "config config.toml"},
    {FORMAT_KEYS, "VIRTUAL_ENV", NULL, "pip.conf"},
    {FORMAT_HARMLESS, NULL, "",
     ".tool-versions .python-version .node-version .nvmrc .ruby-version"},
};

/* Whole paths, and variables that hold one. */
static const struct {
    enum format format;
    const char *names;
} other_files[] = {
    {FORMAT_GIT, "/etc/gitconfig GIT_CONFIG_SYSTEM GIT_CONFIG_GLOBAL"},
    {FORMAT_KEYS, "/etc/pip.conf /etc/xdg/pip/pip.conf PIP_CONFIG_FILE /etc/npmrc /usr/etc/npmrc "
                  "/usr/local/etc/npmrc NPM_CONFIG_USERCONFIG npm_config_userconfig "
                  "NPM_CONFIG_GLOBALCONFIG npm_config_globalconfig"},
};

static const char *const credential_words[] = {"auth", "token", "pass", "secret",
                                               "key",  "otp",   "cred", "username"};

/* Without the spaces around it. */
static struct bytes trimmed(struct bytes text)
{
    return bytes_trim(text, " \t\n\v\f\r");
}

/* The word before an `=`: in `//host/:_authToken=` or `registry.token = `, the last part. */
static bool names_credential(struct reach *reach, struct bytes before)
{
    before = trimmed(before);
    size_t start = before.size;
    while (start > 0 && !strchr(" \t{,:./?&", before.data[start - 1]))
        start--;
    const char *key = arena_bytes(reach->arena, bytes_after(before, start));
    for (size_t i = 0; key && i < COUNT_OF(credential_words); i++)
        if (strcasestr(key, credential_words[i]))
            return true;
    return !key;
}

static bool has_credential(struct reach *reach, const char *line)
{
    for (const char *at = line; (at = strchr(at, '=')); at++)
        if (names_credential(reach, (struct bytes){line, (size_t)(at - line)}))
            return true;
    /* pip also takes `key: value`, and yarn `key value`. */
    return names_credential(reach, (struct bytes){line, strcspn(line, " \t")}) ||
           names_credential(reach, (struct bytes){line, strcspn(line, ":=")});
}

/* Such as a pasted token, but not a bare `ignore-scripts`. */
static bool is_stray_word(const char *line)
{
    return !strpbrk(line, "=:[]{}\"' \t") && line[strspn(line, "abcdefghijklmnopqrstuvwxyz-\r")];
}

/* As `_authToken=${NPM_TOKEN}` does, once --env has let that through. */
static bool only_names_variable(const struct policy *policy, const char *line)
{
    const char *value = strchr(line, '=');
    const char *start = value ? value + 1 + strspn(value + 1, " \t\"") : "";
    for (size_t i = 0; i < policy->env.count; i++) {
        AUTO_FREE char *mention = text_format("${%s}", (const char *)policy->env.items[i]);
        if (mention && text_starts_with(start, mention))
            return true;
    }
    return false;
}

/* Up to a comment that follows a space outside quotes. */
static size_t size_before_comment(struct bytes line)
{
    char quote = 0;
    for (size_t i = 0; i < line.size; i++) {
        char byte = line.data[i];
        if (byte == quote || (!quote && (byte == '"' || byte == '\'')))
            quote = (char)(quote ? 0 : byte);
        else if (!quote && (byte == '#' || byte == ';') &&
                 (i == 0 || isspace((unsigned char)line.data[i - 1])))
            return i;
    }
    return line.size;
}

/* How many strings and lists the line opens, less those that it closes. */
static int nesting_change(const char *line, bool *in_string)
{
    int change = 0;
    for (const char *at = line; *at; at++) {
        if (strncmp(at, "\"\"\"", 3) == 0 || text_starts_with(at, "'''")) {
            change += (*in_string = !*in_string) ? 1 : -1;
            at += 2;
        } else if (!*in_string) {
            change += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        }
    }
    return change;
}

static void clean_keys(const struct policy *policy, struct reach *reach, const char *rest,
                       struct buffer *out)
{
    rest += text_starts_with(rest, UTF8_MARK) ? 3 : 0;
    bool sets_variables = false; /* in an [env] section */
    bool dropping = false;
    bool in_string = false;
    int nesting = 0; /* of the value that is being dropped */
    for (const char *whole; (whole = reach_next(reach, &rest, '\n'));) {
        struct bytes kept = {whole, size_before_comment(bytes_of(whole))};
        const char *line = arena_bytes(reach->arena, trimmed(kept));
        if (!line || !*line)
            continue;
        bool continues = nesting > 0 || (isspace((unsigned char)*whole) && !strpbrk(line, "=["));
        if (!dropping || !continues) {
            if (*line == '[')
                sets_variables = text_starts_with(line, "[env");
            const char *name =
                arena_bytes(reach->arena, (struct bytes){line, strcspn(line, " \t=.")});
            dropping = *line != '[' && !only_names_variable(policy, line) &&
                       (has_credential(reach, line) || is_stray_word(whole) ||
                        (sets_variables && name && !environment_is_for_builds(name)));
            nesting = 0;
        }
        if (dropping) {
            nesting += nesting_change(line, &in_string);
            continue;
        }
        if (strcasestr(line, "proxy"))
            environment_append_proxy(kept, out);
        else
            environment_append_urls(kept, "", out);
        buffer_append_byte(out, '\n');
    }
}

void settings_clean(const struct policy *policy, const char *text, struct buffer *cleaned)
{
    AUTO(arena_release) struct arena arena = {0};
    clean_keys(policy, &(struct reach){.arena = &arena}, text, cleaned);
    cleaned->failed |= arena.failed;
}

/* Such a file of the project is the work's to read and change. */
static bool is_tracked(struct reach *reach, const char *real)
{
    const struct reach_rule *around = reach_at(reach, real);
    return around && around->kind == REACH_PROJECT &&
           !path_in_git(real + strlen(around->path) + 1) &&
           git_surely_tracks(repository_find(reach->arena, around->path), real);
}

static void replace(struct reach *reach, const char *real, struct bytes original,
                    const struct buffer *text)
{
    reach->arena->failed |= text->failed;
    reach_add(reach, (struct reach_rule){
                         REACH_REPLACED, real, .text = arena_text(reach->arena, buffer_text(text)),
                         .is_unchanged = bytes_equal(original, buffer_bytes(text))});
}

static void add_git(struct reach *reach, const char *path, int depth)
{
    const char *real = reach_follow(reach, path);
    const struct reach_rule *around = reach_at(reach, real);
    struct bytes text = file_read(reach->arena, real, 0);
    if (!text.data || (around && around->kind == REACH_REPLACED) || is_tracked(reach, real))
        return;
    AUTO(buffer_release) struct buffer clean = {0};
    git_config_without_credentials(text, &clean);
    if (reach->has_proxy)
        git_config_drop_proxies(reach->arena, &clean);
    /* A command could have written it, and so what it names is not shown. */
    bool is_in_project = around && around->kind == REACH_PROJECT;
    replace(reach, real, text, &clean);
    if (is_in_project)
        return;

    const char *folder = arena_bytes(reach->arena, path_parent(bytes_of(path)));
    bool includes = false;
    for (const char *rest = buffer_text(&clean), *line; (line = reach_next(reach, &rest, '\n'));) {
        if (*line == '[')
            includes = strncasecmp(line, "[include", strlen("[include")) == 0;
        if (includes && depth < INCLUDE_DEPTH_MAX)
            add_git(reach, git_config_path(reach->arena, line, "path", folder), depth + 1);
        reach_reveal(reach, git_config_path(reach->arena, line, "excludesfile", NULL));
        reach_reveal(reach, git_config_path(reach->arena, line, "attributesfile", NULL));
    }
}

void settings_add_git(struct reach *reach, const char *path)
{
    add_git(reach, path, 0);
}

static void add_keys(const struct policy *policy, struct reach *reach, const char *real)
{
    struct bytes text = file_read(reach->arena, real, O_NOFOLLOW);
    if (!text.data)
        return;
    AUTO(buffer_release) struct buffer clean = {0};
    clean_keys(policy, reach, text.data, &clean);
    replace(reach, real, text, &clean);
}

static void add_file(const struct policy *policy, struct reach *reach, enum format format,
                     const char *path)
{
    if (!path || (!policy->can_leak && format != FORMAT_NPM))
        return;
    if (format == FORMAT_HARMLESS) {
        reach_reveal(reach, path);
    } else if (format == FORMAT_GIT) {
        add_git(reach, path, 0);
    } else {
        const char *real = reach_follow(reach, path);
        if (!real && !reach_is_blank(reach_at(reach, reach_resolve(reach, path))))
            real = reach_resolve(reach, path);
        if (!is_tracked(reach, real))
            add_keys(policy, reach, real);
    }
}

void settings_add(const struct policy *policy, const struct list *homes, struct reach *reach)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        for (size_t j = 0; j <= homes->count; j++) {
            const char *folder = j < homes->count
                                     ? reach_join(reach, homes->items[j], files[i].in_home)
                                 : files[i].variable ? getenv(files[i].variable)
                                                     : NULL;
            for (const char *rest = files[i].names, *name; (name = reach_next(reach, &rest, ' '));)
                add_file(policy, reach, files[i].format, reach_join(reach, folder, name));
        }
    for (size_t i = 0; i < policy->secrets.count; i++)
        if (sensitive_is_settings(policy->secrets.items[i]))
            add_keys(policy, reach, reach_join(reach, policy->root, policy->secrets.items[i]));
    for (size_t i = 0; i < COUNT_OF(other_files); i++)
        for (const char *rest = other_files[i].names, *name;
             (name = reach_next(reach, &rest, ' '));)
            add_file(policy, reach, other_files[i].format, *name == '/' ? name : getenv(name));
}
