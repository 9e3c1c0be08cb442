#include "engine/secrets/redactor.h"

#include "engine/secrets/values.h"
#include "engine/text/codec.h"
#include "journal/base/utf8.h"

#include <stdio.h>
#include <string.h>

enum {
    NAME_LIMIT_BYTES = 64,
    END_BYTES = 16, /* so much of either end of a long value is taken for that value */
};

struct secret {
    struct bytes text;
    size_t lead_size; /* of the name before a short value, which is not blanked */
    const char *notice;
    bool of_file;
};

/* Where a secret is in some text. */
struct span {
    size_t start;
    size_t end;
    const struct secret *secret;
};

void redactor_release(struct redactor *redactor)
{
    arena_release(&redactor->arena);
}

static void add(struct redactor *redactor, struct secret secret)
{
    if (map_get(&redactor->known, secret.text))
        return;
    struct secret *kept = arena_alloc(&redactor->arena, sizeof *kept);
    secret.text.data = arena_bytes(&redactor->arena, secret.text);
    if (redactor->arena.failed)
        return;
    *kept = secret;
    map_put(&redactor->known, &redactor->arena, secret.text, kept);
    list_add(&redactor->secrets, &redactor->arena, kept);
}

void redactor_add_variable(struct redactor *redactor, const char *name, const char *value)
{
    if (strlen(value) >= SHORTEST_SECRET_BYTES && !map_get(&redactor->known, bytes_of(value)))
        add(redactor, (struct secret){bytes_of(value),
                                      .notice = arena_format(&redactor->arena, "[$%s]", name)});
}

static void add_value(void *context, struct bytes name, struct bytes text, struct bytes value)
{
    struct redactor *redactor = context;
    if (name.size == 0 || name.size > NAME_LIMIT_BYTES)
        name = bytes_of("value");
    const char *notice = arena_format(&redactor->arena, "[secret:%.*s]", (int)name.size, name.data);
    add(redactor, (struct secret){text, text.size - value.size, notice, true});
}

static void add_file_as(struct redactor *redactor, struct bytes contents, const char *encoding)
{
    AUTO(codec_close) struct codec codec = {0};
    AUTO(buffer_release) struct buffer text = {0};
    struct subtx_error err;
    enum subtx_status status = codec_open(&codec, contents, encoding, &err);
    if (status == SUBTX_OK && contents.size > 0 && !(encoding && codec.binary)) {
        struct bytes body = {contents.data + codec.mark.size, contents.size - codec.mark.size};
        codec_decode(&codec, body, body.size, &text, &(struct tally){0});
        values_find(buffer_bytes(&text), add_value, redactor);
    }
    redactor->arena.failed |= text.failed || (status != SUBTX_OK && status != SUBTX_INVALID);
}

void redactor_add_file(struct redactor *redactor, struct bytes contents)
{
    static const char *const wide[] = {"utf-16le", "utf-16be", "utf-32le", "utf-32be"};
    add_file_as(redactor, contents, NULL);
    /* A model can read wide text that has no mark by naming its `encoding`. */
    if (contents.size > 0 && memchr(contents.data, '\0', contents.size))
        for (size_t i = 0; i < COUNT_OF(wide); i++)
            add_file_as(redactor, contents, wide[i]);
}

void redactor_learn(struct redactor *redactor, const struct guard *guard)
{
    struct list files = guard_exposed_contents(guard);
    for (; redactor->files_learnt < files.count; redactor->files_learnt++)
        redactor_add_file(redactor, *(const struct bytes *)files.items[redactor->files_learnt]);
}

/* Finding */

/* Adds each place that has `size` bytes of the secret from `offset`, with as much more as matches.
 */
static void find_part(const struct secret *secret, size_t offset, size_t size, struct bytes text,
                      struct buffer *spans)
{
    const char *whole = secret->text.data;
    const char *at = NULL;
    for (size_t from = 0; from < text.size && (at = memmem(text.data + from, text.size - from,
                                                           whole + offset, size));) {
        struct span span = {(size_t)(at - text.data), (size_t)(at - text.data) + size, secret};
        for (size_t i = offset;
             i > 0 && span.start > 0 && text.data[span.start - 1] == whole[i - 1]; i--)
            span.start--;
        for (size_t i = offset + size;
             i < secret->text.size && span.end < text.size && text.data[span.end] == whole[i]; i++)
            span.end++;
        buffer_append(spans, &span, sizeof span);
        from = span.end;
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

/* Fills `spans` with struct span, in order, and gives their number. */
static size_t find_all(const struct redactor *redactor, struct bytes text, struct buffer *spans)
{
    for (size_t i = 0; i < redactor->secrets.count; i++) {
        const struct secret *secret = redactor->secrets.items[i];
        size_t size = secret->text.size;
        /* The ends of an address, a path or a sentence are common text. */
        bool by_ends = size >= (size_t)2 * END_BYTES && secret->lead_size == 0 &&
                       secret->text.data[0] != '/' && !strpbrk(secret->text.data, ": ");
        find_part(secret, 0, by_ends ? END_BYTES : size, text, spans);
        if (by_ends)
            find_part(secret, size - END_BYTES, END_BYTES, text, spans);
    }
    size_t count = spans->size / sizeof(struct span);
    if (count > 1)
        qsort(spans->data, count, sizeof(struct span), compare_spans);
    return count;
}

static struct span span_at(const struct buffer *spans, size_t index)
{
    struct span span;
    memcpy(&span, spans->data + index * sizeof span, sizeof span);
    return span;
}

/* Blanking */

/* Blanks up to `stop`, or to the start of a secret that goes on past it. Gives how far it came. */
static size_t blank_until(const struct redactor *redactor, struct bytes text, size_t stop,
                          struct buffer *out)
{
    AUTO(buffer_release) struct buffer spans = {0};
    size_t count = find_all(redactor, text, &spans);
    out->failed |= spans.failed || redactor->arena.failed;
    for (size_t i = count; i-- > 0;) {
        struct span span = span_at(&spans, i);
        if (span.start < stop && span.end > stop)
            stop = span.start;
    }
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        struct span span = span_at(&spans, i);
        if (span.end <= done || span.end > stop)
            continue;
        size_t start = span.start + span.secret->lead_size;
        if (start >= done) {
            buffer_append(out, text.data + done, start - done);
            buffer_append_text(out, span.secret->notice);
        }
        done = span.end;
    }
    if (stop > done)
        buffer_append(out, text.data + done, stop - done);
    return stop;
}

void redactor_blank(const struct redactor *redactor, struct bytes text, struct buffer *out)
{
    blank_until(redactor, text, text.size, out);
}

/* How many bytes at the end of `text` could be the start of a secret. */
static size_t undecided_size(const struct redactor *redactor, struct bytes text)
{
    size_t longest = 0;
    for (size_t i = 0; i < redactor->secrets.count; i++) {
        struct bytes secret = ((const struct secret *)redactor->secrets.items[i])->text;
        for (size_t size = secret.size <= text.size ? secret.size - 1 : text.size; size > longest;
             size--)
            if (memcmp(text.data + text.size - size, secret.data, size) == 0)
                longest = size;
    }
    return longest;
}

void redactor_blank_pending(const struct redactor *redactor, struct buffer *pending,
                            struct buffer *out)
{
    struct bytes text = buffer_bytes(pending);
    out->failed |= pending->failed;
    size_t done = blank_until(redactor, text, text.size - undecided_size(redactor, text), out);
    if (done == 0)
        return;
    memmove(pending->data, pending->data + done, text.size - done);
    buffer_resize(pending, text.size - done);
}

void redactor_blank_error(const struct redactor *redactor, struct subtx_error *err)
{
    if (redactor->secrets.count == 0 && !redactor->arena.failed)
        return;
    AUTO(buffer_release) struct buffer blanked = {0};
    redactor_blank(redactor, bytes_of(err->message), &blanked);
    struct bytes message = blanked.failed ? bytes_of("out of memory") : buffer_bytes(&blanked);
    message = utf8_cut(message, sizeof err->message - 1);
    snprintf(err->message, sizeof err->message, "%.*s", (int)message.size, message.data);
}

enum subtx_status redactor_check_written(const struct redactor *redactor, const char *text,
                                         struct subtx_error *err)
{
    for (size_t i = 0; i < redactor->secrets.count; i++) {
        const struct secret *secret = redactor->secrets.items[i];
        if (secret->of_file && strstr(text, secret->notice))
            return error_set(err, SUBTX_INVALID, "blanked_secret",
                             "%s only stands for a secret value, which writing it would destroy; "
                             "use `edit`, and leave it out of both the old and the new text",
                             secret->notice);
    }
    return redactor->arena.failed ? error_memory(err) : SUBTX_OK;
}
