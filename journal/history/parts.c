#include "journal/interface/parts.h"

#include "journal/git/diff.h"
#include "journal/history/find.h"
#include "journal/history/own_edits.h"
#include "journal/interface/secrets.h"
#include "journal/plan/split.h"
#include "journal/transaction/transaction.h"

#include <assert.h>
#include <string.h>

struct parts {
    struct subtx_transaction *transaction; /* whose arena has the rest */
    struct things things;
    struct item *items;
};

void parts_close(struct parts *parts)
{
    if (parts)
        transaction_free(parts->transaction);
    free(parts);
}

static struct item_side side_of(const struct thing *thing, enum side side)
{
    static const uint32_t kinds[KIND_OPAQUE + 1] = {
        [KIND_FILE] = S_IFREG, [KIND_LINK] = S_IFLNK, [KIND_DIRECTORY] = S_IFDIR};
    const struct state *state = &thing->versions[side].state;
    return (struct item_side){thing->paths[side], kinds[state->kind] | state_real_mode(state),
                              state->size};
}

enum subtx_status parts_open(struct subtx_journal *journal, const char *id, struct parts **parts,
                             struct subtx_error *err)
{
    uint64_t number = 0;
    AUTO(parts_close_pointer) struct parts *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    TRY(history_number(journal, id, &number, err));
    TRY(transaction_load(journal, number, &made->transaction, err));

    struct arena *arena = &made->transaction->arena;
    struct list work = {0};
    if (!transaction_work(made->transaction, arena, &work))
        return error_memory(err);
    TRY(history_allow_for_pruning(
        journal, number, things_collect(&journal->store, &work, arena, &made->things, err), err));
    const struct list *items = &made->things.items;
    if (!(made->items = arena_alloc(arena, (items->count + 1) * sizeof *made->items)))
        return error_memory(err);
    for (size_t i = 0; i < items->count; i++) {
        const struct thing *thing = items->items[i];
        made->items[i] =
            (struct item){side_of(thing, SIDE_BEFORE), side_of(thing, SIDE_AFTER),
                          thing_is_moved(thing), thing_is_edited(thing), thing_changes_mode(thing)};
    }
    *parts = take_pointer(&made);
    return SUBTX_OK;
}

size_t parts_count(const struct parts *parts)
{
    return parts->things.items.count;
}

const struct item *parts_item(const struct parts *parts, size_t index)
{
    assert(index < parts_count(parts));
    return &parts->items[index];
}

struct hash parts_digest(const struct parts *parts)
{
    return parts->things.digest;
}

enum subtx_status parts_read(const struct parts *parts, size_t index, struct buffer *before,
                             struct buffer *after, struct subtx_error *err)
{
    const struct item *item = parts_item(parts, index);
    const struct thing *thing = parts->things.items.items[index];
    const char *path = thing_path(thing);
    if (!item->edited)
        return SUBTX_OK;
    if (item->before.size > JOURNAL_TEXT_LIMIT_BYTES || item->after.size > JOURNAL_TEXT_LIMIT_BYTES)
        return error_path(err, SUBTX_LIMIT, "file_too_large", path,
                          "%s is larger than 64 MiB, and so cannot be compared", path);
    struct subtx_journal *journal = parts->transaction->journal;
    enum subtx_status status = SUBTX_OK;
    for (enum side side = SIDE_BEFORE; status == SUBTX_OK && side < SIDES; side++)
        status = blob_read(&journal->store, &thing->versions[side].state.content, path,
                           side == SIDE_BEFORE ? before : after, err);
    return history_allow_for_pruning(journal, parts->transaction->header.number, status, err);
}

static size_t skip_lines(struct bytes text, size_t offset, size_t lines)
{
    for (; lines > 0 && offset < text.size; lines--) {
        const char *end = memchr(text.data + offset, '\n', text.size - offset);
        offset = end ? (size_t)(end - text.data) + 1 : text.size;
    }
    return offset;
}

static struct line_range range_after(struct bytes text, struct line_range last, size_t first_line,
                                     size_t lines)
{
    size_t offset = skip_lines(text, last.offset, first_line - last.first_line);
    return (struct line_range){offset, skip_lines(text, offset, lines) - offset, first_line, lines};
}

enum subtx_status parts_compare(struct bytes before, struct bytes after, struct arena *arena,
                                struct comparison *comparison, struct subtx_error *err)
{
    struct comparison found = {.binary = diff_is_binary(before) || diff_is_binary(after)};
    struct list runs = {0};
    if (!found.binary && !bytes_equal(before, after))
        TRY(diff_runs(before, after, arena, &runs, err));
    struct hunk last = {0};
    for (size_t i = 0; i < runs.count; i++) {
        const struct diff_run *run = runs.items[i];
        struct hunk *hunk = arena_alloc(arena, sizeof *hunk);
        if (!list_add(&found.hunks, arena, hunk))
            return error_memory(err);
        *hunk = last =
            (struct hunk){range_after(before, last.before, run->old_start, run->old_lines),
                          range_after(after, last.after, run->new_start, run->new_lines)};
        found.removed += run->old_lines;
        found.added += run->new_lines;
    }
    *comparison = found;
    return SUBTX_OK;
}

enum subtx_status parts_check(const struct parts *parts, const struct selection *selection,
                              bool *whole, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct split split;
    TRY(split_make(&parts->things, selection, &arena, &split, err));
    if (whole)
        *whole = split.rest.count == 0;
    return SUBTX_OK;
}

static bool is_visible(const struct showing *showing, const char *path)
{
    return !showing->visible || !path || scope_allows(showing->visible, ACCESS_READ, path);
}

static bool is_shown(const struct item *item, const char *path)
{
    bool holds = item->moved && S_ISDIR(item->after.mode);
    return choice_covers(path, item->before.path) || choice_covers(path, item->after.path) ||
           (holds &&
            (choice_covers(item->before.path, path) || choice_covers(item->after.path, path)));
}

static enum subtx_status find_shown(const struct parts *parts, const struct showing *showing,
                                    bool *shown, struct subtx_error *err)
{
    struct subtx_list paths = showing->paths;
    for (size_t i = 0; i == 0 || i < paths.count; i++) {
        const char *path = paths.count > 0 ? paths.items[i] : "";
        bool any = false;
        for (size_t j = 0; j < parts_count(parts); j++) {
            const struct item *item = &parts->items[j];
            if (is_shown(item, path) && is_visible(showing, item->before.path) &&
                is_visible(showing, item->after.path))
                any = shown[j] = true;
        }
        if (paths.count > 0 && !(any && is_visible(showing, path) &&
                                 choice_touches(&parts->things, (struct subtx_list){&path, 1})))
            return choice_refuse_path(path, err);
    }
    return SUBTX_OK;
}

/* Adds the lines from `before` to the stored contents `after`. */
static enum subtx_status count_lines(const struct store *store, struct bytes before,
                                     const struct state *after, const char *path,
                                     struct item_count *count, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer content = {0};
    struct comparison comparison;
    TRY(blob_read(store, &after->content, path, &content, err));
    TRY(parts_compare(before, buffer_bytes(&content), &arena, &comparison, err));
    if (comparison.binary)
        count->counting = UNCOUNTED_BINARY;
    count->added += comparison.added;
    count->removed += comparison.removed;
    return SUBTX_OK;
}

/* As the patch has them, and so without what somebody else wrote in between. */
static enum subtx_status count_writes(const struct store *store, const struct thing *thing,
                                      struct item_count *count, struct subtx_error *err)
{
    const char *path = thing_path(thing);
    AUTO(buffer_release) struct buffer before = {0};
    struct state base;
    TRY(own_edits_take_out(store, &thing->writes, path, &base, &before, err));
    if (base.kind != KIND_ABSENT)
        return count_lines(store, buffer_bytes(&before), &thing->versions[SIDE_AFTER].state, path,
                           count, err);
    for (size_t i = 0; i < thing->writes.count; i++) {
        const struct step *write = thing->writes.items[i];
        buffer_resize(&before, 0);
        TRY(blob_read(store, &write->before.state.content, path, &before, err));
        TRY(count_lines(store, buffer_bytes(&before), &write->after.state, path, count, err));
    }
    return SUBTX_OK;
}

static enum subtx_status count_item(const struct parts *parts, size_t index, struct guard *guard,
                                    struct item_count *count, struct subtx_error *err)
{
    const struct thing *thing = parts->things.items.items[index];
    if (!count->item.edited && thing->writes.count < 2)
        return SUBTX_OK;
    for (size_t i = 0; i < thing->writes.count; i++) {
        const struct step *write = thing->writes.items[i];
        if (write->before.state.size > JOURNAL_TEXT_LIMIT_BYTES ||
            write->after.state.size > JOURNAL_TEXT_LIMIT_BYTES)
            count->counting = UNCOUNTED_LARGE;
    }
    for (enum side side = SIDE_BEFORE; side < SIDES; side++) {
        bool secret = false;
        if (thing->paths[side])
            TRY(guard_hides_stored(guard, thing->paths[side], &secret, err));
        if (secret)
            count->counting = UNCOUNTED_SECRET;
    }
    if (count->counting != COUNTED)
        return SUBTX_OK;
    struct subtx_journal *journal = parts->transaction->journal;
    return history_allow_for_pruning(journal, parts->transaction->header.number,
                                     count_writes(&journal->store, thing, count, err), err);
}

enum subtx_status parts_count_lines(struct subtx_journal *journal, const struct showing *showing,
                                    struct arena *arena, struct list *counts,
                                    struct subtx_error *err)
{
    AUTO(parts_close_pointer) struct parts *parts = NULL;
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    TRY(parts_open(journal, showing->id, &parts, err));
    if (showing->visible)
        TRY(guard_open(journal, SUBTX_GUARD_SECRETS, (struct subtx_list){0}, &guard, err));
    bool *shown = arena_alloc(arena, parts_count(parts) + 1);
    if (!shown)
        return error_memory(err);
    TRY(find_shown(parts, showing, shown, err));
    for (size_t i = 0; i < parts_count(parts); i++) {
        if (!shown[i])
            continue;
        struct item_count *count = arena_alloc(arena, sizeof *count);
        if (!list_add(counts, arena, count))
            return error_memory(err);
        struct item *item = &count->item;
        *item = parts->items[i];
        TRY(count_item(parts, i, guard, count, err));
        item->before.path = item->before.path ? arena_text(arena, item->before.path) : NULL;
        item->after.path = item->after.path ? arena_text(arena, item->after.path) : NULL;
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
