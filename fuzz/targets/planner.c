/*
 * The planner, on a tree in memory. The input is a policy, the point at which the undoing is
 * interrupted, and then operations: first those that build the tree, then a transaction's and
 * another writer's, mixed.
 *
 * Every action must fit the tree that it meets, and every step must be accounted for. Without the
 * other writer the first tree comes back; with one, a rollback destroys none of their files.
 */
#include "fuzz/support/fuzz.h"

#include "journal/base/path.h"
#include "journal/os/os.h"
#include "journal/plan/planner.h"

enum {
    OPERATIONS_MAX = 40,
};

struct file {
    const char *path;
    struct version version;
    bool foreign;
};

struct world {
    struct arena arena;
    struct list files; /* struct file; absent ones stay listed */
    struct list steps;
    uint64_t inodes;
};

static void *make(struct world *world, struct list *list, size_t size)
{
    void *item = arena_alloc(&world->arena, size);
    assert_true(list_add(list, &world->arena, item));
    return item;
}

static struct file *file_at(struct world *world, struct bytes path)
{
    for (size_t i = 0; i < world->files.count; i++) {
        struct file *file = world->files.items[i];
        if (bytes_equal(bytes_of(file->path), path))
            return file;
    }
    struct file *file = make(world, &world->files, sizeof *file);
    file->path = arena_bytes(&world->arena, path);
    return file;
}

static bool has_parent(struct world *world, const char *path)
{
    struct bytes parent = path_parent(bytes_of(path));
    return parent.size == 0 || file_at(world, parent)->version.state.kind == KIND_DIRECTORY;
}

static enum subtx_status observe(void *world, const char *path, struct observation *observation,
                                 struct subtx_error *err)
{
    (void)err;
    *observation = (struct observation){
        .version = file_at(world, bytes_of(path))->version, .names = 1, .replaceable = true};
    return SUBTX_OK;
}

static enum subtx_status list(void *context, const char *path, struct arena *arena,
                              struct list *entries, struct subtx_error *err)
{
    (void)err;
    const struct world *world = context;
    for (size_t i = 0; i < world->files.count; i++) {
        const struct file *file = world->files.items[i];
        enum kind kind = file->version.state.kind;
        if (kind == KIND_ABSENT || !bytes_equal(path_parent(bytes_of(file->path)), bytes_of(path)))
            continue;
        struct os_entry *entry = arena_alloc(arena, sizeof *entry + 2);
        assert_true(list_add(entries, arena, entry));
        entry->type = kind == KIND_DIRECTORY ? S_IFDIR : kind == KIND_LINK ? S_IFLNK : S_IFREG;
        entry->name[0] = path_name(file->path)[0];
    }
    return SUBTX_OK;
}

static enum subtx_status merge(void *context, const char *path, const struct state *base,
                               const struct state *target, const struct state *current,
                               struct state *merged, struct subtx_error *err)
{
    (void)context;
    (void)path;
    if (current->content.bytes[0] % 2)
        return error_set(err, SUBTX_CONFLICT, "conflict", "the versions cannot be merged");
    merged->content.bytes[0] =
        base->content.bytes[0] ^ target->content.bytes[0] ^ current->content.bytes[0];
    return SUBTX_OK;
}

/* As the system calls would judge it. */
static bool is_possible(struct world *world, const struct step *step)
{
    const struct state *now = &file_at(world, bytes_of(step->path))->version.state;
    enum kind after = step->after.state.kind;
    if (!state_equal(now, &step->before.state) || !has_parent(world, step->path))
        return false;
    if (step->destination)
        return now->kind != KIND_ABSENT && has_parent(world, step->destination) &&
               !path_within(step->destination, step->path) &&
               file_at(world, bytes_of(step->destination))->version.state.kind == KIND_ABSENT;
    if (now->kind == KIND_ABSENT)
        return after != KIND_ABSENT;
    if (after != KIND_ABSENT)
        return (now->kind == KIND_DIRECTORY) == (after == KIND_DIRECTORY);
    struct list entries = {0};
    return list(world, step->path, &world->arena, &entries, NULL) == SUBTX_OK && entries.count == 0;
}

static void perform(struct world *world, struct step *step)
{
    struct file *file = file_at(world, bytes_of(step->path));
    step->before = file->version;
    if (!step->destination) {
        step->after.identity = (struct identity){0};
        if (step_action(step) == STEP_CHANGE_MODE)
            step->after.identity = file->version.identity;
        else if (step->after.state.kind != KIND_ABSENT)
            step->after.identity = (struct identity){.inode = ++world->inodes, .handle = 1};
        *file = (struct file){file->path, step->after, false};
        return;
    }
    step->after = step->before;
    for (size_t i = 0, count = world->files.count; i < count; i++) {
        struct file *from = world->files.items[i];
        if (from->version.state.kind == KIND_ABSENT || !path_within(from->path, step->path))
            continue;
        const char *path =
            arena_format(&world->arena, "%s%s", step->destination, from->path + strlen(step->path));
        *file_at(world, bytes_of(path)) = (struct file){path, from->version, from->foreign};
        *from = (struct file){.path = from->path};
    }
}

static void record(struct world *world, const struct step *step)
{
    struct step *copy = make(world, &world->steps, sizeof *copy);
    *copy = *step;
    copy->index = world->steps.count - 1;
    copy->status = STEP_RESOLVED;
}

static struct step read_operation(struct bytes *input)
{
    static const char *const paths[] = {"a", "b", "c", "a/a", "a/b", "b/a", "c/a", "a/a/a"};
    static const enum kind kinds[] = {KIND_FILE, KIND_DIRECTORY, KIND_ABSENT, KIND_LINK};
    size_t choice = input_below(input, 256);
    size_t detail = input_below(input, 256);
    struct step step = {.path = paths[choice % COUNT_OF(paths)]};
    struct state *after = &step.after.state;
    if (choice & 0x20) {
        step.destination = paths[detail % COUNT_OF(paths)];
        return step;
    }
    after->kind = kinds[choice / COUNT_OF(paths) % COUNT_OF(kinds)];
    if (after->kind != KIND_ABSENT)
        after->mode = detail & 4 ? 0700 : 0755;
    if (state_has_content(after))
        after->content.bytes[0] = (unsigned char)(1 + detail % 4);
    return step;
}

/* Performs the next operation, if it can be. */
static bool operate(struct world *world, struct bytes *input, struct step *step)
{
    *step = read_operation(input);
    step->before = file_at(world, bytes_of(step->path))->version;
    if (!is_possible(world, step))
        return false;
    perform(world, step);
    return true;
}

static void count_steps(const struct list *steps, unsigned *mentions)
{
    for (size_t i = 0; i < steps->count; i++)
        mentions[((const struct step *)steps->items[i])->index]++;
}

static void check_accounted_for(struct world *world, const struct plan *plan)
{
    unsigned *mentions = arena_alloc(&world->arena, (world->steps.count + 1) * sizeof *mentions);
    assert_non_null(mentions);
    for (size_t i = 0; i < plan->actions.count; i++)
        count_steps(&((const struct step *)plan->actions.items[i])->undoes, mentions);
    for (size_t i = 0; i < plan->held.count; i++)
        count_steps(&((const struct unit *)plan->held.items[i])->steps, mentions);
    count_steps(&plan->needless, mentions);
    count_steps(&plan->staying, mentions);
    for (size_t i = 0; i < world->steps.count; i++)
        assert_int_equal(mentions[i], step_is_in_force(world->steps.items[i]));
}

static void mark_undone(const struct list *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        ((struct step *)steps->items[i])->status = STEP_UNDONE;
}

/* Plans, and takes at most `limit` of the actions. Returns how many units were held. */
static size_t undo(struct world *world, enum policy policy, size_t limit)
{
    struct subtx_error err;
    struct oracle oracle = {observe, list, merge, NULL, world};
    struct plan plan;
    assert_ok(plan_undo(&world->steps, policy, &oracle, &world->arena, &plan, &err));
    check_accounted_for(world, &plan);
    mark_undone(&plan.needless);
    for (size_t i = 0; i < plan.actions.count && i < limit; i++) {
        struct step *action = plan.actions.items[i];
        assert_true(is_possible(world, action));
        if (policy == POLICY_OURS && !action->destination)
            assert_false(file_at(world, bytes_of(action->path))->foreign);
        action->undo = true;
        perform(world, action);
        record(world, action);
        mark_undone(&action->undoes);
    }
    return plan.held.count;
}

static void describe(struct world *world, struct buffer *text)
{
    struct list lines = {0};
    for (size_t i = 0; i < world->files.count; i++) {
        const struct file *file = world->files.items[i];
        const struct state *state = &file->version.state;
        if (state->kind != KIND_ABSENT)
            list_add(&lines, &world->arena,
                     arena_format(&world->arena, "%s %d %o %d; ", file->path, state->kind,
                                  state->mode, state->content.bytes[0]));
    }
    list_sort_unique(&lines);
    for (size_t i = 0; i < lines.count; i++)
        buffer_append_text(text, lines.items[i]);
}

void fuzz_one(struct bytes input)
{
    struct world world = {0};
    enum policy policy = (enum policy)input_below(&input, POLICY_FORCE + 1);
    size_t interrupted_at = input_below(&input, 16);
    struct step step;
    for (size_t left = input_below(&input, 12); left > 0; left--)
        operate(&world, &input, &step);
    AUTO(buffer_release) struct buffer first = {0};
    describe(&world, &first);

    bool disturbed = false;
    for (size_t i = 0; i < OPERATIONS_MAX && input.size > 0; i++) {
        bool foreign = (unsigned char)input.data[0] >= 0xc0;
        if (!operate(&world, &input, &step))
            continue;
        struct file *file = file_at(&world, bytes_of(step.path));
        file->foreign = foreign && state_has_content(&file->version.state);
        disturbed |= foreign;
        if (!foreign)
            record(&world, &step);
    }

    /* Only a rollback is resumed; the other policies serve transactions of their own. */
    size_t held = policy == POLICY_OURS ? undo(&world, policy, interrupted_at) : 0;
    held += undo(&world, policy, SIZE_MAX);
    AUTO(buffer_release) struct buffer last = {0};
    describe(&world, &last);
    if (!disturbed) {
        assert_int_equal(held, 0);
        assert_string_equal(buffer_text(&last), buffer_text(&first));
    }
    arena_release(&world.arena);
}
