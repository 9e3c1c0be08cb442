/* read.c: the `read` tool. */
#include "engine/tools/reader.h"
#include "journal/base/utf8.h"
#include "journal/interface/project.h"

#include <inttypes.h>

enum {
    LINE_FRAME_BYTES = 200, /* room for a line's number, and the notice that it was cut */
    LONGEST_LINE_BYTES = TOOL_BODY_BYTES - LINE_FRAME_BYTES,
};

struct page {
    uint64_t first;
    uint64_t limit;
    uint64_t shown; /* lines */
    bool full;
    bool cut; /* its first line is not shown whole */
};

/* A line is shown whole unless it is too long for a page of its own. */
static void show_line(struct page *page, const struct piece *piece, struct buffer *result)
{
    if (page->full || piece->column > 0 || piece->line < page->first)
        return;
    if (page->shown == page->limit ||
        (page->shown > 0 && result->size + piece->text.size > LONGEST_LINE_BYTES)) {
        page->full = true;
        return;
    }
    struct bytes text = utf8_cut(piece->text, LONGEST_LINE_BYTES);
    buffer_printf(result, "%" PRIu64 "\t", piece->line);
    reader_show(result, text);
    page->cut |= text.size < piece->text.size;
    if (text.size < piece->text.size)
        buffer_printf(result,
                      "\n[Line %" PRIu64 " is cut after %zu bytes. `search` shows the text around "
                      "a match anywhere in it.]",
                      piece->line, text.size);
    buffer_append_byte(result, '\n');
    page->shown++;
}

static void describe_page(const struct page *page, const struct reader *reader,
                          struct buffer *result)
{
    uint64_t last = page->first + page->shown - 1;
    if (reader->line == 0)
        buffer_append_text(result, "[The file is empty");
    else if (page->shown == 0)
        buffer_printf(result, "[`offset` is past the end: the last line is %" PRIu64, reader->line);
    else
        buffer_printf(result, "[Lines %" PRIu64 "-%" PRIu64, page->first, last);
    if (page->shown > 0 && (reader->hashing || !page->full))
        buffer_printf(result, " of %" PRIu64, reader->line);
    if (page->full)
        buffer_printf(result, "; continue with offset %" PRIu64, last + 1);
}

static void describe_form(const struct reader *reader, struct buffer *result)
{
    const struct tally *tally = &reader->tally;
    if (reader->codec.charset)
        buffer_printf(result, "; %s, which edits keep", reader->codec.name);
    if (tally_is_mixed(tally))
        buffer_append_text(result, "; mixed line endings, which edits keep");
    else if (tally->newlines[NEWLINE_CRLF] + tally->newlines[NEWLINE_CR] > 0)
        buffer_printf(result, "; %s line endings, which edits keep",
                      tally->newlines[NEWLINE_CR] ? "CR" : "CRLF");
    if (tally->undecodable > 0)
        buffer_printf(result,
                      "; what is not valid %s is shown as U+FFFD: give the file's real "
                      "`encoding` to see it",
                      reader->codec.name);
}

static enum subtx_status show_text(struct tool_call *call, struct reader *reader,
                                   struct seen_lines *shown, struct subtx_error *err)
{
    const struct arguments *arguments = &call->arguments;
    struct page page = {
        .first = arguments->offset ? (uint64_t)arguments->offset : 1,
        .limit = arguments->limit ? (uint64_t)arguments->limit : UINT64_MAX,
    };
    struct piece piece = {0};
    while (reader->hashing || !page.full) {
        TRY(reader_next(reader, &piece, err));
        if (!piece.text.data)
            break;
        show_line(&page, &piece, &call->result);
    }
    *shown = (struct seen_lines){page.first + page.cut, page.first + page.shown - 1};
    describe_page(&page, reader, &call->result);
    describe_form(reader, &call->result);
    return SUBTX_OK;
}

static enum subtx_status open_file(struct tool_call *call, struct opened_file *file,
                                   struct subtx_error *err)
{
    const char *path = call->arguments.path;
    enum subtx_status status =
        transaction_open_file(call->transaction, path, INTENT_READ, file, err);
    if (status != SUBTX_NOT_FOUND)
        return status;
    /* The child now knows that it is gone, and may create it afresh. */
    TRY(call_resolve(call, path, FOLLOW_ALL, &path, err));
    seen_forget(call->seen, path);
    return error_path(err, SUBTX_NOT_FOUND, "not_found", path,
                      "%s does not exist; find files with `list`", call_show(call, path));
}

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    TRY(open_file(call, &file, err));
    /* A file that is too large to change needs no hash, and so no reading to its end. */
    AUTO(reader_close) struct reader reader = {.hashing = file.size <= JOURNAL_FILE_LIMIT_BYTES};
    TRY(call_blame(call, file.path, reader_open(&reader, call, &file, err), err));
    struct seen_lines shown = {0};
    if (reader.codec.binary)
        buffer_printf(
            &call->result,
            "[A binary file of %" PRIu64 " bytes, not shown; it can be moved, deleted "
            "or replaced with `content_base64`. If it is text with no byte-order mark, give "
            "`encoding`, such as utf-16le",
            file.size);
    else
        TRY(show_text(call, &reader, &shown, err));

    if (reader.hashing) {
        struct hash hash = {0};
        TRY(reader_finish(&reader, &hash, err));
        seen_record(call->seen, file.path, hash);
        /* With the hash, a model could replace lines that it has not seen. */
        if (seen_add_lines(call->seen, file.path, shown, reader.line) ||
            call->options->caller == TOOLBOX_PERSON)
            buffer_printf(&call->result, "; hash %s", hash_format(&hash).text);
    }
    buffer_append_byte(&call->result, ']');
    return SUBTX_OK;
}

static const struct parameter parameters[] = {
    PARAMETER(path, PATH, REQUIRED, "The file, relative to the project root"),
    PARAMETER(offset, COUNT, OPTIONAL, "The first line to show, from 1"),
    PARAMETER(limit, COUNT, OPTIONAL, "How many lines; by default as many as fit"),
    ENCODING_PARAMETER,
    {0},
};

const struct tool tool_read = {
    .info.name = "read",
    .info.description =
        "Show a text file. Each line comes after its number and a tab, which are not part of the "
        "file. Up to about 60 KB is shown, and a last line in brackets says how to go on. Read all "
        "the files you need in one turn, with several calls.",
    .parameters = parameters,
    .need = TOOL_NEEDS_READ,
    .perform = perform,
};
