#include "journal/git/ignore_rules.h"

#include "journal/base/path.h"
#include "journal/base/utf8.h"

#include <string.h>

enum {
    KEY_BYTES_MAX = 64, /* bounds the nodes that one rule costs */
};

struct rule {
    const struct rule *earlier; /* under the same key */
    size_t number;
    const char *pattern;
    bool negated;
    bool folders_only;
    bool anchored; /* matches the whole path, rather than the name at any depth */
};

/* Of a trie with one byte of a key at each level. */
struct rule_node {
    struct rule_node *first_child;
    struct rule_node *sibling;
    const struct rule *last_rule;
    char byte;
};

struct rule_key {
    struct bytes text;
    enum {
        FORWARDS,
        BACKWARDS
    } direction;
};

/* In lower case, so that one trie serves whether or not case counts. */
static char key_byte(struct rule_key key, size_t depth)
{
    char byte = key.text.data[key.direction == FORWARDS ? depth : key.text.size - 1 - depth];
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

static struct rule_node *find_child(const struct rule_node *node, char byte)
{
    struct rule_node *child = node->first_child;
    while (child && child->byte != byte)
        child = child->sibling;
    return child;
}

static void file_under(struct rule_node **root, struct rule_key key, struct arena *arena,
                       struct rule *rule)
{
    if (!*root)
        *root = arena_alloc(arena, sizeof **root);
    struct rule_node *node = *root;
    for (size_t depth = 0; node && depth < key.text.size && depth < KEY_BYTES_MAX; depth++) {
        char byte = key_byte(key, depth);
        struct rule_node *child = find_child(node, byte);
        if (!child && (child = arena_alloc(arena, sizeof *child))) {
            *child = (struct rule_node){.sibling = node->first_child, .byte = byte};
            node->first_child = child;
        }
        node = child;
    }
    if (node) {
        rule->earlier = node->last_rule;
        node->last_rule = rule;
    }
}

/* Files it under the longer of its literal start and its literal end. Both may be empty. */
static void add_rule(struct ignore_rules *rules, struct arena *arena, struct rule *rule)
{
    struct bytes pattern = bytes_of(rule->pattern);
    struct bytes start = {pattern.data, strcspn(pattern.data, "*?[\\")};
    size_t end_at = pattern.size;
    while (end_at > 0 && !strchr("*?]\\/", pattern.data[end_at - 1]))
        end_at--;
    struct bytes end = bytes_after(pattern, end_at);
    if (end.size > start.size)
        file_under(&rules->by_name_end, (struct rule_key){end, BACKWARDS}, arena, rule);
    else
        file_under(rule->anchored ? &rules->by_path_start : &rules->by_name_start,
                   (struct rule_key){start, FORWARDS}, arena, rule);
}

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

static void parse_line(struct ignore_rules *rules, struct arena *arena, struct bytes line)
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
    rule->number = rules->count++;
    if (rule->pattern)
        add_rule(rules, arena, rule);
}

void ignore_rules_parse(struct ignore_rules *rules, struct arena *arena, struct bytes text)
{
    bytes_take_prefix(&text, UTF8_MARK);
    while (text.size > 0)
        parse_line(rules, arena, bytes_take_until(&text, '\n'));
}

struct inquiry {
    const char *path;
    const char *name;
    enum ignore_kind kind;
    enum ignore_case letters;
    const struct rule *last; /* of those found to match */
};

static bool matches(const struct rule *rule, const struct inquiry *inquiry)
{
    return (!rule->folders_only || inquiry->kind == IGNORE_FOLDER) &&
           wildcard_match(rule->pattern, rule->anchored ? inquiry->path : inquiry->name,
                          inquiry->letters);
}

/* Tries the rules that are filed under each start of `key`. */
static void try_rules(struct inquiry *inquiry, const struct rule_node *node, struct rule_key key)
{
    for (size_t depth = 0; node; depth++) {
        for (const struct rule *rule = node->last_rule;
             rule && (!inquiry->last || rule->number > inquiry->last->number); rule = rule->earlier)
            if (matches(rule, inquiry))
                inquiry->last = rule;
        node = depth < key.text.size ? find_child(node, key_byte(key, depth)) : NULL;
    }
}

enum ignore_verdict ignore_rules_judge(const struct ignore_rules *rules, const char *path,
                                       enum ignore_kind kind, enum ignore_case letters)
{
    struct inquiry inquiry = {path, path_name(path), kind, letters, NULL};
    struct bytes name = bytes_of(inquiry.name);
    try_rules(&inquiry, rules->by_path_start, (struct rule_key){bytes_of(path), FORWARDS});
    try_rules(&inquiry, rules->by_name_start, (struct rule_key){name, FORWARDS});
    try_rules(&inquiry, rules->by_name_end, (struct rule_key){name, BACKWARDS});
    if (!inquiry.last)
        return IGNORE_UNDECIDED;
    return inquiry.last->negated ? IGNORE_INCLUDED : IGNORE_EXCLUDED;
}
