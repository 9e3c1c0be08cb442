/* search.c: the `search` tool. */
#include "engine/tools/pattern.h"
#include "engine/tools/walk.h"
#include "journal/base/utf8.h"
#include "journal/interface/secrets.h"

#include <inttypes.h>
#include <string.h>

enum {
    EXCERPT_BYTES = 500,      /* of a longer line, only this much around a match is shown */
    EXCERPT_LEAD_BYTES = 150, /* before the match */
    EXCERPTS_PER_LINE_MAX = 8,
    CONTEXT_LINES_MAX = 50,
};

/* The start of a line, kept in case a match follows. */
struct line_start {
    char text[EXCERPT_BYTES];
    size_t size;
    bool goes_on;
};

struct searcher {
    struct tool_call *call;
    struct pattern *pattern;
    struct bytes plain; /* the pattern, if it matches only itself; else empty */
    size_t matches;
    size_t unreadable;
    size_t withheld;
    const char *first_withheld;
    bool cut;
    uint64_t context;          /* lines on each side of a match */
    struct line_start *recent; /* `context` + 1 of them, by line number modulo that */
};

/* How far the file in hand has been shown. */
struct shown {
    uint64_t line;       /* the last one, or 0 */
    uint64_t match_line; /* likewise */
    uint64_t column;     /* in the line in hand */
    size_t excerpts;     /* likewise */
};

/* Ends the entry that starts at `before`, and takes it out again if it does not fit. */
static bool end_entry(struct searcher *searcher, size_t before)
{
    struct buffer *result = &searcher->call->result;
    buffer_append_byte(result, '\n');
    searcher->cut |= result->size > TOOL_BODY_BYTES;
    if (searcher->cut)
        buffer_resize(result, before);
    return !searcher->cut;
}

static struct line_start *recent_line(const struct searcher *searcher, uint64_t line)
{
    return &searcher->recent[line % (searcher->context + 1)];
}

static void remember_line(const struct searcher *searcher, const struct piece *piece)
{
    struct line_start *start = recent_line(searcher, piece->line);
    start->size = utf8_cut(piece->text, EXCERPT_BYTES).size;
    start->goes_on = start->size < piece->text.size;
    memcpy(start->text, piece->text.data, start->size);
}

static void show_context(struct searcher *searcher, const char *path, uint64_t line)
{
    const struct line_start *start = recent_line(searcher, line);
    struct buffer *result = &searcher->call->result;
    size_t before = result->size;
    buffer_printf(result, "%s-%" PRIu64 "-", call_show(searcher->call, path), line);
    reader_show(result, (struct bytes){start->text, start->size});
    buffer_append_text(result, start->goes_on ? "[...]" : "");
    end_entry(searcher, before);
}

static void show_lines_before(struct searcher *searcher, const char *path, uint64_t line,
                              const struct shown *shown)
{
    uint64_t first = line > searcher->context ? line - searcher->context : 1;
    if (shown->line > 0 && first <= shown->line + 1)
        first = shown->line + 1;
    else if (searcher->matches > 0)
        buffer_append_text(&searcher->call->result, "--\n");
    for (; first < line; first++)
        show_context(searcher, path, first);
}

static void show_file(struct searcher *searcher, const char *path)
{
    size_t before = searcher->call->result.size;
    buffer_append_text(&searcher->call->result, call_show(searcher->call, path));
    searcher->matches += end_entry(searcher, before);
}

static void show_match(struct searcher *searcher, const char *path, const struct piece *piece,
                       size_t match, struct shown *shown)
{
    struct bytes line = piece->text;
    size_t start = 0;
    if (line.size > EXCERPT_BYTES && match > EXCERPT_LEAD_BYTES)
        start = utf8_cut(line, match - EXCERPT_LEAD_BYTES).size;
    size_t end = utf8_cut(line, start + EXCERPT_BYTES).size;
    bool goes_on = end < line.size || !piece->ends_line;

    struct buffer *result = &searcher->call->result;
    size_t before = result->size;
    buffer_printf(result, "%s:%" PRIu64 ":%s", call_show(searcher->call, path), piece->line,
                  start > 0 || piece->column > 0 ? "[...]" : "");
    reader_show(result, (struct bytes){line.data + start, end - start});
    shown->column = piece->column + end;
    shown->excerpts++;
    if (goes_on)
        buffer_append_text(result, shown->excerpts < EXCERPTS_PER_LINE_MAX
                                       ? "[...]"
                                       : "[... the rest of this line was not searched]");
    searcher->matches += end_entry(searcher, before);
}

static bool wants_files_only(const struct searcher *searcher)
{
    return searcher->call->arguments.files_only == BOOLEAN_TRUE;
}

static enum subtx_status search_piece(struct searcher *searcher, const char *path,
                                      const struct piece *piece, struct shown *shown,
                                      struct subtx_error *err)
{
    if (piece->column == 0)
        *shown = (struct shown){shown->line, shown->match_line, 0, 0};
    if (piece->column == 0 && searcher->context > 0)
        remember_line(searcher, piece);
    while (!searcher->cut && shown->excerpts < EXCERPTS_PER_LINE_MAX) {
        size_t from = shown->column > piece->column ? (size_t)(shown->column - piece->column) : 0;
        if (shown->excerpts > 0 && from >= piece->text.size)
            break;
        size_t match = PATTERN_NO_MATCH;
        enum subtx_status status =
            pattern_find(searcher->pattern, searcher->call, piece, from, &match, err);
        TRY(call_blame(searcher->call, path, status, err));
        if (match == PATTERN_NO_MATCH)
            break;
        if (searcher->context > 0)
            show_lines_before(searcher, path, piece->line, shown);
        shown->line = shown->match_line = piece->line;
        if (wants_files_only(searcher)) {
            show_file(searcher, path);
            break;
        }
        show_match(searcher, path, piece, match, shown);
    }
    if (piece->ends_line && shown->match_line > 0 && shown->line < piece->line &&
        piece->line - shown->match_line <= searcher->context) {
        show_context(searcher, path, piece->line);
        shown->line = piece->line;
    }
    return SUBTX_OK;
}

static enum subtx_status search_file(struct searcher *searcher, const struct opened_file *file,
                                     struct subtx_error *err)
{
    AUTO(reader_close) struct reader reader = {0};
    TRY(reader_open(&reader, searcher->call, file, err));
    if (searcher->plain.size > 0 && reader_surely_lacks(&reader, searcher->plain))
        return SUBTX_OK;
    struct shown shown = {0};
    while (!reader.codec.binary && !searcher->cut) {
        struct piece piece = {0};
        TRY(reader_next(&reader, &piece, err));
        if (!piece.text.data || (wants_files_only(searcher) && shown.match_line > 0))
            break;
        TRY(search_piece(searcher, file->path, &piece, &shown, err));
    }
    return SUBTX_OK;
}

static enum subtx_status search_entry(void *context, const struct walk_entry *entry, bool *done,
                                      struct subtx_error *err)
{
    struct searcher *searcher = context;
    if (entry->type != S_IFREG || entry->ignored)
        return SUBTX_OK;
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    enum subtx_status status =
        transaction_open_listed(searcher->call->transaction, entry->path, &file, err);
    if (status == SUBTX_DENIED && strcmp(err->code, "hidden") == 0) {
        if (searcher->withheld++ == 0)
            searcher->first_withheld = call_show(searcher->call, entry->path);
        return SUBTX_OK;
    }
    if (status != SUBTX_OK) {
        searcher->unreadable++;
        return walk_may_skip(err) ? SUBTX_OK : status;
    }
    TRY(search_file(searcher, &file, err));
    *done = searcher->cut;
    return SUBTX_OK;
}

static enum subtx_status search_path(struct searcher *searcher, struct subtx_error *err)
{
    struct tool_call *call = searcher->call;
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    enum subtx_status status =
        transaction_open_file(call->transaction, call->arguments.path, INTENT_READ, &file, err);
    if (status == SUBTX_OK)
        return search_file(searcher, &file, err);
    if (strcmp(err->code, "is_directory") != 0)
        return status;

    AUTO(walk_close) struct walk walk = {0};
    TRY(walk_open(&walk, call, err));
    /* Only a walk finds the files that a link such as `api/.env` makes secret. */
    if (!*walk.start)
        TRY(guard_find_secrets(transaction_guard(call->transaction), &call->arena,
                               &(struct list){0}, err));
    TRY(walk_project(&walk, search_entry, searcher, err));
    searcher->unreadable += walk.unreadable;
    return SUBTX_OK;
}

static enum subtx_status check(const struct arguments *arguments, struct subtx_error *err)
{
    if (arguments->context > CONTEXT_LINES_MAX)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`context` may be at most %d lines; use `read` to see more",
                         CONTEXT_LINES_MAX);
    AUTO(pattern_free_pointer) struct pattern *pattern = NULL;
    return pattern_new(arguments->pattern, &pattern, err);
}

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    AUTO(pattern_free_pointer) struct pattern *pattern = NULL;
    TRY(pattern_new(call->arguments.pattern, &pattern, err));
    struct searcher searcher = {.call = call, .pattern = pattern};
    if (pattern_is_plain(call->arguments.pattern))
        searcher.plain = bytes_of(call->arguments.pattern);
    searcher.context = wants_files_only(&searcher) ? 0 : (uint64_t)call->arguments.context;
    searcher.recent = arena_alloc(&call->arena, (searcher.context + 1) * sizeof *searcher.recent);
    if (!searcher.recent)
        return error_memory(err);
    TRY(search_path(&searcher, err));

    if (searcher.cut)
        buffer_printf(&call->result,
                      "[Cut after %zu %s; narrow `pattern`, `path` or `glob` to see the "
                      "rest.]\n",
                      searcher.matches, wants_files_only(&searcher) ? "files" : "matches");
    else if (searcher.matches == 0)
        buffer_append_text(&call->result,
                           "[No match. Lines are matched one at a time. Binary files are skipped, "
                           "and so are ignored ones unless named in `path`.]\n");
    if (searcher.withheld > 0)
        buffer_printf(&call->result, "[Secret files that were withheld: %zu, such as %.300s.]\n",
                      searcher.withheld, searcher.first_withheld);
    if (searcher.unreadable > 0)
        buffer_printf(&call->result, "[Paths that could not be read: %zu.]\n", searcher.unreadable);
    return SUBTX_OK;
}

static const struct parameter parameters[] = {
    PARAMETER(pattern, WORD, REQUIRED,
              "A Perl-compatible regular expression; start with (?i) to ignore case"),
    PARAMETER(path, PATH, OPTIONAL, "A folder or a file; by default the whole project"),
    GLOB_PARAMETER,
    PARAMETER(context, AMOUNT, OPTIONAL, "Lines to show around each match"),
    PARAMETER(files_only, BOOLEAN, OPTIONAL, "Show only the paths"),
    {0},
};

const struct tool tool_search = {
    .info.name = "search",
    .info.description =
        "Find the lines that match a regular expression, as path:line:text. Binary files and those "
        "that git ignores are skipped. The text is exact, so an edit can often follow without a "
        "read.",
    .parameters = parameters,
    .need = TOOL_NEEDS_READ,
    .check = check,
    .perform = perform,
};
