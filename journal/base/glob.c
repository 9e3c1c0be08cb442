#include "journal/base/glob.h"

#include "journal/base/match.h"
#include "journal/base/path.h"

#include <string.h>

#define SPECIAL "*?{}\\"

enum {
    BRACE_DEPTH_MAX = 32,
};

struct compiler {
    struct arena *arena;
    const char *pattern;
    struct glob glob;
    struct subtx_error *err;
};

static enum subtx_status malformed(const struct compiler *compiler, const char *problem)
{
    return error_path(compiler->err, SUBTX_INVALID, "bad_pattern", compiler->pattern,
                      "the pattern \"%.1000s\" %s", compiler->pattern, problem);
}

static enum subtx_status past_limit(const struct compiler *compiler, int limit, const char *unit)
{
    return error_path(compiler->err, SUBTX_LIMIT, "bad_pattern", compiler->pattern,
                      "the pattern \"%.200s\" has more than %d %s; use several simpler ones",
                      compiler->pattern, limit, unit);
}

/* Steps over one byte, or over an escape and its byte. */
static const char *step(const char *at)
{
    return at + (at[0] == '\\' && at[1] ? 2 : 1);
}

static enum subtx_status check_syntax(const struct compiler *compiler)
{
    /* Escapes can double the length of a path. */
    if (strlen(compiler->pattern) > 2 * (size_t)SUBTX_PATH_MAX)
        return past_limit(compiler, 2 * SUBTX_PATH_MAX, "bytes");
    int depth = 0;
    for (const char *at = compiler->pattern; *at; at = step(at)) {
        if (at[0] == '\\' && !at[1])
            return malformed(compiler, "ends in a backslash; write \\\\ for a literal one");
        if (*at == '{' && ++depth > BRACE_DEPTH_MAX)
            return past_limit(compiler, BRACE_DEPTH_MAX, "levels of braces");
        if (*at == '}' && depth > 0)
            depth--;
    }
    if (depth > 0)
        return malformed(compiler, "has a { that is not closed; write \\{ for a literal one");
    return SUBTX_OK;
}

/* The first of `stops` that is outside any inner braces, or the end of the text. */
static const char *find_at_level(const char *at, const char *stops)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(stops, *at)); at = step(at))
        depth += (*at == '{') - (*at == '}');
    return at;
}

/* The first `{` that offers a choice, or NULL. */
static const char *find_choice(const char *text)
{
    for (const char *at = text; *at; at = step(at))
        if (*at == '{' && *find_at_level(at + 1, ",}") == ',')
            return at;
    return NULL;
}

static void append_literal(struct buffer *pattern, char character)
{
    if (strchr(SPECIAL, character))
        buffer_append_byte(pattern, '\\');
    buffer_append_byte(pattern, character);
}

void glob_escape(struct buffer *pattern, const char *path)
{
    if (!*path)
        buffer_append_byte(pattern, '.');
    for (const char *at = path; *at; at++)
        append_literal(pattern, *at);
}

static bool is_wildcard(char character)
{
    return character == '*' || character == '?';
}

/* Escapes the special characters and no others, so that `\.\.` is seen to be `..`. */
static enum subtx_status respell(const struct compiler *compiler, const char *text,
                                 struct buffer *spelled)
{
    const char *first_wildcard = NULL;
    for (const char *at = text; *at; at = step(at)) {
        if (is_wildcard(*at)) {
            first_wildcard = first_wildcard ? first_wildcard : at;
            buffer_append_byte(spelled, *at);
        } else {
            append_literal(spelled, step(at)[-1]);
        }
        bool ends_name = !*step(at) || *step(at) == '/';
        if (first_wildcard && ends_name && strcmp(path_name(buffer_text(spelled)), "..") == 0)
            return malformed(compiler, "has .. after a wildcard; name the folder directly");
    }
    return spelled->failed ? error_memory(compiler->err) : SUBTX_OK;
}

/* The path that `text` names exactly, or NULL if it has a wildcard. */
static const char *unescape(struct arena *arena, const char *text)
{
    char *path = arena_alloc(arena, strlen(text) + 1);
    size_t size = 0;
    for (const char *at = text; path && *at; at = step(at)) {
        if (is_wildcard(*at))
            return NULL;
        path[size++] = step(at)[-1];
    }
    return path;
}

static enum subtx_status add_alternative(struct compiler *compiler, const char *text)
{
    if (!*text)
        return malformed(compiler, "is or can be empty; the project itself is \".\"");
    if (compiler->glob.alternatives.count == GLOB_ALTERNATIVES_MAX)
        return past_limit(compiler, GLOB_ALTERNATIVES_MAX, "alternatives");

    AUTO(buffer_release) struct buffer spelled = {0};
    TRY(respell(compiler, text, &spelled));
    AUTO_FREE char *clean = NULL;
    TRY(path_clean(NULL, buffer_text(&spelled), &clean, compiler->err));

    struct arena *arena = compiler->arena;
    struct glob_alternative *alternative = arena_alloc(arena, sizeof *alternative);
    if (!list_add(&compiler->glob.alternatives, arena, alternative))
        return error_memory(compiler->err);
    struct path_composed room;
    alternative->text = arena_text(arena, clean);
    alternative->composed = arena_text(arena, path_compose(clean, &room));
    alternative->path = unescape(arena, clean);
    return arena->failed ? error_memory(compiler->err) : SUBTX_OK;
}

static enum subtx_status expand(struct compiler *compiler, const char *text)
{
    const char *open = find_choice(text);
    if (!open)
        return add_alternative(compiler, text);
    const char *close = find_at_level(open + 1, "}");
    for (const char *start = open + 1; start <= close;) {
        const char *end = find_at_level(start, ",}");
        AUTO_FREE char *chosen = text_format("%.*s%.*s%s", (int)(open - text), text,
                                             (int)(end - start), start, close + (*close == '}'));
        if (!chosen)
            return error_memory(compiler->err);
        TRY(expand(compiler, chosen));
        start = end + 1;
    }
    return SUBTX_OK;
}

enum subtx_status glob_compile(struct arena *arena, const char *pattern, struct glob *glob,
                               struct subtx_error *err)
{
    struct compiler compiler = {.arena = arena, .pattern = pattern, .err = err};
    TRY(check_syntax(&compiler));
    TRY(expand(&compiler, pattern));
    *glob = compiler.glob;
    return SUBTX_OK;
}

static bool match_any(const struct glob *glob, const char *path, enum match_extent extent)
{
    struct path_composed room;
    const char *composed = path_compose(path, &room);
    for (size_t i = 0; i < glob->alternatives.count; i++) {
        const struct glob_alternative *alternative = glob->alternatives.items[i];
        if (match_path(alternative->composed, composed, extent))
            return true;
    }
    return false;
}

bool glob_match(const struct glob *glob, const char *path)
{
    return match_any(glob, path, MATCH_WHOLE);
}

bool glob_covers(const struct glob *glob, const char *path)
{
    return match_any(glob, path, MATCH_OR_ABOVE);
}

bool glob_reaches_under(const struct glob *glob, const char *folder)
{
    return match_any(glob, folder, MATCH_BELOW);
}
