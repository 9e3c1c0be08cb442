#include "engine/hooks/patch.h"

#include "engine/hooks/dialect.h"

struct reader {
    struct hook_call *call;
    struct arena *arena;
    struct hook_target *target; /* whose lines these are; NULL between files */
    struct buffer old_lines;
    struct buffer new_lines;
};

static void add_line(struct buffer *lines, struct bytes line)
{
    buffer_append(lines, line.data, line.size);
    buffer_append_byte(lines, '\n');
}

static void end_hunk(struct reader *reader)
{
    struct hook_target *target = reader->target;
    bool is_whole = target && target->effect == TARGET_WRITES;
    if (is_whole || (target && reader->old_lines.size + reader->new_lines.size > 0)) {
        const char *lead = is_whole ? "" : "\n";
        struct replacement hunk = {
            .old_text = arena_format(reader->arena, "%s%s", lead, buffer_text(&reader->old_lines)),
            .new_text = arena_format(reader->arena, "%s%s", lead, buffer_text(&reader->new_lines)),
        };
        dialect_add_replacement(target, reader->arena, hunk);
    }
    reader->arena->failed |= reader->old_lines.failed || reader->new_lines.failed;
    buffer_release(&reader->old_lines);
    buffer_release(&reader->new_lines);
}

static void start_file(struct reader *reader, struct bytes name, enum target_effect effect)
{
    end_hunk(reader);
    const char *path = arena_bytes(reader->arena, bytes_trim(name, " \t"));
    reader->target = path ? dialect_add_target(reader->call, reader->arena, path, effect) : NULL;
}

static void move_file(struct reader *reader, struct bytes name)
{
    struct hook_target *source = reader->target;
    start_file(reader, name, TARGET_EDITS_LINES);
    if (!source || !reader->target)
        return;
    source->effect = TARGET_REMOVES_FILE;
    reader->target->source = source->path;
}

/* False if it is a line of a file. */
static bool read_header(struct reader *reader, struct bytes line)
{
    /* Inside an update, a space in front makes it a line of context. */
    if (!reader->target || reader->target->effect != TARGET_EDITS_LINES)
        line = bytes_skip(line, " \t");
    if (!bytes_take_prefix(&line, "*** "))
        return false;
    if (bytes_take_prefix(&line, "Add File:")) {
        start_file(reader, line, TARGET_WRITES);
    } else if (bytes_take_prefix(&line, "Update File:")) {
        start_file(reader, line, TARGET_EDITS_LINES);
    } else if (bytes_take_prefix(&line, "Delete File:")) {
        start_file(reader, line, TARGET_REMOVES_FILE);
    } else if (bytes_take_prefix(&line, "Move to:")) {
        move_file(reader, line);
    } else if (bytes_take_prefix(&line, "End Patch")) {
        end_hunk(reader);
        reader->target = NULL;
    }
    return true;
}

static void read_line(struct reader *reader, struct bytes line)
{
    if (bytes_take_prefix(&line, "@@")) {
        end_hunk(reader);
        /* What follows is a line to find first, and so a hunk that changes nothing. */
        if (bytes_take_prefix(&line, " ") && line.size > 0) {
            add_line(&reader->old_lines, line);
            add_line(&reader->new_lines, line);
            end_hunk(reader);
        }
    } else if (bytes_take_prefix(&line, "+")) {
        add_line(&reader->new_lines, line);
    } else if (bytes_take_prefix(&line, "-")) {
        add_line(&reader->old_lines, line);
    } else if (reader->target->effect == TARGET_EDITS_LINES) {
        bytes_take_prefix(&line, " ");
        add_line(&reader->old_lines, line);
        add_line(&reader->new_lines, line);
    }
}

void patch_add_targets(struct hook_call *call, struct arena *arena, const char *patch)
{
    struct reader reader = {.call = call, .arena = arena};
    for (struct bytes rest = bytes_of(patch); rest.size > 0;) {
        struct bytes line = bytes_trim(bytes_take_until(&rest, '\n'), "\r");
        if (!read_header(&reader, line) && reader.target)
            read_line(&reader, line);
    }
    end_hunk(&reader);
}
