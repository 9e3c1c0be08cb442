#include "journal/git/conversions.h"

#include "journal/base/utf8.h"

#define BLANKS " \t\r"

static struct bytes take_word(struct bytes *line)
{
    *line = bytes_skip(*line, BLANKS);
    size_t size = 0;
    while (size < line->size && !byte_is_one_of(line->data[size], BLANKS))
        size++;
    return bytes_take(line, size);
}

static bool sets_a_conversion(struct bytes words)
{
    static const char *const names[] = {"text",  "eol",    "crlf",
                                        "ident", "filter", "working-tree-encoding"};
    while (words.size > 0) {
        struct bytes word = take_word(&words);
        struct bytes name = bytes_take_until(&word, '=');
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (bytes_equal(name, bytes_of(names[i])))
                return true;
    }
    return false;
}

void conversions_add(struct conversions *conversions, struct arena *arena, struct bytes attributes)
{
    bytes_take_prefix(&attributes, UTF8_MARK);
    while (attributes.size > 0) {
        struct bytes line = bytes_take_until(&attributes, '\n');
        struct bytes pattern = take_word(&line);
        if (pattern.size == 0 || byte_is_one_of(pattern.data[0], "#!") || !sets_a_conversion(line))
            continue;
        if (pattern.data[0] == '"' || bytes_start_with(pattern, bytes_of("[attr]")))
            conversions->of_everything = true;
        else
            ignore_rules_parse(&conversions->rules, arena, pattern);
    }
}

bool conversions_may_apply(const struct conversions *conversions, const char *path)
{
    const struct ignore_rules *rules = &conversions->rules;
    return conversions->of_everything ||
           ignore_rules_judge(rules, path, IGNORE_FILE, IGNORE_CASE_EXACT) == IGNORE_EXCLUDED ||
           ignore_rules_judge(rules, path, IGNORE_FILE, IGNORE_CASE_FOLDED) == IGNORE_EXCLUDED;
}
