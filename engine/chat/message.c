#include "engine/chat/message.h"

#include "engine/request/summary.h"
#include "journal/base/utf8.h"

#include <string.h>

enum {
    LISTED_PATHS = 20, /* of each kind */
    ZERO_WIDTH_SPACE = 0x200b,
};

static void list_paths(const cJSON *result, const char *key, const char *label, struct buffer *text)
{
    const cJSON *paths = json_member(result, key);
    size_t count = 0;
    const cJSON *path = NULL;
    cJSON_ArrayForEach (path, paths) {
        const char *source = json_string(path, "source");
        const char *destination = json_string(path, "destination");
        if (++count > LISTED_PATHS)
            continue;
        if (source && destination)
            buffer_printf(text, "\n%s: %s → %s", label, source, destination);
        else if (cJSON_IsString(path))
            buffer_printf(text, "\n%s: %s", label, path->valuestring);
    }
    if (count > LISTED_PATHS)
        buffer_printf(text, "\n%s: %zu more", label, count - LISTED_PATHS);
}

void message_compose(const char *task_name, const cJSON *result, struct buffer *text)
{
    const char *id = json_string(result, "id");
    const char *error = json_string(json_member(result, "error"), "message");
    const char *reply = json_string(result, "reply");
    buffer_printf(text, "%s: ", task_name);
    if (id) {
        summary_outcome(result, text);
        buffer_printf(text, ", transaction %s", id);
    } else {
        buffer_append_text(text, "failed");
    }
    if (error)
        buffer_printf(text, "\n%s", error);

    bool waits = json_string_is(result, "outcome", "waiting");
    if (waits)
        buffer_printf(
            text,
            "\nNothing has landed. To look at it: subtx review %s\nTo land it: subtx accept %s", id,
            id);
    bool stands = waits || json_string_is(result, "outcome", "committed");
    list_paths(result, "write_targets", stands ? "written" : "not written", text);
    list_paths(result, "delete_targets", stands ? "deleted" : "not deleted", text);
    list_paths(result, "move_targets", stands ? "moved" : "not moved", text);
    list_paths(result, "unrecovered", "needs `subtx recover`", text);
    if (reply && *reply)
        buffer_printf(text, "\n\n%s", reply);
    if (cJSON_IsTrue(json_member(result, "reply_truncated")))
        buffer_append_text(text, "\n(the reply was cut short)");
}

static bool is_one_of(int32_t character, const char *set)
{
    return character > 0 && character < 0x80 && strchr(set, character);
}

static void append_escaped(struct buffer *part, unsigned markup, int32_t previous,
                           int32_t character)
{
    bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
    if (is_control && character != '\n' && character != '\t') {
        if (character != '\r')
            utf8_append_character(part, UTF8_REPLACEMENT);
        return;
    }
    if (markup & MARKUP_ENTITIES && is_one_of(character, "&<>")) {
        buffer_append_text(part, character == '&' ? "&amp;" : character == '<' ? "&lt;" : "&gt;");
        return;
    }
    bool follows_mention = markup & MARKUP_MENTIONS && previous == '@';
    bool follows_tag = markup & MARKUP_TAGS && previous == '<';
    bool starts_link = markup & MARKUP_TAGS && previous == ']' && character == '(';
    if ((follows_mention || follows_tag || starts_link) && !is_one_of(character, " \t\n"))
        utf8_append_character(part, ZERO_WIDTH_SPACE);
    if (markup & MARKUP_MARKDOWN &&
        (is_one_of(character, "\\*_~`|<>[]#") || (character == '-' && is_one_of(previous, " \n"))))
        buffer_append_byte(part, '\\');
    utf8_append_character(part, character);
}

static size_t measure(const struct channel *channel, struct bytes text)
{
    if (!channel->counts_utf16)
        return text.size;
    size_t units = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        units += byte >= 0xf0 ? 2U : (byte & 0xc0) != 0x80;
    }
    return units;
}

static void take_part(const struct channel *channel, struct bytes *rest, struct buffer *part)
{
    struct place {
        size_t taken;
        size_t written;
    } end = {0}, line_end = {0};
    size_t used = 0;
    for (int32_t previous = '\n'; end.taken < rest->size && !part->failed;) {
        int32_t character = 0;
        size_t size = utf8_decode(bytes_after(*rest, end.taken), &character);
        append_escaped(part, channel->markup, previous, size ? character : UTF8_REPLACEMENT);
        used += measure(channel,
                        (struct bytes){buffer_text(part) + end.written, part->size - end.written});
        if (used > channel->limit) {
            end = line_end.taken ? line_end : end;
            break;
        }
        end = (struct place){end.taken + (size ? size : 1), part->size};
        if (character == '\n' && used > channel->limit / 2)
            line_end = end;
        if (character != '\r')
            previous = character;
    }
    buffer_resize(part, end.written);
    *rest = bytes_after(*rest, end.taken);
}

bool message_next_part(const struct channel *channel, struct bytes *rest, struct buffer *part)
{
    while (rest->size > 0 && !part->failed) {
        buffer_resize(part, 0);
        take_part(channel, rest, part);
        if (strspn(buffer_text(part), " \t\n") < part->size)
            return !part->failed;
    }
    return false;
}
