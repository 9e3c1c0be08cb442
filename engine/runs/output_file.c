#include "engine/runs/output_file.h"

#include "engine/request/summary.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    OUTPUT_LIMIT_BYTES = 64 << 20,
};

void output_file_append(struct output_file *output, struct bytes text)
{
    if (output->full)
        return;
    uint64_t room = output->size < OUTPUT_LIMIT_BYTES ? OUTPUT_LIMIT_BYTES - output->size : 0;
    struct bytes kept = {text.data, text.size < room ? text.size : (size_t)room};
    output->size += kept.size;
    output->full = os_write_all(output->fd, kept) < 0 || kept.size < text.size;
    static const char notice[] = "\n[the rest is left out: the output passed 64 MiB]\n";
    if (kept.size < text.size && os_write_all(output->fd, bytes_of(notice)) == 0)
        output->size += sizeof notice - 1;
}

void output_file_note(struct output_file *output, const char *label, const char *text)
{
    AUTO(buffer_release) struct buffer line = {0};
    buffer_printf(&line, "[%s] %s\n", label, text);
    output_file_append(output, buffer_bytes(&line));
}

void output_file_event(struct output_file *output, const cJSON *event)
{
    static const struct {
        const char *event;
        const char *member;
        const char *prefix;
    } shown[] = {
        {"calls", "text", ""},
        {"calling", "summary", "  "},
        {"warning", "summary", "  "},
        {"retrying", "summary", "  "},
        {"answered", "message", "    refused: "},
    };
    AUTO(buffer_release) struct buffer line = {0};
    int indent = 2 * (int)(json_integer(event, "depth", 1) - 1);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const char *text = json_string(event, shown[i].member);
        if (text && *text && json_string_is(event, "event", shown[i].event))
            buffer_printf(&line, "%*s%s%s\n", indent, "", shown[i].prefix, text);
    }
    output_file_append(output, buffer_bytes(&line));
}

void output_file_result(struct output_file *output, const cJSON *result)
{
    const char *id = json_string(result, "id");
    const char *problem = json_string(json_member(result, "error"), "message");
    AUTO(buffer_release) struct buffer text = {0};
    if (id)
        summary_reply(result, &text);
    if (problem)
        buffer_printf(&text, "[error] %s\n", problem);
    if (id) {
        buffer_append_byte(&text, '[');
        summary_outcome(result, &text);
        buffer_printf(&text, "] %s: ", id);
        summary_counts(result, &text);
        buffer_append_byte(&text, '\n');
    }
    output_file_append(output, buffer_bytes(&text));
}
