/* terminal.h: standard output and standard error, for the command line and for verbs in words. */
#ifndef ENGINE_VERBS_COMMON_TERMINAL_H
#define ENGINE_VERBS_COMMON_TERMINAL_H

#include "engine/verbs/common/verb.h"
#include "recover/dialogue.h"

#include <subtx/engine.h>

/* Styles show only on a terminal, and never with NO_COLOR. */
enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_BLUE,
    STYLE_MAGENTA,
    STYLE_CYAN,
};

/* From the name of a teammate's colour. */
enum style style_named(const char *colour);
/* What switches a terminal to it. */
const char *style_sequence(enum style style);

/* Escapes as display_text() does. */
void print_text(int fd, enum style style, const char *text);
PRINTF_LIKE(3, 4) void print_format(int fd, enum style style, const char *format, ...);
/* Here and in print_raw_buffer(), a buffer that has failed counts as lost output. */
void print_buffer(int fd, enum style style, const struct buffer *text);
/* Bytes as they are, for JSON and for what must survive a pipe. */
void print_raw(int fd, struct bytes bytes);
void print_raw_buffer(int fd, const struct buffer *bytes);
/* As print_raw(), but a reader that has stalled cannot hold up a cancellation or a timeout. */
void print_until(int fd, struct bytes bytes, const struct subtx_cancel *cancel,
                 int64_t deadline_ms);
/* One document and a line break, on standard output. */
void print_json(const cJSON *value);
/* "subtx: MESSAGE" on standard error. */
void print_problem(const char *message);
/* What `summarise` makes of the value: see engine/request/summary.h. */
void print_summary(int fd, enum style style, void (*summarise)(const cJSON *, struct buffer *),
                   const cJSON *value);
/* The result of a transaction, in words. */
void print_result(const struct call *call, const cJSON *result);

/* A line on a terminal's standard error that the next output replaces. Elsewhere, nothing. */
void print_progress(const char *doing, size_t done, size_t total);
/* Takes back an unfinished line of standard output, or ends it where that cannot be done. */
void print_erase_line(void);

/* Output that memory ran out for is lost as surely as if its write had failed. */
void print_note_no_memory(void);
/* The errno of the first failed write to standard output, or 0. */
int print_output_error(void);
/* Whether output was lost that its reader still wanted. */
bool print_output_is_lost(void);

/*
 * Has a long recovery show how far it has come. With a `dialogue`, which must outlive `options`, it
 * also asks its questions if a person is there; from then on the stop signals end the questions
 * instead of the process.
 */
MUST_CHECK enum subtx_status terminal_recover_options(const struct call *call,
                                                      struct dialogue *dialogue,
                                                      struct subtx_recover_options *options,
                                                      struct subtx_error *err);

#endif
