#include "journal/draft/draft.h"

#include "journal/base/path.h"
#include "journal/draft/read.h"
#include "journal/os/clock.h"

#include <string.h>

struct use {
    struct hash hash;
    size_t count; /* by steps */
    bool in_store;
    bool unsaved;
};

void draft_clear(struct draft *draft)
{
    draft_view_clear(&draft->view);
    arena_release(&draft->arena);
    *draft = (struct draft){draft->view, draft->kept, .revision = draft->revision};
}

static struct bytes hash_key(const struct hash *hash)
{
    return (struct bytes){(const char *)hash->bytes, HASH_BYTES};
}

bool draft_uses(const struct draft *draft, const struct hash *hash)
{
    const struct use *use = map_get(&draft->uses, hash_key(hash));
    return use && use->count > 0;
}

bool draft_is_unsaved(const struct draft *draft)
{
    return draft->unsaved.count > 0;
}

/* Counts a step's contents in or out, and has the next write see to both. */
static void account(struct draft *draft, struct step *step, int change)
{
    draft->revision++;
    if (!draft->kept)
        return;
    if (!step->unsaved)
        step->unsaved = list_add(&draft->unsaved, &draft->arena, step);
    struct step_blobs used = step_blobs(step);
    for (size_t i = 0; i < STEP_BLOBS; i++) {
        const struct hash *hash = used.hashes[i];
        struct use *use = hash_is_set(hash)
                              ? map_ensure(&draft->uses, &draft->arena, hash_key(hash), sizeof *use)
                              : NULL;
        if (!use)
            continue;
        if (!hash_is_set(&use->hash))
            list_add(&draft->all_uses, &draft->arena, use);
        use->hash = *hash;
        use->count += (size_t)change;
        if (!use->unsaved)
            use->unsaved = list_add(&draft->unsaved_uses, &draft->arena, use);
    }
}

static void drop(struct draft *draft, struct step *step)
{
    account(draft, step, -1);
    step->status = STEP_ABANDONED;
}

/* The step takes the place of its path's earlier write, unless the savepoint lies between them. */
static void fold(struct draft *draft, struct step *step)
{
    struct step *earlier = step->earlier;
    while (earlier && earlier->status != STEP_PENDING)
        earlier = earlier->earlier;
    if (step->status != STEP_PENDING || !earlier || earlier->index < draft->savepoint ||
        earlier->answers.count > 0)
        return;
    account(draft, step, -1);
    step->before = earlier->before;
    step->base_unknown |= earlier->base_unknown;
    account(draft, step, +1);
    drop(draft, earlier);
    if (step->before.state.kind == KIND_ABSENT && step->after.state.kind == KIND_ABSENT)
        drop(draft, step);
}

static bool has_copy(const struct draft *draft, const struct hash *hash)
{
    return !hash_is_set(hash) || draft_uses(draft, hash) || new_blobs_have(draft->view.blobs, hash);
}

enum subtx_status draft_observe_before(struct draft *draft, const char *path,
                                       struct observation *seen, struct subtx_error *err)
{
    struct location at;
    if (!draft->kept || draft_view_locate(&draft->view, path, &at) < 0 || at.place || !at.real)
        return draft_view_observe(&draft->view, path, NULL, seen, err);
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(draft->view.blobs);
    struct capture capture = {.content = blob_writer_sink(&writer)};
    enum subtx_status status = observe_path(draft->view.tree, at.real, &capture, seen, err);
    buffer_release(&capture.attributes);
    TRY(status);
    const struct hash *content = &seen->version.state.content;
    return has_copy(draft, content) ? SUBTX_OK : blob_writer_finish(&writer, content, err);
}

/* Keeps the version that the step starts from, which a merge will need. */
static enum subtx_status copy_before(struct draft *draft, const struct step *step,
                                     struct subtx_error *err)
{
    const struct state *before = &step->before.state;
    bool has_content = has_copy(draft, &before->content);
    if (has_content && has_copy(draft, &before->attributes))
        return SUBTX_OK;

    struct location at;
    struct observation seen = {0};
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(draft->view.blobs);
    struct capture capture = {.content =
                                  has_content ? (struct sink){0} : blob_writer_sink(&writer)};
    enum subtx_status status = draft_view_locate(&draft->view, step->path, &at) == 0 && at.real
                                   ? observe_path(draft->view.tree, at.real, &capture, &seen, err)
                                   : SUBTX_OK;
    AUTO(buffer_release) struct buffer attributes = capture.attributes;
    TRY(status);
    const struct state *now = &seen.version.state;
    if (!hash_equal(&now->attributes, &before->attributes) ||
        (!has_content && !state_same_content(now, before)))
        return error_path(
            err, SUBTX_CONFLICT, "conflict", step->path,
            "somebody else changed %s just now, so it was left alone; look at it again",
            step->path);
    struct hash hash;
    if (attributes.size > 0)
        TRY(new_blobs_add(draft->view.blobs, buffer_bytes(&attributes), &hash, err));
    return has_content ? SUBTX_OK : blob_writer_finish(&writer, &now->content, err);
}

enum subtx_status draft_add(struct draft *draft, const struct step *step, struct subtx_error *err)
{
    if (draft->kept)
        TRY(copy_before(draft, step, err));
    return draft_add_stored(draft, step, err);
}

/* Gives the draft's copy, which is not in the view yet, or NULL without memory. */
static struct step *append(struct draft *draft, const struct step *step)
{
    struct arena *arena = &draft->arena;
    struct step *copy = arena_alloc(arena, sizeof *copy);
    const char *path = arena_text(arena, step->path);
    const char *destination = step->destination ? arena_text(arena, step->destination) : NULL;
    if (!copy || arena->failed || !list_add(&draft->steps, arena, copy))
        return NULL;
    *copy = (struct step){
        .index = draft->next_index++,
        .path = path,
        .destination = destination,
        .before = step->before,
        .after.state = step->after.state,
        .manifest = step->manifest,
        .implied = step->implied,
        .answers = step->answers,
        .modified_ns = step->modified_ns ? step->modified_ns : clock_file_ns(),
        .by_command = step->by_command,
        .base_unknown = step->base_unknown,
    };
    account(draft, copy, +1);
    return copy;
}

enum subtx_status draft_add_stored(struct draft *draft, const struct step *step,
                                   struct subtx_error *err)
{
    struct step *copy = append(draft, step);
    if (!copy || !draft_view_apply(&draft->view, copy))
        return error_memory(err);
    fold(draft, copy);
    return draft->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status draft_add_aside(struct draft *draft, const struct list *steps,
                                  struct subtx_error *err)
{
    size_t conflict = draft->next_index + 1;
    for (size_t i = 0; i < steps->count; i++) {
        struct step *copy = append(draft, steps->items[i]);
        if (!copy)
            return error_memory(err);
        copy->conflict = conflict;
    }
    return draft->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* The position of the first step that is not older than the savepoint. */
static size_t position_of(const struct draft *draft, size_t savepoint)
{
    size_t position = draft->steps.count;
    while (position > 0 &&
           ((const struct step *)draft->steps.items[position - 1])->index >= savepoint)
        position--;
    return position;
}

void draft_set_savepoint(struct draft *draft, size_t savepoint)
{
    size_t first = savepoint < draft->savepoint ? position_of(draft, draft->savepoint) : SIZE_MAX;
    draft->savepoint = savepoint;
    for (size_t i = first; i < draft->steps.count; i++)
        fold(draft, draft->steps.items[i]);
}

static enum subtx_status rebuild_view(struct draft *draft, struct subtx_error *err)
{
    draft_view_clear(&draft->view);
    for (size_t i = 0; i < draft->steps.count; i++) {
        struct step *step = draft->steps.items[i];
        step->earlier = NULL;
        if (step->status == STEP_PENDING && step->conflict == 0 &&
            !draft_view_apply(&draft->view, step))
            return error_memory(err);
    }
    return draft->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status draft_retract(struct draft *draft, size_t savepoint, struct subtx_error *err)
{
    size_t first = position_of(draft, savepoint);
    draft->savepoint = savepoint;
    if (first == draft->steps.count)
        return draft->arena.failed ? error_memory(err) : SUBTX_OK;
    while (draft->steps.count > first) {
        struct step *step = draft->steps.items[--draft->steps.count];
        if (step->status == STEP_PENDING)
            drop(draft, step);
    }
    return rebuild_view(draft, err);
}

enum subtx_status draft_set_aside(struct draft *draft, const struct list *conflicts,
                                  struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct map numbers = {0}; /* by index */
    struct map above = {0};   /* the same for the folders that those steps are in */
    for (size_t i = 0; i < conflicts->count; i++) {
        const struct list *steps = conflicts->items[i];
        for (size_t j = 0; j < steps->count; j++) {
            const struct step *step = steps->items[j];
            map_put(&numbers, &arena, BYTES_OF_VALUE(step->index), steps->items[0]);
        }
    }
    for (size_t i = 0; i < draft->steps.count; i++) {
        struct step *step = draft->steps.items[i];
        const struct step *named = map_get(&numbers, BYTES_OF_VALUE(step->index));
        /* A folder cannot go while a file in it stays. */
        if (!named)
            named = map_get(&above, bytes_of(step->path));
        if (!named || step->status != STEP_PENDING)
            continue;
        step->conflict = named->index + 1;
        account(draft, step, 0);
        for (struct bytes at = bytes_of(step->path); (at = path_parent(at)).size > 0;)
            map_put(&above, &arena, at, named);
    }
    return arena.failed ? error_memory(err) : rebuild_view(draft, err);
}

/* What the steps after some step did, gathered from the newest backwards. */
struct later {
    struct arena arena;
    struct map last;  /* a path -> the newest step at it */
    struct map moves; /* a source -> the next move from there that is set aside */
};

/* Whether a step outside its conflict came to its path, or to where that conflict moved it. */
static bool is_done_again(struct later *later, const struct step *step, const char *path)
{
    for (size_t index = step->index; path;) {
        const struct step *last = map_get(&later->last, bytes_of(path));
        if (last && last->conflict != step->conflict)
            return true;
        const struct step *move = NULL;
        for (struct bytes at = bytes_of(path); !move && at.size > 0; at = path_parent(at))
            move = map_get(&later->moves, at);
        if (!move || move->index <= index)
            break;
        index = move->index;
        path = arena_format(&later->arena, "%s%s", move->destination, path + strlen(move->path));
    }
    return false;
}

static void add_later(struct later *later, const struct step *step)
{
    const char *paths[] = {step->path, step->destination};
    for (size_t i = 0; i < COUNT_OF(paths) && paths[i]; i++)
        if (!map_get(&later->last, bytes_of(paths[i])))
            map_put(&later->last, &later->arena, bytes_of(paths[i]), step);
    if (step->destination && step->conflict != 0)
        map_put(&later->moves, &later->arena, bytes_of(step->path), step);
}

/* How far the steps of one conflict have been done again. */
struct mending {
    bool begun;
    const struct step *missing; /* the oldest file or move that has not */
};

static void find_mending(const struct draft *draft, struct arena *arena, struct map *conflicts)
{
    struct later later = {0};
    size_t oldest = 0;
    while (oldest < draft->steps.count &&
           ((const struct step *)draft->steps.items[oldest])->conflict == 0)
        oldest++;
    for (size_t i = draft->steps.count; i-- > oldest;) {
        const struct step *step = draft->steps.items[i];
        if (step->status != STEP_PENDING)
            continue;
        struct bytes key = {(const char *)&step->conflict, sizeof step->conflict};
        struct mending *mending =
            step->conflict != 0 ? map_ensure(conflicts, arena, key, sizeof *mending) : NULL;
        if (mending && (is_done_again(&later, step, step->path) ||
                        is_done_again(&later, step, step->destination)))
            mending->begun = true;
        else if (mending && (step->destination || !step_is_structural(step)))
            mending->missing = step;
        add_later(&later, step);
    }
    arena->failed |= later.arena.failed;
    arena_release(&later.arena);
}

bool draft_work(const struct draft *draft, struct arena *arena, struct list *work)
{
    const struct step *unmended = NULL;
    return draft_work_to_land(draft, arena, work, &unmended);
}

bool draft_work_to_land(const struct draft *draft, struct arena *arena, struct list *work,
                        const struct step **unmended)
{
    AUTO(arena_release) struct arena scratch = {0};
    struct map conflicts = {0};
    find_mending(draft, &scratch, &conflicts);
    *unmended = NULL;
    for (size_t i = 0; i < draft->steps.count; i++) {
        const struct step *step = draft->steps.items[i];
        struct bytes key = {(const char *)&step->conflict, sizeof step->conflict};
        const struct mending *mending = map_get(&conflicts, key);
        if (step->status != STEP_PENDING || (mending && mending->begun && !mending->missing))
            continue;
        if (mending && !*unmended)
            *unmended = mending->missing ? mending->missing : step;
        if (!list_add(work, arena, step))
            return false;
    }
    return !scratch.failed;
}

/* Storing */

/* Set `published` and zero the rest. */
struct releasing {
    const struct list *published;
    struct arena arena;
    struct map needed; /* by those steps; filled at need */
    bool filled;
};

static void releasing_release(struct releasing *releasing)
{
    arena_release(&releasing->arena);
}

static enum subtx_status release(struct draft *draft, struct records *records,
                                 struct releasing *releasing, const struct hash *hash,
                                 struct subtx_error *err)
{
    for (size_t i = 0; !releasing->filled && i < releasing->published->count; i++) {
        struct step_blobs used = step_blobs(releasing->published->items[i]);
        for (size_t j = 0; j < STEP_BLOBS; j++)
            if (!map_put(&releasing->needed, &releasing->arena, hash_key(used.hashes[j]), draft))
                return error_memory(err);
    }
    releasing->filled = true;
    return map_get(&releasing->needed, hash_key(hash))
               ? SUBTX_OK
               : blob_release(records, draft->view.blobs->number, hash, &draft->arena,
                              &draft->spent_files, err);
}

enum subtx_status draft_write(struct draft *draft, struct records *records, struct header *header,
                              const struct list *published, struct subtx_error *err)
{
    if (draft->arena.failed)
        return error_memory(err);
    AUTO(releasing_release) struct releasing releasing = {.published = published};
    for (size_t i = 0; i < draft->unsaved_uses.count; i++) {
        const struct use *use = draft->unsaved_uses.items[i];
        if (use->count > 0 && !use->in_store)
            TRY(blob_use(records, draft->view.blobs, &use->hash, err));
        else if (use->count == 0 && use->in_store)
            TRY(release(draft, records, &releasing, &use->hash, err));
    }
    header->drafted_count = draft->stored_count;
    for (size_t i = 0; i < draft->unsaved.count; i++) {
        const struct step *step = draft->unsaved.items[i];
        bool stays = step->status == STEP_PENDING;
        if (stays || step->in_store)
            TRY(drafted_put(records, header->number, step, err));
        header->drafted_count += (uint64_t)(stays - step->in_store);
    }
    return SUBTX_OK;
}

static void mark_saved(struct draft *draft)
{
    for (; draft->unsaved.count > 0; draft->unsaved.count--) {
        struct step *step = draft->unsaved.items[draft->unsaved.count - 1];
        bool stays = step->status == STEP_PENDING;
        draft->stored_count += (uint64_t)(stays - step->in_store);
        step->in_store = stays;
        step->unsaved = false;
    }
    for (; draft->unsaved_uses.count > 0; draft->unsaved_uses.count--) {
        struct use *use = draft->unsaved_uses.items[draft->unsaved_uses.count - 1];
        use->in_store = use->count > 0;
        use->unsaved = false;
    }
}

void draft_written(struct draft *draft)
{
    mark_saved(draft);
    /* A file that stays behind is only waste, which pruning finds. */
    struct subtx_error ignored;
    if (blob_remove_files(draft->view.blobs->store, &draft->spent_files, &ignored) == SUBTX_OK)
        draft->spent_files.count = 0;
}

enum subtx_status draft_erase(struct draft *draft, struct records *records, struct header *header,
                              const struct list *published, struct subtx_error *err)
{
    AUTO(releasing_release) struct releasing releasing = {.published = published};
    for (size_t i = 0; i < draft->all_uses.count; i++) {
        const struct use *use = draft->all_uses.items[i];
        if (use->in_store)
            TRY(release(draft, records, &releasing, &use->hash, err));
    }
    struct key steps = key_numbered(TABLE_DRAFTED, header->number);
    header->drafted_count = 0;
    return records_delete_all(records, &steps, err);
}

enum subtx_status draft_read(struct draft *draft, struct records *records,
                             const struct header *header, struct subtx_error *err)
{
    TRY(drafted_get(records, header, &draft->arena, &draft->steps, err));
    draft->kept = header->mode == SUBTX_MODE_DRAFT || draft->steps.count > 0;
    for (size_t i = 0; i < draft->steps.count; i++) {
        struct step *step = draft->steps.items[i];
        account(draft, step, +1);
        draft->next_index = draft->savepoint = step->index + 1;
    }
    mark_saved(draft);
    return rebuild_view(draft, err);
}
