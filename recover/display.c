#include "recover/display.h"

#include "journal/base/utf8.h"

#include <string.h>

enum {
    BRIEF_LINES = 40,
    BRIEF_LINE_BYTES = 240,
};

bool display_has_colour(int fd)
{
    const char *terminal = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0) && !(no_colour && *no_colour);
}

void display_line(struct buffer *out, struct bytes text)
{
    while (text.size > 0) {
        int32_t character = 0;
        size_t size = utf8_decode(text, &character);
        if (size > 0 && (character == '\t' || !character_is_control(character)))
            buffer_append(out, text.data, size);
        else if (size > 1)
            buffer_printf(out, "\\u%04x", (unsigned)character);
        else
            buffer_printf(out, "\\x%02x", (unsigned char)text.data[0]);
        text = bytes_after(text, size > 0 ? size : 1);
    }
}

static struct bytes without_return(struct bytes line)
{
    return (struct bytes){line.data, line.size - (line.size && line.data[line.size - 1] == '\r')};
}

void display_text(struct buffer *out, struct bytes text)
{
    while (text.size > 0) {
        size_t size = text.size;
        struct bytes line = bytes_take_until(&text, '\n');
        bool ended = line.size < size;
        display_line(out, ended ? without_return(line) : line);
        buffer_append_text(out, ended ? "\n" : "");
    }
}

enum region {
    IN_HEADER,
    IN_HUNKS,
    IN_BINARY,
};

static bool starts(struct bytes line, const char *prefix)
{
    return bytes_start_with(line, bytes_of(prefix));
}

/* No line of a hunk can pass for a header, since each starts with a mark of its own. */
static enum region region_of(struct bytes line, enum region before)
{
    if (starts(line, "diff --git ") || starts(line, "# "))
        return IN_HEADER;
    if (starts(line, "GIT binary patch"))
        return IN_BINARY;
    return starts(line, "@@ ") ? IN_HUNKS : before;
}

static const char *colour_of(struct bytes line, enum region region)
{
    if (region != IN_HUNKS)
        return "\033[1m";
    if (starts(line, "@"))
        return "\033[36m";
    if (starts(line, "+"))
        return "\033[32m";
    return starts(line, "-") ? "\033[31m" : NULL;
}

static bool is_redundant_header(struct bytes line)
{
    return starts(line, "index ") || starts(line, "--- ") || starts(line, "+++ ") ||
           starts(line, "similarity ");
}

static bool append_patch_line(struct buffer *out, struct bytes line, const char *colour, bool brief)
{
    bool cut = brief && line.size > BRIEF_LINE_BYTES;
    if (cut) {
        line.size = BRIEF_LINE_BYTES;
        while (line.size > 1 && ((unsigned char)line.data[line.size] & 0xc0) == 0x80)
            line.size--;
    }
    buffer_append_text(out, colour ? colour : "");
    /* On a changed line, the carriage return may be all of the change. */
    display_line(out, starts(line, " ") ? without_return(line) : line);
    buffer_printf(out, "%s%s\n", colour ? "\033[0m" : "", cut ? " [...]" : "");
    return cut;
}

bool display_patch(struct buffer *out, struct bytes patch, struct patch_look look)
{
    bool cut = false;
    size_t lines = 0;
    for (enum region region = IN_HEADER; patch.size > 0;) {
        struct bytes line = bytes_take_until(&patch, '\n');
        enum region before = region;
        region = region_of(line, before);
        if (region == IN_BINARY ? before == IN_BINARY
                                : region == IN_HEADER && look.brief && is_redundant_header(line))
            continue;
        if (++lines > BRIEF_LINES && look.brief)
            continue;
        cut |= append_patch_line(out, region == IN_BINARY ? bytes_of("(binary data)") : line,
                                 look.colour ? colour_of(line, region) : NULL, look.brief);
    }
    if (!look.brief || lines <= BRIEF_LINES)
        return cut;
    buffer_printf(out, "[... %zu more lines]\n", lines - BRIEF_LINES);
    return true;
}
