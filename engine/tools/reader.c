#include "engine/tools/reader.h"

#include "journal/base/utf8.h"

#include <string.h>

enum {
    CHUNK_BYTES = 64 << 10,
};

static enum subtx_status read_chunk(struct reader *reader, struct subtx_error *err)
{
    TRY(call_poll(reader->call, err));
    char *room = buffer_reserve(&reader->raw, CHUNK_BYTES);
    if (!room)
        return error_memory(err);
    ssize_t count = os_read_at(reader->file->fd, room, CHUNK_BYTES, reader->offset);
    if (count < 0)
        return error_io(err, (int)count, "read", reader->file->path);
    if (reader->hashing)
        hasher_add(&reader->hasher, (struct bytes){room, (size_t)count});
    buffer_resize(&reader->raw, reader->raw.size + (size_t)count);
    reader->offset += (uint64_t)count;
    reader->exhausted = count < CHUNK_BYTES;
    return SUBTX_OK;
}

static void drop_front(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer_resize(buffer, buffer->size - size);
}

enum subtx_status reader_open(struct reader *reader, struct tool_call *call,
                              const struct opened_file *file, struct subtx_error *err)
{
    reader->call = call;
    reader->file = file;
    if (reader->hashing)
        hasher_start(&reader->hasher);
    TRY(read_chunk(reader, err));
    struct bytes head = buffer_bytes(&reader->raw);
    TRY(codec_open(&reader->codec, head, call->arguments.encoding, err));
    if (head.size > 0)
        drop_front(&reader->raw, reader->codec.mark.size);
    return SUBTX_OK;
}

void reader_close(struct reader *reader)
{
    codec_close(&reader->codec);
    buffer_release(&reader->raw);
    buffer_release(&reader->view);
}

bool reader_surely_lacks(const struct reader *reader, struct bytes ascii)
{
    return reader->exhausted && !reader->codec.charset &&
           !memmem(buffer_text(&reader->raw), reader->raw.size, ascii.data, ascii.size);
}

static enum subtx_status decode_more(struct reader *reader, struct subtx_error *err)
{
    if (!reader->exhausted)
        TRY(read_chunk(reader, err));
    drop_front(&reader->view, reader->view_at);
    reader->view_at = 0;
    struct bytes raw = buffer_bytes(&reader->raw);
    size_t stop = reader->exhausted ? raw.size : raw.size - CODEC_LOOKAHEAD_BYTES;
    drop_front(&reader->raw,
               codec_decode(&reader->codec, raw, stop, &reader->view, &reader->tally));
    return reader->view.failed ? error_memory(err) : SUBTX_OK;
}

/* Gives `text`, and moves on by `advance` bytes. */
static struct piece give(struct reader *reader, struct bytes text, size_t advance)
{
    reader->line += reader->column == 0;
    struct piece piece = {text, reader->line, reader->column, advance >= text.size};
    reader->column = piece.ends_line ? 0 : reader->column + advance;
    reader->view_at += advance;
    return piece;
}

enum subtx_status reader_next(struct reader *reader, struct piece *piece, struct subtx_error *err)
{
    for (;;) {
        struct bytes rest = {buffer_text(&reader->view) + reader->view_at,
                             reader->view.size - reader->view_at};
        struct bytes most = utf8_cut(rest, READER_PIECE_BYTES);
        const char *end = memchr(most.data, '\n', most.size);
        if (end) {
            size_t size = (size_t)(end - rest.data);
            *piece = give(reader, (struct bytes){rest.data, size}, size + 1);
            return SUBTX_OK;
        }
        if (most.size < rest.size) {
            *piece = give(reader, most, utf8_cut(most, most.size - READER_OVERLAP_BYTES).size);
            return SUBTX_OK;
        }
        if (reader->exhausted && reader->raw.size == 0) {
            *piece = rest.size > 0 ? give(reader, rest, rest.size) : (struct piece){0};
            return SUBTX_OK;
        }
        TRY(decode_more(reader, err));
    }
}

enum subtx_status reader_finish(struct reader *reader, struct hash *hash, struct subtx_error *err)
{
    while (!reader->exhausted) {
        buffer_resize(&reader->raw, 0);
        TRY(read_chunk(reader, err));
    }
    *hash = hasher_finish(&reader->hasher);
    return SUBTX_OK;
}

enum subtx_status reader_hash_file(struct tool_call *call, const struct opened_file *file,
                                   struct hash *hash, struct subtx_error *err)
{
    AUTO(reader_close) struct reader reader = {.call = call, .file = file, .hashing = true};
    hasher_start(&reader.hasher);
    return reader_finish(&reader, hash, err);
}

void reader_show(struct buffer *result, struct bytes text)
{
    size_t start = result->size;
    buffer_append(result, text.data, text.size);
    for (size_t i = start; i < result->size; i++)
        if (result->data[i] == '\0')
            result->data[i] = '\x7f';
}
