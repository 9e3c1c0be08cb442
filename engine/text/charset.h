/*
 * charset.h: one character at a time in any encoding but UTF-8, through iconv. An edit has to know
 * which of the file's bytes make each character, and converting a whole text would not tell.
 */
#ifndef ENGINE_TEXT_CHARSET_H
#define ENGINE_TEXT_CHARSET_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

enum newline {
    NEWLINE_NONE,
    NEWLINE_LF,
    NEWLINE_CRLF,
    NEWLINE_CR,
    NEWLINE_KINDS,
};

struct character {
    char text[13];       /* as UTF-8; a few legacy characters are several code points */
    unsigned char size;  /* of `text` */
    unsigned char width; /* in the file */
    bool undecodable;
    enum newline newline;
};

struct charset;

/*
 * `unit` is the bytes in a code unit. SUBTX_INVALID ("bad_encoding") if iconv lacks the encoding,
 * or it has shift states.
 */
MUST_CHECK enum subtx_status charset_open(const char *encoding, size_t unit,
                                          struct charset **charset, struct subtx_error *err);
void charset_close(struct charset *charset);

/* The first character of `input`; its `size` is 0 if there is no valid one. */
struct character charset_decode(struct charset *charset, struct bytes input);
/* Appends one UTF-8 character. False if the encoding lacks it, or would read it back as another. */
MUST_CHECK bool charset_encode(struct charset *charset, struct bytes character,
                               struct buffer *output);

DEFINE_CLEANUP(struct charset, charset_close)

#endif
