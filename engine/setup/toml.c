#include "engine/setup/toml.h"

#include "engine/setup/splice.h"
#include "journal/base/utf8.h"

#include <string.h>

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    MAX_DEPTH = 64,
    MAX_PATH_BYTES = 8192,
};

/* Each function that reads returns false, with `at` on the fault. */
struct reader {
    const struct buffer *text;
    const char *at;
    struct arena *arena;
    struct list *statements;
};

static size_t offset(const struct reader *reader)
{
    return (size_t)(reader->at - buffer_text(reader->text));
}

static bool take(struct reader *reader, const char *word)
{
    bool is_there = text_starts_with(reader->at, word);
    reader->at += is_there ? strlen(word) : 0;
    return is_there;
}

static void skip_space(struct reader *reader)
{
    reader->at += strspn(reader->at, " \t");
}

static void skip_rest_of_line(struct reader *reader)
{
    skip_space(reader);
    if (*reader->at == '#')
        reader->at += strcspn(reader->at, "\r\n");
}

static void skip_blank_lines(struct reader *reader)
{
    do
        skip_rest_of_line(reader);
    while (take(reader, "\n") || take(reader, "\r\n"));
}

static bool read_string(struct reader *reader)
{
    char quote[] = {*reader->at, *reader->at, *reader->at, '\0'};
    bool is_long = take(reader, quote);
    if (!is_long) {
        quote[1] = '\0';
        reader->at++;
    }
    while (!take(reader, quote)) {
        reader->at += quote[0] == '"' && reader->at[0] == '\\' && reader->at[1];
        if (!*reader->at || (!is_long && *reader->at == '\n'))
            return false;
        reader->at++;
    }
    /* The text of a long one may end in quotes of its own. */
    if (is_long)
        reader->at += strspn(reader->at, quote);
    return true;
}

/* NULL for a fault. */
static struct toml_statement *read_key(struct reader *reader, const char *table, size_t start)
{
    AUTO(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, table);
    do {
        skip_space(reader);
        const char *part = reader->at;
        size_t quotes = byte_is_one_of(*part, "\"'");
        if (!quotes)
            reader->at += strspn(part, BARE_KEY);
        if (quotes ? !read_string(reader) : reader->at == part)
            return NULL;
        buffer_append_text(&path, path.size > 0 ? "." : "");
        buffer_append(&path, part + quotes, (size_t)(reader->at - part) - 2 * quotes);
        skip_space(reader);
    } while (take(reader, "."));
    const char *text = path.size <= MAX_PATH_BYTES ? arena_buffer(reader->arena, &path) : NULL;
    struct toml_statement *statement = arena_alloc(reader->arena, sizeof *statement);
    if (!text || !list_add(reader->statements, reader->arena, statement))
        return NULL;
    *statement = (struct toml_statement){.path = text, .start = start};
    return statement;
}

/* A truth value, a number, a date or a time. */
static bool read_scalar(struct reader *reader)
{
    if (take(reader, "true") || take(reader, "false"))
        return true;
    reader->at += byte_is_one_of(*reader->at, "+-");
    if (take(reader, "inf") || take(reader, "nan"))
        return true;
    if (!byte_is_one_of(*reader->at, "0123456789"))
        return false;
    reader->at += strspn(reader->at, "0123456789abcdefABCDEFxo_.+-:TtZz ");
    return true;
}

static bool read_pair(struct reader *reader, const char *table, int depth);

static bool read_value(struct reader *reader, const char *path, int depth)
{
    if (byte_is_one_of(*reader->at, "\"'"))
        return read_string(reader);
    bool is_table = take(reader, "{");
    if (!is_table && !take(reader, "["))
        return read_scalar(reader);
    const char *closer = is_table ? "}" : "]";
    do {
        skip_blank_lines(reader);
        if (take(reader, closer))
            return true;
        if (depth == MAX_DEPTH || !(is_table ? read_pair : read_value)(reader, path, depth + 1))
            return false;
        skip_blank_lines(reader);
    } while (take(reader, ","));
    return take(reader, closer);
}

static bool read_pair(struct reader *reader, const char *table, int depth)
{
    struct toml_statement *pair = read_key(reader, table, offset(reader));
    if (!pair || !take(reader, "="))
        return false;
    skip_space(reader);
    const char *value = reader->at;
    if (!read_value(reader, pair->path, depth))
        return false;
    pair->value = arena_bytes(reader->arena, (struct bytes){value, (size_t)(reader->at - value)});
    skip_rest_of_line(reader);
    pair->end = offset(reader);
    return pair->value != NULL;
}

static bool read_statements(struct reader *reader)
{
    struct toml_statement *header = NULL;
    for (skip_blank_lines(reader); *reader->at; skip_blank_lines(reader)) {
        size_t start = offset(reader);
        const char *closer = take(reader, "[[") ? "]]" : take(reader, "[") ? "]" : NULL;
        if (closer)
            header = read_key(reader, "", start);
        if (closer ? !header || !take(reader, closer)
                   : !read_pair(reader, header ? header->path : "", 0))
            return false;
        skip_rest_of_line(reader);
        if (*reader->at && !splice_break_at(reader->text, offset(reader)))
            return false;
        if (header)
            header->end = offset(reader);
    }
    return true;
}

enum subtx_status toml_read(const struct buffer *text, struct arena *arena, struct list *statements,
                            struct subtx_error *err)
{
    if (strlen(buffer_text(text)) != text->size || !utf8_is_valid(buffer_bytes(text)))
        return error_set(err, SUBTX_INVALID, "invalid_toml", "it is not UTF-8 text");
    struct reader reader = {text, buffer_text(text) + splice_start(text), arena, statements};
    if (read_statements(&reader))
        return SUBTX_OK;
    size_t line = 1;
    for (const char *at = buffer_text(text); at < reader.at; at++)
        line += *at == '\n';
    return arena->failed
               ? error_memory(err)
               : error_set(err, SUBTX_INVALID, "invalid_toml", "invalid TOML at line %zu", line);
}

const struct toml_statement *toml_find(const struct list *statements, const char *path)
{
    for (size_t i = 0; i < statements->count; i++) {
        const struct toml_statement *statement = statements->items[i];
        if (strcmp(statement->path, path) == 0)
            return statement;
    }
    return NULL;
}

static void put_lines(struct buffer *text, size_t start, size_t end, const char *lines)
{
    const char *line_ending = splice_line_ending(text);
    AUTO(buffer_release) struct buffer out = {0};
    for (const char *at = lines; *at; at++)
        if (*at == '\n')
            buffer_append_text(&out, line_ending);
        else
            buffer_append_byte(&out, *at);
    text->failed |= out.failed;
    splice_text(text, start, end, buffer_text(&out));
}

void toml_append(struct buffer *text, const char *table)
{
    /* Before the last line ending, so that a text that lacks one goes on lacking it. */
    size_t at = text->size - splice_break_before(text, text->size);
    AUTO_FREE char *lines = text->size == splice_start(text) ? text_format("%s\n", table)
                                                             : text_format("\n\n%s", table);
    text->failed |= !lines;
    put_lines(text, at, at, lines ? lines : "");
}

void toml_replace(struct buffer *text, const struct toml_statement *header, const char *table)
{
    put_lines(text, header->start, header->end, table);
}

void toml_remove(struct buffer *text, const struct toml_statement *header)
{
    size_t start = header->start;
    size_t end = header->end;
    if (start == splice_start(text))
        end += splice_break_at(text, end);
    start -= splice_break_before(text, start);
    start -= splice_break_before(text, start);
    splice_text(text, start, end, "");
}
