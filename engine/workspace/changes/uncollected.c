#include "engine/workspace/changes/uncollected.h"

#include "journal/base/codec.h"
#include "journal/os/file.h"

#include <errno.h>

#define UNFINISHED WORK_UNCOLLECTED ".new"

enum {
    LIMIT_BYTES = 16 << 20,
};

static void encode_texts(struct buffer *record, const struct list *texts)
{
    encode_number(record, texts->count);
    for (size_t i = 0; i < texts->count; i++)
        encode_text(record, texts->items[i]);
}

static void decode_texts(struct decoder *decoder, struct arena *arena, struct list *texts)
{
    for (size_t left = decode_count(decoder); left > 0; left--)
        list_add(texts, arena, decode_text(decoder, arena));
}

/* No sync, since the layer that it tells of has none either. */
int uncollected_write(int work_fd, const struct uncollected *command)
{
    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, (uint64_t)command->since_ns);
    encode_number(&record, command->ignored);
    encode_texts(&record, &command->scratch);
    encode_texts(&record, &command->left);
    encode_number(&record, (uint64_t)command->left_since_ns);
    encode_number(&record, command->mirror);
    int rc =
        record.failed ? -ENOMEM : file_write(work_fd, UNFINISHED, O_TRUNC, buffer_bytes(&record));
    return rc < 0 ? rc
                  : os_rename(work_fd, UNFINISHED, work_fd, WORK_UNCOLLECTED, OS_RENAME_REPLACE);
}

int uncollected_read(int work_fd, struct arena *arena, struct uncollected *command)
{
    AUTO(buffer_release) struct buffer record = {0};
    AUTO_CLOSE int fd = os_open(work_fd, WORK_UNCOLLECTED, O_RDONLY, 0);
    int rc = fd < 0 ? fd : os_read_all(fd, LIMIT_BYTES, &record);
    if (rc < 0)
        return rc;
    struct decoder decoder = {.rest = buffer_bytes(&record)};
    *command = (struct uncollected){.since_ns = (int64_t)decode_at_most(&decoder, INT64_MAX)};
    command->ignored = (enum ignored_paths)decode_at_most(&decoder, IGNORED_WORK_IF_IN_SCOPE);
    decode_texts(&decoder, arena, &command->scratch);
    decode_texts(&decoder, arena, &command->left);
    command->left_since_ns = (int64_t)decode_at_most(&decoder, INT64_MAX);
    decoder.in_tail = true;
    command->mirror = decode_number(&decoder);
    return arena->failed ? -ENOMEM : decode_finished(&decoder) ? 0 : -EBADMSG;
}

int uncollected_remove(int work_fd)
{
    int rc = os_unlink(work_fd, WORK_UNCOLLECTED);
    return rc == -ENOENT ? 0 : rc;
}
