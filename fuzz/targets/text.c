/*
 * An encoding, an edit and a file, as "E old|new|file": the view is UTF-8 with LF however the file
 * is cut into reads, text that decodes encodes back, and an edit keeps every byte around it.
 */
#include "fuzz/support/fuzz.h"

#include "engine/text/codec.h"
#include "engine/text/edit.h"
#include "journal/base/utf8.h"

static struct tally decode(const struct codec *codec, struct bytes body, size_t step,
                           struct buffer *view)
{
    struct tally tally = {0};
    while (body.size > 0) {
        bool last = body.size <= step + CODEC_LOOKAHEAD_BYTES;
        struct bytes read = {body.data, last ? body.size : step + CODEC_LOOKAHEAD_BYTES};
        size_t taken = codec_decode(codec, read, last ? body.size : step, view, &tally);
        assert_in_range(taken, 1, read.size);
        input_bytes(&body, taken);
    }
    return tally;
}

/* How many of the file's bytes make the first `size` of its view. */
static size_t width_of(const struct codec *codec, struct bytes body, size_t size)
{
    size_t width = 0;
    for (size_t seen = 0; width < body.size;) {
        struct character next =
            codec_next(codec, (struct bytes){body.data + width, body.size - width});
        seen += next.size;
        if (seen > size)
            break;
        width += next.width;
    }
    return width;
}

static void check_edit(const struct codec *codec, struct bytes file, struct bytes view,
                       const struct text_edit *edit)
{
    struct subtx_error err;
    AUTO(buffer_release) struct buffer output = {0};
    struct text_edited edited;
    if (text_edit(file, edit, &output, &edited, &err) != SUBTX_OK) {
        assert_true(utf8_is_valid(bytes_of(err.message)));
        return;
    }
    assert_int_equal(edited.count, 1);
    if (memchr(edit->old.data, '\r', edit->old.size) || strstr(edit->old.data, "\xef\xbb\xbf"))
        return;
    const char *match = memmem(view.data, view.size, edit->old.data, edit->old.size);
    assert_non_null(match);
    struct bytes body = file;
    size_t mark = input_bytes(&body, codec->mark.size).size;
    size_t start = (size_t)(match - view.data);
    size_t head = mark + width_of(codec, body, start);
    size_t tail = body.size - width_of(codec, body, start + edit->old.size);
    assert_true(output.size >= head + tail);
    assert_memory_equal(buffer_text(&output), file.data, head);
    assert_memory_equal(buffer_text(&output) + output.size - tail, file.data + file.size - tail,
                        tail);
}

void fuzz_one(struct bytes input)
{
    static const char *const encodings[] = {NULL,       "utf-8",     "utf-16le", "utf-16be",
                                            "utf-32le", "shift_jis", "gb18030",  "windows-1252"};
    AUTO(arena_release) struct arena arena = {0};
    struct text_edit edit = {.encoding = input_pick(&input, encodings)};
    edit.old = bytes_of(arena_bytes(&arena, input_until(&input, '|')));
    edit.new = bytes_of(arena_bytes(&arena, input_until(&input, '|')));

    struct subtx_error err;
    AUTO(codec_close) struct codec codec = {0};
    if (input.size == 0 || codec_open(&codec, input, edit.encoding, &err) != SUBTX_OK ||
        codec.binary)
        return;
    struct bytes body = input;
    input_bytes(&body, codec.mark.size);
    AUTO(buffer_release) struct buffer view = {0};
    AUTO(buffer_release) struct buffer split = {0};
    struct tally tally = decode(&codec, body, body.size, &view);
    decode(&codec, body, 1 + body.size % 5, &split);
    assert_bytes(buffer_bytes(&split), buffer_bytes(&view));
    assert_true(utf8_is_valid(buffer_bytes(&view)) && !memchr(buffer_text(&view), '\r', view.size));

    AUTO(buffer_release) struct buffer same = {0};
    if (tally.undecodable == 0 && (!codec.charset || codec.unit > 1) && !tally_is_mixed(&tally)) {
        assert_ok(
            codec_encode(&codec, buffer_bytes(&view), tally_usual_newline(&tally), &same, &err));
        assert_bytes(buffer_bytes(&same), body);
    }
    if (!utf8_is_valid(edit.old) || !utf8_is_valid(edit.new))
        return;
    if (edit.old.size > 0)
        check_edit(&codec, input, buffer_bytes(&view), &edit);
    if (text_rewrite(input, edit.new, edit.encoding, &same, &err) == SUBTX_OK)
        assert_true(bytes_start_with(buffer_bytes(&same), codec.mark));
}
