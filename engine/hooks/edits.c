#include "engine/hooks/edits.h"

#include "journal/base/path.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    READ_MAX_BYTES = 64 << 20,
    SHARERS_MAX = 10, /* other edits of one file, of which each choice is tried */
};

static struct bytes read_file(struct arena *arena, const char *path)
{
    struct os_info info;
    if (!path || os_stat(AT_FDCWD, path, &info) < 0 || info.size > READ_MAX_BYTES)
        return (struct bytes){0};
    return file_read(arena, path, 0);
}

static bool is_folder(const char *path)
{
    struct os_info info;
    return os_stat(AT_FDCWD, path, &info) == 0 && S_ISDIR(info.mode);
}

static bool was_kept(const struct pending *call, size_t position, struct bytes content)
{
    const struct kept_version *kept = call->kept.items[position];
    struct hash hash = hash_of(content);
    return content.data ? hash_equal(&hash, &kept->version.state.content)
                        : kept->version.state.kind == KIND_ABSENT;
}

enum subtx_status edits_start(struct watch *watch, struct pending *call, const struct list *targets,
                              struct subtx_error *err)
{
    struct map files = {0};
    for (size_t i = 0; i < targets->count; i++) {
        const struct hook_target *target = targets->items[i];
        if (is_folder(target->path))
            continue; /* the tool will fail */
        const char *path = target->path + strlen(watch->root) + 1;
        struct pending_file *file = map_ensure(&files, &watch->arena, bytes_of(path), sizeof *file);
        if (!file)
            return error_memory(err);
        /* Before it is kept, so that a save in between does not pass for the tool's work. */
        AUTO(arena_release) struct arena scratch = {0};
        struct bytes source = read_file(&scratch, target->source);
        struct tool_intent intent = intent_of(target, source);
        bool is_doubtful = false;
        /* A patch may name a file twice, as when it deletes one and adds it anew. */
        if (!file->path) {
            list_add(&call->files, &watch->arena, file);
            size_t position = call->kept.count;
            TRY(recording_keep(watch->recording, path, &call->kept, err));
            is_doubtful = intent.edits && target->source &&
                          strcmp(target->source, target->path) == 0 &&
                          !was_kept(call, position, source);
        }
        *file = (struct pending_file){path, .intent = intent, .is_doubtful = is_doubtful};
    }
    return watch->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* Whether the lines are all accounted for by this edit, and by others of its work that are open. */
static bool adds_up(const struct watch *watch, const struct pending *call,
                    const struct pending_file *file, int64_t sum)
{
    int64_t amounts[SHARERS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < watch->calls.count && count < SHARERS_MAX; i++) {
        const struct pending *other = watch->calls.items[i];
        const struct pending_file *same = other == call ? NULL : pending_file_of(other, file->path);
        if (same && !same->is_taken && other->state == CALL_OPEN &&
            strcmp(other->work.key, call->work.key) == 0)
            amounts[count++] = same->intent.sum_added;
    }
    /* Alone on the file that it was meant for, it must give its very result. */
    for (size_t choice = file->is_outdated ? 0 : 1; choice < (size_t)1 << count; choice++) {
        int64_t total = file->intent.sum_before + file->intent.sum_added;
        for (size_t i = 0; i < count; i++)
            total += choice >> i & 1 ? amounts[i] : 0;
        if (total % INTENT_SUMS == sum)
            return true;
    }
    return false;
}

/* The other calls' edits of that file now start from what has been adopted. */
static void move_sums_on(struct watch *watch, const char *path, int64_t sum)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        struct pending_file *file = pending_file_of(call, path);
        if (file) {
            file->intent.sum_before = sum;
            file->is_outdated = true;
            call->is_changed = true;
        }
    }
}

/* False if the change is not to be adopted, or not yet. */
static bool judge(const struct watch *watch, const struct pending *call,
                  const struct pending_file *file, const struct state *now, enum haste haste,
                  enum evidence *evidence, int64_t *sum)
{
    AUTO(arena_release) struct arena arena = {0};
    struct bytes content = {0};
    if (now->kind == KIND_FILE)
        content = read_file(&arena, arena_format(&arena, "%s/%s", watch->root, file->path));
    struct hash hash = hash_of(content);
    bool is_read = now->kind == KIND_ABSENT || (content.data && hash_equal(&hash, &now->content));
    enum likeness likeness = is_read ? intent_compare(&file->intent, content) : LIKENESS_SOME;
    /* After another tool's edit, going to that result would take the other's work out too. */
    bool is_stale = file->intent.edits && file->is_outdated;
    *evidence = likeness == LIKENESS_SAME && !is_stale ? EVIDENCE_EXACT : EVIDENCE_INFERRED;
    *sum = intent_sum(content);
    if (call->end != END_DONE)
        return likeness == LIKENESS_SAME ||
               (likeness == LIKENESS_SOME && (call->end != END_NONE || haste == HASTE_NOW));

    /* An edit that adds nothing only moves lines, of which the sum says nothing. */
    if (!file->is_taken && is_read && file->intent.sum_added && adds_up(watch, call, file, *sum))
        *evidence = EVIDENCE_EXACT;
    return true;
}

static enum subtx_status compare_file(struct watch *watch, struct pending *call,
                                      struct pending_file *file, enum haste haste,
                                      struct subtx_error *err)
{
    struct list changes = {0};
    struct list folders = {0};
    for (size_t i = 0; i < call->kept.count; i++) {
        const struct kept_version *kept = call->kept.items[i];
        if (strcmp(kept->path, file->path) == 0 && changes.count == 0)
            TRY(watch_compare(watch, kept, &changes, err));
        else if (kept->version.state.kind == KIND_ABSENT && path_within(file->path, kept->path))
            list_add(&folders, &watch->arena, kept);
    }
    enum evidence evidence = EVIDENCE_INFERRED;
    int64_t sum = 0;
    const struct recorded_change *change = changes.count > 0 ? changes.items[0] : NULL;
    if (!change || !judge(watch, call, file, &change->after.state, haste, &evidence, &sum))
        return SUBTX_OK;
    evidence = file->is_doubtful ? EVIDENCE_INFERRED : evidence;
    /* Files of one patch that lack the same folder have each kept it. */
    struct list seen = {0};
    list_add(&seen, &watch->arena, file->path);
    for (size_t i = 0; i < folders.count; i++) {
        const struct kept_version *folder = folders.items[i];
        if (!list_has(&seen, folder->path) && list_add(&seen, &watch->arena, folder->path))
            TRY(watch_compare(watch, folder, &changes, err));
    }
    file->is_taken = true;
    move_sums_on(watch, file->path, sum);
    return watch_adopt(watch, call, &changes, evidence, err);
}

enum subtx_status edits_compare(struct watch *watch, struct pending *call, enum haste haste,
                                struct subtx_error *err)
{
    for (size_t i = 0; i < call->files.count; i++) {
        struct pending_file *file = call->files.items[i];
        if (!file->is_taken || call->end == END_DONE)
            TRY(compare_file(watch, call, file, haste, err));
    }
    return SUBTX_OK;
}
