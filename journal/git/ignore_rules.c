#include "journal/git/ignore_rules.h"

#include "journal/base/path.h"
#include "journal/base/utf8.h"

#include <string.h>

struct rule {
    const char *pattern;
    bool negated;
    bool folders_only;
    bool anchored; /* matches the whole path, rather than the name at any depth */
};

static bool drop_last(struct bytes *text, char last)
{
    if (text->size == 0 || text->data[text->size - 1] != last)
        return false;
    text->size--;
    return true;
}

static size_t size_without_trailing_spaces(struct bytes line)
{
    size_t size = 0;
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] == '\\' && i + 1 < line.size)
            size = ++i + 1;
        else if (line.data[i] != ' ')
            size = i + 1;
    }
    return size;
}

static void parse_line(struct list *rules, struct arena *arena, struct bytes line)
{
    drop_last(&line, '\r');
    line.size = size_without_trailing_spaces(line);
    if (line.size == 0 || line.data[0] == '#')
        return;
    struct rule *rule = arena_alloc(arena, sizeof *rule);
    if (!rule)
        return;
    rule->negated = bytes_take_prefix(&line, "!");
    rule->folders_only = drop_last(&line, '/');
    rule->anchored = memchr(line.data, '/', line.size) != NULL;
    bytes_take_prefix(&line, "/");
    rule->pattern = arena_bytes(arena, line);
    if (rule->pattern)
        list_add(rules, arena, rule);
}

void ignore_rules_parse(struct list *rules, struct arena *arena, struct bytes text)
{
    bytes_take_prefix(&text, UTF8_MARK);
    while (text.size > 0)
        parse_line(rules, arena, bytes_take_until(&text, '\n'));
}

enum ignore_verdict ignore_rules_judge(const struct list *rules, const char *path,
                                       enum ignore_kind kind, enum ignore_case letters)
{
    const char *name = path_name(path);
    for (size_t i = rules->count; i-- > 0;) {
        const struct rule *rule = rules->items[i];
        if (rule->folders_only && kind != IGNORE_FOLDER)
            continue;
        if (wildcard_match(rule->pattern, rule->anchored ? path : name, letters))
            return rule->negated ? IGNORE_INCLUDED : IGNORE_EXCLUDED;
    }
    return IGNORE_UNDECIDED;
}
