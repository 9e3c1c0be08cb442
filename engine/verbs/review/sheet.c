#include "engine/verbs/review/sheet.h"

#include "engine/text/codec.h"

#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

void sheet_release(struct sheet *sheet)
{
    arena_release(&sheet->arena);
}

/* Lines, in any encoding */

/* In UTF-16 the byte 0x0a is also half of other characters, such as U+010A. */
static bool is_line_feed(const struct file_text *text, const char *unit)
{
    bool little_endian = text->unit == 1 || text->mark.data[0] == '\xff';
    const char *line_feed = little_endian ? "\n\0\0" : &"\0\0\0\n"[4 - text->unit];
    return memcmp(unit, line_feed, text->unit) == 0;
}

bool file_text_is_unended(const struct file_text *text, uint32_t line)
{
    struct bytes bytes = lines_at(&text->lines, line);
    return bytes.size % text->unit != 0 ||
           !is_line_feed(text, bytes.data + bytes.size - text->unit);
}

static bool split_lines(struct arena *arena, struct bytes body, struct file_text *text)
{
    if (!body.data || !lines_split(arena, body, &text->lines))
        return false;
    if (text->unit == 1)
        return true;
    /* There are no more lines than before, so they fit in the same array. */
    text->lines.count = 0;
    for (size_t end = text->unit; end < body.size; end += text->unit)
        if (is_line_feed(text, body.data + end - text->unit))
            text->lines.starts[++text->lines.count] = (uint32_t)end;
    if (body.size > 0)
        text->lines.starts[++text->lines.count] = (uint32_t)body.size;
    return true;
}

static enum subtx_status read_texts(struct arena *arena, struct sheet_file *file,
                                    const struct bytes *contents, struct subtx_error *err)
{
    for (enum side side = BEFORE; side <= AFTER; side++) {
        struct bytes content = contents[side];
        AUTO(codec_close) struct codec codec = {.unit = 1};
        if (content.size > 0)
            TRY(codec_open(&codec, content, NULL, err));
        file->text[side] = (struct file_text){.mark = codec.mark, .unit = codec.unit};
        if (codec.binary ||
            (codec.unit == 1 && content.size && memchr(content.data, 0, content.size)))
            file->form = FORM_BINARY;
    }
    for (enum side side = BEFORE; side <= AFTER && file->form == FORM_TEXT; side++) {
        struct file_text *text = &file->text[side];
        struct bytes copy = {arena_bytes(arena, contents[side]), contents[side].size};
        if (!copy.data || !split_lines(arena, bytes_after(copy, text->mark.size), text))
            return error_memory(err);
    }
    return SUBTX_OK;
}

/* Text with as many lines, which are equal where these are, and with no NUL. */
static struct bytes comparable(struct arena *arena, const struct file_text *text)
{
    const struct lines *lines = &text->lines;
    size_t size = lines->starts[lines->count];
    if (text->unit == 1)
        return (struct bytes){lines->text, size};
    char *digits = arena_alloc(arena, 2 * size + lines->count + 1);
    size_t used = 0;
    for (uint32_t i = 0; digits && i < lines->count; i++) {
        struct bytes line = lines_at(lines, i);
        sodium_bin2hex(digits + used, 2 * line.size + 1, (const unsigned char *)line.data,
                       line.size);
        used += 2 * line.size;
        digits[used++] = '\n';
    }
    return (struct bytes){digits, used};
}

/* Cutting an item into pieces */

static void add_piece(struct sheet *sheet, struct piece piece)
{
    struct piece *added = arena_alloc(&sheet->arena, sizeof *added);
    piece.file = sheet->files.count;
    if (list_add(&sheet->pieces, &sheet->arena, added))
        *added = piece;
}

static void add_single(struct sheet *sheet, enum piece_kind kind)
{
    add_piece(sheet, (struct piece){kind, .starts_hunk = true});
}

static void add_whole(struct sheet *sheet, struct sheet_file *file)
{
    uint32_t before = file->text[BEFORE].lines.count;
    uint32_t after = file->text[AFTER].lines.count;
    file->removed = before;
    file->added = after;
    add_piece(sheet, (struct piece){PIECE_WHOLE, .starts_hunk = true, .end = {before, after}});
}

/*
 * A line without its LF takes the rest along. Otherwise, of "a" -> "a\nb\n", the second piece alone
 * would give "ab\n".
 */
static void add_lines(struct sheet *sheet, const struct sheet_file *file, const struct hunk *hunk,
                      bool starts_hunk)
{
    uint32_t at[] = {(uint32_t)hunk->before.first_line, (uint32_t)hunk->after.first_line};
    uint32_t end[] = {at[BEFORE] + (uint32_t)hunk->before.lines,
                      at[AFTER] + (uint32_t)hunk->after.lines};
    for (; at[BEFORE] < end[BEFORE] || at[AFTER] < end[AFTER]; starts_hunk = false) {
        struct piece piece = {PIECE_LINES, .starts_hunk = starts_hunk,
                              .first = {at[BEFORE], at[AFTER]}};
        bool is_last = false;
        for (enum side side = BEFORE; side <= AFTER; side++)
            if (at[side] < end[side])
                is_last |= file_text_is_unended(&file->text[side], at[side]++);
        for (enum side side = BEFORE; side <= AFTER; side++)
            piece.end[side] = at[side] = is_last ? end[side] : at[side];
        add_piece(sheet, piece);
    }
}

static enum subtx_status add_edits(struct sheet *sheet, struct sheet_file *file,
                                   struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct bytes before = comparable(&arena, &file->text[BEFORE]);
    struct bytes after = comparable(&arena, &file->text[AFTER]);
    if (arena.failed)
        return error_memory(err);
    struct comparison comparison = {0};
    TRY(parts_compare(before, after, &arena, &comparison, err));
    file->added = comparison.added;
    file->removed = comparison.removed;
    if (!bytes_equal(file->text[BEFORE].mark, file->text[AFTER].mark))
        add_single(sheet, PIECE_MARK);
    size_t last_end = 0;
    for (size_t i = 0; i < comparison.hunks.count; i++) {
        const struct hunk *hunk = comparison.hunks.items[i];
        add_lines(sheet, file, hunk,
                  i == 0 || hunk->before.first_line - last_end > (size_t)2 * CONTEXT_LINES);
        last_end = hunk->before.first_line + hunk->before.lines;
    }
    return SUBTX_OK;
}

static bool can_be_mixed(const struct sheet_file *file)
{
    const struct item *item = file->item;
    const struct file_text *text = file->text;
    return file->form == FORM_TEXT && item->before.path && item->after.path &&
           S_ISREG(item->before.mode) && S_ISREG(item->after.mode) &&
           (bytes_equal(text[BEFORE].mark, text[AFTER].mark) ||
            (text[BEFORE].unit == 1 && text[AFTER].unit == 1));
}

enum subtx_status sheet_add(struct sheet *sheet, const struct item *item,
                            const struct bytes *contents, struct subtx_error *err)
{
    struct sheet_file *file = arena_alloc(&sheet->arena, sizeof *file);
    if (!file)
        return error_memory(err);
    *file = (struct sheet_file){item, contents ? FORM_TEXT : FORM_TOO_LARGE,
                                .first_piece = sheet->pieces.count};
    if (contents)
        TRY(read_texts(&sheet->arena, file, contents, err));
    if (item->moved)
        add_single(sheet, PIECE_MOVE);
    if (item->mode_changed)
        add_single(sheet, PIECE_MODE);
    if (item->edited && can_be_mixed(file))
        TRY(add_edits(sheet, file, err));
    else if (item->edited)
        add_whole(sheet, file);
    if (sheet->pieces.count == file->first_piece) /* such as an empty folder */
        add_whole(sheet, file);
    file->end_piece = sheet->pieces.count;
    list_add(&sheet->files, &sheet->arena, file);
    return sheet->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* Hunks and their answers */

size_t sheet_hunk_end(const struct sheet *sheet, size_t hunk)
{
    size_t end = hunk + 1;
    while (end < sheet->pieces.count && !sheet_piece(sheet, end)->starts_hunk)
        end++;
    return end;
}

size_t sheet_hunk_before(const struct sheet *sheet, size_t piece)
{
    size_t hunk = piece - 1;
    while (!sheet_piece(sheet, hunk)->starts_hunk)
        hunk--;
    return hunk;
}

size_t sheet_find_undecided(const struct sheet *sheet, size_t piece)
{
    for (; piece < sheet->pieces.count; piece++)
        if (sheet_piece(sheet, piece)->decision == UNDECIDED)
            return piece;
    return NO_HUNK;
}

size_t sheet_search(const struct sheet *sheet, size_t piece, struct bytes bytes)
{
    for (size_t i = 0; i < sheet->pieces.count; i++) {
        size_t index = (piece + i) % sheet->pieces.count;
        const struct piece *own = sheet_piece(sheet, index);
        for (enum side side = BEFORE; side <= AFTER; side++)
            for (uint32_t at = own->first[side]; at < own->end[side]; at++) {
                struct bytes line = lines_at(&sheet_file_of(sheet, index)->text[side].lines, at);
                if (memmem(line.data, line.size, bytes.data, bytes.size))
                    return sheet_hunk_before(sheet, index + 1);
            }
    }
    return NO_HUNK;
}

struct hunk_counts sheet_count(const struct sheet *sheet, size_t first, size_t end)
{
    struct hunk_counts counts = {0};
    for (size_t i = first; i < end; i++) {
        const struct piece *piece = sheet_piece(sheet, i);
        counts.of[piece->decision] += piece->starts_hunk;
        counts.all += piece->starts_hunk;
    }
    return counts;
}

void sheet_decide(struct sheet *sheet, size_t first, size_t end, enum decision decision)
{
    for (size_t i = first; i < end; i++)
        sheet_piece(sheet, i)->decision = decision;
}

void sheet_decide_undecided(struct sheet *sheet, size_t first, size_t end, enum decision decision)
{
    for (size_t i = first; i < end; i++)
        if (sheet_piece(sheet, i)->decision == UNDECIDED)
            sheet_piece(sheet, i)->decision = decision;
}

bool sheet_piece_touches(const struct sheet *sheet, size_t piece)
{
    const struct piece *own = sheet_piece(sheet, piece);
    return !own->starts_hunk && own->first[BEFORE] == sheet_piece(sheet, piece - 1)->end[BEFORE];
}

size_t sheet_split(struct sheet *sheet, size_t hunk)
{
    size_t end = sheet_hunk_end(sheet, hunk);
    bool has_gaps = false;
    for (size_t i = hunk + 1; i < end; i++)
        has_gaps |= !sheet_piece_touches(sheet, i);
    for (size_t i = hunk + 1; i < end; i++)
        sheet_piece(sheet, i)->starts_hunk = !has_gaps || !sheet_piece_touches(sheet, i);
    if (end > hunk + 1)
        sheet_decide(sheet, hunk, end, UNDECIDED);
    return sheet_count(sheet, hunk, end).all;
}

/* What the answers choose */

enum taking {
    ONLY_ACCEPTED,
    ALL_BUT_REJECTED,
};

static bool is_taken(enum decision decision, enum taking taking)
{
    return taking == ONLY_ACCEPTED ? decision == ACCEPTED : decision != REJECTED;
}

static void append_lines(struct buffer *out, const struct lines *lines, uint32_t first,
                         uint32_t end)
{
    buffer_append(out, lines->text + lines->starts[first],
                  lines->starts[end] - lines->starts[first]);
}

static struct bytes mix(const struct sheet *sheet, const struct sheet_file *file,
                        enum taking taking, struct arena *arena)
{
    const struct lines *before = &file->text[BEFORE].lines;
    AUTO(buffer_release) struct buffer out = {0};
    buffer_append(&out, file->text[BEFORE].mark.data, file->text[BEFORE].mark.size);
    uint32_t copied = 0;
    for (size_t i = file->first_piece; i < file->end_piece; i++) {
        const struct piece *piece = sheet_piece(sheet, i);
        if (is_taken(piece->decision, taking) && piece->kind == PIECE_MARK) {
            buffer_resize(&out, 0);
            buffer_append(&out, file->text[AFTER].mark.data, file->text[AFTER].mark.size);
        } else if (is_taken(piece->decision, taking) && piece->kind == PIECE_LINES) {
            append_lines(&out, before, copied, piece->first[BEFORE]);
            append_lines(&out, &file->text[AFTER].lines, piece->first[AFTER], piece->end[AFTER]);
            copied = piece->end[BEFORE];
        }
    }
    append_lines(&out, before, copied, before->count);
    return (struct bytes){arena_buffer(arena, &out), out.size};
}

static struct pick pick_of(const struct sheet *sheet, size_t index, enum taking taking,
                           struct arena *arena)
{
    const struct sheet_file *file = sheet->files.items[index];
    struct pick pick = {.item = index};
    bool some_edits = false;
    bool all_edits = true;
    for (size_t i = file->first_piece; i < file->end_piece; i++) {
        const struct piece *piece = sheet_piece(sheet, i);
        bool taken = is_taken(piece->decision, taking);
        if (piece->kind == PIECE_MOVE) {
            pick.without_move = !taken;
        } else if (piece->kind == PIECE_MODE) {
            pick.without_mode = !taken;
        } else {
            some_edits |= taken;
            all_edits &= taken;
        }
    }
    pick.without_edit = !some_edits && !all_edits;
    pick.has_content = some_edits && !all_edits;
    if (pick.has_content)
        pick.content = mix(sheet, file, taking, arena);
    return pick;
}

static void pick_all(const struct sheet *sheet, enum taking taking, struct arena *arena,
                     struct selection *selection)
{
    struct pick *picks = arena_alloc(arena, sheet->files.count * sizeof *picks);
    size_t count = 0;
    for (size_t i = 0; picks && i < sheet->files.count; i++) {
        const struct sheet_file *file = sheet->files.items[i];
        struct hunk_counts counts = sheet_count(sheet, file->first_piece, file->end_piece);
        if (counts.of[ACCEPTED] > 0 || (counts.of[UNDECIDED] > 0 && is_taken(UNDECIDED, taking)))
            picks[count++] = pick_of(sheet, i, taking, arena);
    }
    selection->picks = picks;
    selection->pick_count = count;
}

enum subtx_status sheet_select(const struct sheet *sheet, struct arena *arena,
                               struct selection *selection, struct subtx_error *err)
{
    struct hunk_counts counts = sheet_count(sheet, 0, sheet->pieces.count);
    pick_all(sheet, ONLY_ACCEPTED, arena, selection);
    selection->rejects_rest = counts.of[UNDECIDED] == 0;
    bool keeps_some = counts.of[UNDECIDED] > 0 && counts.of[REJECTED] > 0;
    struct selection *within = keeps_some ? arena_alloc(arena, sizeof *within) : NULL;
    if (within) {
        *within = (struct selection){.digest = selection->digest};
        pick_all(sheet, ALL_BUT_REJECTED, arena, within);
    }
    selection->within = within;
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
