#include "engine/setup/jsonc.h"

#include "engine/json/print.h"
#include "engine/setup/splice.h"

#include <string.h>

/* Stands for each byte of a comment. JSON itself never holds one. */
#define FILLER "\f"
#define GAP " \t\r\n" FILLER

void jsonc_release(struct jsonc *document)
{
    buffer_release(&document->text);
    arena_release(&document->arena);
    cJSON_Delete(document->tree);
}

/* Reading */

static size_t string_end(const char *text, size_t at)
{
    for (at++; text[at] && text[at] != '"'; at++)
        at += text[at] == '\\' && text[at + 1];
    return at + (text[at] == '"');
}

static size_t after_gap(const char *plain, size_t at)
{
    return at + strspn(plain + at, GAP);
}

/* 0 if none starts here. One that is never closed is left for the parser to refuse. */
static size_t comment_size(const char *text)
{
    if (text_starts_with(text, "//"))
        return strcspn(text, "\r\n");
    const char *end = text_starts_with(text, "/*") ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - text) : 0;
}

/* Both start as copies of the text. `strict` becomes ordinary JSON, with the same lines. */
static void blank_extensions(char *plain, char *strict)
{
    char *comma = NULL;
    char previous = '[';
    for (size_t at = 0; plain[at];) {
        size_t comment = comment_size(plain + at);
        for (size_t i = 0; i < comment; i++, at++) {
            strict[at] = plain[at] == '\n' ? '\n' : ' ';
            plain[at] = FILLER[0];
        }
        char byte = plain[at];
        if (comment > 0 || byte_is_one_of(byte, GAP)) {
            at += comment == 0;
            continue;
        }
        if (comma && byte_is_one_of(byte, "]}"))
            *comma = ' ';
        comma = byte == ',' && !byte_is_one_of(previous, "[{") ? strict + at : NULL;
        previous = byte;
        at = byte == '"' ? string_end(plain, at) : at + 1;
    }
}

/* Finds where `value` lies, in text that is known to be valid. */
static struct jsonc_node *locate(struct jsonc *document, const cJSON *value, size_t at)
{
    const char *plain = document->plain;
    struct jsonc_node *node = arena_alloc(&document->arena, sizeof *node);
    if (!node)
        return NULL;
    node->value = value;
    node->start = at;
    if (value->string)
        at = after_gap(plain, after_gap(plain, string_end(plain, at)) + 1);
    node->open = at;
    if (!byte_is_one_of(plain[at], "[{")) {
        node->end = plain[at] == '"' ? string_end(plain, at) : at + strcspn(plain + at, GAP ",]}");
        return node;
    }
    at = after_gap(plain, at + 1);
    for (const cJSON *item = value->child; item; item = item->next) {
        struct jsonc_node *child = locate(document, item, at);
        if (!child)
            return NULL;
        child->parent = node;
        child->previous = node->last;
        *(node->last ? &node->last->next : &node->first) = child;
        node->last = child;
        at = child->end + strspn(plain + child->end, GAP ",");
    }
    node->end = at + 1;
    return node;
}

enum subtx_status jsonc_read(struct jsonc *document, struct subtx_error *err)
{
    arena_release(&document->arena);
    cJSON_Delete(document->tree);
    *document = (struct jsonc){.text = document->text};
    char *plain = arena_buffer(&document->arena, &document->text);
    char *strict = arena_buffer(&document->arena, &document->text);
    if (!plain || !strict)
        return error_memory(err);
    if (strlen(plain) != document->text.size)
        return error_set(err, SUBTX_INVALID, "invalid_json", "it is not UTF-8 text");
    size_t start = splice_start(&document->text);
    blank_extensions(plain + start, strict + start);
    document->plain = plain;
    if (!strict[start + strspn(strict + start, " \t\r\n")])
        return SUBTX_OK;
    /* An agent may well have stored half of a surrogate pair, by cutting a prompt short. */
    TRY(json_parse_pieces(bytes_of(strict + start), &document->tree, err));
    document->root = locate(document, document->tree, after_gap(plain, start));
    return document->root ? SUBTX_OK : error_memory(err);
}

const struct jsonc_node *jsonc_member(const struct jsonc_node *object, const char *key)
{
    const struct jsonc_node *node = object && cJSON_IsObject(object->value) ? object->last : NULL;
    while (node && strcmp(node->value->string, key) != 0)
        node = node->previous;
    return node;
}

bool jsonc_has_comment(const struct jsonc *document, const struct jsonc_node *node)
{
    return memchr(document->plain + node->start, FILLER[0], node->end - node->start) != NULL;
}

bool jsonc_is_shut(const struct jsonc_node *node)
{
    return node->end == node->open + 2;
}

/* Writing */

struct layout {
    const char *line_ending; /* NULL for all on one line */
    struct bytes margin;
    struct bytes step;
};

/* The indentation of the line that holds `at`. */
static struct bytes margin_at(const struct jsonc *document, size_t at)
{
    const char *line = memrchr(document->text.data, '\n', at);
    line = line ? line + 1 : document->text.data;
    return (struct bytes){line, strspn(line, " \t")};
}

static struct layout layout_at(const struct jsonc *document, size_t at)
{
    const struct jsonc_node *first = document->root->first;
    struct bytes step = first ? margin_at(document, first->start) : (struct bytes){0};
    return (struct layout){splice_line_ending(&document->text), margin_at(document, at),
                           step.size > 0 ? step : bytes_of("  ")};
}

static void write_break(struct buffer *out, const struct layout *layout, int depth)
{
    if (!layout->line_ending)
        return;
    buffer_append_text(out, layout->line_ending);
    buffer_append(out, layout->margin.data, layout->margin.size);
    for (int i = 0; i < depth; i++)
        buffer_append(out, layout->step.data, layout->step.size);
}

static void write_item(struct buffer *out, const struct layout *layout, int depth, const char *key,
                       const cJSON *value)
{
    if (key) {
        AUTO_JSON cJSON *name = cJSON_CreateString(key);
        json_print(out, name);
        buffer_append_text(out, layout->line_ending ? ": " : ":");
    }
    if (!value->child) {
        json_print(out, value);
        return;
    }
    bool is_object = cJSON_IsObject(value);
    buffer_append_byte(out, is_object ? '{' : '[');
    for (const cJSON *item = value->child; item; item = item->next) {
        write_break(out, layout, depth + 1);
        write_item(out, layout, depth + 1, is_object ? item->string : NULL, item);
        buffer_append_text(out, item->next ? "," : "");
    }
    write_break(out, layout, depth);
    buffer_append_byte(out, is_object ? '}' : ']');
}

static void put(struct jsonc *document, size_t start, size_t end, const struct buffer *text)
{
    document->text.failed |= text->failed;
    splice_text(&document->text, start, end, buffer_text(text));
}

static bool has_lines(const struct jsonc *document, const struct jsonc_node *node)
{
    return memchr(document->plain + node->open, '\n', node->end - node->open) != NULL;
}

/* Where the comma after it is, or 0. */
static size_t comma_after(const struct jsonc *document, const struct jsonc_node *node)
{
    size_t at = after_gap(document->plain, node->end);
    return document->plain[at] == ',' ? at : 0;
}

static void add_root(struct jsonc *document, const cJSON *value)
{
    AUTO(buffer_release) struct buffer out = {0};
    json_print(&out, value);
    buffer_append_text(&out, splice_line_ending(&document->text));
    size_t start = splice_start(&document->text);
    put(document, start, start, &out);
}

static void add_item(struct jsonc *document, const struct jsonc_node *container, const char *key,
                     const cJSON *value)
{
    const struct jsonc_node *last = container->last;
    size_t comma = last ? comma_after(document, last) : 0;
    size_t at = comma ? comma + 1 : last ? last->end : container->open + 1;
    /* A comment at the end of that line stays with it. */
    size_t line_end = at + strspn(document->plain + at, " \t" FILLER);
    bool has_own_line = splice_break_at(&document->text, line_end) > 0;
    bool spreads =
        jsonc_is_shut(container) && (!container->parent || has_lines(document, container->parent));
    struct layout layout = layout_at(document, last ? last->start : container->open);
    if (has_own_line)
        at = line_end;
    else if (!spreads)
        layout.line_ending = NULL;

    AUTO(buffer_release) struct buffer out = {0};
    int depth = last ? 0 : 1;
    write_break(&out, &layout, depth);
    write_item(&out, &layout, depth, key, value);
    buffer_append_text(&out, comma ? "," : "");
    if (spreads)
        write_break(&out, &layout, 0);
    put(document, at, at, &out);
    if (last && !comma)
        splice_text(&document->text, last->end, last->end, ",");
}

enum subtx_status jsonc_add(struct jsonc *document, const struct jsonc_node *container,
                            const char *key, const cJSON *value, struct subtx_error *err)
{
    TRY(json_check(value, err));
    if (container)
        add_item(document, container, key, value);
    else
        add_root(document, value);
    return jsonc_read(document, err);
}

enum subtx_status jsonc_replace(struct jsonc *document, const struct jsonc_node *node,
                                const cJSON *value, struct subtx_error *err)
{
    TRY(json_check(value, err));
    struct layout layout = layout_at(document, node->open);
    if (!has_lines(document, node))
        layout.line_ending = NULL;
    AUTO(buffer_release) struct buffer out = {0};
    write_item(&out, &layout, 0, NULL, value);
    put(document, node->open, node->end, &out);
    return jsonc_read(document, err);
}

enum subtx_status jsonc_remove(struct jsonc *document, const struct jsonc_node *node,
                               struct subtx_error *err)
{
    struct buffer *text = &document->text;
    size_t start = node->start;
    size_t end = node->end;
    size_t comma = comma_after(document, node);
    if (comma == end)
        end++;
    else if (comma)
        splice_text(text, comma, comma + 1, "");

    size_t line = start;
    while (line > 0 && byte_is_one_of(text->data[line - 1], " \t"))
        line--;
    /* The line goes only if nothing follows on it, which a comment above would swallow. */
    if (!node->parent)
        end += splice_break_at(text, end);
    else if (splice_break_at(text, end) && splice_break_before(text, line))
        start = line - splice_break_before(text, line);
    splice_text(text, start, end, "");

    if (!comma && node->previous) {
        comma = comma_after(document, node->previous);
        splice_text(text, comma, comma + 1, "");
    }
    return jsonc_read(document, err);
}
