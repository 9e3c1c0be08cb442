/*
 * Both levels, characters under `*` and components under `**`, go back only to the latest star
 * when they fail. Whatever an earlier star could take instead, the latest can take too, so that
 * loses no match and keeps the time quadratic.
 */
#include "journal/base/match.h"

#include "journal/base/utf8.h"

#include <string.h>

enum subject {
    SUBJECT_NAME,
    SUBJECT_PATTERN, /* its wildcards are matched only by wildcards at least as wide */
};

static struct bytes first_character(struct bytes text)
{
    size_t size = utf8_decode(text, &(int32_t){0});
    return (struct bytes){text.data, size > 0 ? size : 1};
}

/* A character with its escape, if it has one. */
static struct bytes first_token(struct bytes text, enum subject subject)
{
    if (subject == SUBJECT_PATTERN && text.data[0] == '\\' && text.size > 1)
        return (struct bytes){text.data, 1 + first_character(bytes_after(text, 1)).size};
    return first_character(text);
}

static bool token_matches(struct bytes wanted, struct bytes found, enum subject subject)
{
    if (wanted.data[0] == '?')
        return subject == SUBJECT_NAME || found.data[0] != '*';
    if (wanted.data[0] == '\\' && subject == SUBJECT_NAME)
        wanted = bytes_after(wanted, 1);
    return bytes_equal(wanted, found);
}

static bool match_characters(struct bytes pattern, struct bytes name, enum subject subject)
{
    struct bytes after_star = {0};
    struct bytes resume = name;
    while (pattern.size > 0 || name.size > 0) {
        if (pattern.size > 0 && pattern.data[0] == '*') {
            after_star = pattern = bytes_after(pattern, 1);
            resume = name;
            continue;
        }
        if (name.size == 0)
            return false;
        struct bytes wanted = pattern.size > 0 ? first_token(pattern, SUBJECT_PATTERN) : pattern;
        struct bytes found = first_token(name, subject);
        if (wanted.size > 0 && token_matches(wanted, found, subject)) {
            pattern = bytes_after(pattern, wanted.size);
            name = bytes_after(name, found.size);
        } else if (after_star.data) {
            pattern = after_star;
            name = resume = bytes_after(resume, first_token(resume, subject).size);
        } else {
            return false;
        }
    }
    return true;
}

static struct bytes first_component(const char *path)
{
    return (struct bytes){path, strcspn(path, "/")};
}

static const char *next_component(const char *path)
{
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool is_double_star(struct bytes component)
{
    return bytes_equal(component, bytes_of("**"));
}

static bool match_name(struct bytes pattern, struct bytes name, enum subject subject)
{
    return !(subject == SUBJECT_PATTERN && is_double_star(name)) &&
           match_characters(pattern, name, subject);
}

static bool match_components(const char *pattern, const char *path, enum match_extent extent,
                             enum subject subject)
{
    const char *after_star = NULL;
    const char *resume = path;
    for (;;) {
        if (is_double_star(first_component(pattern))) {
            after_star = pattern = next_component(pattern);
            resume = path;
            if (extent == MATCH_BELOW || !*pattern)
                return extent == MATCH_BELOW || *path;
        } else if (!*path) {
            return extent == MATCH_BELOW ? *pattern != '\0' : *pattern == '\0';
        } else if (!*pattern && extent == MATCH_OR_ABOVE) {
            return true;
        } else if (*pattern &&
                   match_name(first_component(pattern), first_component(path), subject)) {
            pattern = next_component(pattern);
            path = next_component(path);
        } else if (after_star) {
            pattern = after_star;
            path = resume = next_component(resume);
        } else {
            return false;
        }
    }
}

bool match_path(const char *pattern, const char *path, enum match_extent extent)
{
    return match_components(pattern, path, extent, SUBJECT_NAME);
}

bool match_contains(const char *outer, const char *inner, enum match_extent extent)
{
    return match_components(outer, inner, extent, SUBJECT_PATTERN);
}
