#include "tests/crash/rig/stranger.h"

#include "journal/base/path.h"
#include "journal/interface/project.h"
#include "journal/os/os.h"

#define fault(err, ...) error_set(err, SUBTX_CONFLICT, "fault", __VA_ARGS__)

int stranger_write(const void *context)
{
    const struct stranger *stranger = context;
    bool renames = stranger->manner == MANNER_BY_RENAME;
    AUTO_FREE char *draft = text_format("%s%s", stranger->path, renames ? "~" : "");
    AUTO_FREE char *folder = text_format("./%.*s", (int)path_parent(bytes_of(draft)).size, draft);
    AUTO(buffer_release) struct buffer content = {0};
    script_content(&content, stranger->word);

    AUTO_CLOSE int fd = os_open(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (fd < 0)
        return 1;
    assert_true(os_write_all(fd, buffer_bytes(&content)) == 0 && fsync(fd) == 0);
    if (renames && rename(draft, stranger->path) < 0) {
        assert_system(unlink(draft) == 0);
        return 1;
    }
    AUTO_CLOSE int folder_fd = os_open_path(folder);
    assert_system(fsync(folder_fd) == 0);
    return 0;
}

struct search {
    const struct scene *scene;
    const struct stranger *stranger;
    struct buffer quoted; /* its bytes, as a snapshot shows them */
    struct subtx_journal *journal;
    struct snapshot tree;
    bool found;
};

static void search_release(struct search *search)
{
    buffer_release(&search->quoted);
    subtx_journal_close(search->journal);
    snapshot_release(&search->tree);
}

static enum subtx_status look(struct search *search, struct subtx_error *err)
{
    snapshot_release(&search->tree);
    search->tree = snapshot_take(".");
    search->found = false;
    for (size_t i = 0; i < search->tree.lines.count; i++) {
        const char *line = search->tree.lines.items[i];
        if (strstr(line, PATH_TEMPORARY_PREFIX) || strstr(line, "subtx-rescued"))
            return fault(err, "a temporary is left: %s", line);
        search->found |= strstr(line, buffer_text(&search->quoted)) != NULL;
    }
    return SUBTX_OK;
}

/* A snapshot's line starts with its path, as in "./d/x". */
static struct bytes path_of(const char *line)
{
    return (struct bytes){line + 1, strcspn(line + 1, "\"")};
}

/* Whether one is at or under the other, and so could not be as the transaction wanted it. */
static bool is_entangled(struct bytes a, struct bytes b)
{
    struct bytes longer = a.size > b.size ? a : b;
    struct bytes shorter = a.size > b.size ? b : a;
    return bytes_start_with(longer, shorter) &&
           (longer.size == shorter.size || longer.data[shorter.size] == '/');
}

static bool is_strangers(const struct search *search, const char *line)
{
    AUTO_FREE char *named = text_format("./%s", search->stranger->path);
    bool entangled = is_entangled(path_of(line), bytes_of(named));
    for (size_t i = 0; i < search->tree.lines.count; i++) {
        const char *now = search->tree.lines.items[i];
        if (strstr(now, buffer_text(&search->quoted)))
            entangled |= is_entangled(path_of(line), path_of(now));
    }
    return entangled;
}

static struct snapshot without_strangers(const struct search *search, const struct snapshot *tree)
{
    struct snapshot rest = {0};
    for (size_t i = 0; i < tree->lines.count; i++)
        if (!is_strangers(search, tree->lines.items[i]))
            list_add(&rest.lines, &rest.arena, tree->lines.items[i]);
    return rest;
}

static enum subtx_status check_other_paths(const struct search *search, bool committed,
                                           struct subtx_error *err)
{
    AUTO(snapshot_release)
    struct snapshot expected =
        without_strangers(search, &search->scene->milestones[committed].tree);
    AUTO(snapshot_release) struct snapshot actual = without_strangers(search, &search->tree);
    AUTO_FREE char *difference = snapshot_difference(&expected, &actual);
    return difference ? fault(err, "apart from the stranger's path, %s", difference) : SUBTX_OK;
}

static bool is_in_place(const struct search *search)
{
    AUTO_FREE char *start =
        text_format("\"./%s\": file %s", search->stranger->path, buffer_text(&search->quoted));
    for (size_t i = 0; i < search->tree.lines.count; i++)
        if (bytes_start_with(bytes_of(search->tree.lines.items[i]), bytes_of(start)))
            return true;
    return false;
}

static enum subtx_status examine(struct search *search, struct subtx_error *err)
{
    size_t retained = 0;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(script_open_journal(0, &search->journal, err));
    TRY(judge_recover(search->journal, SUBTX_CHOICE_DEFER, &retained, err));
    TRY(look(search, err));
    bool committed = subtx_history_find(search->journal, "t0", &report, err) == SUBTX_OK &&
                     report->outcome == SUBTX_OUTCOME_COMMITTED;
    if (search->scene->scenario->divides)
        TRY(judge_waiting(search->journal, &search->scene->milestones[committed], err));
    if (!search->found && !committed)
        return fault(err, "the stranger's bytes are gone");

    if (!committed && !search->stranger->may_travel && !is_in_place(search))
        return fault(err, "the stranger's file was moved");

    if (retained > 0 && search->stranger->leaves_no_question)
        return fault(err, "a question is left, after: %s", search->scene->progress->err.message);
    if (!committed && search->stranger->leaves_no_question &&
        search->scene->progress->flushed > 0 &&
        (!report || report->written.count + report->deleted.count + report->moved.count == 0))
        return fault(err, "the draft is gone");

    if (retained > 0) {
        TRY(judge_recover(search->journal, SUBTX_CHOICE_RESTORE, &retained, err));
        if (retained > 0)
            return fault(err, "a path is still held after the answer");
        TRY(look(search, err));
    }
    TRY(check_other_paths(search, committed, err));
    if (search->found)
        return SUBTX_OK;
    TRY(judge_undo(search->journal, "last", err));
    TRY(look(search, err));
    return search->found ? SUBTX_OK
                         : fault(err, "an undo does not bring the stranger's bytes back");
}

char *stranger_judge(const struct scene *scene, const struct stranger *stranger)
{
    struct subtx_error err;
    AUTO(search_release) struct search search = {.scene = scene, .stranger = stranger};
    AUTO(buffer_release) struct buffer content = {0};
    script_content(&content, stranger->word);
    test_quote(&search.quoted, buffer_bytes(&content));
    return examine(&search, &err) == SUBTX_OK ? NULL : text_format("%s", err.message);
}
