#include "engine/secrets/git_config.h"

#include "journal/base/path.h"
#include "journal/base/utf8.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
    NAME_LIMIT_BYTES = 128,
};

/* Each name is between spaces. */
static const char kept_sections[] =
    " add advice am apply attr author blame branch checkout clean clone color column commit"
    " committer core diff extensions feature fetch filter format fsck gc gpg grep http i18n"
    " include includeif index init lfs log mailmap maintenance merge notes pack protocol pull push"
    " rebase remote rerere safe sparse splitindex ssh stash status submodule tag transfer url user"
    " versionsort worktree ";

static const char *const secret_keys[] = {
    "*pass*", "*token*", "*secret*", "*header*", "*cookie*", "*credential*", "*apikey*", "*command",
};

/* How many bytes of `rest`, which follows "://", are credentials and their `@`. */
static size_t credentials_size(struct bytes rest, bool is_ssh)
{
    size_t size = 0;
    bool has_colon = false;
    for (size_t i = 0; i < rest.size && !byte_is_one_of(rest.data[i], " \t\r\n\"<>"); i++) {
        /* A password may hold a slash that nobody escaped, but a port is followed by a path. */
        if (rest.data[i] == '/' && !has_colon)
            break;
        if (rest.data[i] == ']' || rest.data[i] == '@')
            has_colon = false;
        if (rest.data[i] == ':') {
            size_t end = i + 1;
            while (end < rest.size && isdigit((unsigned char)rest.data[end]))
                end++;
            has_colon = has_colon || end == rest.size || rest.data[end] != '/';
        }
        if (rest.data[i] == '@')
            size = i + 1;
    }
    return is_ssh && !memchr(rest.data, ':', size) ? 0 : size;
}

void urls_without_credentials(struct bytes text, struct buffer *out)
{
    const char *mark = NULL;
    while (text.size > 0 && (mark = memmem(text.data, text.size, "://", 3))) {
        size_t start = (size_t)(mark - text.data) + 3;
        bool is_ssh = start >= 6 && memcmp(mark - 3, "ssh", 3) == 0;
        buffer_append(out, text.data, start);
        start += credentials_size(bytes_after(text, start), is_ssh);
        text = bytes_after(text, start);
    }
    buffer_append(out, text.data, text.size);
}

/* The name at the start of `text`, in lower case. */
static void copy_name(struct bytes text, char name[NAME_LIMIT_BYTES])
{
    size_t size = 0;
    for (; size < text.size && size < NAME_LIMIT_BYTES - 1; size++) {
        if (!isalnum((unsigned char)text.data[size]) && text.data[size] != '-')
            break;
        name[size] = (char)tolower((unsigned char)text.data[size]);
    }
    name[size] = '\0';
}

/* Up to the first of `ends` outside quotes, or to the end of a line that is not continued. */
static size_t size_before(struct bytes text, const char *ends)
{
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n' || (!quoted && byte_is_one_of(text.data[i], ends)))
            return i;
        if (text.data[i] == '"')
            quoted = !quoted;
        else if (text.data[i] == '\\')
            i += bytes_start_with(bytes_after(text, i), bytes_of("\\\r\n")) ? 2 : 1;
    }
    return text.size;
}

static bool is_kept_section(struct bytes header)
{
    char name[NAME_LIMIT_BYTES];
    char spaced[NAME_LIMIT_BYTES + 2];
    copy_name(bytes_after(header, 1), name);
    snprintf(spaced, sizeof spaced, " %s ", name);
    return strstr(kept_sections, spaced) != NULL;
}

static bool is_secret_setting(struct bytes setting)
{
    char name[NAME_LIMIT_BYTES];
    copy_name(setting, name);
    for (size_t i = 0; i < COUNT_OF(secret_keys); i++)
        if (fnmatch(secret_keys[i], name, 0) == 0)
            return true;
    /* A URL's query is there to carry a token, as in `?access_token=`. */
    const char *url = memmem(setting.data, setting.size, "://", 3);
    return url && memchr(url, '?', setting.size - (size_t)(url - setting.data));
}

static void append_line(struct bytes line, struct buffer *out)
{
    /* Otherwise a URL that is continued on the next line would not be seen whole. */
    AUTO(buffer_release) struct buffer joined = {0};
    while (line.size > 0) {
        if (bytes_take_prefix(&line, "\\\n") || bytes_take_prefix(&line, "\\\r\n"))
            continue;
        struct bytes piece = bytes_take(&line, line.data[0] == '\\' && line.size > 1 ? 2 : 1);
        buffer_append(&joined, piece.data, piece.size);
    }
    urls_without_credentials(buffer_bytes(&joined), out);
    buffer_append_byte(out, '\n');
    out->failed = out->failed || joined.failed;
}

void git_config_without_credentials(struct bytes config, struct buffer *out)
{
    bytes_take_prefix(&config, UTF8_MARK);
    bool keeps = false;
    while (config.size > 0) {
        char first = config.data[0];
        if (isspace((unsigned char)first)) {
            bytes_take(&config, 1);
        } else if (first == '#' || first == ';') {
            bytes_take_until(&config, '\n');
        } else if (first == '[') {
            size_t size = size_before(config, "]");
            if (size == config.size || config.data[size] != ']')
                return;
            struct bytes header = bytes_take(&config, size + 1);
            keeps = is_kept_section(header);
            if (keeps)
                append_line(header, out);
        } else if (isalpha((unsigned char)first)) {
            struct bytes setting = bytes_take(&config, size_before(config, "#;"));
            if (keeps && !is_secret_setting(setting)) {
                buffer_append_byte(out, '\t');
                append_line(setting, out);
            }
        } else {
            return;
        }
    }
}

const char *git_config_path(struct arena *arena, const char *line, const char *key,
                            const char *folder)
{
    line += strspn(line, " \t");
    size_t size = strlen(key);
    if (strncasecmp(line, key, size) != 0 || line[size + strspn(line + size, " \t")] != '=')
        return NULL;
    struct bytes value = bytes_of(strchr(line, '=') + 1);
    value = bytes_trim(bytes_take(&value, size_before(value, "#;")), " \t\r");
    if (value.size >= 2 && value.data[0] == '"')
        value = (struct bytes){value.data + 1, value.size - 2};
    if (bytes_take_prefix(&value, "~/"))
        folder = getenv("HOME");
    else if (bytes_take_prefix(&value, "/"))
        folder = "";
    return folder ? arena_format(arena, "%s/%.*s", folder, (int)value.size, value.data) : NULL;
}

void git_config_drop_proxies(struct arena *arena, struct buffer *config)
{
    const char *text = arena_buffer(arena, config);
    buffer_release(config);
    for (struct bytes rest = bytes_of(text ? text : ""); rest.size > 0;) {
        const char *line = arena_bytes(arena, bytes_take_until(&rest, '\n'));
        if (line && !git_config_path(arena, line, "proxy", ""))
            buffer_printf(config, "%s\n", line);
    }
}

void git_config_includes(struct arena *arena, const char *path, struct list *paths)
{
    AUTO(buffer_release) struct buffer clean = {0};
    struct bytes text = file_read(arena, path, 0);
    if (!text.data)
        return;
    git_config_without_credentials(text, &clean);
    arena->failed |= clean.failed;
    const char *folder = arena_bytes(arena, path_parent(bytes_of(path)));
    bool includes = false;
    for (struct bytes rest = buffer_bytes(&clean); rest.size > 0;) {
        const char *line = arena_bytes(arena, bytes_take_until(&rest, '\n'));
        if (line && *line == '[')
            includes = strncasecmp(line, "[include", strlen("[include")) == 0;
        const char *named = line && includes ? git_config_path(arena, line, "path", folder) : NULL;
        AUTO_FREE char *real = NULL;
        if (named && os_real_path(named, &real) == 0 && !list_has(paths, real) &&
            list_add(paths, arena, arena_text(arena, real)))
            git_config_includes(arena, real, paths);
    }
}
