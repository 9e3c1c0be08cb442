/* charset.h: one character at a time in an encoding that is not Unicode, through iconv. */
#ifndef ENGINE_TEXT_CHARSET_H
#define ENGINE_TEXT_CHARSET_H

#include "engine/text/codec.h"

/* SUBTX_INVALID ("bad_encoding") if iconv lacks the encoding, or it has shift states. */
MUST_CHECK enum subtx_status charset_open(const char *encoding, struct charset **charset,
                                         struct subtx_error *err);
void charset_close(struct charset *charset);

/* The first character of `input`; its `size` is 0 if there is no valid one. */
struct character charset_decode(const struct charset *charset, struct bytes input);
/* Appends one UTF-8 character. False if the encoding lacks it, or would read it back as another. */
MUST_CHECK bool charset_encode(const struct charset *charset, struct bytes character,
                              struct buffer *output);

DEFINE_CLEANUP(struct charset, charset_close)

#endif
