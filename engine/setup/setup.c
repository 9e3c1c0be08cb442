#include "engine/setup/setup.h"

#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

enum {
    /* For the agent to finish a write of its own. */
    PATIENCE_MS = 3000,
    PAUSE_MS = 10,
};

struct job {
    struct recipe *recipe;
    struct setup_options options;
    const char *receipt_path;
    struct list *files;
    bool failed;
};

static void report(struct job *job, const char *path, const struct list *changes,
                   const struct subtx_error *error)
{
    struct arena *arena = &job->recipe->arena;
    job->failed |= error != NULL;
    if (!error && changes->count == 0)
        return;
    struct setup_file *file = arena_alloc(arena, sizeof *file);
    if (list_add(job->files, arena, file))
        *file = error ? (struct setup_file){path, .error = arena_text(arena, error->message)}
                      : (struct setup_file){path, *changes, NULL};
}

/* Folders */

static void note_missing_folders(struct receipt *receipt, const char *path)
{
    while (*(path = dotfile_folder(receipt->arena, path)) && access(path, F_OK) != 0 &&
           errno == ENOENT)
        receipt_add(receipt, FACT_MADE, path, "");
}

static enum subtx_status make_folders(struct arena *arena, const char *path,
                                      struct subtx_error *err)
{
    const char *folder = dotfile_folder(arena, path);
    if (!*folder || access(folder, F_OK) == 0)
        return SUBTX_OK;
    TRY(make_folders(arena, folder, err));
    return dotfile_make_folder(folder, err);
}

/* Those that we made, as far as they are empty. */
static void remove_folders(const struct receipt *receipt, const char *path)
{
    while (*(path = dotfile_folder(receipt->arena, path)) &&
           receipt_has(receipt, FACT_MADE, path, "")) {
        int rc = os_remove_directory(AT_FDCWD, path);
        if (rc < 0 && rc != -ENOENT)
            return;
    }
}

/* Files */

/* Otherwise the agent, between its reading and its writing, would drop our change. */
static enum subtx_status write_under_lock(const char *path, const struct dotfile *file,
                                          const struct bytes *contents, struct subtx_error *err)
{
    AUTO_FREE char *lock = text_format("%s.lock", path);
    if (!lock)
        return error_memory(err);
    int rc = 0;
    /* One that stays longer was left by a crash. */
    for (int64_t deadline_ms = clock_monotonic_ms() + PATIENCE_MS / 2;
         (rc = os_make_directory(AT_FDCWD, lock, 0700)) == -EEXIST && clock_left_ms(deadline_ms);)
        clock_sleep_ms(PAUSE_MS);
    enum subtx_status status = dotfile_write(file, contents, err);
    if (rc == 0 && (rc = os_remove_directory(AT_FDCWD, lock)) < 0 && status == SUBTX_OK)
        return error_io(err, rc, "remove", lock);
    return status;
}

static enum subtx_status save(struct job *job, const char *path, struct revision *revision,
                              struct subtx_error *err)
{
    const struct dotfile *file = revision->file;
    struct receipt *receipt = revision->receipt;
    struct bytes text = buffer_bytes(&revision->text);
    bool goes = text.size == 0 && file->exists && !file->is_linked && job->options.removes &&
                receipt_has(receipt, FACT_MADE, revision->name, "");
    if (!goes && bytes_equal(text, file->contents))
        return SUBTX_OK;
    TRY(dotfile_check(file, err));
    if (job->options.dry_run)
        return SUBTX_OK;
    if (!file->exists)
        receipt_add(receipt, FACT_MADE, revision->name, "");
    note_missing_folders(receipt, job->receipt_path);
    note_missing_folders(receipt, path);
    if (receipt->arena->failed)
        return error_memory(err);
    TRY(make_folders(receipt->arena, job->receipt_path, err));
    TRY(receipt_save(receipt, err));
    TRY(make_folders(receipt->arena, path, err));
    const struct bytes *contents = goes ? NULL : &text;
    return revision->wanted->is_locked ? write_under_lock(path, file, contents, err)
                                       : dotfile_write(file, contents, err);
}

/* One attempt. With `only_looks` it finds the changes, and cannot fail for want of rights. */
static enum subtx_status revise(struct job *job, const struct wanted *wanted, const char *path,
                                bool only_looks, struct list *changes, struct subtx_error *err)
{
    struct arena *arena = &job->recipe->arena;
    struct dotfile file;
    struct receipt receipt;
    /* In this order, since another `setup` writes them in the other. */
    TRY(dotfile_read(path, arena, &file, err));
    TRY(receipt_read(job->receipt_path, arena, &receipt, err));
    struct revision revision = {
        job->recipe->agent->name, wanted, &file, strrchr(path, '/') + 1, job->options.removes,
        .receipt = &receipt};
    enum subtx_status status = entries_revise(&revision, err);
    if (status == SUBTX_OK && !only_looks)
        status = save(job, path, &revision, err);
    buffer_release(&revision.text);
    *changes = revision.changes;
    return status;
}

static void follow_file(struct job *job, const struct wanted *wanted, const char *path)
{
    struct subtx_error err;
    struct list changes = {0};
    enum subtx_status status = SUBTX_OK;
    for (int64_t deadline_ms = clock_monotonic_ms() + PATIENCE_MS;
         (status = revise(job, wanted, path, false, &changes, &err)) == SUBTX_CONFLICT &&
         clock_left_ms(deadline_ms);)
        clock_sleep_ms(PAUSE_MS);
    report(job, path, &changes, status == SUBTX_OK ? NULL : &err);
}

/* Whether the file exists, and then whether it has a server of subtx's: 0, 1 or 2. */
static int claim_of(struct job *job, const struct wanted *wanted, const char *path)
{
    struct subtx_error ignored;
    struct list changes = {0};
    if (access(path, F_OK) != 0)
        return 0;
    if (revise(job, wanted, path, true, &changes, &ignored) != SUBTX_OK)
        return 1;
    const struct setup_change *first = changes.count > 0 ? changes.items[0] : NULL;
    return first && first->action == ACTION_ADD ? 1 : 2;
}

static void follow_wanted(struct job *job, const struct wanted *wanted)
{
    const char *other = wanted->other_path;
    if (other && job->options.removes)
        follow_file(job, wanted, other);
    bool prefers_other = other && !job->options.removes &&
                         claim_of(job, wanted, other) > claim_of(job, wanted, wanted->path);
    follow_file(job, wanted, prefers_other ? other : wanted->path);
}

/* The receipt goes last, and only if nothing that it tells of may remain. */
static enum subtx_status clear_up(struct job *job, struct subtx_error *err)
{
    struct receipt receipt;
    TRY(receipt_read(job->receipt_path, &job->recipe->arena, &receipt, err));
    for (const struct wanted *wanted = job->recipe->files; wanted->path; wanted++)
        remove_folders(&receipt, wanted->path);
    if (job->failed || !receipt.file.exists)
        return SUBTX_OK;
    TRY(dotfile_write(&receipt.file, NULL, err));
    remove_folders(&receipt, job->receipt_path);
    return SUBTX_OK;
}

void setup_follow(struct recipe *recipe, struct setup_options options, struct list *files)
{
    /* Named for the agent, in case two share a folder. */
    struct job job = {
        recipe, options,
        arena_format(&recipe->arena, "%s/subtx-%s.receipt", recipe->folder, recipe->agent->name),
        files, false};
    if (!job.receipt_path)
        return;
    for (const struct wanted *wanted = recipe->files; wanted->path; wanted++)
        follow_wanted(&job, wanted);
    struct subtx_error err;
    if (options.removes && !options.dry_run && clear_up(&job, &err) != SUBTX_OK)
        report(&job, job.receipt_path, NULL, &err);
}

size_t setup_count(const struct list *files, enum setup_action action, enum setup_part part)
{
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct setup_file *file = files->items[i];
        for (size_t j = 0; j < file->changes.count; j++) {
            const struct setup_change *change = file->changes.items[j];
            count += change->action == action && (part == PART_COUNT || change->part == part);
        }
    }
    return count;
}
