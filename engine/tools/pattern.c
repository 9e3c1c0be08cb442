#include "engine/tools/pattern.h"

#include "journal/base/utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

enum {
    /*
     * PCRE2's match limit holds for each starting position, so a long line could still take
     * minutes. We offer it a window of starting positions at a time, and poll in between.
     */
    WINDOW_BYTES = 64,
    MATCH_LIMIT = 1000000,
    HEAP_LIMIT_KIB = 64 << 10,
};

struct pattern {
    pcre2_code *code;
    pcre2_match_context *context;
    pcre2_match_data *data;
};

struct pcre2_message {
    char text[160];
};

static struct pcre2_message describe(int code)
{
    struct pcre2_message message = {""};
    pcre2_get_error_message(code, (PCRE2_UCHAR *)message.text, sizeof message.text);
    return message;
}

enum subtx_status pattern_new(const char *text, struct pattern **pattern, struct subtx_error *err)
{
    AUTO(pattern_free_pointer) struct pattern *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    int code = 0;
    PCRE2_SIZE offset = 0;
    made->code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT,
                      &code, &offset, NULL);
    if (!made->code)
        return error_set(err, SUBTX_INVALID, "bad_pattern",
                         "`pattern` is not a valid regular expression: %s at offset %zu; put a "
                         "backslash before punctuation that is meant literally",
                         describe(code).text, offset);
    made->context = pcre2_match_context_create(NULL);
    made->data = pcre2_match_data_create(1, NULL);
    if (!made->context || !made->data)
        return error_memory(err);
    pcre2_set_match_limit(made->context, MATCH_LIMIT);
    pcre2_set_heap_limit(made->context, HEAP_LIMIT_KIB);
    /* Where this fails, the interpreter does the same work. */
    pcre2_jit_compile(made->code, PCRE2_JIT_COMPLETE);
    *pattern = take_pointer(&made);
    return SUBTX_OK;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_data_free(pattern->data);
    pcre2_match_context_free(pattern->context);
    pcre2_code_free(pattern->code);
    free(pattern);
}

bool pattern_is_plain(const char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~' || strchr("\\^$.[]|()?*+{}", *text))
            return false;
    return true;
}

static int match_window(struct pattern *pattern, const struct piece *piece, size_t from, size_t to)
{
    uint32_t options = PCRE2_NO_UTF_CHECK | (piece->column > 0 ? PCRE2_NOTBOL : 0) |
                       (piece->ends_line ? 0 : PCRE2_NOTEOL);
    PCRE2_SPTR text = (PCRE2_SPTR)piece->text.data;
    pcre2_set_offset_limit(pattern->context, to);
    int rc = pcre2_match(pattern->code, text, piece->text.size, from, options, pattern->data,
                         pattern->context);
    if (rc == PCRE2_ERROR_JIT_STACKLIMIT)
        rc = pcre2_match(pattern->code, text, piece->text.size, from, options | PCRE2_NO_JIT,
                         pattern->data, pattern->context);
    return rc;
}

enum subtx_status pattern_find(struct pattern *pattern, struct tool_call *call,
                               const struct piece *piece, size_t from, size_t *start,
                               struct subtx_error *err)
{
    *start = PATTERN_NO_MATCH;
    do {
        TRY(call_poll(call, err));
        size_t to = utf8_cut(piece->text, from + WINDOW_BYTES).size;
        int rc = match_window(pattern, piece, from, to);
        if (rc >= 0) {
            *start = pcre2_get_ovector_pointer(pattern->data)[0];
            return SUBTX_OK;
        }
        if (rc != PCRE2_ERROR_NOMATCH)
            return error_set(err, SUBTX_LIMIT, "pattern_too_costly",
                             "`pattern` is too costly on line %llu (%s); avoid nested repeats "
                             "such as (a+)+",
                             (unsigned long long)piece->line, describe(rc).text);
        from = to;
    } while (from < piece->text.size);
    return SUBTX_OK;
}
