#include "engine/verbs/common/stat.h"

#include "recover/display.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static const char *change_name(const struct item *item)
{
    if (!item->before.path)
        return "created";
    if (!item->after.path)
        return "deleted";
    return item->moved ? "moved" : "changed";
}

static const struct item_side *latest(const struct item *item)
{
    return item->after.path ? &item->after : &item->before;
}

static void append_name(struct buffer *line, const struct item_side *side)
{
    display_line(line, bytes_of(side->path));
    buffer_append_text(line, S_ISDIR(side->mode) ? "/" : "");
}

static void append_line(struct buffer *line, const struct item_count *count)
{
    static const char *const uncounted[] = {[UNCOUNTED_BINARY] = "binary",
                                            [UNCOUNTED_LARGE] = "too large",
                                            [UNCOUNTED_SECRET] = "secret"};
    const struct item *item = &count->item;
    char counts[48] = "";
    if (count->counting == COUNTED && item->edited)
        snprintf(counts, sizeof counts, "+%zu -%zu", count->added, count->removed);
    buffer_printf(line, "%-7s %11s  ", change_name(item),
                  count->counting == COUNTED ? counts : uncounted[count->counting]);
    if (item->moved) {
        append_name(line, &item->before);
        buffer_append_text(line, " -> ");
    }
    append_name(line, latest(item));
    if (S_ISLNK(latest(item)->mode))
        buffer_append_text(line, " (link)");
    if (item->mode_changed)
        buffer_printf(line, " (mode %o -> %o)", item->before.mode & ALLPERMS,
                      item->after.mode & ALLPERMS);
    buffer_append_byte(line, '\n');
}

static struct item_count sum_of(const struct list *counts)
{
    struct item_count sum = {0};
    for (size_t i = 0; i < counts->count; i++) {
        const struct item_count *count = counts->items[i];
        sum.added += count->added;
        sum.removed += count->removed;
    }
    return sum;
}

enum subtx_status stat_stream(struct subtx_journal *journal, const struct showing *showing,
                              const struct sink *sink, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer text = {0};
    struct list counts = {0};
    TRY(parts_count_lines(journal, showing, &arena, &counts, err));
    for (size_t i = 0; i < counts.count; i++)
        append_line(&text, counts.items[i]);
    struct item_count sum = sum_of(&counts);
    if (counts.count > 0)
        buffer_printf(&text, "%zu path%s, +%zu -%zu\n", counts.count, counts.count == 1 ? "" : "s",
                      sum.added, sum.removed);
    int rc = text.failed ? -ENOMEM : sink->take(sink->context, buffer_bytes(&text));
    return rc < 0 ? error_io(err, rc, "write", "the list of changes") : SUBTX_OK;
}

static void add_mode(cJSON *file, const char *key, const struct item_side *side)
{
    char mode[16];
    snprintf(mode, sizeof mode, "%o", side->mode & ALLPERMS);
    json_add_string(file, key, side->path && !S_ISLNK(side->mode) ? mode : NULL);
}

static void add_file(cJSON *file, const struct item_count *count)
{
    const struct item *item = &count->item;
    uint32_t mode = latest(item)->mode;
    json_add_path(file, "path", latest(item)->path);
    json_add_path(file, "old_path", item->before.path);
    json_add_string(file, "change", change_name(item));
    json_add_string(file, "type", S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "symlink" : "file");
    add_mode(file, "old_mode", &item->before);
    add_mode(file, "mode", &item->after);
    if (count->counting == COUNTED) {
        json_add_integer(file, "added", (int64_t)count->added);
        json_add_integer(file, "removed", (int64_t)count->removed);
    } else {
        json_add_null(file, "added");
        json_add_null(file, "removed");
    }
}

enum subtx_status stat_add_json(struct subtx_journal *journal, const struct showing *showing,
                                cJSON *document, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list counts = {0};
    TRY(parts_count_lines(journal, showing, &arena, &counts, err));
    cJSON *files = json_add_array(document, "files");
    for (size_t i = 0; i < counts.count; i++)
        add_file(json_add_object(files, NULL), counts.items[i]);
    struct item_count sum = sum_of(&counts);
    json_add_integer(document, "added", (int64_t)sum.added);
    json_add_integer(document, "removed", (int64_t)sum.removed);
    return json_check(document, err);
}
