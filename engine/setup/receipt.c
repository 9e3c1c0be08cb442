#include "engine/setup/receipt.h"

#include "journal/base/hash.h"

#include <string.h>

static const char heading[] =
    "# By these lines `subtx setup --remove` knows what `subtx setup` added for this agent.\n";

enum subtx_status receipt_read(const char *path, struct arena *arena, struct receipt *receipt,
                               struct subtx_error *err)
{
    *receipt = (struct receipt){.arena = arena};
    return dotfile_read(path, arena, &receipt->file, err);
}

static struct hash_text line_for(enum fact fact, const char *place, const char *detail)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, (struct bytes){&(char){(char)fact}, 1});
    hasher_add(&hasher, (struct bytes){place, strlen(place) + 1});
    hasher_add(&hasher, bytes_of(detail));
    struct hash hash = hasher_finish(&hasher);
    return hash_format(&hash);
}

bool receipt_has(const struct receipt *receipt, enum fact fact, const char *place,
                 const char *detail)
{
    struct hash_text line = line_for(fact, place, detail);
    return strstr(receipt->file.contents.data, line.text) || list_has(&receipt->added, line.text);
}

void receipt_add(struct receipt *receipt, enum fact fact, const char *place, const char *detail)
{
    struct hash_text line = line_for(fact, place, detail);
    if (!receipt_has(receipt, fact, place, detail))
        list_add(&receipt->added, receipt->arena, arena_text(receipt->arena, line.text));
}

enum subtx_status receipt_save(const struct receipt *receipt, struct subtx_error *err)
{
    if (receipt->added.count == 0)
        return SUBTX_OK;
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append_text(&text, receipt->file.exists ? receipt->file.contents.data : heading);
    for (size_t i = 0; i < receipt->added.count; i++)
        buffer_printf(&text, "%s\n", (const char *)receipt->added.items[i]);
    struct bytes contents = buffer_bytes(&text);
    return text.failed ? error_memory(err) : dotfile_write(&receipt->file, &contents, err);
}
