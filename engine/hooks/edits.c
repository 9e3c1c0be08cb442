#include "engine/hooks/edits.h"

#include "journal/base/path.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    READ_MAX_BYTES = 64 << 20,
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
        /* A patch may name a file twice, as when it deletes one and adds it anew. */
        bool is_repeated = file->path != NULL;
        if (!is_repeated) {
            list_add(&call->files, &watch->arena, file);
            TRY(recording_keep(watch->recording, path, &call->kept, err));
        }
        AUTO(arena_release) struct arena scratch = {0};
        *file = (struct pending_file){path, intent_of(target, read_file(&scratch, target->source)),
                                      .is_outdated = is_repeated};
    }
    return watch->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* The same tool may have run for another call of that work, whose end is yet to be told. */
static bool is_shared(const struct watch *watch, const struct pending *call, const char *path,
                      struct bytes content)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        const struct pending *other = watch->calls.items[i];
        if (other == call || other->state != CALL_OPEN ||
            strcmp(other->work.key, call->work.key) != 0)
            continue;
        for (size_t j = 0; j < other->files.count; j++) {
            const struct pending_file *file = other->files.items[j];
            if (strcmp(file->path, path) == 0 && !file->is_taken &&
                intent_compare(&file->intent, content) != LIKENESS_NONE)
                return true;
        }
    }
    return false;
}

/* False if the change is not to be adopted, or not yet. */
static bool judge(const struct watch *watch, const struct pending *call,
                  const struct pending_file *file, const struct state *now, enum haste haste,
                  enum evidence *evidence)
{
    AUTO(arena_release) struct arena arena = {0};
    struct bytes content = {0};
    if (now->kind == KIND_FILE)
        content = read_file(&arena, arena_format(&arena, "%s/%s", watch->root, file->path));
    struct hash hash = hash_of(content);
    bool is_read = now->kind == KIND_ABSENT || (content.data && hash_equal(&hash, &now->content));
    enum likeness likeness = is_read ? intent_compare(&file->intent, content) : LIKENESS_SOME;
    *evidence = likeness == LIKENESS_SAME ? EVIDENCE_EXACT : EVIDENCE_INFERRED;
    if (call->end != END_DONE)
        return likeness == LIKENESS_SAME ||
               (likeness == LIKENESS_SOME && (call->end != END_NONE || haste == HASTE_NOW));

    bool is_foreseen = !file->is_outdated && (file->intent.removes || file->intent.result);
    if (!file->is_taken && likeness == LIKENESS_SOME &&
        (!is_foreseen || is_shared(watch, call, file->path, content)))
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
    const struct recorded_change *change = changes.count > 0 ? changes.items[0] : NULL;
    if (!change || !judge(watch, call, file, &change->after.state, haste, &evidence))
        return SUBTX_OK;
    /* Files of one patch that lack the same folder have each kept it. */
    struct list seen = {0};
    list_add(&seen, &watch->arena, file->path);
    for (size_t i = 0; i < folders.count; i++) {
        const struct kept_version *folder = folders.items[i];
        if (!list_has(&seen, folder->path) && list_add(&seen, &watch->arena, folder->path))
            TRY(watch_compare(watch, folder, &changes, err));
    }
    file->is_taken = true;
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
