#include "journal/git/index.h"

#include "journal/base/path.h"
#include "journal/git/binary.h"
#include "journal/git/git.h"
#include "journal/os/file.h"

#include <errno.h>
#include <sodium.h>
#include <stdint.h>
#include <string.h>

enum {
    STAT_BYTES = 40,
    FLAG_EXTENDED = 0x4000,
    FLAGS_UNUSUAL = 0xf000, /* assume-unchanged, a conflict, skip-worktree or intent-to-add */
    FLAG_NAME_SIZE = 0x0fff,
};

struct reader {
    struct arena *arena;
    struct decoder file;
    size_t id_size;
    uint32_t version;
    struct bytes name;  /* of the latest entry */
    struct map *fields; /* NULL, or gets where each entry starts, by name */
};

static uint32_t take_number(struct reader *reader, size_t size)
{
    return binary_number(binary_take(&reader->file, size));
}

static struct bytes take_text(struct reader *reader)
{
    size_t size = strnlen(reader->file.rest.data, reader->file.rest.size);
    struct bytes text = binary_take(&reader->file, size + 1);
    return (struct bytes){text.data, text.size > 0 ? size : 0};
}

/* Version 4 says how much to drop from the previous name, and what to add. */
static struct bytes take_shortened_name(struct reader *reader)
{
    uint64_t dropped = binary_take_varint(&reader->file);
    struct bytes added = take_text(reader);
    size_t kept = reader->name.size - (size_t)dropped;
    char *name =
        dropped <= reader->name.size ? arena_alloc(reader->arena, kept + added.size + 1) : NULL;
    if (!name) {
        reader->file.failed = true;
        return bytes_of("");
    }
    memcpy(name, reader->name.data, kept);
    memcpy(name + kept, added.data, added.size);
    return (struct bytes){name, kept + added.size};
}

static void take_entry(struct reader *reader)
{
    size_t start = reader->file.rest.size;
    binary_take(&reader->file, STAT_BYTES + reader->id_size);
    uint32_t flags = take_number(reader, 2);
    if (flags & FLAG_EXTENDED)
        binary_take(&reader->file, 2);
    if (reader->version == 4) {
        reader->name = take_shortened_name(reader);
    } else {
        reader->name = take_text(reader);
        binary_take(&reader->file, (8 - (start - reader->file.rest.size) % 8) % 8);
    }
    size_t stated = flags & FLAG_NAME_SIZE;
    if (stated != (reader->name.size < FLAG_NAME_SIZE ? reader->name.size : FLAG_NAME_SIZE))
        reader->file.failed = true;
}

/* Adds the names. If the index is split, `shared` becomes the id of its other half. */
static bool parse(struct reader reader, struct list *paths, struct bytes *shared)
{
    struct bytes signature = binary_take(&reader.file, 4);
    reader.version = take_number(&reader, 4);
    if (!bytes_equal(signature, bytes_of("DIRC")) || reader.version < 2 || reader.version > 4)
        return false;
    for (uint32_t left = take_number(&reader, 4); left > 0 && !reader.file.failed; left--) {
        const char *start = reader.file.rest.data;
        take_entry(&reader);
        if (reader.fields)
            map_put(reader.fields, reader.arena, reader.name, start);
        else if (reader.name.size > 0)
            list_add(paths, reader.arena, reader.name.data);
    }
    while (!reader.file.failed && reader.file.rest.size > reader.id_size) {
        struct bytes extension = binary_take(&reader.file, 4);
        struct bytes data = binary_take(&reader.file, take_number(&reader, 4));
        if (bytes_equal(extension, bytes_of("link")) && data.size >= reader.id_size)
            *shared = (struct bytes){data.data, reader.id_size};
    }
    return !reader.file.failed && reader.file.rest.size == reader.id_size;
}

/* The file does not say how long its ids are, but it parses only with the right length. */
static bool parse_either(struct arena *arena, struct bytes file, struct list *paths,
                         struct bytes *shared)
{
    static const size_t id_sizes[] = {SHA1_BYTES, SHA256_BYTES};
    size_t count = paths->count;
    for (size_t i = 0; i < COUNT_OF(id_sizes); i++) {
        struct reader reader = {arena, {.rest = file}, id_sizes[i], .name = bytes_of("")};
        if (parse(reader, paths, shared))
            return true;
        paths->count = count;
    }
    return false;
}

struct git_names git_names_read(struct arena *arena, const char *git_folder)
{
    const char *path = git_folder ? arena_format(arena, "%s/index", git_folder) : NULL;
    return git_names_read_index(arena, git_folder, path);
}

struct git_names git_names_read_index(struct arena *arena, const char *git_folder, const char *path)
{
    struct git_names names = {0};
    struct bytes shared = {0};
    if (!path || (access(path, F_OK) != 0 && errno == ENOENT))
        return names;
    struct bytes file = file_read(arena, path, 0);
    names.unknown = !file.data || !parse_either(arena, file, &names.paths, &shared);
    const unsigned char *shared_id = (const unsigned char *)shared.data;
    if (names.unknown || !shared_id || sodium_is_zero(shared_id, shared.size))
        return names;

    /* A file that has since left the shared half still counts, which is the safe side. */
    char id[SHA256_BYTES * 2 + 1];
    sodium_bin2hex(id, sizeof id, shared_id, shared.size);
    file = file_read(arena, arena_format(arena, "%s/sharedindex.%s", git_folder, id), 0);
    names.unknown = !file.data || !parse_either(arena, file, &names.paths, &shared);
    list_sort_unique(&names.paths);
    return names;
}

/* Whether some name is `path` followed by `next`, which is a slash or the end. */
static bool has_name(const struct list *paths, struct bytes path, char next)
{
    for (size_t low = 0, high = paths->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *name = paths->items[middle];
        int order = strncmp(name, path.data, path.size);
        if (order == 0)
            order = (unsigned char)name[path.size] - next;
        if (order == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

bool git_names_include(const struct git_names *names, const char *path)
{
    /* A sparse index lists a folder that is not checked out as `folder/`, and nothing in it. */
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (has_name(&names->paths, (struct bytes){path, (size_t)(slash - path) + 1}, '\0'))
            return true;
    return names->unknown || has_name(&names->paths, bytes_of(path), '\0') ||
           has_name(&names->paths, bytes_of(path), '/');
}

bool git_surely_tracks(struct repository repository, const char *path)
{
    AUTO(arena_release) struct arena arena = {0};
    struct git_names names = git_names_read(&arena, repository.git_folder);
    return repository.git_folder && *repository.top && !names.unknown &&
           path_within(path, repository.top) &&
           git_names_include(&names, path + strlen(repository.top) + 1);
}

struct index_stats index_stats_read(struct arena *arena, const char *git_folder)
{
    struct index_stats stats = {0};
    struct os_info info;
    const char *path = arena_format(arena, "%s/index", git_folder);
    /* The time first, so that it is no later than that of what is read. */
    if (!path || os_stat(AT_FDCWD, path, &info) < 0)
        return stats;
    struct bytes file = file_read(arena, path, 0);
    struct reader reader = {
        arena, {.rest = file}, SHA1_BYTES, .name = bytes_of(""), .fields = &stats.entries};
    if (!file.data || !parse(reader, NULL, &(struct bytes){0}))
        return (struct index_stats){0};
    stats.written_ns = info.modified_ns;
    return stats;
}

static int64_t take_time(struct reader *reader)
{
    int64_t seconds = take_number(reader, 4);
    return seconds * 1000000000 + take_number(reader, 4);
}

bool index_stats_match(const struct index_stats *stats, const char *path,
                       const struct os_info *info, struct bytes id)
{
    const char *entry = map_get(&stats->entries, bytes_of(path));
    /* A write in the tick in which git read the file would not show in its times. */
    if (!entry || info->changed_ns >= stats->written_ns)
        return false;
    struct reader reader = {.file.rest = {entry, STAT_BYTES + SHA1_BYTES + 2}};
    bool same = take_time(&reader) == info->changed_ns;
    same &= take_time(&reader) == info->modified_ns;
    take_number(&reader, 4); /* the device */
    same &= take_number(&reader, 4) == (uint32_t)info->inode;
    same &= (take_number(&reader, 4) & S_IFMT) == (info->mode & S_IFMT);
    binary_take(&reader.file, 8); /* the owner and the group */
    same &= take_number(&reader, 4) == info->size;
    same &= bytes_equal(binary_take(&reader.file, SHA1_BYTES), id);
    return same && (take_number(&reader, 2) & FLAGS_UNUSUAL) == 0;
}
