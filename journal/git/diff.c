#include "journal/git/diff.h"

#include "journal/git/libgit2.h"

#include <string.h>

bool diff_is_binary(struct bytes content)
{
    return content.size > 0 && memchr(content.data, '\0', content.size);
}

/* To libgit2, NULL is an absent file rather than an empty one. */
static const char *data_of(struct bytes content)
{
    return content.size > 0 ? content.data : "";
}

enum subtx_status diff_append(struct buffer *patch, struct bytes before, struct bytes after,
                              struct subtx_error *err)
{
    if (bytes_equal(before, after))
        return SUBTX_OK;
    AUTO(libgit2_close) struct libgit2 git = {0};
    TRY(libgit2_open(&git, err));

    bool binary = diff_is_binary(before) || diff_is_binary(after);
    git_diff_options options = {.version = GIT_DIFF_OPTIONS_VERSION, .context_lines = 3};
    options.flags = binary ? GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY
                           : GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
    git_patch *made = NULL;
    git_buf text = {0};
    int rc = git.git_patch_from_buffers(&made, data_of(before), before.size, "file", data_of(after),
                                        after.size, "file", &options);
    if (rc == 0)
        rc = git.git_patch_to_buf(&text, made);
    git.git_patch_free(made);

    const char *body = rc == 0 ? strstr(text.ptr, binary ? "\nGIT binary patch\n" : "\n@@ ") : NULL;
    if (body)
        buffer_append(patch, body + 1, text.size - (size_t)(body + 1 - text.ptr));
    git.git_buf_dispose(&text);
    if (!body)
        return libgit2_error(&git, "compare two versions of a file", err);
    return patch->failed ? error_memory(err) : SUBTX_OK;
}

struct gathering {
    struct arena *arena;
    struct list *runs;
    struct diff_run next; /* its starts are where the comparison has come to */
    struct diff_run *open;
};

/* Without context libgit2 would trim the common end first, and might then align differently. */
static int take_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                     const git_diff_line *line, void *context)
{
    (void)delta;
    (void)hunk;
    struct gathering *gathering = context;
    struct diff_run *next = &gathering->next;
    bool added = line->origin == GIT_DIFF_LINE_ADDITION;
    if (line->origin == GIT_DIFF_LINE_CONTEXT) {
        *next = (struct diff_run){.old_start = (size_t)line->old_lineno,
                                  .new_start = (size_t)line->new_lineno};
        gathering->open = NULL;
    }
    if (!added && line->origin != GIT_DIFF_LINE_DELETION)
        return 0;
    if (!gathering->open) {
        gathering->open = arena_alloc(gathering->arena, sizeof *gathering->open);
        if (!list_add(gathering->runs, gathering->arena, gathering->open))
            return -1;
        *gathering->open = *next;
    }
    *(added ? &gathering->open->new_lines : &gathering->open->old_lines) += 1;
    return 0;
}

enum subtx_status diff_runs(struct bytes before, struct bytes after, struct arena *arena,
                            struct list *runs, struct subtx_error *err)
{
    AUTO(libgit2_close) struct libgit2 git = {0};
    TRY(libgit2_open(&git, err));
    git_diff_options options = {.version = GIT_DIFF_OPTIONS_VERSION,
                                .flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC,
                                .context_lines = 1};
    struct gathering gathering = {.arena = arena, .runs = runs};
    int rc = git.git_diff_buffers(data_of(before), before.size, "file", data_of(after), after.size,
                                  "file", &options, NULL, NULL, NULL, take_line, &gathering);
    if (arena->failed)
        return error_memory(err);
    return rc == 0 ? SUBTX_OK : libgit2_error(&git, "compare two versions of a file", err);
}
