#include "engine/text/locate.h"

#include "journal/base/glob.h"
#include "journal/base/path.h"

#include <string.h>

/*
 * Moves `place`, an absolute path that is empty for "/", along the pattern's components until one
 * leads down from inside the project. Returns the rest.
 */
static const char *enter_project(const char *root, const char *pattern, struct buffer *place)
{
    for (;;) {
        pattern += strspn(pattern, "/");
        size_t size = strcspn(pattern, "/");
        struct bytes name = {pattern, size};
        const char *here = place->size ? buffer_text(place) : "/";
        if (bytes_equal(name, bytes_of(".."))) {
            buffer_resize(place, (size_t)(strrchr(here, '/') - here));
        } else if (!bytes_equal(name, bytes_of("."))) {
            if (size == 0 || path_within(here, root))
                return pattern;
            buffer_printf(place, "/%.*s", (int)size, pattern);
            /* The way in may go through a link, as $PWD often does. */
            AUTO_FREE char *real = realpath(buffer_text(place), NULL);
            if (real) {
                buffer_resize(place, 0);
                buffer_append_text(place, real[1] ? real : "");
            }
        }
        pattern += size;
    }
}

/* Splits `text` into the folder of the project where it starts, and the rest. */
static enum subtx_status locate(const char *root, const char *folder, const char *text,
                                struct buffer *start, const char **rest, struct subtx_error *err)
{
    if (!*text)
        return error_set(err, SUBTX_INVALID, "bad_pattern",
                         "a path or pattern is empty; `.` means the current folder");
    AUTO(buffer_release) struct buffer place = {0};
    buffer_append_text(&place, text[0] == '/' || !folder[1] ? "" : folder);
    *rest = enter_project(root, text, &place);
    const char *here = place.size ? buffer_text(&place) : "/";
    if (!place.failed && !path_within(here, root))
        return error_path(
            err, SUBTX_DENIED, "outside_project", text, "%s is outside the project (%s); %s", text,
            root,
            text[0] == '/' || path_within(folder, root)
                ? "name a path inside it"
                : "paths in flags start from the current folder, so enter the project with -C");
    if (place.failed)
        return error_memory(err);
    const char *inside = here + strlen(root);
    buffer_append_text(start, inside + (*inside == '/'));
    if (start->size == 0 && !**rest)
        *rest = ".";
    return start->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status pattern_from_folder(const char *root, const char *folder, const char *pattern,
                                      struct buffer *out, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer start = {0};
    const char *rest = NULL;
    TRY(locate(root, folder, pattern, &start, &rest, err));
    if (start.size)
        glob_escape(out, buffer_text(&start));
    buffer_printf(out, "%s%s", start.size && *rest ? "/" : "", rest);
    return out->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status path_from_folder(const char *root, const char *folder, const char *path,
                                   char **clean, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer joined = {0};
    const char *rest = NULL;
    TRY(locate(root, folder, path, &joined, &rest, err));
    buffer_printf(&joined, "%s%s", joined.size ? "/" : "", rest);
    if (joined.failed)
        return error_memory(err);
    return path_clean(root, buffer_text(&joined), clean, err);
}
