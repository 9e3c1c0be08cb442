/* An open recording: what it has copied, and what it will save. */
#include "journal/history/recording.h"
#include "journal/history/adopt.h"
#include "journal/os/clock.h"
#include "journal/store/memo.h"
#include "journal/store/retention.h"
#include "journal/store/schema.h"

#include <string.h>

enum {
    MEMORY_BYTES = 32 << 20, /* of copies; more than that is parked in the store */
};

/* Starts the names of the memos that hold parked copies, until the next save. */
#define PARKED_PREFIX "\1"

struct recording {
    struct subtx_journal *journal;
    struct lock lock;
    struct arena arena;
    struct new_blobs blobs;
    struct list copied; /* struct kept_version, without paths: what `blobs` has */
    struct list adoptions;
    struct list memos; /* those without text are to be dropped */
};

static bool is_past(void *deadline_ms)
{
    return clock_monotonic_ms() >= *(const int64_t *)deadline_ms;
}

enum subtx_status recording_open(struct subtx_journal *journal, uint64_t wait_ms,
                                 struct recording **recording, struct subtx_error *err)
{
    AUTO(recording_close_pointer) struct recording *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    const struct store *store = &journal->store;
    made->journal = journal;
    made->blobs = (struct new_blobs){.store = store, .number = WORK_OF_RECORDING};
    int64_t deadline_ms =
        clock_monotonic_ms() + (int64_t)(wait_ms < LOCK_RUNNING_MS ? wait_ms : LOCK_RUNNING_MS);
    struct waiter waiter = {.cancelled = is_past, .context = &deadline_ms};
    enum subtx_status status =
        lock_take(&made->lock, store->fd, store->path, LOCK_RECORDING, &waiter, err);
    if (status == SUBTX_CANCELLED)
        status = err->status = SUBTX_TIMEOUT;
    TRY(status);
    store_remove_work(store, WORK_OF_RECORDING);
    /* A mere read could miss the last commit of a recording that was killed. */
    TRY(database_write(store->database, NULL, NULL, err));
    *recording = take_pointer(&made);
    return SUBTX_OK;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    new_blobs_clear(&recording->blobs);
    if (recording->lock.held)
        store_remove_work(&recording->journal->store, WORK_OF_RECORDING);
    lock_release(&recording->lock);
    arena_release(&recording->arena);
    free(recording);
}

struct arena *recording_arena(struct recording *recording)
{
    return &recording->arena;
}

struct subtx_journal *recording_journal(const struct recording *recording)
{
    return recording->journal;
}

static enum subtx_status check_memory(const struct recording *recording, struct subtx_error *err)
{
    return recording->arena.failed ? error_memory(err) : SUBTX_OK;
}

/* Copies */

static enum subtx_status write_parked(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct recording *recording = context;
    char name[24] = PARKED_PREFIX;
    random_hex(name + 1, sizeof name - 1);
    void *memo = &(struct memo){name, "", recording->copied, clock_wall_ms()};
    return memos_write(records, &recording->blobs, &(struct list){&memo, 1, 1}, &recording->arena,
                       &(struct list){0}, err);
}

static enum subtx_status count_copy(struct recording *recording, const struct state *state,
                                    struct subtx_error *err)
{
    struct kept_version *copy = arena_alloc(&recording->arena, sizeof *copy);
    if (!list_add(&recording->copied, &recording->arena, copy))
        return error_memory(err);
    *copy = (struct kept_version){"", {.state = *state}};
    if (recording->blobs.bytes_in_memory < MEMORY_BYTES)
        return SUBTX_OK;
    TRY(database_write(recording->journal->store.database, write_parked, recording, err));
    new_blobs_clear(&recording->blobs);
    recording->copied.count = 0;
    return SUBTX_OK;
}

enum subtx_status recording_observe(struct recording *recording, const char *path,
                                    struct version *version, struct subtx_error *err)
{
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(&recording->blobs);
    struct capture capture = {.content = blob_writer_sink(&writer)};
    struct observation seen;
    enum subtx_status status = observe_path(&recording->journal->tree, path, &capture, &seen, err);
    AUTO(buffer_release) struct buffer attributes = capture.attributes;
    TRY(status);
    struct state *state = &seen.version.state;
    if (state_has_content(state))
        TRY(blob_writer_finish(&writer, &state->content, err));
    if (hash_is_set(&state->attributes))
        TRY(new_blobs_add(&recording->blobs, buffer_bytes(&attributes), &state->attributes, err));
    TRY(count_copy(recording, state, err));
    *version = seen.version;
    return SUBTX_OK;
}

struct import {
    struct hasher hasher;
    struct sink writer;
};

static int take_imported(void *context, struct bytes chunk)
{
    struct import *import = context;
    hasher_add(&import->hasher, chunk);
    return import->writer.take(import->writer.context, chunk);
}

enum subtx_status recording_import(struct recording *recording, content_sender *send, void *context,
                                   struct state *state, struct subtx_error *err)
{
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(&recording->blobs);
    struct import import = {.writer = blob_writer_sink(&writer)};
    hasher_start(&import.hasher);
    TRY(send(context, &(struct sink){take_imported, &import}, err));
    struct state taken = {KIND_FILE, .size = writer.size, .content = hasher_finish(&import.hasher)};
    TRY(blob_writer_finish(&writer, &taken.content, err));
    TRY(count_copy(recording, &taken, err));
    state->size = taken.size;
    state->content = taken.content;
    return SUBTX_OK;
}

/* Transactions */

static enum subtx_status start_adoption(struct recording *recording,
                                        const struct recorded_work *work,
                                        struct adoption **adoption, struct subtx_error *err)
{
    struct arena *arena = &recording->arena;
    if (!work->key || !*work->key || !work->agent || !*work->agent)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "recorded work needs a key and an agent");
    if (!(*adoption = arena_alloc(arena, sizeof **adoption)))
        return error_memory(err);
    (*adoption)->work =
        (struct recorded_work){arena_text(arena, work->key), arena_text(arena, work->agent),
                               arena_text(arena, work->description ? work->description : "")};
    return check_memory(recording, err);
}

/* A stored path is acted on, and must be one that a step may have. */
static enum subtx_status check_path(const char *path, struct subtx_error *err)
{
    AUTO_FREE char *clean = NULL;
    TRY(path_clean(NULL, path, &clean, err));
    return strcmp(clean, path) == 0 ? SUBTX_OK
                                    : error_path(err, SUBTX_INVALID, "invalid_argument", path,
                                                 "%s is not a clean path", path);
}

static void add_change(struct adoption *adoption, struct arena *arena,
                       const struct recorded_change *change)
{
    const struct state *before = &change->before.state;
    const struct state *after = &change->after.state;
    bool folders = before->kind == KIND_DIRECTORY && after->kind == KIND_DIRECTORY;
    bool opaque = before->kind == KIND_OPAQUE || after->kind == KIND_OPAQUE;
    if ((folders ? before->mode == after->mode : !opaque && state_equal(before, after)) ||
        path_is_temporary(change->path))
        return;
    if (opaque || path_in_git(change->path)) {
        list_add(&adoption->gaps, arena,
                 arena_format(arena, "%s was not recorded, as it is %s", change->path,
                              opaque ? "special, unreadable or larger than 1 GiB" : "git's own"));
        return;
    }
    struct recorded_change *copy = arena_alloc(arena, sizeof *copy);
    if (list_add(&adoption->changes, arena, copy))
        *copy = (struct recorded_change){arena_text(arena, change->path), change->before,
                                         change->after};
}

enum subtx_status recording_adopt(struct recording *recording, const struct recorded_work *work,
                                  const struct list *changes, enum evidence evidence,
                                  struct subtx_error *err)
{
    struct adoption *adoption = NULL;
    TRY(start_adoption(recording, work, &adoption, err));
    adoption->evidence = evidence;
    for (size_t i = 0; i < changes->count; i++) {
        const struct recorded_change *change = changes->items[i];
        TRY(check_path(change->path, err));
        add_change(adoption, &recording->arena, change);
    }
    if (adoption->changes.count > 0 || adoption->gaps.count > 0)
        list_add(&recording->adoptions, &recording->arena, adoption);
    return check_memory(recording, err);
}

enum subtx_status recording_note_gap(struct recording *recording, const struct recorded_work *work,
                                     const char *gap, struct subtx_error *err)
{
    struct adoption *adoption = NULL;
    TRY(start_adoption(recording, work, &adoption, err));
    list_add(&adoption->gaps, &recording->arena, arena_text(&recording->arena, gap));
    list_add(&recording->adoptions, &recording->arena, adoption);
    return check_memory(recording, err);
}

struct finding {
    const char *key;
    uint64_t number;
};

static enum subtx_status read_growing(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct finding *finding = context;
    struct key growing = growing_key(finding->key);
    return records_get_number(records, &growing, &finding->number, err);
}

enum subtx_status recording_find_work(struct recording *recording, const char *key,
                                      enum work_standing *standing, struct subtx_error *err)
{
    struct finding finding = {.key = key};
    TRY(check_memory(recording, err));
    TRY(database_read(recording->journal->store.database, read_growing, &finding, err));
    *standing = finding.number ? WORK_BEGUN : WORK_NOT_BEGUN;
    for (size_t i = 0; !finding.number && i < recording->adoptions.count; i++) {
        const struct adoption *adoption = recording->adoptions.items[i];
        if (!adoption_only_annotates(adoption) && strcmp(adoption->work.key, key) == 0)
            *standing = WORK_BEGINS;
    }
    return SUBTX_OK;
}

enum subtx_status recording_annotate(struct recording *recording, const struct recorded_work *work,
                                     const struct list *texts, struct subtx_error *err)
{
    struct adoption *adoption = NULL;
    TRY(start_adoption(recording, work, &adoption, err));
    for (size_t i = 0; i < texts->count; i++)
        list_add(&adoption->texts, &recording->arena,
                 arena_text(&recording->arena, texts->items[i]));
    list_add(&recording->adoptions, &recording->arena, adoption);
    return check_memory(recording, err);
}

/* Memos */

enum subtx_status journal_memos(struct subtx_journal *journal, const char *prefix,
                                struct arena *arena, struct list *memos, struct subtx_error *err)
{
    struct list all = {0};
    TRY(memos_read(&journal->store, prefix, arena, &all, err));
    for (size_t i = 0; i < all.count; i++)
        if (!text_starts_with(((const struct memo *)all.items[i])->name, PARKED_PREFIX))
            list_add(memos, arena, all.items[i]);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status recording_memos(struct recording *recording, const char *prefix,
                                  struct list *memos, struct subtx_error *err)
{
    return journal_memos(recording->journal, prefix, &recording->arena, memos, err);
}

/* Gives an empty one, which drops that name, in place of any that was to be saved. */
static enum subtx_status start_memo(struct recording *recording, const char *name,
                                    struct memo **memo, struct subtx_error *err)
{
    if (!*name || strlen(name) > MEMO_NAME_MAX || text_starts_with(name, PARKED_PREFIX))
        return error_set(err, SUBTX_INVALID, "invalid_argument", "\"%.80s\" cannot name a memo",
                         name);
    struct list *memos = &recording->memos;
    size_t i = 0;
    while (i < memos->count && strcmp(((const struct memo *)memos->items[i])->name, name) != 0)
        i++;
    if (i == memos->count &&
        !list_add(memos, &recording->arena, arena_alloc(&recording->arena, sizeof **memo)))
        return error_memory(err);
    *memo = memos->items[i];
    const char *copy = arena_text(&recording->arena, name);
    **memo = (struct memo){.name = copy ? copy : ""};
    return check_memory(recording, err);
}

enum subtx_status recording_drop_memo(struct recording *recording, const char *name,
                                      struct subtx_error *err)
{
    return start_memo(recording, name, &(struct memo *){NULL}, err);
}

enum subtx_status recording_put_memo(struct recording *recording, const struct memo *memo,
                                     struct subtx_error *err)
{
    struct arena *arena = &recording->arena;
    struct memo *copy = NULL;
    TRY(start_memo(recording, memo->name, &copy, err));
    copy->text = arena_text(arena, memo->text ? memo->text : "");
    copy->put_ms = clock_wall_ms();
    for (size_t i = 0; i < memo->kept.count; i++) {
        const struct kept_version *given = memo->kept.items[i];
        struct kept_version *kept = arena_alloc(arena, sizeof *kept);
        if (list_add(&copy->kept, arena, kept))
            *kept = (struct kept_version){arena_text(arena, given->path), given->version};
    }
    return check_memory(recording, err);
}

/* Saving */

struct saving {
    const struct recording *recording;
    struct adopting adopting;
};

static enum subtx_status write_all(struct records *records, void *context, struct subtx_error *err)
{
    struct saving *saving = context;
    const struct recording *recording = saving->recording;
    struct adopting *adopting = &saving->adopting;
    adopting->dropped.count = adopting->files.count = 0;
    for (size_t i = 0; i < recording->adoptions.count; i++)
        TRY(adoption_write(records, adopting, recording->adoptions.items[i], err));

    struct list memos = {0};
    TRY(memos_get(records, PARKED_PREFIX, adopting->arena, &memos, err));
    for (size_t i = 0; i < memos.count; i++) {
        struct memo *parked = memos.items[i];
        *parked = (struct memo){.name = parked->name};
    }
    list_add_all(&memos, adopting->arena, recording->memos);
    if (adopting->arena->failed)
        return error_memory(err);
    TRY(memos_write(records, adopting->blobs, &memos, adopting->arena, &adopting->files, err));
    return adopting_finish(records, adopting, err);
}

enum subtx_status recording_save(struct recording *recording, struct subtx_error *err)
{
    TRY(check_memory(recording, err));
    if (recording->adoptions.count == 0 && recording->memos.count == 0)
        return SUBTX_OK;
    AUTO(arena_release) struct arena arena = {0};
    struct subtx_journal *journal = recording->journal;
    struct saving saving = {recording, {journal, &recording->blobs, .arena = &arena}};
    TRY(database_write(journal->store.database, write_all, &saving, err));
    recording->adoptions.count = recording->memos.count = 0;

    /* It is saved whatever becomes of these; pruning removes a file that stays. */
    struct subtx_error ignored;
    if (blob_remove_files(&journal->store, &saving.adopting.files, &ignored) == SUBTX_OK &&
        saving.adopting.began)
        retention_trim(journal);
    return SUBTX_OK;
}
