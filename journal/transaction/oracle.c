#include "journal/transaction/oracle.h"

#include "journal/draft/read.h"
#include "journal/git/merge.h"
#include "journal/transaction/siblings.h"

void project_oracle_release(struct project_oracle *project)
{
    arena_release(&project->arena);
}

static enum subtx_status observe(void *context, const char *path, struct observation *observation,
                                 struct subtx_error *err)
{
    const struct project_oracle *project = context;
    return draft_view_observe(project->view, path, NULL, observation, err);
}

static enum subtx_status list(void *context, const char *path, struct arena *arena,
                              struct list *entries, struct subtx_error *err)
{
    struct project_oracle *project = context;
    int rc = draft_view_list(project->view, path, arena, entries);
    if (rc < 0 && !os_is_missing(rc))
        return error_io(err, rc, "list", path);
    if (!project->rolling_back)
        return SUBTX_OK;

    /*
     * A rollback removes its new folders under a shared claim only. What a sibling has taken out of
     * one may have to come back, and so counts as a nameless entry that keeps the folder there.
     */
    if (!project->knows_vacated)
        TRY(siblings_vacated(project->rolling_back, &project->arena, &project->vacated, err));
    project->knows_vacated = true;
    if (map_get(&project->vacated, bytes_of(path)) &&
        !list_add(entries, arena, arena_alloc(arena, sizeof(struct os_entry) + 1)))
        return error_memory(err);
    return SUBTX_OK;
}

static struct bytes content_key(const struct state *state)
{
    return (struct bytes){(const char *)state->content.bytes, HASH_BYTES};
}

static enum subtx_status unmergeable(struct subtx_error *err)
{
    return error_set(err, SUBTX_CONFLICT, "conflict", "the versions cannot be merged");
}

static enum subtx_status read_current(const struct project_oracle *project, const char *path,
                                      const struct state *current, struct buffer *content,
                                      struct subtx_error *err)
{
    const struct bytes *merged = map_get(&project->merged, content_key(current));
    if (merged) {
        buffer_append(content, merged->data, merged->size);
        return content->failed ? error_memory(err) : SUBTX_OK;
    }
    if (!path)
        return new_blobs_read(project->view->blobs, &current->content, "a file", content, err);

    struct observation seen;
    TRY(draft_view_observe(project->view, path, content, &seen, err));
    return state_same_content(&seen.version.state, current) ? SUBTX_OK : unmergeable(err);
}

static enum subtx_status merge(void *context, const char *path, const struct state *base,
                               const struct state *target, const struct state *current,
                               struct state *merged, struct subtx_error *err)
{
    struct project_oracle *project = context;
    if (base->size > JOURNAL_TEXT_LIMIT_BYTES || target->size > JOURNAL_TEXT_LIMIT_BYTES ||
        current->size > JOURNAL_TEXT_LIMIT_BYTES)
        return unmergeable(err);

    const struct new_blobs *blobs = project->view->blobs;
    AUTO(buffer_release) struct buffer base_text = {0};
    AUTO(buffer_release) struct buffer target_text = {0};
    AUTO(buffer_release) struct buffer current_text = {0};
    AUTO(buffer_release) struct buffer result = {0};
    TRY(new_blobs_read(blobs, &base->content, path ? path : "a file", &base_text, err));
    TRY(new_blobs_read(blobs, &target->content, path ? path : "a file", &target_text, err));
    TRY(read_current(project, path, current, &current_text, err));
    TRY(merge_three_way(buffer_bytes(&base_text), buffer_bytes(&current_text),
                        buffer_bytes(&target_text), &result, err));

    merged->size = result.size;
    merged->content = hash_of(buffer_bytes(&result));
    const char *copy = arena_bytes(&project->arena, buffer_bytes(&result));
    struct bytes *kept =
        copy ? map_ensure(&project->merged, &project->arena, content_key(merged), sizeof *kept)
             : NULL;
    if (!kept)
        return error_memory(err);
    *kept = (struct bytes){copy, result.size};
    return SUBTX_OK;
}

/* The step's path that went into a commit, or NULL. `found` is what the unit found there. */
static const char *committed_path(const struct commits *commits, const struct step *step,
                                  const struct state *found)
{
    /* Git has no record of these, and a new folder stays for as long as its files do. */
    if (!step->destination && step->after.state.kind == KIND_DIRECTORY)
        return NULL;
    if (commits_changed(commits, step->path, found))
        return step->path;
    return step->destination && commits_changed(commits, step->destination, NULL)
               ? step->destination
               : NULL;
}

static const char *forbid(void *context, const struct unit *unit, struct arena *arena)
{
    const struct project_oracle *project = context;
    const struct step *first = unit->steps.items[0];
    /* A commit of the file as the steps found it has none of their work. */
    const struct state *found = unit->has_moves ? NULL : &first->before.state;
    for (size_t i = 0; project->commits && i < unit->steps.count; i++) {
        const char *path = committed_path(project->commits, unit->steps.items[i], found);
        if (path)
            return arena_format(arena, "%s %s committed to git since", path,
                                commits_are_readable(project->commits) ? "was" : "may have been");
    }
    return NULL;
}

struct oracle project_oracle(struct project_oracle *project)
{
    project->no_blobs.store = &project->journal->store;
    project->plain =
        (struct draft_view){.tree = &project->journal->tree, .blobs = &project->no_blobs};
    if (!project->view)
        project->view = &project->plain;
    return (struct oracle){observe, list, merge, forbid, project};
}

enum subtx_status project_oracle_hand_over(const struct project_oracle *project,
                                           const struct plan *plan, struct new_blobs *blobs,
                                           struct subtx_error *err)
{
    for (size_t i = 0; i < plan->actions.count; i++) {
        const struct step *action = plan->actions.items[i];
        const struct hash *used[] = {&action->after.state.content, &action->manifest};
        for (size_t j = 0; j < COUNT_OF(used); j++) {
            const struct bytes *made = map_get(&project->merged, BYTES_OF_VALUE(*used[j]));
            if (made)
                TRY(new_blobs_add(blobs, *made, &(struct hash){{0}}, err));
        }
    }
    return SUBTX_OK;
}
