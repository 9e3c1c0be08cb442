/*
 * page.h: rows for a terminal of a known width, made from text of any origin.
 *
 * All text is escaped (recover/display.h) and wrapped here. So each LF in `rows` ends exactly one
 * row of the screen, and no text can start a row by making the terminal wrap.
 */
#ifndef ENGINE_VERBS_REVIEW_PAGE_H
#define ENGINE_VERBS_REVIEW_PAGE_H

#include "engine/verbs/common/terminal.h"

struct page {
    struct buffer rows;
    size_t columns;
    bool colour;
};

void page_release(struct page *page);

/* Sentences, wrapped at spaces. */
PRINTF_LIKE(3, 4) void page_say(struct page *page, enum style style, const char *format, ...);
/* Any number of lines, wrapped at spaces and set off to the right of `label`. */
void page_quote(struct page *page, enum style style, const char *label, const char *text);
/*
 * One line of a file after its `sign`. Where it is much like its `counterpart` on the other side,
 * which may be empty, the difference stands out.
 */
void page_code(struct page *page, enum style style, char sign, struct bytes line,
               struct bytes counterpart);
/* A row of a table: `lead`, `name` in a column of `width`, then `rest`. */
void page_entry(struct page *page, enum style style, const char *lead, const char *name,
                size_t width, const char *rest);

/* How many columns text without control characters takes. */
size_t page_width_of(struct bytes text);

#endif
