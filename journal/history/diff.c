#include "journal/history/diff.h"

#include "journal/history/find.h"
#include "journal/history/own_edits.h"
#include "journal/history/patch.h"
#include "journal/interface/secrets.h"
#include "journal/plan/changes.h"
#include "journal/plan/choice.h"
#include "journal/transaction/transaction.h"

#include <assert.h>
#include <string.h>

static struct patch_side side_of(const char *path, const struct state *state,
                                 const struct buffer *content)
{
    if (!state_has_content(state))
        return (struct patch_side){0};
    uint32_t mode = state->kind == KIND_LINK ? S_IFLNK : S_IFREG | state->mode;
    return (struct patch_side){path, mode, buffer_bytes(content)};
}

/* `live` holds the after side's bytes if they are not in the store. */
static enum subtx_status append_change(const struct store *store, enum naming naming,
                                       const struct net_change *change, const struct buffer *live,
                                       struct buffer *patch, struct subtx_error *err)
{
    const char *path = change->new_path ? change->new_path : change->old_path;
    assert(path); /* a change has at least one side */
    bool same = state_same_content(change->before, change->after);
    if (!same && (change->before->size > JOURNAL_TEXT_LIMIT_BYTES ||
                  change->after->size > JOURNAL_TEXT_LIMIT_BYTES)) {
        buffer_printf(patch, HISTORY_LEFT_OUT "%.*s\n", (int)strcspn(path, "\r\n"), path);
        return patch->failed ? error_memory(err) : SUBTX_OK;
    }

    AUTO(buffer_release) struct buffer old_content = {0};
    AUTO(buffer_release) struct buffer new_content = {0};
    if (!same)
        TRY(blob_read(store, &change->before->content, path, &old_content, err));
    if (!same && !live)
        TRY(blob_read(store, &change->after->content, path, &new_content, err));
    struct patch_side before = side_of(change->old_path, change->before, &old_content);
    struct patch_side after =
        side_of(change->new_path, change->after, live && !same ? live : &new_content);
    return before.path || after.path ? patch_append(patch, naming, &before, &after, err) : SUBTX_OK;
}

/* Without what somebody else wrote in between: as one part, or failing that, one for each write. */
static enum subtx_status append_own(const struct store *store, enum naming naming,
                                    const struct net_change *change, struct buffer *patch,
                                    struct subtx_error *err)
{
    if (change->writes.count < 2)
        return append_change(store, naming, change, NULL, patch, err);
    const char *path = change->new_path ? change->new_path : change->old_path;
    AUTO(buffer_release) struct buffer old_content = {0};
    AUTO(buffer_release) struct buffer new_content = {0};
    struct state base = {0};
    if (change->old_path && change->after->size <= JOURNAL_TEXT_LIMIT_BYTES)
        TRY(own_edits_take_out(store, &change->writes, path, &base, &old_content, err));
    if (base.kind != KIND_ABSENT) {
        TRY(blob_read(store, &change->after->content, path, &new_content, err));
        struct patch_side before = side_of(change->old_path, &base, &old_content);
        struct patch_side after = side_of(change->new_path, change->after, &new_content);
        return patch_append(patch, naming, &before, &after, err);
    }
    for (size_t i = 0; i < change->writes.count; i++) {
        const struct step *write = change->writes.items[i];
        struct net_change part = {i == 0 && change->old_path ? change->old_path : path, path,
                                  &write->before.state, .after = &write->after.state};
        TRY(append_change(store, naming, &part, NULL, patch, err));
    }
    return SUBTX_OK;
}

/* Removals come first and new files last, so that each name is free when it is needed. */
static int compare_changes(const void *a, const void *b)
{
    const struct net_change *x = *(const struct net_change *const *)a;
    const struct net_change *y = *(const struct net_change *const *)b;
    int rank_x = !state_has_content(x->after) ? 0 : state_has_content(x->before) ? 1 : 2;
    int rank_y = !state_has_content(y->after) ? 0 : state_has_content(y->before) ? 1 : 2;
    if (rank_x != rank_y)
        return rank_x - rank_y;
    return strcmp(x->new_path ? x->new_path : x->old_path, y->new_path ? y->new_path : y->old_path);
}

static bool is_hidden(const struct subtx_scope *visible, const char *path)
{
    return visible && path && !scope_allows(visible, ACCESS_READ, path);
}

static enum subtx_status is_secret(struct guard *guard, const struct net_change *change,
                                   bool *secret, struct subtx_error *err)
{
    if (change->old_path && state_has_content(change->before))
        TRY(guard_hides_stored(guard, change->old_path, secret, err));
    if (change->new_path && state_has_content(change->after) && !*secret)
        TRY(guard_hides_stored(guard, change->new_path, secret, err));
    return SUBTX_OK;
}

static enum subtx_status send_changes(const struct subtx_journal *journal, struct list *changes,
                                      const struct subtx_scope *visible, const struct sink *sink,
                                      struct subtx_error *err)
{
    enum naming naming = NAMING_SHA1;
    TRY(naming_find(subtx_journal_root(journal), &naming, err));
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    if (visible)
        TRY(guard_open(journal, SUBTX_GUARD_SECRETS, (struct subtx_list){0}, &guard, err));
    list_sort(changes, compare_changes);
    for (size_t i = 0; i < changes->count; i++) {
        const struct net_change *change = changes->items[i];
        if (is_hidden(visible, change->old_path) || is_hidden(visible, change->new_path))
            continue;
        AUTO(buffer_release) struct buffer patch = {0};
        bool secret = false;
        TRY(is_secret(guard, change, &secret, err));
        const char *path = change->new_path ? change->new_path : change->old_path;
        if (secret)
            buffer_printf(&patch, "# left out, as it may hold secrets: %.*s\n",
                          (int)strcspn(path, "\r\n"), path);
        else
            TRY(append_own(&journal->store, naming, change, &patch, err));
        int rc = sink->take(sink->context, buffer_bytes(&patch));
        if (rc < 0)
            return error_io(err, rc, "write", "the patch");
    }
    return SUBTX_OK;
}

static enum subtx_status keep_named(const struct showing *showing, struct arena *arena,
                                    struct list *changes, struct subtx_error *err)
{
    bool *named = arena_alloc(arena, changes->count + 1);
    if (!named)
        return error_memory(err);
    for (size_t i = 0; i < showing->paths.count; i++) {
        const char *path = showing->paths.items[i];
        bool any = false;
        for (size_t j = 0; j < changes->count; j++) {
            const struct net_change *change = changes->items[j];
            if ((choice_covers(path, change->old_path) || choice_covers(path, change->new_path)) &&
                !is_hidden(showing->visible, change->old_path) &&
                !is_hidden(showing->visible, change->new_path))
                any = named[j] = true;
        }
        if (!any)
            return choice_refuse_path(path, err);
    }
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++)
        if (named[i] || showing->paths.count == 0)
            changes->items[kept++] = changes->items[i];
    changes->count = kept;
    return SUBTX_OK;
}

enum subtx_status history_diff(struct subtx_journal *journal, const char *id,
                               const struct subtx_scope *visible, const struct sink *sink,
                               struct subtx_error *err)
{
    return parts_diff(journal, &(struct showing){id, .visible = visible}, sink, err);
}

enum subtx_status parts_diff(struct subtx_journal *journal, const struct showing *showing,
                             const struct sink *sink, struct subtx_error *err)
{
    uint64_t number = 0;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *found = NULL;
    TRY(history_number(journal, showing->id, &number, err));
    TRY(transaction_load(journal, number, &found, err));

    struct list work = {0};
    struct list changes = {0};
    if (!transaction_work(found, &found->arena, &work))
        return error_memory(err);
    enum subtx_status status =
        changes_collect(&journal->store, &work, &found->arena, &changes, err);
    if (status == SUBTX_OK)
        status = keep_named(showing, &found->arena, &changes, err);
    if (status == SUBTX_OK)
        status = send_changes(journal, &changes, showing->visible, sink, err);
    return history_allow_for_pruning(journal, number, status, err);
}

static int take_while_small(void *context, struct bytes chunk)
{
    struct buffer *content = context;
    struct sink all = sink_to_buffer(content);
    return content->size > JOURNAL_TEXT_LIMIT_BYTES ? 0 : all.take(all.context, chunk);
}

static enum subtx_status append_since(const struct subtx_journal *journal, const char *path,
                                      const struct state *left, struct buffer *patch,
                                      struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer content = {0};
    struct capture capture = {.content = {take_while_small, &content}};
    struct observation seen;
    enum subtx_status status = observe_path(&journal->tree, path, &capture, &seen, err);
    buffer_release(&capture.attributes);
    TRY(status);
    struct net_change change = {path, path, left, .after = &seen.version.state};
    enum naming naming = NAMING_SHA1;
    TRY(naming_find(subtx_journal_root(journal), &naming, err));
    return append_change(&journal->store, naming, &change, &content, patch, err);
}

enum subtx_status history_diff_held(const struct subtx_journal *journal, const struct list *steps,
                                    struct buffer *own, struct buffer *other,
                                    struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list changes = {0};
    struct sink sink = sink_to_buffer(own);
    TRY(changes_collect(&journal->store, steps, &arena, &changes, err));
    TRY(send_changes(journal, &changes, NULL, &sink, err));

    struct trie ledger = ledger_new(&arena);
    for (size_t i = 0; i < steps->count; i++)
        if (!ledger_apply(&ledger, steps->items[i]))
            return error_memory(err);
    AUTO(buffer_release) struct buffer path = {0};
    for (size_t i = 0; i < ledger.nodes.count; i++) {
        const struct slot *slot = ledger.nodes.items[i];
        if (slot->current && trie_path(&slot->node, &path) && !path.failed)
            TRY(append_since(journal, path.data, &slot->current->state, other, err));
    }
    return path.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status transaction_diff_conflicts(struct subtx_transaction *transaction,
                                             struct buffer *own, struct buffer *other,
                                             struct subtx_error *err)
{
    const struct subtx_journal *journal = transaction->journal;
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    struct list aside = {0};
    struct list changes = {0};
    if (!draft_work(&transaction->draft, &arena, &work))
        return error_memory(err);
    for (size_t i = 0; i < work.count; i++)
        if (((const struct step *)work.items[i])->conflict != 0 &&
            !list_add(&aside, &arena, work.items[i]))
            return error_memory(err);
    struct sink sink = sink_to_buffer(own);
    TRY(changes_collect(&journal->store, &aside, &arena, &changes, err));
    for (size_t i = 0; i < changes.count; i++) {
        const struct net_change *change = changes.items[i];
        const char *path = change->old_path ? change->old_path : change->new_path;
        if (change->carried)
            continue;
        TRY(transaction_check(transaction, ACCESS_READ, path, err));
        TRY(append_since(journal, path, change->before, other, err));
    }
    return send_changes(journal, &changes, NULL, &sink, err);
}
