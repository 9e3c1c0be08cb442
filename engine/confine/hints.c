#include "engine/confine/hints.h"

#include "engine/confine/landlock/fence.h"
#include "engine/confine/policy/git_folder.h"
#include "engine/confine/policy/policy.h"
#include "engine/confine/process/search_path.h"
#include "engine/text/name.h"
#include "journal/base/path.h"
#include "journal/os/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    HINTS_MAX = 6,
    PATHS_MAX = 1000, /* that are looked at */
    SHORTEST_NAME_BYTES = 3,
    EXIT_NOT_FOUND = 127,
};

/* As the C library, Node, Go, Java, git, curl and pip put it. Each list is parted by `|`. */
static const char refused_write[] = "read-only file system|EROFS";
static const char refused_in_mirror[] = "permission denied|EACCES";
static const char no_network[] =
    "could not resolve|couldn't resolve|failure in name resolution|name or service not known|"
    "network is unreachable|EAI_AGAIN|ENOTFOUND|ENETUNREACH|dial tcp|UnknownHostException|"
    "connection refused|ECONNREFUSED|couldn't connect|could not connect|failed to connect|"
    "unable to resolve|failed to lookup address|dns error";
static const char no_index[] = "from versions: none";
static const char no_file[] = "not found|no such file|ENOENT";
static const char no_login[] =
    "E401|E403|401 |403 |407 |unauthorized|authentication|could not read "
    "username|no token found";
static const char no_ref[] =
    "cannot lock ref|HEAD.lock|packed-refs.lock|could not lock config file|"
    "cannot save the current status|cannot lock references|"
    "please tell me who you are";
static const char no_variable[] = "dotenv|environment variable|env var";
static const char no_object[] = "bad object|unable to read|bad file|invalid object|missing blob|"
                                "could not get object|bad tree|not a valid object|"
                                "does not exist in '|exists on disk, but not in";

struct finder {
    const struct policy *policy;
    const char *folder;
    struct reach *reach;
    struct buffer *lines;
    size_t count;
    size_t paths;
    const char *stand_in; /* what a command in a mirror has for $HOME, or NULL */
};

PRINTF_LIKE(2, 3) static void hint(struct finder *finder, const char *format, ...)
{
    AUTO(buffer_release) struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    if (finder->count < HINTS_MAX && !strstr(buffer_text(finder->lines), buffer_text(&line))) {
        buffer_printf(finder->lines, "%s\n", buffer_text(&line));
        finder->count++;
    }
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* Not as the end of a longer word: ENOTFOUND is not in ModuleNotFoundError. */
static bool says(struct finder *finder, const char *text, const char *phrases)
{
    for (const char *phrase; (phrase = reach_next(finder->reach, &phrases, '|'));)
        for (const char *at = text; (at = strcasestr(at, phrase)); at++)
            if (at == text || !is_word_byte(at[-1]))
                return true;
    return false;
}

static const char *show(struct finder *finder, const char *path)
{
    const char *shown = name_show(finder->reach->arena, path, NAME_IN_LINE);
    return shown ? shown : "";
}

static bool has_word(const char *text, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = text; size >= SHORTEST_NAME_BYTES && (at = strstr(at, word)); at++)
        if ((at == text || !is_word_byte(at[-1])) && !is_word_byte(at[size]))
            return true;
    return false;
}

static void find_variables(struct finder *finder, const char *text)
{
    for (size_t i = 0; i < finder->reach->withheld.count; i++) {
        const char *name = finder->reach->withheld.items[i];
        if (has_word(text, name))
            hint(finder, "the variable %s was withheld; --env %s lets it through",
                 show(finder, name), show(finder, name));
    }
}

/* Whether the file at `path` sets a variable that `text` names, or any if it speaks of them all. */
static bool sets_wanted_variable(struct finder *finder, const char *path, const char *text)
{
    bool wants_any = says(finder, text, no_variable);
    const char *rest = file_read(finder->reach->arena, path, O_NOFOLLOW).data;
    for (const char *line; (line = reach_next(finder->reach, &rest, '\n'));) {
        line += strspn(line, " \t\xef\xbb\xbf");
        line += strncmp(line, "export ", strlen("export ")) == 0 ? strlen("export ") : 0;
        struct bytes name = {line, strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")};
        const char *word = name.size > 0 && line[name.size + strspn(line + name.size, " ")] == '='
                               ? arena_bytes(finder->reach->arena, name)
                               : NULL;
        if (word && (wants_any || has_word(text, word)))
            return true;
    }
    return false;
}

static void find_secret_files(struct finder *finder, const char *text)
{
    for (size_t i = 0; i < finder->policy->secrets.count; i++) {
        const char *clean = finder->policy->secrets.items[i];
        const char *name = strchr(path_name(clean), '.') ? path_name(clean) : clean;
        const char *path = reach_join(finder->reach, finder->policy->root, clean);
        if (path && (has_word(text, name) || sets_wanted_variable(finder, path, text)))
            hint(finder, "the secret file %s was withheld; --expose %s lets it through",
                 show(finder, clean), show(finder, path));
    }
}

/* Takes the next word with a slash from `*rest`, as an absolute path. */
static const char *next_path(struct finder *finder, const char **rest)
{
    static const char ends[] = " \t\r\n'\"`:;,=()<>[]|&\xe2";
    while (**rest && finder->paths < PATHS_MAX) {
        const char *word = *rest;
        size_t size = strcspn(word, ends);
        /* A path in quotes may hold spaces. The three bytes are a typographic quote. */
        bool is_quoted = size == 0 && (*word == '\'' || *word == '"') && word[1] == '/';
        if (is_quoted)
            size = strcspn(++word, "'\"\n");
        *rest = size > 0 ? word + size : word + (strncmp(word, "\xe2\x80\x98", 3) == 0 ? 3 : 1);
        size_t lead = *word == '~' ? 1 : text_starts_with(word, "$HOME") ? 5 : 0;
        if (finder->stand_in && text_starts_with(word, finder->stand_in))
            lead = strlen(finder->stand_in);
        const char *base = lead > 0 ? getenv("HOME") : *word == '/' ? "" : finder->folder;
        if (size <= lead || !memchr(word, '/', size) || !base)
            continue;
        finder->paths++;
        return arena_format(finder->reach->arena, "%s%s%.*s", base, word[lead] == '/' ? "" : "/",
                            (int)(size - lead), word + lead);
    }
    return NULL;
}

static bool is_out_of_bounds(const struct finder *finder, const char *real)
{
    const struct policy *policy = finder->policy;
    return path_within(real, policy->root) || path_in_git(real + 1) ||
           (policy->store && path_within(real, policy->store));
}

static bool is_the_kernels(const char *real)
{
    return path_within(real, "/proc") ||
           (path_within(real, "/dev") && !path_within(real, "/dev/shm"));
}

static bool is_refused(const struct finder *finder, const char *real)
{
    void *paths[] = {(void *)real};
    struct policy policy = {finder->policy->root, finder->policy->store, .share = {paths, 1, 1}};
    struct subtx_error err;
    return policy_check(&policy, &err) != SUBTX_OK;
}

static void hint_write(struct finder *finder, const char *path)
{
    const char *real = NULL;
    for (struct bytes at = bytes_of(path); !real && at.size > 1; at = path_parent(at))
        real = reach_resolve(finder->reach, arena_bytes(finder->reach->arena, at));
    const struct reach_rule *rule = reach_at(finder->reach, real);
    if (!real || is_out_of_bounds(finder, real) || (rule && rule->kind == REACH_SHARED))
        return;
    /* Programs save a file by renaming another over it, for which they need its folder. */
    struct stat info;
    const char *folder = arena_bytes(finder->reach->arena, path_parent(bytes_of(real)));
    if (stat(real, &info) == 0 && !S_ISDIR(info.st_mode) && folder && !is_refused(finder, folder))
        real = folder;
    const char *home = reach_resolve(finder->reach, getenv("HOME"));
    bool is_too_wide = is_refused(finder, real) || (home && path_within(home, real));
    hint(finder,
         "%s is outside the project, and read-only; --share %s lets commands really write there",
         show(finder, path),
         is_too_wide ? "PATH, for a file or folder that exists," : show(finder, real));
}

static void find_writes(struct finder *finder, const char *output)
{
    bool is_named = false;
    bool is_seen = false;
    for (const char *line; (line = reach_next(finder->reach, &output, '\n'));) {
        if (!says(finder, line, refused_write) || says(finder, line, no_ref))
            continue;
        is_seen = true;
        const char *last = NULL; /* as in "cannot move A to B" */
        for (const char *path; (path = next_path(finder, &line));)
            last = path;
        if (last)
            hint_write(finder, last);
        is_named |= last != NULL;
    }
    if (is_seen && !is_named)
        hint(finder, "all outside the project is read-only, as is .git; --share PATH lets commands "
                     "really write to a path outside");
}

static void hint_read(struct finder *finder, const char *path)
{
    const char *real = reach_resolve(finder->reach, path);
    const struct reach_rule *rule = reach_at(finder->reach, real);
    struct stat info;
    if (!real || is_the_kernels(real) || stat(real, &info) != 0 || is_out_of_bounds(finder, real) ||
        path_within(finder->policy->root, real) || strstr(buffer_text(finder->lines), real))
        return;
    bool is_cut_off =
        rule ? rule->kind == REACH_READ || rule->kind == REACH_THROWAWAY : !finder->reach->sockets;
    bool is_hidden =
        rule && reach_is_blank(rule) &&
        !(strcmp(rule->path, real) == 0 && (rule->is_personal || rule->kind == REACH_PRIVATE));
    if (is_hidden || (S_ISSOCK(info.st_mode) && is_cut_off))
        hint(finder, "%s was withheld; --expose %s lets it through", show(finder, real),
             show(finder, real));
}

static void find_reads(struct finder *finder, const char *text)
{
    for (const char *path; (path = next_path(finder, &text));)
        hint_read(finder, path);
}

/* Landlock has one answer for reads and for writes, so the path has to tell which it was. */
static void hint_denied(struct finder *finder, const char *path)
{
    const char *real = NULL;
    for (struct bytes at = bytes_of(path); !real && at.size > 1; at = path_parent(at))
        real = reach_resolve(finder->reach, arena_bytes(finder->reach->arena, at));
    const struct reach_rule *rule = reach_at(finder->reach, real);
    if (!real || is_the_kernels(real) ||
        (finder->policy->store && path_within(real, finder->policy->store)))
        return;
    if (reach_is_blank(rule) && reach_resolve(finder->reach, path))
        return; /* hint_read() tells of it */
    if (path_within(real, finder->policy->root) && !path_in_git(real + 1))
        hint(finder,
             "the command ran in a mirror, where %s is closed, or read-only, for being in the real "
             "project; use a relative path or $PWD, and make anew what has recorded that path",
             show(finder, real));
    else if (rule && rule->kind == REACH_PRIVATE && !rule->is_personal)
        hint(finder, "the command ran in a mirror, where %s is closed; use $TMPDIR",
             show(finder, rule->path));
    else
        hint_write(finder, path);
}

static void find_in_mirror(struct finder *finder, const char *output)
{
    if (says(finder, output, "path too long|path name too long|SUN_LEN"))
        hint(finder, "the command ran in a mirror, whose paths may be too long for a socket's; "
                     "give the socket a relative path, or set SUBTX_HOME to a shorter one");
    for (const char *line; (line = reach_next(finder->reach, &output, '\n'));)
        if (says(finder, line, refused_in_mirror) && !says(finder, line, no_ref))
            for (const char *path; (path = next_path(finder, &line));)
                hint_denied(finder, path);
}

/* Where the caller's own shell would find the program `name`, or NULL. */
static const char *search_path(struct finder *finder, const char *name)
{
    const char *folders = getenv("PATH");
    struct found_program found;
    return search_path_next(finder->reach->arena, &folders, name, &found) ? found.path : NULL;
}

/* A shell, `env`, Python and Node each name a missing program in their own way, but all by name. */
static void find_programs(struct finder *finder, const char *output)
{
    static const char ends[] = " \t\r'\"`:;,()[]\xe2\x80\x98\x99";
    size_t names = 0;
    for (const char *line; (line = reach_next(finder->reach, &output, '\n'));) {
        if (!says(finder, line, no_file))
            continue;
        while (*(line += strspn(line, ends)) && names++ < PATHS_MAX) {
            struct bytes word = {line, strcspn(line, ends)};
            const char *name = arena_bytes(finder->reach->arena, word);
            if (name && !strchr(name, '/'))
                hint_read(finder, search_path(finder, name));
            line += word.size;
        }
    }
}

/* A command is a program and its arguments, which no shell reads first. */
static void find_shell_text(struct finder *finder, const struct list *words, const char *output,
                            int exit_code)
{
    const char *program = words->items[0];
    bool is_text = strpbrk(program, " \t\n&|;<>$=(*") ||
                   reach_is_among("cd export source . set unset alias for if while", program);
    if (exit_code == EXIT_NOT_FOUND && is_text && access(program, F_OK) != 0)
        hint(finder, "no shell reads the command, so its first word is taken as a program's name; "
                     "for shell text, write -- sh -c 'TEXT'");
    for (size_t i = 1; i < words->count && strcmp(words->items[i], "-c") != 0; i++) {
        const char *word = words->items[i];
        bool is_for_shell = strchr(word, '*') || reach_is_among("&& || | ; > >> <", word);
        if (is_for_shell && strstr(output, word) && says(finder, output, no_file))
            hint(finder,
                 "no shell reads the command, so %s reached the program as it is; for "
                 "shell text, write -- sh -c 'TEXT'",
                 show(finder, word));
    }
}

/* `curl -s` and `wget -q` tell of a missing network only by their exit status. */
static bool fails_to_connect_quietly(const struct list *words, int exit_code)
{
    const char *program = exit_code == 6 || exit_code == 7 ? "curl" : exit_code == 4 ? "wget" : "";
    for (size_t i = 0; i < words->count; i++)
        if (has_word(words->items[i], program))
            return true;
    return false;
}

/* `shown` is what the command was given of the settings at `path`. */
static void hint_login(struct finder *finder, const char *path, const char *shown)
{
    const char *text = file_read(finder->reach->arena, path, 0).data;
    static const char *const signs[] = {"auth", "token", "password", "credential"};
    bool lost = text && strstr(text, "://") && strchr(text, '@') && !strchr(shown, '@');
    for (size_t j = 0; text && j < COUNT_OF(signs); j++)
        lost |= strcasestr(text, signs[j]) && !strcasestr(shown, signs[j]);
    if (lost)
        hint(finder, "the credentials in %s were left out; --expose %s lets them through",
             show(finder, path), show(finder, path));
}

/* Settings that lost what may be a login. */
static void find_logins(struct finder *finder)
{
    for (size_t i = 0; i < finder->reach->rules.count; i++) {
        const struct reach_rule *rule = finder->reach->rules.items[i];
        if (rule->kind == REACH_REPLACED)
            hint_login(finder, rule->path, rule->text);
    }
    for (size_t i = 0; i < finder->policy->git.folders.count; i++) {
        const struct private_git *folder = finder->policy->git.folders.items[i];
        if (folder->config)
            hint_login(finder, reach_join(finder->reach, folder->real, "config"), folder->config);
    }
}

static void find_repository(struct finder *finder)
{
    const char *top = git_folder_outer_top(finder->reach->arena, finder->policy->root);
    if (top && reach_is_blank(reach_at(finder->reach, top)))
        hint(finder, "the repository around the project was withheld; --expose %s lets it through",
             show(finder, top));
}

void hints_find(const struct confined_command *command, struct reach *reach, const char *output,
                int exit_code, struct buffer *lines)
{
    bool failed = exit_code != 0;
    struct finder finder = {&command->policy, command->folder, reach, .lines = lines};
    if (command->view.kind == VIEW_MIRROR)
        finder.stand_in =
            reach_join(reach, command->view.layers.path, FENCE_PRIVATE "/" FENCE_HOME);
    bool moves_ref = command->policy.git.folders.count > 0 && says(&finder, output, no_ref);
    if (moves_ref)
        hint(&finder,
             "git's refs and settings are read-only to commands, since only the project's "
             "files are kept, so commit, stash, switch, reset, tag and config fail; add, mv, "
             "rm, apply and restore work, and for the rest leave git to the user");
    if (failed || command->policy.expose.count > 0)
        find_writes(&finder, output);
    if (!moves_ref && finder.stand_in && (failed || command->policy.expose.count > 0))
        find_in_mirror(&finder, output);
    if (!failed)
        return;
    find_shell_text(&finder, &command->arguments, output, exit_code);
    find_programs(&finder, output);
    if (!reach->net && (says(&finder, output, no_network) ||
                        (!reach->has_proxy && says(&finder, output, no_index)) ||
                        fails_to_connect_quietly(&command->arguments, exit_code)))
        hint(&finder,
             reach->has_proxy
                 ? "with --allow-host, only programs that use $https_proxy and its kin reach the "
                   "allowed hosts; --net gives the whole network"
                 : "the command had no network, and a loopback of its own; --allow-host HOST lets "
                   "it reach one host, and --net all");
    if ((reach->net || reach->has_proxy) && says(&finder, output, no_login))
        find_logins(&finder);
    if (says(&finder, output, "not a git repository"))
        find_repository(&finder);
    if (command->policy.history && says(&finder, output, no_object))
        hint(&finder, "git's history of files is withheld, because it holds a file that is hidden; "
                      "git status, git diff and git log without patches work");
    for (size_t i = 0; i <= command->arguments.count; i++) {
        const char *text = i == 0 ? output : command->arguments.items[i - 1];
        find_variables(&finder, text);
        find_secret_files(&finder, text);
        find_reads(&finder, text);
    }
}
