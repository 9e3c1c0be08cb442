#include "journal/git/wildcard.h"

#include "journal/base/buffer.h"

#include <string.h>

/* One byte of the path. The two differ only for a letter whose case is folded. */
struct subject {
    unsigned char lower;
    unsigned char upper;
};

static unsigned char fold(char byte, enum ignore_case letters)
{
    bool folds = letters == IGNORE_CASE_FOLDED && byte >= 'A' && byte <= 'Z';
    return (unsigned char)(folds ? byte - 'A' + 'a' : byte);
}

static struct subject subject_of(char byte, enum ignore_case letters)
{
    unsigned char lower = fold(byte, letters);
    bool folds = letters == IGNORE_CASE_FOLDED && lower >= 'a' && lower <= 'z';
    return (struct subject){lower, (unsigned char)(folds ? lower - 'a' + 'A' : lower)};
}

static bool is_between(struct subject subject, char first, char last)
{
    unsigned char low = (unsigned char)first;
    unsigned char high = (unsigned char)last;
    return (subject.lower >= low && subject.lower <= high) ||
           (subject.upper >= low && subject.upper <= high);
}

/* False if there is no class of that name. */
static bool try_class(struct bytes name, struct subject subject, bool *found)
{
    /* Pairs of first and last. */
    static const char *const classes[][2] = {
        {"alnum", "09AZaz"},   {"alpha", "AZaz"},
        {"blank", "\t\t  "},   {"cntrl", "\1\37\177\177"},
        {"digit", "09"},       {"graph", "!~"},
        {"lower", "az"},       {"print", " ~"},
        {"punct", "!/:@[`{~"}, {"space", "\t\n\r\r  "},
        {"upper", "AZ"},       {"xdigit", "09AFaf"},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (!bytes_equal(name, bytes_of(classes[i][0])))
            continue;
        for (const char *range = classes[i][1]; *range; range += 2)
            *found |= is_between(subject, range[0], range[1]);
        return true;
    }
    return false;
}

/* The bracket that ends `[:NAME:]`, if that is what starts here. */
static const char *class_end(const char *at)
{
    const char *end = at[0] == '[' && at[1] == ':' ? strchr(at, ']') : NULL;
    return end && end > at + 2 && end[-1] == ':' ? end : NULL;
}

/* These two give the rest of the pattern if its start matches, and otherwise NULL. */

static const char *match_set(const char *at, struct subject subject)
{
    bool negated = *at == '!' || *at == '^';
    bool found = false;
    at += negated;
    do {
        const char *end = class_end(at);
        if (end) {
            if (!try_class((struct bytes){at + 2, (size_t)(end - at) - 3}, subject, &found))
                return NULL;
            at = end + 1;
            continue;
        }
        at += *at == '\\';
        char first = *at++;
        if (!first)
            return NULL;
        found |= subject.lower == (unsigned char)first;
        if (at[0] == '-' && at[1] != ']') {
            at += at[1] == '\\' ? 2 : 1;
            if (!*at)
                return NULL;
            found |= is_between(subject, first, *at++);
        }
    } while (*at != ']');
    return found != negated ? at + 1 : NULL;
}

/* As in git, a capital that is escaped or stands alone in brackets is not folded. */
static const char *match_byte(const char *pattern, char byte, enum ignore_case letters)
{
    struct subject subject = subject_of(byte, letters);
    switch (*pattern) {
    case '?':
        return byte != '/' ? pattern + 1 : NULL;
    case '[':
        return byte != '/' ? match_set(pattern + 1, subject) : NULL;
    case '\\':
        return (unsigned char)pattern[1] == subject.lower ? pattern + 2 : NULL;
    default:
        return fold(*pattern, letters) == subject.lower ? pattern + 1 : NULL;
    }
}

struct place {
    const char *pattern;
    const char *path;
};

static bool skip_folder(struct place *place)
{
    const char *slash = strchr(place->path, '/');
    if (slash)
        place->path = slash + 1;
    return slash != NULL;
}

/* Only the latest star of each kind is ever tried again, for the reason given in base/match.c. */
bool wildcard_match(const char *pattern, const char *path, enum ignore_case letters)
{
    struct place at = {pattern, path};
    struct place star = {0};
    struct place double_star = {0};
    while (*at.pattern || *at.path) {
        if (*at.pattern == '*') {
            size_t stars = strspn(at.pattern, "*");
            bool deep = stars > 1 && (at.pattern == pattern || at.pattern[-1] == '/');
            at.pattern += stars;
            star = at;
            if (deep && !*at.pattern)
                return true;
            /* With its slash escaped, it stands for at least one folder. */
            bool escaped = *at.pattern == '\\';
            if (!deep || at.pattern[escaped] != '/')
                continue;
            if (escaped && !skip_folder(&at))
                return false;
            at.pattern += escaped + 1;
            double_star = at;
            star.path = NULL;
            continue;
        }
        const char *rest = *at.path ? match_byte(at.pattern, *at.path, letters) : NULL;
        if (rest) {
            at = (struct place){rest, at.path + 1};
        } else if (star.path && *star.path && *star.path != '/') {
            star.path++;
            at = star;
        } else if (double_star.path && skip_folder(&double_star)) {
            at = double_star;
            star.path = NULL;
        } else {
            return false;
        }
    }
    return true;
}
