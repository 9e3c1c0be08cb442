#include "engine/text/lookalike.h"

#include <string.h>
#include <utf8proc.h>

static const struct lookalike lookalikes[] = {
    {" ", ' ', "space"},
    {"\t", ' ', "tab"},
    {"\f", ' ', "form feed"},
    {"'", '\'', "straight quote"},
    {"\"", '\'', "straight double quote"},
    {"-", '-', "plain hyphen"},
    {"...", '\x01', "row of three dots"},
    {"\u00a0", ' ', "no-break space"},
    {"\u202f", ' ', "narrow no-break space"},
    {"\u2002", ' ', "en space"},
    {"\u2003", ' ', "em space"},
    {"\u2007", ' ', "figure space"},
    {"\u2009", ' ', "thin space"},
    {"\u200a", ' ', "hair space"},
    {"\u3000", ' ', "ideographic space"},
    {"\u00ad", ' ', "soft hyphen"},
    {"\u200b", ' ', "zero-width space"},
    {"\u200c", ' ', "zero-width non-joiner"},
    {"\u200d", ' ', "zero-width joiner"},
    {"\u200e", ' ', "left-to-right mark"},
    {"\u200f", ' ', "right-to-left mark"},
    {"\u2060", ' ', "word joiner"},
    {"\ufeff", ' ', "byte-order mark"},
    {"\u2018", '\'', "curly quote"},
    {"\u2019", '\'', "curly quote"},
    {"\u201a", '\'', "low curly quote"},
    {"\u201c", '\'', "curly double quote"},
    {"\u201d", '\'', "curly double quote"},
    {"\u201e", '\'', "low curly double quote"},
    {"\u00ab", '\'', "angle quote"},
    {"\u00bb", '\'', "angle quote"},
    {"\u00b4", '\'', "acute accent"},
    {"\u02bc", '\'', "letter apostrophe"},
    {"\u2032", '\'', "prime"},
    {"\u2033", '\'', "double prime"},
    {"\u2010", '-', "typographic hyphen"},
    {"\u2011", '-', "no-break hyphen"},
    {"\u2012", '-', "figure dash"},
    {"\u2013", '-', "en dash"},
    {"\u2014", '-', "em dash"},
    {"\u2015", '-', "horizontal bar"},
    {"\u2212", '-', "minus sign"},
    {"\u2026", '\x01', "one-character ellipsis"},
};

const struct lookalike *lookalike_at(struct bytes text)
{
    /* Whole files pass through here, and most of their bytes start none. */
    if (text.size == 0 || !strchr(" \t\f'\"-.\xc2\xca\xe2\xe3\xef", text.data[0]))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (lookalikes[i].text[0] == text.data[0] &&
            bytes_start_with(text, bytes_of(lookalikes[i].text)))
            return &lookalikes[i];
    return NULL;
}

void lookalike_describe(const struct lookalike *lookalike, size_t count, struct buffer *out)
{
    buffer_printf(out, "%s%s", lookalike->name, count > 1 ? "s" : "");
    utf8proc_int32_t point = 0;
    if (utf8proc_iterate((const utf8proc_uint8_t *)lookalike->text, -1, &point) > 1)
        buffer_printf(out, " (U+%04X)", (unsigned)point);
}
