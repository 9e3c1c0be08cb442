#include "engine/workspace/common/links.h"

#include "journal/base/path.h"

#include <string.h>

#define OWN_TEXT_FOLLOWS "/./././"

static void replace_start(struct buffer *text, size_t size, const char *start)
{
    struct buffer result = {.failed = text->failed || !start};
    buffer_printf(&result, "%s%s", start ? start : "", buffer_text(text) + size);
    buffer_release(text);
    *text = result;
}

/* A mirror has the project's name, so `../p/src` comes back into it. */
static bool leaves(struct link_ends ends, const char *path, struct bytes text)
{
    int depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    while (text.size > 0) {
        struct bytes part = bytes_take_until(&text, '/');
        if (part.size == 0 || bytes_equal(part, bytes_of(".")))
            continue;
        if (depth < 0 && !bytes_equal(part, bytes_of(path_name(ends.project))))
            return true;
        depth += bytes_equal(part, bytes_of("..")) ? -1 : 1;
    }
    return depth < 0;
}

void links_to_mirror(struct link_ends ends, const char *path, struct buffer *text)
{
    if (buffer_text(text)[0] == '/') {
        if (path_within(buffer_text(text), ends.project))
            replace_start(text, strlen(ends.project), ends.mirror);
    } else if (leaves(ends, path, buffer_bytes(text))) {
        struct bytes folder = path_parent(bytes_of(path));
        AUTO_FREE char *start =
            text_format("%s%s%.*s" OWN_TEXT_FOLLOWS, ends.project, folder.size > 0 ? "/" : "",
                        (int)folder.size, folder.data);
        replace_start(text, 0, start);
    }
}

void links_to_project(struct link_ends ends, struct buffer *text)
{
    const char *whole = buffer_text(text);
    const char *mark = strstr(whole, OWN_TEXT_FOLLOWS);
    if (path_within(whole, ends.mirror))
        replace_start(text, strlen(ends.mirror), ends.project);
    else if (mark && path_within(whole, ends.project))
        replace_start(text, (size_t)(mark - whole) + strlen(OWN_TEXT_FOLLOWS), "");
}
