#include "engine/verbs/review/page.h"

#include "journal/base/utf8.h"
#include "recover/display.h"

#include <stdio.h>
#include <string.h>

enum {
    TAB_COLUMNS = 4,
    LABEL_COLUMNS = 8,
};

/* How one line is laid out. */
struct layout {
    enum style style;
    const char *lead;         /* of the first row */
    const char *continuation; /* of the others; as wide as `lead` or wider */
    bool is_prose;            /* spaces at the end of a row mean nothing */
    size_t stress_first;      /* these bytes stand out */
    size_t stress_end;
};

void page_release(struct page *page)
{
    buffer_release(&page->rows);
}

static size_t take_character(struct bytes *text, size_t column)
{
    int32_t character = 0;
    size_t size = utf8_decode(*text, &character);
    *text = bytes_after(*text, size > 0 ? size : 1);
    return character == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : character_columns(character);
}

size_t page_width_of(struct bytes text)
{
    size_t width = 0;
    while (text.size > 0)
        width += take_character(&text, width);
    return width;
}

/* How many bytes go into a row with room for `columns`: one character at least. */
static size_t fitting_size(struct bytes text, size_t columns)
{
    size_t size = 0;
    size_t after_space = 0;
    size_t width = 0;
    for (struct bytes rest = text; rest.size > 0; size = text.size - rest.size) {
        width += take_character(&rest, width);
        if (width > columns && size > 0)
            return after_space > size / 2 ? after_space : size;
        if (text.data[size] == ' ')
            after_space = size + 1;
    }
    return size;
}

static void append_row(struct page *page, const struct layout *layout, struct bytes text,
                       size_t first, size_t end)
{
    bool styled = page->colour && layout->style != STYLE_PLAIN;
    buffer_append_text(&page->rows, styled ? style_sequence(layout->style) : "");
    buffer_append_text(&page->rows, first == 0 ? layout->lead : layout->continuation);
    bool stressed = false;
    size_t column = 0;
    for (struct bytes rest = {text.data + first, end - first}; rest.size > 0;) {
        const char *start = rest.data;
        size_t at = end - rest.size;
        if (styled && stressed != (at >= layout->stress_first && at < layout->stress_end)) {
            stressed = !stressed;
            buffer_append_text(&page->rows, stressed ? "\033[7m" : "\033[27m");
        }
        size_t width = take_character(&rest, column);
        if (*start == '\t')
            buffer_printf(&page->rows, "%*s", (int)width, "");
        else
            buffer_append(&page->rows, start, (size_t)(rest.data - start));
        column += width;
    }
    buffer_printf(&page->rows, "%s\n", styled ? style_sequence(STYLE_PLAIN) : "");
}

static void append_rows(struct page *page, const struct layout *layout, const struct buffer *shown)
{
    page->rows.failed |= shown->failed;
    struct bytes text = {buffer_text(shown), shown->size};
    size_t at = 0;
    do {
        size_t used = strlen(at == 0 ? layout->lead : layout->continuation);
        size_t room = page->columns > used ? page->columns - used : 1;
        size_t end = at + fitting_size(bytes_after(text, at), room);
        size_t shown_end = end;
        while (layout->is_prose && shown_end > at && text.data[shown_end - 1] == ' ')
            shown_end--;
        append_row(page, layout, text, at, shown_end);
        at = end;
    } while (at < text.size);
}

static void append_line(struct page *page, const struct layout *layout, struct bytes line)
{
    AUTO(buffer_release) struct buffer shown = {0};
    display_line(&shown, line);
    append_rows(page, layout, &shown);
}

void page_say(struct page *page, enum style style, const char *format, ...)
{
    AUTO(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    page->rows.failed |= text.failed;
    append_line(page, &(struct layout){style, "", "  ", .is_prose = true}, buffer_bytes(&text));
}

void page_quote(struct page *page, enum style style, const char *label, const char *text)
{
    char lead[LABEL_COLUMNS + 1];
    char indent[LABEL_COLUMNS + 1];
    snprintf(lead, sizeof lead, "%-*s", LABEL_COLUMNS, label);
    snprintf(indent, sizeof indent, "%*s", LABEL_COLUMNS, "");
    AUTO(buffer_release) struct buffer shown = {0};
    display_text(&shown, bytes_trim(bytes_of(text), "\r\n"));
    page->rows.failed |= shown.failed;
    struct layout layout = {style, lead, indent, .is_prose = true};
    for (struct bytes rest = buffer_bytes(&shown); rest.size > 0; layout.lead = indent)
        append_line(page, &layout, bytes_take_until(&rest, '\n'));
}

static void find_stress(struct layout *layout, struct bytes line, struct bytes other)
{
    size_t shorter = line.size < other.size ? line.size : other.size;
    size_t head = 0;
    while (head < shorter && line.data[head] == other.data[head])
        head++;
    size_t tail = 0;
    while (head + tail < shorter &&
           line.data[line.size - 1 - tail] == other.data[other.size - 1 - tail])
        tail++;
    if (shorter == 0 || 2 * (head + tail) < shorter)
        return;
    layout->stress_first = utf8_cut(line, head).size;
    layout->stress_end = line.size - tail;
}

void page_code(struct page *page, enum style style, char sign, struct bytes line,
               struct bytes counterpart)
{
    AUTO(buffer_release) struct buffer shown = {0};
    AUTO(buffer_release) struct buffer other = {0};
    display_line(&shown, line);
    display_line(&other, counterpart);
    struct layout layout = {style, (char[]){sign, '\0'}, .continuation = "> "};
    find_stress(&layout, buffer_bytes(&shown), buffer_bytes(&other));
    append_rows(page, &layout, &shown);
}

void page_entry(struct page *page, enum style style, const char *lead, const char *name,
                size_t width, const char *rest)
{
    size_t used = page_width_of(bytes_of(name));
    AUTO_FREE char *line =
        text_format("%s%*s  %s", name, (int)(used < width ? width - used : 0), "", rest);
    AUTO_FREE char *indent = text_format("%*s", (int)strlen(lead) + 2, "");
    if (line && indent)
        append_line(page, &(struct layout){style, lead, indent, .is_prose = true}, bytes_of(line));
    else
        page->rows.failed = true;
}
