#include "journal/plan/reversal.h"

#include "journal/base/path.h"
#include "journal/os/os.h"

static const struct verdict done = {0};

static struct verdict hold(struct reverser *reverser, const char *path, const char *why)
{
    const char *reason = arena_format(reverser->view.arena, "%s %s", path, why);
    return (struct verdict){.hold = reason ? reason : why};
}

static struct verdict hold_changed(struct reverser *reverser, const char *path,
                                   const struct version *expected)
{
    const struct state *now = &view_at(&reverser->view, bytes_of(path))->state;
    if (now->kind == KIND_ABSENT)
        return hold(reverser, path, "was deleted or moved by somebody else");
    if (expected->state.kind == KIND_ABSENT)
        return hold(reverser, path, "was created anew by somebody else");
    if (state_equal(now, &expected->state))
        return hold(reverser, path, "was replaced by somebody else");
    return hold(reverser, path, "was changed by somebody else");
}

static const struct identity *original_of(const struct reverser *reverser,
                                          const struct identity *identity)
{
    /* Each link leads to an older step, so the chain ends even where inodes were reused. */
    for (size_t newer = SIZE_MAX;;) {
        struct bytes inode = {(const char *)&identity->inode, sizeof identity->inode};
        const struct list *undos = map_get(&reverser->stand_ins, inode);
        const struct step *found = NULL;
        for (size_t i = 0; undos && i < undos->count; i++) {
            const struct step *undo = undos->items[i];
            if (undo->index < newer && identity_equal(&undo->after.identity, identity))
                found = undo;
        }
        if (!found)
            return identity;
        identity = &found->stands_for;
        newer = found->index;
    }
}

bool reverser_same_file(const struct reverser *reverser, const struct identity *a,
                        const struct identity *b)
{
    return identity_equal(a, b) ||
           identity_equal(original_of(reverser, a), original_of(reverser, b));
}

/* A folder's own metadata is not ours to judge: taking a step back never overwrites it. */
bool reverser_is_ours(const struct reverser *reverser, const struct version *now,
                      const struct version *published)
{
    enum kind kind = published->state.kind;
    if (kind == KIND_DIRECTORY ? now->state.kind != kind
                               : !state_equal(&now->state, &published->state))
        return false;
    return kind == KIND_ABSENT || reverser->policy != POLICY_OURS ||
           reverser_same_file(reverser, &now->identity, &published->identity);
}

/* Whether the folders above `path` exist. Outside a rollback, missing ones are made. */
static bool has_parent(struct reverser *reverser, struct bytes path)
{
    struct view *view = &reverser->view;
    struct bytes parent = path_parent(path);
    enum kind kind = parent.size > 0 ? view_at(view, parent)->state.kind : KIND_DIRECTORY;
    if (kind != KIND_ABSENT || reverser->policy == POLICY_OURS || !has_parent(reverser, parent))
        return kind == KIND_DIRECTORY;

    const char *text = arena_bytes(view->arena, parent);
    struct step *action = text ? view_replace(view, text, &version_new_folder) : NULL;
    if (action)
        action->implied = true;
    return action != NULL;
}

static struct verdict hold_orphaned(struct reverser *reverser, const char *path)
{
    return hold(reverser, path, "is in a folder that was moved, deleted or replaced");
}

static struct verdict put(struct reverser *reverser, const char *path,
                          const struct version *version)
{
    if (view_is_busy(&reverser->view, path))
        return hold(reverser, path, "is open for writing in another program");
    if (!has_parent(reverser, bytes_of(path)))
        return hold_orphaned(reverser, path);
    view_replace(&reverser->view, path, version);
    return done;
}

/* Removes whatever is at `path`, with all that is in it. */
static struct verdict clear(struct reverser *reverser, const char *path)
{
    struct view *view = &reverser->view;
    enum kind kind = view_at(view, bytes_of(path))->state.kind;
    if (kind == KIND_ABSENT)
        return done;
    if (kind == KIND_OPAQUE || path_in_git(path))
        return hold(reverser, path, "is in the way, and could not be put back if it were removed");

    struct list entries = kind == KIND_DIRECTORY ? view_real_entries(view, path) : (struct list){0};
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *inside = path_join(view->arena, path, entry->name);
        struct verdict verdict = inside ? clear(reverser, inside) : done;
        if (verdict.hold)
            return verdict;
    }
    if (kind == KIND_DIRECTORY && !view_is_empty(view, path))
        return hold(reverser, path, "is in the way, and is not empty");
    return put(reverser, path, &version_absent);
}

static struct verdict force(struct reverser *reverser, const char *path,
                            const struct version *version)
{
    const struct state *now = &view_at(&reverser->view, bytes_of(path))->state;
    if (state_equal(now, &version->state))
        return done;
    if (state_has_content(now) && state_has_content(&version->state))
        return put(reverser, path, version);
    struct verdict verdict = clear(reverser, path);
    return verdict.hold || version->state.kind == KIND_ABSENT ? verdict
                                                              : put(reverser, path, version);
}

/* What the steps changed goes back, and what somebody else changed since stays. */
static void merge_metadata(const struct state *base, const struct state *target,
                           struct state *merged)
{
    struct state untouched = *merged;
    untouched.size = base->size;
    untouched.content = base->content;
    if (state_equal(&untouched, base)) {
        merged->metadata = target->metadata;
    } else if (target->metadata != METADATA_EXACT) {
        /* A file that is made anew, as after `rm a; echo >a`, has no owner yet, and no umask. */
        if (merged->mode == base->mode)
            merged->mode =
                target->mode & ~(target->metadata == METADATA_INHERITED ? os_umask() : 0);
        return;
    }
    if (merged->mode == base->mode)
        merged->mode = target->mode;
    if (merged->owner == base->owner && merged->group == base->group) {
        merged->owner = target->owner;
        merged->group = target->group;
    }
    if (hash_equal(&merged->attributes, &base->attributes))
        merged->attributes = target->attributes;
}

static struct verdict merge_write(struct reverser *reverser, const char *path,
                                  const struct version *before, const struct version *after)
{
    struct view *view = &reverser->view;
    const struct state *now = &view_at(view, bytes_of(path))->state;
    bool untouched = state_same_content(now, &after->state);
    if (now->kind != KIND_FILE || before->state.kind != KIND_FILE ||
        after->state.kind != KIND_FILE) {
        if (untouched)
            return put(reverser, path, before);
        return state_same_content(now, &before->state) ? done : hold_changed(reverser, path, after);
    }

    struct version *merged = arena_alloc(view->arena, sizeof *merged);
    if (!merged)
        return done;
    merged->state = *now;
    merge_metadata(&after->state, &before->state, &merged->state);
    if (untouched) {
        merged->state.size = before->state.size;
        merged->state.content = before->state.content;
    } else if (!state_same_content(now, &before->state) &&
               !state_same_content(&after->state, &before->state)) {
        enum subtx_status status =
            view->oracle->merge(view->oracle->context, view_real_path(view, path), &after->state,
                                &before->state, now, &merged->state, view->err);
        if (status == SUBTX_CONFLICT)
            return hold(reverser, path, "was edited since in a way that cannot be merged");
        view_check(view, status);
    }
    return state_equal(now, &merged->state) ? done : put(reverser, path, merged);
}

static struct verdict reverse_write(struct reverser *reverser, const char *path,
                                    const struct version *before, const struct version *after)
{
    const struct version *now = view_at(&reverser->view, bytes_of(path));
    if (before->state.kind == KIND_ABSENT && after->state.kind == KIND_ABSENT)
        return done;
    /* Even by an equal file, which earlier steps can then know as theirs. */
    if (reverser->policy == POLICY_OURS && reverser_is_ours(reverser, now, after))
        return put(reverser, path, before);
    if (state_equal(&now->state, &before->state))
        return done;
    if (reverser->policy == POLICY_FORCE)
        return force(reverser, path, before);
    if (reverser->policy != POLICY_MERGE)
        return hold_changed(reverser, path, after);
    bool edited = !state_equal(&now->state, &after->state);
    struct verdict verdict = merge_write(reverser, path, before, after);
    verdict.merged = edited;
    return verdict;
}

static struct verdict reverse_folder(struct reverser *reverser, const struct step *step)
{
    struct view *view = &reverser->view;
    const struct version *now = view_at(view, bytes_of(step->path));
    enum step_action action = step_action(step);
    if (now->state.kind != KIND_DIRECTORY) {
        bool absent = now->state.kind == KIND_ABSENT;
        if (reverser->policy == POLICY_FORCE || (absent && action != STEP_CHANGE_MODE))
            return force(reverser, step->path, &step->before);
        return hold_changed(reverser, step->path, &step->after);
    }

    if (action == STEP_CREATE) {
        bool ours = reverser_is_ours(reverser, now, &step->after);
        if (!ours || !view_is_empty(view, step->path))
            return (struct verdict){.stays = true};
        return put(reverser, step->path, &version_absent);
    }
    /* One that is yet to be made may have that mode only before the umask. */
    bool inherits = now->state.metadata == METADATA_INHERITED;
    if (action == STEP_REMOVE_FOLDER || (!inherits && now->state.mode == step->before.state.mode))
        return done;
    if (reverser->policy != POLICY_FORCE && now->state.mode != step->after.state.mode)
        return hold_changed(reverser, step->path, &step->after);
    struct version *restored = arena_alloc(view->arena, sizeof *restored);
    if (!restored)
        return done;
    *restored = *now;
    restored->state.mode = step->before.state.mode;
    if (inherits)
        restored->state.metadata = METADATA_MODE_ONLY;
    return put(reverser, step->path, restored);
}

/* The moved thing is not at the destination any more. */
static struct verdict reverse_lost_move(struct reverser *reverser, const struct step *step)
{
    const struct version *source = view_at(&reverser->view, bytes_of(step->path));
    bool folder = step->before.state.kind == KIND_DIRECTORY;
    bool gone = view_at(&reverser->view, bytes_of(step->destination))->state.kind == KIND_ABSENT;

    /* Somebody put it back by hand. */
    if (reverser->policy == POLICY_OURS
            ? reverser_same_file(reverser, &source->identity, &step->before.identity) ||
                  (gone && !folder && state_equal(&source->state, &step->before.state))
            : source->state.kind == step->before.state.kind &&
                  (folder || reverser->policy == POLICY_MERGE))
        return done;
    if (reverser->policy == POLICY_FORCE && !folder)
        return force(reverser, step->path, &step->before);
    return hold_changed(reverser, step->destination, &step->after);
}

static struct verdict reverse_move(struct reverser *reverser, const struct step *step)
{
    struct view *view = &reverser->view;
    const struct version *now = view_at(view, bytes_of(step->destination));
    if (reverser->policy == POLICY_OURS ? !reverser_is_ours(reverser, now, &step->after)
                                        : now->state.kind != step->after.state.kind)
        return reverse_lost_move(reverser, step);

    struct verdict verdict = reverser->policy == POLICY_FORCE ? clear(reverser, step->path) : done;
    if (verdict.hold)
        return verdict;
    if (view_at(view, bytes_of(step->path))->state.kind != KIND_ABSENT)
        return hold_changed(reverser, step->path, &version_absent);
    if (!has_parent(reverser, bytes_of(step->path)))
        return hold_orphaned(reverser, step->path);

    struct step *action = view_move(view, step->destination, step->path);
    if (action)
        action->manifest = step->manifest;
    if (reverser->policy == POLICY_FORCE && state_has_content(&now->state))
        return force(reverser, step->path, &step->before);
    return (struct verdict){.merged = state_has_content(&now->state) &&
                                      !state_equal(&now->state, &step->after.state)};
}

static bool has_unknown_base(struct reverser *reverser, const struct run *run)
{
    for (size_t i = 0; i < run->steps.count; i++)
        if (((const struct step *)run->steps.items[i])->base_unknown)
            return !state_same_content(&view_at(&reverser->view, bytes_of(run->last->path))->state,
                                       &run->before->state);
    return false;
}

struct verdict reverse_run(struct reverser *reverser, const struct run *run)
{
    const struct step *step = run->last;
    if (step->destination)
        return reverse_move(reverser, step);
    if (step_is_structural(step))
        return reverse_folder(reverser, step);
    if (has_unknown_base(reverser, run))
        return hold(reverser, step->path, "was changed by somebody else while a command ran");
    return reverse_write(reverser, step->path, run->before, &step->after);
}
