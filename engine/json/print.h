/*
 * print.h: a value as one line of compact JSON, which is valid UTF-8 and safe on a terminal.
 *
 * It is written by hand because cJSON's printer gives 5000000000000001 as 5e+15, cannot write
 * \u0000, and passes invalid UTF-8, C1 controls and bidirectional overrides. test_json.c shows
 * each.
 */
#ifndef ENGINE_JSON_PRINT_H
#define ENGINE_JSON_PRINT_H

#include "engine/json/value.h"

/* Appends `value`, without a line break. Sets `out->failed` if the value is not whole. */
void json_print(struct buffer *out, const cJSON *value);
/* The same as a string in `arena`, or NULL with `arena->failed` set. */
const char *json_print_in(struct arena *arena, const cJSON *value);

#endif
