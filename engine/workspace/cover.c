/* cover.c: deciding what the cover holds. */
#include "engine/workspace/cover.h"

#include "engine/workspace/hidden.h"
#include "engine/workspace/layer.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/interface/project.h"
#include "journal/interface/secrets.h"
#include "journal/os/os.h"

#include <string.h>

struct remembered {
    const char *path;
    struct hash content; /* unset once the sibling has ended */
    struct timespec since;
};

static const struct state some_file = {.kind = KIND_FILE};

void cover_release(struct cover *cover)
{
    arena_release(&cover->arena);
}

const struct cover_entry *cover_at(const struct cover *cover, const char *path)
{
    return map_get(&cover->entries, bytes_of(path));
}

bool cover_conceals(const struct cover *cover, const char *path)
{
    const struct cover_entry *own = cover_at(cover, path);
    for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at)) {
        const struct cover_entry *covered = map_get(&cover->entries, at);
        if (covered && covered->state &&
            (covered == own || (covered->state->kind != KIND_DIRECTORY && !covered->shared)))
            return true;
    }
    return false;
}

/* Also makes one for each folder above. NULL without memory. */
static struct cover_entry *entry_for(struct cover *cover, struct bytes path,
                                     const char *sibling_path)
{
    struct cover_entry *covered = map_ensure(&cover->entries, &cover->arena, path, sizeof *covered);
    if (covered && !covered->path) {
        covered->path = arena_bytes(&cover->arena, path);
        list_add(&cover->paths, &cover->arena, covered->path);
    }
    struct bytes above = path_parent(path);
    struct cover_entry *parent = above.size > 0 ? entry_for(cover, above, sibling_path) : NULL;
    if (parent && sibling_path)
        parent->sibling_inside = sibling_path;
    return cover->arena.failed ? NULL : covered;
}

static void add_change(struct cover *cover, const struct net_change *change)
{
    const char *made = change->new_path;
    struct cover_entry *covered = made ? entry_for(cover, bytes_of(made), made) : NULL;
    if (covered && !covered->state) {
        covered->state = &version_absent.state;
        covered->of_sibling = true;
    }
    covered =
        change->old_path ? entry_for(cover, bytes_of(change->old_path), change->old_path) : NULL;
    if (covered) {
        covered->state = change->before;
        covered->now_at = state_same_content(change->before, change->after) ? made : NULL;
        covered->from_project = change->carried;
        covered->of_sibling = true;
    }
}

/* Two transactions may fill one new folder, and then each must see its own part. */
static bool holds_more(struct cover *cover, int root_fd, const char *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_beneath(root_fd, folder);
    if (fd < 0 || os_list(fd, &arena, &entries) < 0)
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        const char *path = path_join(&arena, folder, name);
        const struct cover_entry *covered = path ? cover_at(cover, path) : NULL;
        if (!path_is_temporary(name) && (!covered || !covered->state || covered->shared))
            return true;
    }
    return false;
}

static void remember(struct cover_memory *memory, struct cover_entry *covered,
                     const struct hash *content)
{
    struct remembered *known =
        map_ensure(&memory->by_path, &memory->arena, bytes_of(covered->path), sizeof *known);
    if (!known)
        return;
    if (!known->path || !hash_equal(&known->content, content))
        clock_gettime(CLOCK_REALTIME_COARSE, &known->since);
    if (!known->path && (known->path = arena_text(&memory->arena, covered->path)))
        list_add(&memory->all, &memory->arena, known);
    known->content = *content;
    covered->modified = known->since;
}

static void add_uncovered(struct cover *cover, int root_fd, struct cover_memory *memory)
{
    for (size_t i = 0; i < memory->all.count; i++) {
        const char *path = ((const struct remembered *)memory->all.items[i])->path;
        struct os_info info;
        if (cover_conceals(cover, path) || layer_stat(root_fd, path, &info) < 0 ||
            !S_ISREG(info.mode))
            continue;
        struct cover_entry *covered = entry_for(cover, bytes_of(path), NULL);
        if (!covered)
            return;
        *covered =
            (struct cover_entry){covered->path, &some_file, covered->path, .from_project = true};
        remember(memory, covered, &(struct hash){0});
    }
}

/* A sibling's snapshot can be at a hidden path that the project no longer has. */
static enum subtx_status add_hidden(struct cover *cover,
                                    const struct subtx_transaction *transaction, int root_fd,
                                    struct subtx_error *err)
{
    struct list hidden = {0};
    TRY(hidden_find(transaction, root_fd, &cover->arena, &hidden, err));
    struct guard *guard = transaction_guard(transaction);
    size_t first_secret = hidden.count;
    TRY(guard_find_secrets(guard, &cover->arena, &hidden, err));
    size_t secrets_end = hidden.count;
    TRY(transaction_add_hard_links(transaction, &cover->arena, &hidden, err));
    for (size_t i = 0; i < cover->paths.count; i++) {
        const struct cover_entry *covered = cover_at(cover, cover->paths.items[i]);
        bool secret = false;
        if (covered->of_sibling && covered->state->kind == KIND_FILE)
            TRY(guard_hides_stored(guard, covered->path, &secret, err));
        if (secret || transaction_check(transaction, ACCESS_READ, covered->path, err) != SUBTX_OK)
            list_add(&hidden, &cover->arena, covered->path);
    }
    for (size_t i = 0; i < hidden.count; i++) {
        struct cover_entry *covered = entry_for(cover, bytes_of(hidden.items[i]), NULL);
        if (!covered || covered->is_mount_point)
            continue;
        bool is_cleaned = i >= first_secret && i < secrets_end && !covered->state &&
                          sensitive_is_settings(covered->path);
        *covered = (struct cover_entry){covered->path, &version_absent.state,
                                        .is_mount_point = is_cleaned};
    }
    return SUBTX_OK;
}

enum subtx_status cover_plan(struct cover *cover, const struct subtx_transaction *transaction,
                             struct cover_memory *memory, struct subtx_error *err)
{
    int root_fd = journal_root_fd(transaction_journal(transaction));
    struct list changes = {0};
    TRY(siblings_changes(transaction, &cover->arena, &changes, &cover->mark, err));
    TRY(temporaries_foretell(transaction, &cover->arena, &cover->temporaries, err));
    for (size_t i = 0; i < changes.count; i++)
        add_change(cover, changes.items[i]);
    if (cover->arena.failed)
        return error_memory(err);

    list_sort_unique(&cover->paths);
    for (size_t i = cover->paths.count; i-- > 0;) { /* what is in a folder comes before it */
        struct cover_entry *covered = map_get(&cover->entries, bytes_of(cover->paths.items[i]));
        if (covered->state && covered->state->kind == KIND_ABSENT)
            covered->shared = holds_more(cover, root_fd, covered->path);
        else if (covered->state && covered->state->kind == KIND_FILE)
            remember(memory, covered, &covered->state->content);
    }
    add_uncovered(cover, root_fd, memory);
    TRY(add_hidden(cover, transaction, root_fd, err));
    if (cover->arena.failed || memory->arena.failed)
        return error_memory(err);
    list_sort_unique(&cover->paths);
    return SUBTX_OK;
}
