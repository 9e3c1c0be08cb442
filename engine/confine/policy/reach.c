#include "engine/confine/policy/reach.h"

#include "journal/base/path.h"
#include "journal/os/os.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    LINKS_MAX = 40, /* as in the kernel */
};

const char *reach_join(struct reach *reach, const char *folder, const char *name)
{
    if (!folder || !name || !*name)
        return name ? folder : NULL;
    return arena_format(reach->arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

const char *reach_next(struct reach *reach, const char **rest, char separator)
{
    while (*rest && **rest == separator)
        ++*rest;
    if (!*rest || !**rest)
        return NULL;
    struct bytes word = {*rest, (size_t)(strchrnul(*rest, separator) - *rest)};
    *rest += word.size;
    return arena_bytes(reach->arena, word);
}

bool reach_is_among(const char *patterns, const char *text)
{
    char pattern[NAME_MAX];
    for (const char *at = patterns; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        snprintf(pattern, sizeof pattern, "%.*s", (int)size, at);
        if (fnmatch(pattern, text, 0) == 0)
            return true;
        at += size;
    }
    return false;
}

const struct reach_entry *reach_list(struct reach *reach, const char *folder)
{
    static const struct reach_entry none = {0};
    struct list found = {0};
    AUTO_CLOSE int fd = folder ? os_open_path(folder) : -1;
    if (fd < 0 || os_list(fd, reach->arena, &found) < 0)
        return &none;
    struct reach_entry *entries = arena_alloc(reach->arena, (found.count + 1) * sizeof *entries);
    for (size_t i = 0; entries && i < found.count; i++) {
        const struct os_entry *entry = found.items[i];
        entries[i] =
            (struct reach_entry){entry->type, entry->name, reach_join(reach, folder, entry->name)};
    }
    return entries ? entries : &none;
}

const char *reach_resolve(struct reach *reach, const char *path)
{
    AUTO_FREE char *real = NULL;
    if (!path || path[0] != '/' || access(path, F_OK) != 0 || os_real_path(path, &real) < 0)
        return NULL;
    return arena_text(reach->arena, real);
}

const char *reach_follow(struct reach *reach, const char *path)
{
    const char *real = reach_resolve(reach, path);
    if (!real || strcmp(real, path) == 0)
        return real;
    const char *done = "";
    int links = 0;
    for (const char *name; done && links < LINKS_MAX && (name = reach_next(reach, &path, '/'));) {
        if (strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0) {
            done = arena_bytes(reach->arena, path_parent(bytes_of(done)));
            continue;
        }
        const char *next = reach_join(reach, done, name);
        AUTO(buffer_release) struct buffer link = {0};
        if (!next || os_read_link(AT_FDCWD, next, &link) < 0) {
            done = next;
            continue;
        }
        const struct reach_rule *around = reach_at(reach, next);
        if (around && around->kind == REACH_PROJECT && strcmp(name, ".git") != 0)
            return NULL;
        links++;
        reach_add(reach,
                  (struct reach_rule){REACH_LINK, next,
                                      .text = arena_bytes(reach->arena, buffer_bytes(&link))});
        path = arena_format(reach->arena, "%s/%s", buffer_text(&link), path);
        done = buffer_text(&link)[0] == '/' ? "" : done;
    }
    return real;
}

void reach_add(struct reach *reach, struct reach_rule rule)
{
    if (!rule.path || reach->arena->failed)
        return;
    struct stat info;
    rule.is_missing = lstat(rule.path, &info) != 0;
    rule.is_folder = rule.is_missing || S_ISDIR(info.st_mode);
    if (rule.is_missing && rule.kind != REACH_PRIVATE && rule.kind != REACH_STAND_IN)
        return;
    struct reach_rule *place = (struct reach_rule *)reach_at(reach, rule.path);
    if (!place || strcmp(place->path, rule.path) != 0) {
        place = arena_alloc(reach->arena, sizeof *place);
        if (!list_add(&reach->rules, reach->arena, place))
            return;
    }
    *place = rule;
}

const struct reach_rule *reach_at(const struct reach *reach, const char *path)
{
    const struct reach_rule *nearest = NULL;
    for (size_t i = 0; path && i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        if (path_within(path, rule->path) && (!nearest || path_within(rule->path, nearest->path)))
            nearest = rule;
    }
    return nearest;
}

bool reach_is_blank(const struct reach_rule *rule)
{
    return rule && (rule->kind == REACH_EMPTY || rule->kind == REACH_PRIVATE);
}

bool reach_is_personal(const struct reach *reach, const char *real)
{
    const struct reach_rule *around = reach_at(reach, real);
    if (!reach_is_blank(around) || !around->is_personal)
        return false;
    for (size_t i = 0; i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        if (rule->is_personal && path_within(rule->path, real))
            return false;
    }
    return true;
}

void reach_reveal(struct reach *reach, const char *path)
{
    const char *real = reach_follow(reach, path);
    if (reach_is_personal(reach, real))
        reach_add(reach, (struct reach_rule){REACH_READ, .path = real});
}

static int compare_rules(const void *left, const void *right)
{
    return strcmp((*(const struct reach_rule *const *)left)->path,
                  (*(const struct reach_rule *const *)right)->path);
}

static bool is_needed(const struct reach_rule *rule, const struct reach_rule *around)
{
    if (rule->kind == REACH_LINK || rule->is_unchanged)
        return reach_is_blank(around);
    if (!around)
        return true;
    if (around->kind == REACH_STAND_IN)
        return rule->is_writable;
    bool is_plain = rule->kind == REACH_EMPTY || rule->kind == REACH_READ ||
                    rule->kind == REACH_THROWAWAY || rule->kind == REACH_EXPOSED;
    if (rule->kind == REACH_EMPTY && !rule->is_folder && reach_is_blank(around))
        return false;
    return !is_plain || rule->kind != around->kind;
}

void reach_settle(struct reach *reach)
{
    size_t count = reach->rules.count;
    if (count > 0)
        qsort(reach->rules.items, count, sizeof(void *), compare_rules);
    reach->rules.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct reach_rule *rule = reach->rules.items[i];
        if (is_needed(rule, reach_at(reach, rule->path)))
            reach->rules.items[reach->rules.count++] = rule;
    }
}
