#include "journal/scope/describe.h"

#include "journal/scope/rules.h"

#include <string.h>

enum {
    CLAUSE_BYTES = 200,
    LINE_BYTES = 4000,
};

/* Items with commas between them, of which those past a size are only counted. */
struct series {
    struct buffer text;
    size_t limit;
    size_t left_out;
};

static void series_release(struct series *series)
{
    buffer_release(&series->text);
}

static bool series_make_room(struct series *series)
{
    if (series->text.size > series->limit) {
        series->left_out++;
        return false;
    }
    if (series->text.size > 0)
        buffer_append_text(&series->text, ", ");
    return true;
}

static void collect_rules(struct series *series, const struct subtx_scope *scope,
                          enum subtx_rule kind)
{
    for (size_t i = 0; i < scope_rule_count(scope); i++) {
        struct scope_rule rule = scope_rule_at(scope, i);
        if (rule.rule == kind && series_make_room(series))
            buffer_append_text(&series->text,
                               strcmp(rule.pattern, ".") == 0 ? "the whole project" : rule.pattern);
    }
}

static void collect_moves(struct series *series, const struct subtx_scope *scope)
{
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        struct subtx_move move = scope_move_at(scope, i);
        if (series_make_room(series))
            buffer_printf(&series->text, "%s to %s", move.source, move.destination);
    }
}

static const struct part {
    bool moves;
    enum subtx_rule kind;
    const char *heading;
    const char *clause; /* NULL if it grants nothing */
} parts[] = {
    {false, SUBTX_RULE_ALL, "May create, change, move and delete", "writing and deleting in"},
    {false, SUBTX_RULE_WRITE, "May create and change, but not delete", "writing"},
    {false, SUBTX_RULE_DELETE, "May delete", "deleting"},
    {true, SUBTX_RULE_ALL, "May move", "moving"},
    {false, SUBTX_RULE_PROTECT, "Protected, so never to be changed", NULL},
    {false, SUBTX_RULE_HIDE, "Hidden, so not even to be read", NULL},
};

static struct series collect(const struct subtx_scope *scope, const struct part *part, size_t limit)
{
    struct series series = {.limit = limit};
    if (part->moves)
        collect_moves(&series, scope);
    else
        collect_rules(&series, scope, part->kind);
    if (series.left_out > 0)
        buffer_printf(&series.text, " and %zu more", series.left_out);
    return series;
}

void describe_grants(const struct subtx_scope *scope, struct buffer *text)
{
    size_t start = text->size;
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i].clause; i++) {
        AUTO(series_release) struct series series = collect(scope, &parts[i], CLAUSE_BYTES);
        if (series.text.size > 0)
            buffer_printf(text, "%s %s %s", text->size == start ? "it allows" : ";",
                          parts[i].clause, buffer_text(&series.text));
    }
    if (text->size == start)
        buffer_append_text(text, "it allows reading only");
}

void scope_describe(const struct subtx_scope *scope, struct buffer *text)
{
    size_t start = text->size;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i].clause && text->size == start)
            buffer_append_text(text, "Read-only: nothing may be changed.\n");
        AUTO(series_release) struct series series = collect(scope, &parts[i], LINE_BYTES);
        if (series.text.size > 0)
            buffer_printf(text, "%s: %s\n", parts[i].heading, buffer_text(&series.text));
        text->failed = text->failed || series.text.failed;
    }
}
