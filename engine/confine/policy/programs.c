#include "engine/confine/policy/programs.h"

#include "engine/confine/policy/secret_files.h"
#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <fnmatch.h>
#include <string.h>

enum {
    FIRST_LINE_BYTES = 256, /* as much as the kernel reads of a script */
};

/* Each holds paths between colons: of whole toolchains, libraries or certificates... */
#define WHOLE                                                                                   \
    "JAVA_HOME GOROOT RUSTUP_HOME PYENV_ROOT NVM_DIR VOLTA_HOME FNM_DIR RBENV_ROOT ASDF_DIR "   \
    "ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR CONDA_PREFIX DOTNET_ROOT ANDROID_HOME "             \
    "ANDROID_SDK_ROOT ANDROID_NDK_HOME CUDA_HOME CUDA_PATH MAVEN_HOME GRADLE_HOME VCPKG_ROOT "  \
    "EMSDK PNPM_HOME GEM_HOME GEM_PATH HOMEBREW_PREFIX OPAM_SWITCH_PREFIX PYTHONHOME "          \
    "CMAKE_TOOLCHAIN_FILE SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE "        \
    "NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE TERMINFO " \
    "LOCALE_ARCHIVE GIT_EXEC_PATH PLAYWRIGHT_BROWSERS_PATH"
/* ...of folders that are searched, which may be anybody's checkout... */
#define SEARCHED                                                                            \
    "LD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH " \
    "ACLOCAL_PATH CMAKE_MODULE_PATH PYTHONPATH NODE_PATH PERL5LIB RUBYLIB CLASSPATH"
/* ...of folders with a bin and a lib... */
#define PREFIXES "VIRTUAL_ENV CMAKE_PREFIX_PATH PYTHONUSERBASE NPM_CONFIG_PREFIX npm_config_prefix"
/* ...or of programs. */
#define PROGRAMS "CC CXX FC AR LD RUSTC RUSTC_WRAPPER PYTHON CONDA_EXE SHELL"

const char programs_variables[] = WHOLE " " SEARCHED " " PREFIXES " " PROGRAMS;

static const char beside_programs[] = "lib lib64 libexec include pyvenv.cfg";
/* A folder that has one of these is a toolchain and nothing else. */
static const char toolchain_signs[] =
    "conda-meta Cellar pkg/tool lib/modules lib/gcc lib/rustlib bin/cache/dart-sdk";
/* The system's own programs lead nowhere else, and are too many to look at. */
static const char system_programs[] = "/bin /sbin /usr/bin /usr/sbin";

struct search {
    struct reach *reach;
    struct map seen;
};

static void add_program_folder(struct search *search, const char *path);

static bool is_new(struct search *search, const char *real)
{
    const struct reach_rule *around = reach_at(search->reach, real);
    return real && !(around && around->kind == REACH_PROJECT) &&
           !map_get(&search->seen, bytes_of(real)) &&
           map_put(&search->seen, search->reach->arena, bytes_of(real), real);
}

static const char *parent_of(struct reach *reach, const char *path)
{
    return arena_bytes(reach->arena, path_parent(bytes_of(path)));
}

static bool is_program(const char *path)
{
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_mode & S_IXUSR;
}

static bool is_for_programs(const char *folder)
{
    const char *name = path_name(folder);
    return strcmp(name, "bin") == 0 || strcmp(name, "sbin") == 0 || strcmp(name, "shims") == 0;
}

/* Less its hidden entries, such as .git and .env, other than programs. */
static void reveal_plain_entries(struct reach *reach, const char *real)
{
    if (!reach_is_personal(reach, real))
        return;
    reach_reveal(reach, real);
    for (const struct reach_entry *entry = reach_list(reach, real); entry->path; entry++) {
        if (entry->name[0] == '.' && !S_ISLNK(entry->type) && !is_program(entry->path))
            reach_add(reach, (struct reach_rule){REACH_EMPTY, .path = entry->path});
    }
    secret_files_mask(reach, real, NULL);
}

/* What is beside a folder of programs may be a checkout's sources. */
static void reveal_less_secrets(struct reach *reach, const char *path)
{
    const char *real = reach_follow(reach, path);
    if (!reach_is_personal(reach, real))
        return;
    reach_reveal(reach, real);
    secret_files_mask(reach, real, NULL);
}

static bool is_home(struct reach *reach, const char *real)
{
    const struct reach_rule *rule = reach_at(reach, real);
    return rule && rule->is_personal && strcmp(rule->path, real) == 0;
}

static void add_libraries(struct reach *reach, const char *prefix)
{
    /* ~/lib is the user's own, but for what the programs in ~/bin are linked with. */
    if (is_home(reach, prefix)) {
        for (const struct reach_entry *entry = reach_list(reach, reach_join(reach, prefix, "lib"));
             entry->path; entry++)
            if (fnmatch("lib*.so*", entry->name, 0) == 0)
                reach_reveal(reach, entry->path);
        return;
    }
    for (const char *rest = toolchain_signs, *name; (name = reach_next(reach, &rest, ' '));)
        if (reach_resolve(reach, reach_join(reach, prefix, name)))
            reach_reveal(reach, prefix);
    for (const char *rest = beside_programs, *name; (name = reach_next(reach, &rest, ' '));)
        reveal_less_secrets(reach, reach_join(reach, prefix, name));
    /* ~/share and ~/.local/share are the user's own data. */
    if (prefix && reach_is_personal(reach, prefix) && strcmp(path_name(prefix), ".local") != 0)
        reveal_less_secrets(reach, reach_join(reach, prefix, "share"));
}

/* What follows `#!`, or NULL. */
static const char *interpreter_of(struct reach *reach, const char *script)
{
    char line[FIRST_LINE_BYTES] = "";
    AUTO_CLOSE int fd = os_open(AT_FDCWD, script, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0 || os_read_at(fd, line, sizeof line - 1, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return arena_bytes(reach->arena, (struct bytes){start, strcspn(start, " \t\r\n")});
}

static void add_program(struct search *search, const char *path)
{
    struct reach *reach = search->reach;
    if (!path || path[0] != '/' || !is_program(path))
        return;
    const char *named_in = reach_resolve(reach, parent_of(reach, path));
    const struct reach_rule *around = reach_at(reach, named_in);
    if (!named_in || (around && around->kind == REACH_PROJECT))
        return;
    /* A virtual environment's python is a link, and what counts is where the link is. */
    if (is_for_programs(named_in) && reach_is_personal(reach, named_in))
        add_program_folder(search, named_in);
    const char *real = reach_follow(reach, path);
    if (!is_new(search, real))
        return;
    const char *folder = parent_of(reach, real);
    const char *modules = strstr(real, "/node_modules/");
    if (modules)
        reach_reveal(reach,
                     arena_format(reach->arena, "%.*s/node_modules", (int)(modules - real), real));
    if (folder && reach_is_personal(reach, real)) {
        if (is_for_programs(folder))
            add_program_folder(search, folder);
        else
            add_libraries(reach, folder);
        reach_reveal(reach, real);
    }
    const struct reach_rule *rule = reach_at(reach, real);
    if (rule && rule->kind == REACH_READ)
        add_program(search, interpreter_of(reach, real));
}

static void add_program_folder(struct search *search, const char *path)
{
    struct reach *reach = search->reach;
    const char *real = reach_follow(reach, path);
    if (!is_new(search, real) || reach_is_among(system_programs, real))
        return;
    const struct reach_rule *around = reach_at(reach, real);
    bool was_hidden = reach_is_blank(around);
    if (was_hidden && !around->is_personal)
        return;
    const char *named_in = reach_resolve(reach, parent_of(reach, path));
    if (was_hidden && is_home(reach, named_in)) {
        add_libraries(reach, named_in);
    } else if (was_hidden && is_for_programs(real)) {
        add_libraries(reach, parent_of(reach, real));
        reveal_plain_entries(reach, real);
    }
    for (const struct reach_entry *entry = reach_list(reach, real); entry->path; entry++) {
        if (S_ISLNK(entry->type) || (was_hidden && S_ISREG(entry->type)))
            add_program(search, entry->path);
    }
}

static void add_whole(struct search *search, const char *path)
{
    reach_reveal(search->reach, path);
}

static void add_searched(struct search *search, const char *path)
{
    reveal_plain_entries(search->reach, reach_follow(search->reach, path));
}

static void add_prefix(struct search *search, const char *path)
{
    const char *real = reach_follow(search->reach, path);
    if (reach_is_blank(reach_at(search->reach, real))) {
        add_libraries(search->reach, real);
        add_program_folder(search, reach_join(search->reach, real, "bin"));
    }
}

void programs_add(struct reach *reach)
{
    static const struct {
        const char *variables;
        void (*add)(struct search *search, const char *path);
    } kinds[] = {
        {WHOLE, add_whole},           {SEARCHED, add_searched}, {PREFIXES, add_prefix},
        {"PATH", add_program_folder}, {PROGRAMS, add_program},
    };
    struct search search = {.reach = reach};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (const char *names = kinds[i].variables, *name;
             (name = reach_next(reach, &names, ' '));)
            for (const char *rest = getenv(name), *path; (path = reach_next(reach, &rest, ':'));)

                kinds[i].add(&search, path);
}
