/* list.c: the `list` tool. */
#include "engine/tools/walk.h"

#include <string.h>

enum {
    /* Folders below the first are opened only while the listing stays this small. */
    OVERVIEW_BYTES = 12 << 10,
};

struct lister {
    struct tool_call *call;
    struct list lines;
    size_t size; /* of all the lines */
    bool cut;
};

static const char *remark_on(const struct walk_entry *entry)
{
    if (entry->ignored)
        return "\t(ignored)";
    if (entry->type == S_IFLNK)
        return "\t(link)";
    return entry->type == S_IFREG || entry->type == S_IFDIR ? "" : "\t(special file)";
}

static void add_line(struct lister *lister, const struct walk_entry *entry, const char *remark)
{
    struct arena *arena = &lister->call->arena;
    /* The slash goes inside any quotes, so that the whole can be given back as a path. */
    const char *path = arena_format(arena, "%s%s", entry->path, entry->type == S_IFDIR ? "/" : "");
    const char *line =
        path ? arena_format(arena, "%s%s\n", call_show(lister->call, path), remark) : NULL;
    lister->cut |= !line || lister->size + strlen(line) > TOOL_BODY_BYTES;
    if (line && !lister->cut && list_add(&lister->lines, arena, line))
        lister->size += strlen(line);
}

static enum subtx_status add_match(void *context, const struct walk_entry *entry, bool *done,
                                   struct subtx_error *err)
{
    struct lister *lister = context;
    add_line(lister, entry, remark_on(entry));
    *done = lister->cut;
    return lister->call->arena.failed ? error_memory(err) : SUBTX_OK;
}

static size_t size_of_lines(const struct list *entries)
{
    size_t size = 0;
    for (size_t i = 0; i < entries->count; i++)
        size += strlen(((const struct walk_entry *)entries->items[i])->path) + 1;
    return size;
}

static void add_entries(struct lister *lister, const struct list *entries, struct list *folders)
{
    for (size_t i = 0; i < entries->count && !lister->cut; i++) {
        const struct walk_entry *entry = entries->items[i];
        if (entry->type == S_IFDIR && !entry->ignored)
            list_add(folders, &lister->call->arena, entry);
        else
            add_line(lister, entry, remark_on(entry));
    }
}

/* Breadth first, so that a large project shows its upper levels and a small one everything. */
static enum subtx_status add_overview(struct lister *lister, struct walk *walk,
                                      struct subtx_error *err)
{
    struct arena *arena = &lister->call->arena;
    struct list folders = {0};
    struct list entries = {0};
    TRY(walk_folder(walk, walk->start, arena, &entries, err));
    add_entries(lister, &entries, &folders);
    size_t planned = size_of_lines(&entries);
    size_t looked_at = planned;
    for (size_t i = 0; i < folders.count && !lister->cut; i++) {
        const struct walk_entry *folder = folders.items[i];
        size_t unreadable = walk->unreadable;
        bool opens = planned < OVERVIEW_BYTES && looked_at < TOOL_BODY_BYTES;
        entries = (struct list){0};
        if (opens)
            TRY(walk_folder(walk, folder->path, arena, &entries, err));
        size_t size = size_of_lines(&entries);
        looked_at += size;
        opens = opens && planned + size <= OVERVIEW_BYTES && walk->unreadable == unreadable;
        add_line(lister, folder, opens ? "" : "\t(not opened)");
        if (opens) {
            planned += size;
            add_entries(lister, &entries, &folders);
        }
    }
    return SUBTX_OK;
}

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    AUTO(walk_close) struct walk walk = {0};
    TRY(walk_open(&walk, call, err));
    struct lister lister = {.call = call};
    if (call->arguments.glob)
        TRY(walk_project(&walk, add_match, &lister, err));
    else
        TRY(add_overview(&lister, &walk, err));

    list_sort_unique(&lister.lines);
    for (size_t i = 0; i < lister.lines.count; i++)
        buffer_append_text(&call->result, lister.lines.items[i]);
    if (lister.cut)
        buffer_printf(&call->result,
                      "[Cut after %zu names; narrow it with `path` or `glob` to see the rest.]\n",
                      lister.lines.count);
    else if (lister.lines.count == 0 && call->arguments.glob)
        buffer_append_text(&call->result, "[Nothing matches. Ignored folders are entered only if "
                                          "named in `path`.]\n");
    else if (lister.lines.count == 0)
        buffer_append_text(&call->result, "[The folder is empty.]\n");
    if (walk.unreadable > 0)
        buffer_printf(&call->result, "[Folders that could not be read: %zu.]\n", walk.unreadable);
    return SUBTX_OK;
}

static const struct parameter parameters[] = {
    PARAMETER(path, PATH, OPTIONAL, "The folder; by default the project root"),
    GLOB_PARAMETER,
    {0},
};

const struct tool tool_list = {
    .info.name = "list",
    .info.description =
        "List a folder and as many levels below it as fit, or with `glob` every match at any "
        "depth. Paths are relative to the project root, and folders end in a slash. Folders that "
        "git ignores are not entered. A path shown in double quotes must be given back exactly so.",
    .parameters = parameters,
    .need = TOOL_NEEDS_READ,
    .perform = perform,
};
