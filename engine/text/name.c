#include "engine/text/name.h"

#include "journal/base/utf8.h"

#include <ctype.h>
#include <string.h>

static bool disturbs_a_line(int32_t point)
{
    return character_is_control(point) || point == 0x200e || point == 0x200f || point == 0x2028 ||
           point == 0x2029;
}

/* The size of the character at `text` if it can stand for itself, else 0. */
static size_t plain_size(const char *text, enum name_place place)
{
    int32_t point = 0;
    size_t size = utf8_decode((struct bytes){text, strnlen(text, 4)}, &point);
    return place == NAME_IN_LINE && disturbs_a_line(point) ? 0 : size;
}

/* Reads one unit of quoted text, and returns its size: 0 if it is malformed. */
static size_t read_quoted(const char *text, char *byte)
{
    *byte = text[0];
    if (text[0] != '\\')
        return text[0] == '"' || text[0] == '\0' ? 0 : 1;
    *byte = text[1];
    if (text[1] == '\\' || text[1] == '"')
        return 2;
    if (text[1] != 'x' || !isxdigit((unsigned char)text[2]) || !isxdigit((unsigned char)text[3]))
        return 0;
    *byte = (char)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
    return *byte ? 4 : 0;
}

static bool is_quoted(const char *text)
{
    if (text[0] != '"' || !strchr(text, '\\'))
        return false;
    char byte = 0;
    size_t size = 1;
    while (size > 0) {
        text += size;
        size = read_quoted(text, &byte);
    }
    return strcmp(text, "\"") == 0;
}

static bool needs_quotes(const char *path, enum name_place place)
{
    for (const char *at = path; *at;) {
        size_t size = plain_size(at, place);
        if (size == 0)
            return true;
        at += size;
    }
    return is_quoted(path);
}

const char *name_show(struct arena *arena, const char *path, enum name_place place)
{
    if (!needs_quotes(path, place))
        return arena_text(arena, path);

    AUTO(buffer_release) struct buffer text = {0};
    buffer_append_byte(&text, '"');
    for (const char *at = path; *at;) {
        size_t size = plain_size(at, NAME_IN_LINE);
        if (size == 0) {
            buffer_printf(&text, "\\x%02x", (unsigned char)*at++);
            continue;
        }
        if (*at == '"' || *at == '\\')
            buffer_append_byte(&text, '\\');
        buffer_append(&text, at, size);
        at += size;
    }
    buffer_append_byte(&text, '"');
    return arena_buffer(arena, &text);
}

const char *name_parse(struct arena *arena, const char *text)
{
    char *path = arena_text(arena, text);
    if (!path || !is_quoted(text))
        return path;
    char *end = path;
    for (const char *at = text + 1; *at != '"'; end++)
        at += read_quoted(at, end);
    *end = '\0';
    return path;
}
