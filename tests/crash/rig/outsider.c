#include "tests/crash/rig/outsider.h"

#include "journal/base/path.h"
#include "journal/interface/baseline.h"
#include "journal/os/os.h"
#include "tests/support/agent.h"
#include "tests/support/test.h"

#include <errno.h>
#include <fts.h>

#define TURN "turn"

static bool make_parent(const char *path)
{
    AUTO_FREE char *parent = text_format("./%.*s", (int)path_parent(bytes_of(path)).size, path);
    return mkdir(parent, 0777) == 0 || errno == EEXIST;
}

static bool write_in_place(const struct subtx_change *change)
{
    AUTO_CLOSE int fd = open(change->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return fd >= 0 && os_write_all(fd, (struct bytes){change->content, change->content_size}) == 0;
}

static bool make_change(const struct subtx_change *change)
{
    const char *path = change->path;
    if (change->kind == SUBTX_KIND_WRITE)
        return make_parent(path) && write_in_place(change);
    if (change->kind == SUBTX_KIND_SYMLINK)
        return (unlink(path) == 0 || errno == ENOENT) && symlink(change->content, path) == 0;
    if (change->kind == SUBTX_KIND_MOVE)
        return make_parent(change->destination) && rename(path, change->destination) == 0;
    if (change->kind == SUBTX_KIND_MKDIR)
        return mkdir(path, 0777) == 0 || errno == EEXIST;
    return os_remove_tree(AT_FDCWD, path) == 0;
}

enum subtx_status outsider_change(const struct exact_change *exact, struct subtx_error *err)
{
    const char *path = exact->change.path;
    if (make_change(&exact->change) && (!exact->has_mode || chmod(path, exact->mode) == 0))
        return SUBTX_OK;
    return error_set(err, SUBTX_NOT_FOUND, "not_found", "%s: %s", path, strerror(errno));
}

enum subtx_status outsider_append(const char *path, const char *line, struct subtx_error *err)
{
    AUTO_FREE char *top = text_format("%s", strcmp(path, "*") == 0 ? "." : path);
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    assert_non_null(walk);
    size_t count = 0;
    for (const FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk)) {
        if (entry->fts_info != FTS_F)
            continue;
        AUTO(buffer_release) struct buffer content = read_file(entry->fts_path);
        buffer_printf(&content, "%s\n", line);
        write_bytes(entry->fts_path, buffer_bytes(&content));
        count++;
    }
    fts_close(walk);
    return count > 0 ? SUBTX_OK : error_set(err, SUBTX_NOT_FOUND, "not_found", "no file %s", path);
}

void outsider_keep(struct subtx_journal *journal)
{
    agent_before(journal, "a b c d e l n x");
}

void outsider_adopt(struct subtx_journal *journal)
{
    agent_after(journal, TURN, EVIDENCE_EXACT);
}

enum subtx_status outsider_scan(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO_RECORDING recording = agent_open(journal);
    AUTO(baseline_close_pointer) struct baseline *baseline = NULL;
    TRY(baseline_update(journal, recording, &baseline, err));
    const struct list *found = baseline_changes(baseline);
    struct list changes = {0};
    for (size_t i = 0; i < found->count; i++) {
        const char *gap = NULL;
        struct recorded_change *change = arena_alloc(&arena, sizeof *change);
        assert_true(list_add(&changes, &arena, change));
        TRY(baseline_import(baseline, found->items[i], change, &gap, err));
        if (gap)
            return error_set(err, SUBTX_DAMAGED, "gap", "%s", gap);
    }
    TRY(recording_adopt(recording, &(struct recorded_work){TURN, "claude", TURN}, &changes,
                        EVIDENCE_INFERRED, err));
    return recording_save(recording, err);
}
