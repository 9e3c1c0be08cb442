#include "engine/rpc/raw.h"

#include "engine/text/space.h"

#include <string.h>

/* Returns whether the byte is outside every string, and no quote. */
static bool advance(struct raw_position *position, char byte)
{
    if (position->in_string) {
        position->in_string = position->escaped || byte != '"';
        position->escaped = !position->escaped && byte == '\\';
        return false;
    }
    position->in_string = byte == '"';
    if (byte == '{' || byte == '[')
        position->depth++;
    else if ((byte == '}' || byte == ']') && position->depth > 0)
        position->depth--;
    return !position->in_string;
}

static void take(struct raw_search *search, char byte)
{
    bool bare = advance(&search->position, byte);
    if (bare && byte_is_one_of(byte, ",}"))
        search->state = RAW_FOUND;
    else if ((bare && byte_is_one_of(byte, "{[")) || search->value_size == sizeof search->value)
        search->state = RAW_ABSENT;
    else
        search->value[search->value_size++] = byte;
}

static void seek(struct raw_search *search, char byte)
{
    bool was_in_string = search->position.in_string;
    if (!advance(&search->position, byte)) {
        if (!was_in_string)
            search->key_size = 0;
        else if (search->position.in_string && search->key_size < sizeof search->key)
            search->key[search->key_size++] = byte;
        return;
    }
    size_t depth = search->position.depth;
    if (search->matched > 0 && depth <= search->matched && byte_is_one_of(byte, ",}")) {
        search->state = RAW_ABSENT; /* the value that it should be in has ended */
    } else if (byte == ':' && depth == search->matched + 1 &&
               bytes_equal((struct bytes){search->key, search->key_size},
                           bytes_of(search->path[search->matched]))) {
        search->state = search->path[++search->matched] ? RAW_SEEKING : RAW_TAKING;
    }
}

void raw_search_feed(struct raw_search *search, struct bytes text)
{
    for (size_t i = 0; i < text.size && search->state < RAW_FOUND; i++) {
        if (search->state == RAW_SEEKING)
            seek(search, text.data[i]);
        else
            take(search, text.data[i]);
    }
}

struct bytes raw_search_value(const struct raw_search *search)
{
    return text_trim(
        (struct bytes){search->value, search->state == RAW_FOUND ? search->value_size : 0});
}

struct bytes raw_next_item(struct bytes *array)
{
    struct raw_position position = {0};
    for (size_t i = 1; i < array->size; i++) {
        bool outermost = position.depth == 0;
        if (advance(&position, array->data[i]) && outermost &&
            byte_is_one_of(array->data[i], ",]")) {
            struct bytes item = {array->data + 1, i - 1};
            *array = bytes_after(*array, i);
            return text_trim(item);
        }
    }
    return (struct bytes){0};
}
