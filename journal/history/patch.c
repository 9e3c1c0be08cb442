#include "journal/history/patch.h"

#include "journal/git/diff.h"

#include <string.h>
#include <sys/stat.h>

static const struct patch_side absent = {0};

static const char *git_mode(const struct patch_side *side)
{
    if (S_ISLNK(side->mode))
        return "120000";
    return side->mode & S_IXUSR ? "100755" : "100644";
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
}

static bool needs_quotes(const char *path)
{
    for (const char *at = path; *at; at++)
        if (needs_escape((unsigned char)*at))
            return true;
    return false;
}

static void append_name(struct buffer *patch, const char *prefix, const char *path)
{
    static const char named[] = "\a\b\t\n\v\f\r\"\\";
    static const char letters[] = "abtnvfr\"\\";
    const char *quote = needs_quotes(path) ? "\"" : "";
    buffer_printf(patch, "%s%s", quote, prefix);
    for (const char *at = path; *at; at++) {
        const char *name = strchr(named, *at);
        if (name)
            buffer_printf(patch, "\\%c", letters[name - named]);
        else if (needs_escape((unsigned char)*at))
            buffer_printf(patch, "\\%03o", (unsigned char)*at);
        else
            buffer_append_byte(patch, *at);
    }
    buffer_append_text(patch, quote);
}

static void append_label(struct buffer *patch, const char *marker, const char *prefix,
                         const char *path)
{
    buffer_append_text(patch, marker);
    append_name(patch, path ? prefix : "", path ? path : "/dev/null");
    /* The tab tells a reader where a name with spaces ends. */
    buffer_append_text(patch, path && strchr(path, ' ') ? "\t\n" : "\n");
}

static void append_header(struct buffer *patch, const struct patch_side *before,
                          const struct patch_side *after)
{
    const char *from = before->path ? before->path : after->path;
    const char *to = after->path ? after->path : from;
    buffer_append_text(patch, "diff --git ");
    append_name(patch, "a/", from);
    buffer_append_byte(patch, ' ');
    append_name(patch, "b/", to);
    buffer_append_byte(patch, '\n');

    if (!before->path)
        buffer_printf(patch, "new file mode %s\n", git_mode(after));
    else if (!after->path)
        buffer_printf(patch, "deleted file mode %s\n", git_mode(before));
    else if (strcmp(git_mode(before), git_mode(after)) != 0)
        buffer_printf(patch, "old mode %s\nnew mode %s\n", git_mode(before), git_mode(after));

    if (strcmp(from, to) == 0)
        return;
    if (bytes_equal(before->content, after->content))
        buffer_append_text(patch, "similarity index 100%\n");
    buffer_append_text(patch, "rename from ");
    append_name(patch, "", from);
    buffer_append_text(patch, "\nrename to ");
    append_name(patch, "", to);
    buffer_append_byte(patch, '\n');
}

static enum subtx_status append_content(struct buffer *patch, enum naming naming,
                                        const struct patch_side *before,
                                        const struct patch_side *after, struct subtx_error *err)
{
    struct object_name old_id;
    struct object_name new_id;
    TRY(naming_name(naming, before->path ? &before->content : NULL, &old_id, err));
    TRY(naming_name(naming, after->path ? &after->content : NULL, &new_id, err));

    /* git applies a binary patch only to content that it has checked by its full name. */
    bool binary = diff_is_binary(before->content) || diff_is_binary(after->content);
    int digits = binary ? (int)strlen(old_id.text) : 12;
    buffer_printf(patch, "index %.*s..%.*s", digits, old_id.text, digits, new_id.text);
    if (before->path && after->path && strcmp(git_mode(before), git_mode(after)) == 0)
        buffer_printf(patch, " %s", git_mode(after));
    buffer_append_byte(patch, '\n');

    if (!binary && !bytes_equal(before->content, after->content)) {
        append_label(patch, "--- ", "a/", before->path);
        append_label(patch, "+++ ", "b/", after->path);
    }
    return diff_append(patch, before->content, after->content, err);
}

static enum subtx_status append_part(struct buffer *patch, enum naming naming,
                                     const struct patch_side *before,
                                     const struct patch_side *after, struct subtx_error *err)
{
    bool same_content = before->path && after->path && bytes_equal(before->content, after->content);
    if (same_content && strcmp(before->path, after->path) == 0 &&
        strcmp(git_mode(before), git_mode(after)) == 0)
        return SUBTX_OK;
    append_header(patch, before, after);
    if (!same_content)
        TRY(append_content(patch, naming, before, after, err));
    return patch->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status patch_append(struct buffer *patch, enum naming naming,
                               const struct patch_side *before, const struct patch_side *after,
                               struct subtx_error *err)
{
    if (!before->path)
        return after->path ? append_part(patch, naming, &absent, after, err) : SUBTX_OK;
    if (!after->path)
        return append_part(patch, naming, before, &absent, err);
    if (S_ISLNK(before->mode) == S_ISLNK(after->mode))
        return append_part(patch, naming, before, after, err);
    /* The format has no change of kind: the one goes and the other comes. */
    TRY(append_part(patch, naming, before, &absent, err));
    return append_part(patch, naming, &absent, after, err);
}
