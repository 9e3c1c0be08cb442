#include "engine/text/space.h"

#include <utf8proc.h>

struct bytes text_trim(struct bytes text)
{
    return bytes_trim(text, " \t\r\n");
}

bool text_is_blank(const char *text)
{
    for (utf8proc_int32_t character = 0; text && *text;) {
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &character);
        utf8proc_category_t kind = utf8proc_category(character);
        /* The separators, controls and format characters are neighbours in this enum. */
        if (size <= 0 || kind < UTF8PROC_CATEGORY_ZS || kind > UTF8PROC_CATEGORY_CF)
            return false;
        text += size;
    }
    return true;
}
