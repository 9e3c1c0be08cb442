/*
 * codec.h: between a file's own bytes and its view, which is UTF-8 with LF.
 *
 * In the view, CRLF and a lone CR are LF, there is no byte-order mark, and each byte or code unit
 * that cannot be decoded is U+FFFD. Decoding keeps no state between characters, so any character
 * boundary of the view is one in the file. Encodings with shift states are therefore refused.
 */
#ifndef ENGINE_TEXT_CODEC_H
#define ENGINE_TEXT_CODEC_H

#include "engine/text/charset.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum {
    CODEC_SNIFF_BYTES = 8000,  /* of a file's start, that tell its encoding or that it is binary */
    CODEC_LOOKAHEAD_BYTES = 8, /* the most that one character takes: CRLF in UTF-32 */
};

/* What decoding has met so far. */
struct tally {
    size_t newlines[NEWLINE_KINDS];
    size_t undecodable;
};

/* The most frequent newline, or NEWLINE_NONE. */
enum newline tally_usual_newline(const struct tally *tally);
bool tally_is_mixed(const struct tally *tally);

/* Zero is closed. */
struct codec {
    char name[40];
    bool stated;             /* the caller named the encoding */
    bool binary;             /* the file is no text */
    struct bytes mark;       /* the byte-order mark that the file has, or that a new one gets */
    size_t unit;             /* bytes in a code unit: 1, 2 or 4 */
    struct charset *charset; /* NULL for UTF-8 */
};

/*
 * `head` is the start of the file: CODEC_SNIFF_BYTES of it, or all. It is empty for a new one.
 * Without an `encoding`, a byte-order mark tells UTF-16 and UTF-32, and the rest is UTF-8.
 * SUBTX_INVALID, with code "bad_encoding" if that encoding cannot be used, or
 * "encoding_mismatch" if the file has the mark of another.
 */
MUST_CHECK enum subtx_status codec_open(struct codec *codec, struct bytes head,
                                        const char *encoding, struct subtx_error *err);
void codec_close(struct codec *codec);

/* The first character of `input`, which is not empty. */
struct character codec_next(const struct codec *codec, struct bytes input);

/*
 * Appends the view of the characters that start before `stop`, and returns how many bytes they
 * take. Unless `input` ends the file, `stop` must leave CODEC_LOOKAHEAD_BYTES.
 */
size_t codec_decode(const struct codec *codec, struct bytes input, size_t stop, struct buffer *view,
                    struct tally *tally);

/*
 * Appends the view of all of `input`, which is UTF-8 unless it has another mark. Returns how many
 * bytes or code units could not be decoded.
 */
size_t codec_decode_whole(struct bytes input, struct buffer *view);

/*
 * Appends UTF-8 `text` in the file's encoding, with each LF or CRLF as `newline`; NEWLINE_NONE
 * leaves them as they are. SUBTX_INVALID ("unencodable") names a character that the encoding lacks.
 */
MUST_CHECK enum subtx_status codec_encode(const struct codec *codec, struct bytes text,
                                          enum newline newline, struct buffer *output,
                                          struct subtx_error *err);

#endif
