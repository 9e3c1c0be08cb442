#include "engine/text/edit.h"

#include "engine/text/codec.h"
#include "engine/text/lines.h"
#include "engine/text/mismatch.h"
#include "journal/base/utf8.h"

#include <string.h>

/* One pass through a file and its view together, which builds the new contents. */
struct splicer {
    struct bytes file;
    struct codec codec;
    struct tally tally;
    struct buffer decoded;
    struct bytes view;
    size_t file_at;
    size_t view_at;
    enum newline last_newline; /* the one most recently passed */
    size_t line_end;           /* in the file, past the line that `line_newline` ends */
    enum newline line_newline;
    struct buffer *output;
};

static void splicer_release(struct splicer *splicer)
{
    codec_close(&splicer->codec);
    buffer_release(&splicer->decoded);
}

enum subtx_status text_too_large(struct subtx_error *err)
{
    return error_set(err, SUBTX_LIMIT, "text_too_large",
                     "edited text is limited to %d MiB; change a larger file with a command",
                     TEXT_LIMIT_BYTES >> 20);
}

/* The codec is open. Decodes the file, and starts the output with its mark. */
static enum subtx_status splicer_start(struct splicer *splicer, struct bytes file,
                                       struct subtx_error *err)
{
    struct bytes mark = splicer->codec.mark;
    if (file.size > 0)
        splicer->file = bytes_after(file, mark.size);
    codec_decode(&splicer->codec, splicer->file, splicer->file.size, &splicer->decoded,
                 &splicer->tally);
    if (splicer->decoded.failed)
        return error_memory(err);
    splicer->view = (struct bytes){buffer_text(&splicer->decoded), splicer->decoded.size};
    if (bytes_equal(splicer->view, splicer->file) && splicer->file.size > 0) {
        buffer_release(&splicer->decoded);
        splicer->view = splicer->file;
    }
    buffer_release(splicer->output);
    buffer_append(splicer->output, mark.data, mark.size);
    return SUBTX_OK;
}

static struct character character_at(const struct splicer *splicer, size_t at)
{
    return codec_next(&splicer->codec, bytes_after(splicer->file, at));
}

/* Moves on to an offset of the view, and gives the file's bytes on the way. */
static enum subtx_status advance(struct splicer *splicer, size_t target, struct bytes *passed,
                                 struct subtx_error *err)
{
    size_t start = splicer->file_at;
    if (splicer->view.data == splicer->file.data)
        splicer->file_at = splicer->view_at = target;
    while (splicer->view_at < target) {
        struct character character = character_at(splicer, splicer->file_at);
        splicer->file_at += character.width;
        splicer->view_at += character.size;
        if (character.newline != NEWLINE_NONE)
            splicer->last_newline = character.newline;
    }
    if (splicer->view_at != target)
        return error_set(err, SUBTX_INVALID, "no_match",
                         "`old` starts or ends inside what is one character in %s; include the "
                         "whole of it",
                         splicer->codec.name);
    *passed = (struct bytes){splicer->file.size ? splicer->file.data + start : NULL,
                             splicer->file_at - start};
    return SUBTX_OK;
}

static enum subtx_status keep_until(struct splicer *splicer, size_t target, struct subtx_error *err)
{
    struct bytes kept = {0};
    TRY(advance(splicer, target, &kept, err));
    buffer_append(splicer->output, kept.data, kept.size);
    if (splicer->output->failed)
        return error_memory(err);
    return SUBTX_OK;
}

/* The newline of the line that we are in; on a last line with none, that of the line before. */
static enum newline current_newline(struct splicer *splicer)
{
    if (splicer->line_end <= splicer->file_at) {
        splicer->line_end = splicer->file_at;
        splicer->line_newline = NEWLINE_NONE;
    }
    while (splicer->line_newline == NEWLINE_NONE && splicer->line_end < splicer->file.size) {
        struct character character = character_at(splicer, splicer->line_end);
        splicer->line_end += character.width;
        splicer->line_newline = character.newline;
    }
    return splicer->line_newline != NEWLINE_NONE ? splicer->line_newline : splicer->last_newline;
}

/* A lone CR among other newlines is more likely a stray than a style, so it does not spread. */
static enum newline newline_beside(const struct splicer *splicer, enum newline neighbour)
{
    if (neighbour == NEWLINE_LF || neighbour == NEWLINE_CRLF)
        return neighbour;
    return tally_usual_newline(&splicer->tally);
}

static void append_without_crlf(struct buffer *output, struct bytes text)
{
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\r' && i + 1 < text.size && text.data[i + 1] == '\n') {
            buffer_append(output, text.data + start, i - start);
            start = i + 1;
        }
    }
    if (start < text.size)
        buffer_append(output, text.data + start, text.size - start);
}

/* The lines that are being replaced, as the file has them. */
struct old_lines {
    struct lines view;
    struct lines file;
    unsigned char *newlines;
    bool *kept;
};

static enum subtx_status pass_old_lines(struct splicer *splicer, size_t size, struct arena *arena,
                                        struct old_lines *old, struct subtx_error *err)
{
    size_t start = splicer->view_at;
    if (!lines_split(arena, (struct bytes){splicer->view.data + start, size}, &old->view))
        return error_memory(err);
    uint32_t count = old->view.count;
    old->file = (struct lines){splicer->file.data + splicer->file_at,
                               arena_alloc(arena, (count + 1) * sizeof(uint32_t)), count};
    old->newlines = arena_alloc(arena, count + 1);
    old->kept = arena_alloc(arena, count + 1);
    if (!old->file.starts || !old->newlines || !old->kept)
        return error_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        struct bytes line = {0};
        old->newlines[i] = (unsigned char)current_newline(splicer);
        TRY(advance(splicer, start + old->view.starts[i + 1], &line, err));
        old->file.starts[i + 1] = old->file.starts[i] + (uint32_t)line.size;
    }
    return SUBTX_OK;
}

/* For files whose bytes the view does not determine: lines that stay are copied, not encoded. */
static enum subtx_status replace_by_line(struct splicer *splicer, size_t size, struct bytes text,
                                         struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer plain = {0};
    struct old_lines old = {0};
    struct lines new = {0};
    TRY(pass_old_lines(splicer, size, &arena, &old, err));
    append_without_crlf(&plain, text);
    if (plain.failed || !lines_split(&arena, buffer_bytes(&plain), &new))
        return error_memory(err);
    const uint32_t *pairs = lines_pair(&arena, &old.view, &new);
    if (!pairs)
        return error_memory(err);
    for (uint32_t i = 0; i < new.count; i++)
        if (pairs[i] != LINE_UNPAIRED)
            old.kept[pairs[i]] = true;

    uint32_t next = 0; /* the old line after the last one that was kept or stood in for */
    for (uint32_t i = 0; i < new.count; i++) {
        if (pairs[i] != LINE_UNPAIRED) {
            struct bytes line = lines_at(&old.file, pairs[i]);
            buffer_append(splicer->output, line.data, line.size);
            next = pairs[i] + 1;
            continue;
        }
        bool stands_in = next < old.view.count && !old.kept[next];
        next += stands_in;
        enum newline newline = old.newlines[next > 0 ? next - 1 : 0];
        struct bytes line = lines_at(&new, i);
        bool may_take_cr = stands_in && line.size > 1;
        TRY(codec_encode(&splicer->codec, line,
                         may_take_cr && newline ? newline : newline_beside(splicer, newline),
                         splicer->output, err));
    }
    return SUBTX_OK;
}

/* Replaces the next `size` bytes of the view. */
static enum subtx_status replace(struct splicer *splicer, size_t size, struct bytes text,
                                 struct subtx_error *err)
{
    enum newline usual = tally_usual_newline(&splicer->tally);
    bool is_legacy = splicer->codec.charset && splicer->codec.unit == 1;
    if (usual != NEWLINE_NONE && (tally_is_mixed(&splicer->tally) || is_legacy))
        return replace_by_line(splicer, size, text, err);
    struct bytes dropped = {0};
    TRY(advance(splicer, splicer->view_at + size, &dropped, err));
    return codec_encode(&splicer->codec, text, usual, splicer->output, err);
}

static bool encoding_is_unknown(const struct splicer *splicer)
{
    const struct codec *codec = &splicer->codec;
    return splicer->tally.undecodable > 0 && !codec->stated && codec->mark.size == 0;
}

static enum subtx_status check_new_text(const struct splicer *splicer, struct bytes text,
                                        struct subtx_error *err)
{
    if (splicer->tally.undecodable == 0 || text.size == 0)
        return SUBTX_OK;
    if (memmem(text.data, text.size, REPLACEMENT_CHARACTER, sizeof REPLACEMENT_CHARACTER - 1))
        return error_set(err, SUBTX_INVALID, "undecodable",
                         "the new text holds U+FFFD, which only stands for bytes of this file that "
                         "are not valid %s, and would destroy them; read and change the file with "
                         "its real `encoding` (such as windows-1252), or edit around them",
                         splicer->codec.name);
    if (!encoding_is_unknown(splicer) || bytes_are_ascii(text))
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "needs_encoding",
                     "the file is not valid UTF-8, so text that is not ASCII needs "
                     "`encoding`: windows-1252, shift_jis or the like, or utf-8 if the "
                     "file merely has stray bytes");
}

/* Whether the byte at `at` follows an odd number of high bytes, and so would end a pair. */
static bool follows_lead_byte(struct bytes file, size_t at)
{
    size_t start = at;
    while (start > 0 && (unsigned char)file.data[start - 1] >= 0x80)
        start--;
    return (at - start) % 2 == 1;
}

/*
 * In Shift JIS, GBK and Big5 the second byte of a character may be ASCII, from '@' on. A file in an
 * unknown encoding is suspect unless some lead byte has nothing that could be its second.
 */
static bool may_have_pairs(const struct splicer *splicer)
{
    struct bytes file = splicer->file;
    if (!encoding_is_unknown(splicer))
        return false;
    for (size_t at = 0; at <= file.size; at++)
        if ((at == file.size || (unsigned char)file.data[at] < '@') && follows_lead_byte(file, at))
            return false;
    return true;
}

static const char *find_from(struct bytes view, size_t from, struct bytes text)
{
    return memmem(view.data + from, view.size - from, text.data, text.size);
}

static enum subtx_status replace_matches(struct splicer *splicer, const struct text_edit *edit,
                                         struct text_edited *edited, struct subtx_error *err)
{
    struct bytes view = splicer->view;
    const char *match = find_from(view, 0, edit->old);
    if (!match)
        return mismatch_none(view, edit->old, edit->new, err);
    size_t first = (size_t)(match - view.data);
    if (!edit->all && find_from(view, first + 1, edit->old))
        return mismatch_many(view, edit->old, err);
    TRY(check_new_text(splicer, edit->new, err));

    bool wary = (unsigned char)edit->old.data[0] < 0x80 && may_have_pairs(splicer);
    size_t count = 0;
    for (; match; match = find_from(view, splicer->view_at, edit->old), count++) {
        TRY(keep_until(splicer, (size_t)(match - view.data), err));
        if (wary && follows_lead_byte(splicer->file, splicer->file_at))
            return error_set(err, SUBTX_INVALID, "needs_encoding",
                             "`old` may start in the middle of a two-byte character; give the "
                             "file's `encoding`, such as shift_jis, gbk or windows-1252");
        TRY(replace(splicer, edit->old.size, edit->new, err));
        if (splicer->output->size > TEXT_LIMIT_BYTES)
            return text_too_large(err);
    }
    TRY(keep_until(splicer, view.size, err));
    if (splicer->output->size > TEXT_LIMIT_BYTES)
        return text_too_large(err);
    *edited = (struct text_edited){count, 1 + lines_count_breaks((struct bytes){view.data, first})};
    return SUBTX_OK;
}

/* The view has no mark, so one that was copied from the file must not count, or be doubled. */
static struct bytes without_mark(const struct splicer *splicer, struct bytes text)
{
    if (splicer->codec.mark.size > 0)
        bytes_take_prefix(&text, UTF8_MARK);
    return text;
}

enum subtx_status text_edit(struct bytes file, const struct text_edit *edit, struct buffer *output,
                            struct text_edited *edited, struct subtx_error *err)
{
    if (file.size > TEXT_LIMIT_BYTES || edit->new.size > TEXT_LIMIT_BYTES)
        return text_too_large(err);
    AUTO(splicer_release) struct splicer splicer = {.output = output};
    TRY(codec_open(&splicer.codec, file, edit->encoding, err));
    if (splicer.codec.binary)
        return error_set(
            err, SUBTX_INVALID, "binary_file",
            "the file is binary; replace it whole with `write` and `content_base64`, "
            "or give `encoding` (such as utf-16le) if it is text with no byte-order mark");
    TRY(splicer_start(&splicer, file, err));

    struct text_edit plain = *edit;
    struct bytes given = without_mark(&splicer, edit->old);
    if (given.size < edit->old.size)
        plain.new = without_mark(&splicer, edit->new);
    AUTO(buffer_release) struct buffer old = {0};
    codec_decode(&(struct codec){.unit = 1}, given, given.size, &old, &(struct tally){0});
    if (old.failed)
        return error_memory(err);
    if (old.size == 0)
        return error_set(err, SUBTX_INVALID, "no_match", "`old` is empty; give text to replace");
    plain.old = buffer_bytes(&old);
    return replace_matches(&splicer, &plain, edited, err);
}

enum subtx_status text_rewrite(struct bytes file, struct bytes text, const char *encoding,
                               struct buffer *output, struct subtx_error *err)
{
    if (text.size > TEXT_LIMIT_BYTES)
        return text_too_large(err);
    AUTO(splicer_release) struct splicer splicer = {.output = output};
    enum subtx_status status = codec_open(&splicer.codec, file, encoding, err);
    if (status != SUBTX_OK && strcmp(err->code, "encoding_mismatch") != 0)
        return status;
    if (status != SUBTX_OK || splicer.codec.binary || file.size > TEXT_LIMIT_BYTES) {
        file = (struct bytes){0};
        codec_close(&splicer.codec);
        TRY(codec_open(&splicer.codec, file, encoding, err));
    }
    TRY(splicer_start(&splicer, file, err));
    text = without_mark(&splicer, text);
    TRY(check_new_text(&splicer, text, err));
    TRY(replace(&splicer, splicer.view.size, text, err));
    return output->failed ? error_memory(err) : SUBTX_OK;
}
