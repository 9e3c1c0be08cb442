#include "engine/provider/event_stream.h"

#include <string.h>

void event_stream_release(struct event_stream *stream)
{
    buffer_release(&stream->text);
}

static bool field_value(struct bytes line, const char *prefix, struct bytes *value)
{
    size_t skipped = strlen(prefix);
    if (!bytes_start_with(line, bytes_of(prefix)))
        return false;
    if (skipped < line.size && line.data[skipped] == ' ')
        skipped++;
    *value = bytes_after(line, skipped);
    return true;
}

/* Keeps the value of a line that carries data, and drops any other line. */
static void end_line(struct event_stream *stream)
{
    char *start = stream->text.data + stream->line_start;
    struct bytes line = {start, stream->text.size - stream->line_start};
    struct bytes value = {0};
    if (field_value(line, "event:", &value) && bytes_equal(value, bytes_of("error")))
        stream->is_error = true;
    bool is_error = field_value(line, "error:", &value);
    if (is_error || field_value(line, "data:", &value)) {
        stream->is_error |= is_error;
        memmove(start, value.data, value.size);
        start[value.size] = '\n';
        stream->line_start += value.size + 1;
    }
    buffer_resize(&stream->text, stream->line_start);
}

/* Moves input to the unfinished line, and returns whether that ended it. */
static bool take_line(struct event_stream *stream, struct bytes *input)
{
    if (stream->after_cr && input->data[0] == '\n')
        *input = bytes_after(*input, 1);
    size_t size = 0;
    while (size < input->size && input->data[size] != '\n' && input->data[size] != '\r')
        size++;
    buffer_append(&stream->text, input->data, size);
    bool ended = size < input->size;
    stream->after_cr = ended && input->data[size] == '\r';
    size += ended;
    *input = bytes_after(*input, size);
    return ended;
}

static void start_event(struct event_stream *stream)
{
    buffer_resize(&stream->text, 0);
    stream->line_start = 0;
    stream->is_error = false;
    stream->delivered = false;
}

bool event_stream_next(struct event_stream *stream, struct bytes *input, struct stream_event *event)
{
    if (stream->delivered)
        start_event(stream);
    while (input->size > 0) {
        if (!take_line(stream, input) || stream->text.failed)
            continue;
        if (stream->text.size > stream->line_start) {
            end_line(stream);
        } else if (stream->text.size > 1) {
            *event =
                (struct stream_event){{stream->text.data, stream->text.size - 1}, stream->is_error};
            stream->delivered = true;
            return true;
        } else {
            start_event(stream);
        }
    }
    return false;
}
