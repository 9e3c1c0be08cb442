#include "engine/verbs/review/screen.h"

#include "engine/request/summary.h"
#include "engine/text/codec.h"
#include "engine/text/name.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    VERIFY_LINES_SHOWN = 3, /* the last of its output */
    COUNTS_COLUMNS = 30,    /* left beside the names in the list of files */
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* The subject */

static const char *last_lines(const char *text, size_t count)
{
    size_t at = strlen(text);
    while (at > 0 && text[at - 1] == '\n')
        at--;
    while (at > 0 && (text[at - 1] != '\n' || --count > 0))
        at--;
    return text + at;
}

static void show_verify(struct page *page, const struct subject *subject)
{
    const cJSON *verify = json_member(subject->result, "verify");
    if (subject->verify.count == 0) {
        page_quote(page, STYLE_WARNING, "Verify", "none: nothing has checked this work");
        return;
    }
    int64_t status = json_integer(verify, "exit_code", -1);
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append_text(&text, status == 0 ? "passed: " : status > 0 ? "failed: " : "not yet run: ");
    for (size_t i = 0; i < subject->verify.count; i++)
        buffer_printf(&text, "%s\n", (const char *)subject->verify.items[i]);
    page_quote(page, status == 0 ? STYLE_GOOD : STYLE_WARNING, "Verify", buffer_text(&text));
    const char *output = json_string(verify, "output");
    page_quote(page, STYLE_DIM, "", last_lines(output ? output : "", VERIFY_LINES_SHOWN));
}

void screen_subject(struct page *page, const struct subject *subject)
{
    page_quote(page, STYLE_BOLD, "Draft", subject->id);
    page_quote(page, STYLE_PLAIN, "Task", subject->task);
    for (size_t i = 0; i < subject->messages.count; i++)
        page_quote(page, STYLE_PLAIN, "Message", subject->messages.items[i]);
    AUTO(buffer_release) struct buffer reply = {0};
    summary_reply(subject->result, &reply);
    page_quote(page, STYLE_PLAIN, "Reply", buffer_text(&reply));
    show_verify(page, subject);
    const cJSON *note = NULL;
    cJSON_ArrayForEach (note, json_member(subject->result, "notes"))
        if (note->valuestring)
            page_quote(page, STYLE_WARNING, "Note", note->valuestring);
}

/* Files */

static const char *shown_path(struct arena *arena, const struct item_side *side)
{
    const char *name = name_show(arena, side->path, NAME_IN_LINE);
    const char *path = name ? arena_format(arena, "%s%s", name, S_ISDIR(side->mode) ? "/" : "") : 0;
    return path ? path : "?";
}

static const char *name_of(struct arena *arena, const struct item *item)
{
    const char *name = shown_path(arena, item->after.path ? &item->after : &item->before);
    if (item->moved)
        name = arena_format(arena, "%s -> %s", shown_path(arena, &item->before), name);
    return name ? name : "?";
}

static const char *kind_of(const struct item_side *side)
{
    return S_ISDIR(side->mode) ? "folder" : S_ISLNK(side->mode) ? "link" : "file";
}

static const char *encoding_of(const struct file_text *text)
{
    if (text->unit == 1)
        return "8-bit text";
    if (text->mark.data[0] == '\xff')
        return text->unit == 2 ? "UTF-16LE" : "UTF-32LE";
    return text->unit == 2 ? "UTF-16BE" : "UTF-32BE";
}

PRINTF_LIKE(2, 3) static void add_remark(struct buffer *text, const char *format, ...)
{
    buffer_append_text(text, text->size > 0 ? ", " : "");
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(text, format, arguments);
    va_end(arguments);
}

/* Such as "+3 -1, mode 644 -> 755". */
static void describe_file(const struct sheet_file *file, struct buffer *text)
{
    const struct item_side *before = &file->item->before;
    const struct item_side *after = &file->item->after;
    if (file->added + file->removed > 0)
        add_remark(text, "+%zu -%zu", file->added, file->removed);
    if (file->item->moved)
        add_remark(text, "moved");
    if (!before->path && S_ISREG(after->mode) && (after->mode & (S_IXUSR | S_ISUID | S_ISGID)))
        add_remark(text, "new file, mode %o", after->mode & ALLPERMS);
    else if (!before->path)
        add_remark(text, "new %s", kind_of(after));
    else if (!after->path)
        add_remark(text, "deleted %s", kind_of(before));
    else if ((before->mode & S_IFMT) != (after->mode & S_IFMT))
        add_remark(text, "%s -> %s", kind_of(before), kind_of(after));
    else if (S_ISLNK(after->mode))
        add_remark(text, "link");
    if (file->item->mode_changed)
        add_remark(text, "mode %o -> %o", before->mode & ALLPERMS, after->mode & ALLPERMS);
    const struct file_text *last = &file->text[after->path ? AFTER : BEFORE];
    if (file->form != FORM_TEXT)
        add_remark(text, file->form == FORM_BINARY ? "binary" : "too large to show");
    else if (last->unit > 1)
        add_remark(text, "%s", encoding_of(last));
}

/* The key that would give the file's answers: y or n, ~ for a mixture, and a space for none. */
static char sign_of(struct hunk_counts counts)
{
    for (enum decision decision = UNDECIDED; decision < DECISION_KINDS; decision++)
        if (counts.of[decision] == counts.all)
            return " yn"[decision];
    return '~';
}

static struct hunk_counts count_file(const struct sheet *sheet, size_t index)
{
    const struct sheet_file *file = sheet->files.items[index];
    return sheet_count(sheet, file->first_piece, file->end_piece);
}

static void show_entry(struct page *page, const struct sheet *sheet, size_t index, size_t width)
{
    const struct sheet_file *file = sheet->files.items[index];
    struct hunk_counts counts = count_file(sheet, index);
    char sign = sign_of(counts);
    char lead[32];
    int digits = snprintf(NULL, 0, "%zu", sheet->files.count);
    snprintf(lead, sizeof lead, "%c %*zu  ", sign, digits, index + 1);
    AUTO(buffer_release) struct buffer rest = {0};
    if (sign == '~')
        add_remark(&rest, "%zu of %zu hunks accepted", counts.of[ACCEPTED], counts.all);
    else
        describe_file(file, &rest);
    enum style style = sign == 'y' ? STYLE_GOOD : sign == 'n' ? STYLE_BAD : STYLE_PLAIN;
    AUTO(arena_release) struct arena arena = {0};
    page_entry(page, sign == '~' ? STYLE_WARNING : style, lead, name_of(&arena, file->item), width,
               buffer_text(&rest));
}

void screen_files(struct page *page, const struct sheet *sheet, enum file_order order)
{
    size_t width = 0;
    size_t added = 0;
    size_t removed = 0;
    for (size_t i = 0; i < sheet->files.count; i++) {
        const struct sheet_file *file = sheet->files.items[i];
        AUTO(arena_release) struct arena arena = {0};
        size_t own = page_width_of(bytes_of(name_of(&arena, file->item)));
        if (own > width && own + COUNTS_COLUMNS <= page->columns)
            width = own;
        added += file->added;
        removed += file->removed;
    }
    size_t hunks = sheet_count(sheet, 0, sheet->pieces.count).all;
    page_say(page, STYLE_BOLD, "%zu file%s, %zu hunk%s, +%zu -%zu", sheet->files.count,
             plural(sheet->files.count), hunks, plural(hunks), added, removed);
    for (const char *sign = order == BY_ANSWER ? "y ~n" : "*"; *sign; sign++)
        for (size_t i = 0; i < sheet->files.count; i++)
            if (*sign == '*' || *sign == sign_of(count_file(sheet, i)))
                show_entry(page, sheet, i, width);
}

/* Lines */

struct view {
    struct page *page;
    const struct sheet *sheet;
    const struct sheet_file *file;
    struct codec codecs[2]; /* by side */
    bool all_crlf;          /* then the CR tells nothing, and is not shown */
};

static void view_close(struct view *view)
{
    codec_close(&view->codecs[BEFORE]);
    codec_close(&view->codecs[AFTER]);
}

/* Without its LF. What cannot be decoded stays as it is, and so is shown as an escape. */
static void decode_line(const struct view *view, enum side side, uint32_t index, struct buffer *out)
{
    const struct file_text *text = &view->file->text[side];
    struct bytes line = lines_at(&text->lines, index);
    bool ended = !file_text_is_unended(text, index);
    line.size -= ended ? text->unit : 0;
    while (view->codecs[side].charset && line.size >= text->unit) {
        struct character character = charset_decode(view->codecs[side].charset, line);
        buffer_append(out, character.text, character.size);
        for (size_t i = 0; character.size == 0 && i < text->unit; i++)
            buffer_printf(out, "\\x%02x", (unsigned char)line.data[i]);
        line = bytes_after(line, character.size > 0 ? character.width : text->unit);
    }
    buffer_append(out, line.data, line.size);
    if (view->all_crlf && ended && out->size > 0)
        buffer_resize(out, out->size - 1);
    view->page->rows.failed |= out->failed;
}

static bool is_all_crlf(const struct view *view)
{
    size_t count = 0;
    for (enum side side = BEFORE; side <= AFTER; side++) {
        const struct file_text *text = &view->file->text[side];
        for (uint32_t i = 0; i < text->lines.count && !file_text_is_unended(text, i); i++) {
            struct bytes line = lines_at(&text->lines, i);
            if (line.size < 2 * text->unit ||
                codec_next(&view->codecs[side], bytes_after(line, line.size - 2 * text->unit))
                        .newline != NEWLINE_CRLF)
                return false;
            count++;
        }
    }
    return count > 0;
}

static void show_ending(const struct view *view, enum side side, uint32_t index)
{
    const struct item *item = view->file->item;
    if (file_text_is_unended(&view->file->text[side], index) &&
        !S_ISLNK(side == BEFORE ? item->before.mode : item->after.mode))
        page_say(view->page, STYLE_DIM, "\\ No newline at end of file");
}

static void show_unchanged(const struct view *view, enum side side, uint32_t index)
{
    AUTO(buffer_release) struct buffer line = {0};
    decode_line(view, side, index, &line);
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        buffer_resize(&line, line.size - 1);
    page_code(view->page, STYLE_PLAIN, ' ', buffer_bytes(&line), (struct bytes){0});
}

/* All the old lines of pieces that touch, then all the new. */
static void show_changed(const struct view *view, const struct piece *first,
                         const struct piece *last)
{
    bool paired =
        last->end[BEFORE] - first->first[BEFORE] == last->end[AFTER] - first->first[AFTER];
    for (enum side side = BEFORE; side <= AFTER; side++) {
        enum side other = side == BEFORE ? AFTER : BEFORE;
        for (uint32_t i = first->first[side]; i < last->end[side]; i++) {
            AUTO(buffer_release) struct buffer line = {0};
            AUTO(buffer_release) struct buffer counterpart = {0};
            decode_line(view, side, i, &line);
            if (paired)
                decode_line(view, other, first->first[other] + i - first->first[side],
                            &counterpart);
            page_code(view->page, side == BEFORE ? STYLE_BAD : STYLE_GOOD, "-+"[side],
                      buffer_bytes(&line), buffer_bytes(&counterpart));
            show_ending(view, side, i);
        }
    }
}

/* The piece of this file at `index`, if it has lines. An index that wraps has none. */
static const struct piece *lines_piece(const struct view *view, size_t index)
{
    bool inside = index >= view->file->first_piece && index < view->file->end_piece;
    const struct piece *piece = inside ? sheet_piece(view->sheet, index) : NULL;
    return piece && piece->kind == PIECE_LINES ? piece : NULL;
}

/* Context is the file as the answers so far leave it: after a split, neighbours are hunks too. */
static enum side side_in_force(const struct piece *piece)
{
    return piece->decision == ACCEPTED ? AFTER : BEFORE;
}

static void show_context_above(const struct view *view, size_t index)
{
    enum side sides[CONTEXT_LINES];
    uint32_t lines[CONTEXT_LINES];
    size_t count = 0;
    for (uint32_t old = sheet_piece(view->sheet, index)->first[BEFORE]; count < CONTEXT_LINES;) {
        const struct piece *piece = lines_piece(view, index - 1);
        if (piece && piece->end[BEFORE] == old) {
            enum side side = side_in_force(piece);
            for (uint32_t i = piece->end[side]; i > piece->first[side] && count < CONTEXT_LINES;) {
                sides[count] = side;
                lines[count++] = --i;
            }
            old = piece->first[BEFORE];
            index--;
        } else if (old > 0) {
            sides[count] = BEFORE;
            lines[count++] = --old;
        } else {
            break;
        }
    }
    while (count-- > 0)
        show_unchanged(view, sides[count], lines[count]);
}

static void show_context_below(const struct view *view, size_t index)
{
    size_t count = 0;
    for (uint32_t old = sheet_piece(view->sheet, index)->end[BEFORE]; count < CONTEXT_LINES;) {
        const struct piece *piece = lines_piece(view, index + 1);
        if (piece && piece->first[BEFORE] == old) {
            enum side side = side_in_force(piece);
            for (uint32_t i = piece->first[side]; i < piece->end[side] && count < CONTEXT_LINES;
                 count++)
                show_unchanged(view, side, i++);
            old = piece->end[BEFORE];
            index++;
        } else if (old < view->file->text[BEFORE].lines.count) {
            show_unchanged(view, BEFORE, old++);
            count++;
        } else {
            break;
        }
    }
}

static void show_lines(struct page *page, const struct sheet *sheet, size_t hunk)
{
    AUTO(view_close) struct view view = {page, sheet, .file = sheet_file_of(sheet, hunk)};
    struct subtx_error err;
    for (enum side side = BEFORE; side <= AFTER; side++)
        if (codec_open(&view.codecs[side], view.file->text[side].mark, NULL, &err) != SUBTX_OK) {
            page->rows.failed = true;
            return;
        }
    view.all_crlf = is_all_crlf(&view);
    const struct piece *first = sheet_piece(sheet, hunk);
    if (first->kind == PIECE_WHOLE) {
        show_changed(&view, first, first);
        return;
    }
    page_say(page, STYLE_CYAN, "@@ line %" PRIu32 "%s @@", first->first[BEFORE] + 1,
             view.all_crlf ? ", CRLF" : "");
    show_context_above(&view, hunk);
    size_t end = sheet_hunk_end(sheet, hunk);
    for (size_t next = hunk + 1; next < end; next++) {
        if (sheet_piece_touches(sheet, next))
            continue;
        const struct piece *last = sheet_piece(sheet, next - 1);
        show_changed(&view, first, last);
        first = sheet_piece(sheet, next);
        for (uint32_t i = last->end[BEFORE]; i < first->first[BEFORE]; i++)
            show_unchanged(&view, BEFORE, i);
    }
    show_changed(&view, first, sheet_piece(sheet, end - 1));
    show_context_below(&view, end - 1);
}

/* Hunks */

static void show_pair(struct page *page, const char *label, const char *before, const char *after)
{
    if (before)
        page_say(page, STYLE_BAD, "old %s %s", label, before);
    if (after)
        page_say(page, STYLE_GOOD, "new %s %s", label, after);
}

static const char *size_of(struct arena *arena, const struct item_side *side)
{
    return side->path ? arena_format(arena, "%" PRIu64 " bytes", side->size) : NULL;
}

static const char *mode_of(struct arena *arena, const struct item_side *side)
{
    return arena_format(arena, "%o", side->mode & ALLPERMS);
}

static void show_whole(struct page *page, const struct sheet *sheet, size_t hunk)
{
    const struct sheet_file *file = sheet_file_of(sheet, hunk);
    const struct item *item = file->item;
    AUTO(arena_release) struct arena arena = {0};
    if (file->form != FORM_TEXT) {
        show_pair(page, "size", size_of(&arena, &item->before), size_of(&arena, &item->after));
    } else if (file->added + file->removed == 0) {
        page_say(page, STYLE_DIM, "(no lines)");
    } else {
        if (S_ISREG(item->before.mode) && S_ISREG(item->after.mode))
            show_pair(page, "encoding", encoding_of(&file->text[BEFORE]),
                      encoding_of(&file->text[AFTER]));
        show_lines(page, sheet, hunk);
    }
}

void screen_hunk(struct page *page, const struct sheet *sheet, size_t hunk)
{
    const struct sheet_file *file = sheet_file_of(sheet, hunk);
    const struct item *item = file->item;
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer remarks = {0};
    describe_file(file, &remarks);
    page_entry(page, STYLE_BOLD, "=== ", name_of(&arena, item), 0, buffer_text(&remarks));
    switch (sheet_piece(sheet, hunk)->kind) {
    case PIECE_MOVE:
        show_pair(page, "name", shown_path(&arena, &item->before),
                  shown_path(&arena, &item->after));
        break;
    case PIECE_MODE:
        show_pair(page, "mode", mode_of(&arena, &item->before), mode_of(&arena, &item->after));
        break;
    case PIECE_MARK:
        page_say(page, STYLE_CYAN, "The byte-order mark is %s.",
                 file->text[AFTER].mark.size > 0 ? "added" : "removed");
        break;
    case PIECE_LINES:
        show_lines(page, sheet, hunk);
        break;
    case PIECE_WHOLE:
        show_whole(page, sheet, hunk);
        break;
    }
    page->rows.failed |= arena.failed || remarks.failed;
}

void screen_summary(struct page *page, const struct sheet *sheet, const struct subject *subject)
{
    struct hunk_counts counts = sheet_count(sheet, 0, sheet->pieces.count);
    size_t accepted = counts.of[ACCEPTED];
    size_t rejected = counts.of[REJECTED];
    size_t undecided = counts.of[UNDECIDED];
    if (accepted > 0)
        page_say(page, STYLE_GOOD, "%zu hunk%s accepted: to land%s", accepted, plural(accepted),
                 subject->verify.count > 0 ? ", if verify passes" : "");
    if (rejected > 0)
        page_say(page, STYLE_BAD, "%zu hunk%s rejected: to be kept in history", rejected,
                 plural(rejected));
    if (undecided > 0)
        page_say(page, STYLE_WARNING, "%zu hunk%s undecided: to go on waiting", undecided,
                 plural(undecided));
}
