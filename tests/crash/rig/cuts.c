#include "tests/crash/rig/cuts.h"

#include <sys/stat.h>

enum {
    EXHAUSTIVE_EVENTS = 6,
    RANDOM_SUBSETS = 16,
    TEARINGS = 2,
};

struct cutter {
    const struct cuts *cuts;
    struct arena arena;
    uint64_t *fates;
    size_t *doubtful; /* the events that no sync has covered yet */
    size_t doubtful_count;
    struct list unheeded; /* the fates of writes to files that are never synced */
    size_t position;
    struct progress reported;
    struct map seen; /* by digest: one more than was reported when it was visited */
    size_t distinct;
    bool stopped;
};

static const struct event *event_at(const struct cutter *cutter, size_t index)
{
    return cutter->cuts->recording->events.items[index];
}

static void try_disk(struct cutter *cutter)
{
    const struct cuts *cuts = cutter->cuts;
    if (cutter->stopped || (cuts->odds > 1 && !random_one_in(cuts->random, cuts->odds)))
        return;
    AUTO(image_release)
    struct image image = image_make(cuts->recording, cutter->fates, cutter->position);
    struct bytes key = {(const char *)&image.digest, sizeof image.digest};
    size_t *seen = map_ensure(&cutter->seen, &cutter->arena, key, sizeof *seen);
    assert_non_null(seen);
    size_t told = cutter->reported.ended + cutter->reported.flushed;
    if (*seen > told)
        return;
    cutter->distinct += *seen == 0;
    *seen = told + 1;
    image_install(&image);
    cutter->stopped = !cuts->visit(cuts->context, &image, &cutter->reported);
}

static uint64_t *fate_of(const struct cutter *cutter, size_t doubt)
{
    return &cutter->fates[cutter->doubtful[doubt]];
}

static void try_every_subset(struct cutter *cutter)
{
    for (size_t kept = 0; kept < (size_t)1 << cutter->doubtful_count; kept++) {
        for (size_t i = 0; i < cutter->doubtful_count; i++)
            *fate_of(cutter, i) = kept >> i & 1;
        try_disk(cutter);
    }
}

/* The events from `first` up to `end` have one fate, and the others the opposite. */
static void try_range(struct cutter *cutter, size_t first, size_t end, bool kept)
{
    for (size_t i = 0; i < cutter->doubtful_count; i++)
        *fate_of(cutter, i) = (i >= first && i < end) == kept;
    try_disk(cutter);
}

static void try_some_subsets(struct cutter *cutter)
{
    try_range(cutter, 0, 0, true);
    for (size_t i = 0; i < cutter->doubtful_count; i++) {
        try_range(cutter, 0, i + 1, true);
        try_range(cutter, i, i + 1, true);
        try_range(cutter, i, i + 1, false);
    }
    for (size_t round = 0; round < RANDOM_SUBSETS; round++) {
        for (size_t i = 0; i < cutter->doubtful_count; i++)
            *fate_of(cutter, i) = random_one_in(cutter->cuts->random, 2);
        try_disk(cutter);
    }
}

static bool moves_a_file_between_folders(const struct event *event)
{
    const struct entry *from = &event->entries[0];
    const struct entry *to = &event->entries[1];
    return to->folder && to->folder != from->folder && !from->inode &&
           !S_ISDIR(to->inode->metadata.mode);
}

static void try_tearing(struct cutter *cutter)
{
    for (size_t i = 0; i < cutter->doubtful_count; i++) {
        uint64_t chance = random_next(cutter->cuts->random);
        const struct event *event = event_at(cutter, cutter->doubtful[i]);
        bool tears = event->kind == EVENT_WRITE || moves_a_file_between_folders(event);
        *fate_of(cutter, i) = tears ? chance : chance & 1;
    }
    try_disk(cutter);
}

static void cut_here(struct cutter *cutter)
{
    for (size_t i = 0; i < cutter->unheeded.count; i++) {
        uint64_t chance = random_next(cutter->cuts->random);
        *(uint64_t *)cutter->unheeded.items[i] = chance % 3 < 2 ? chance % 3 : chance;
    }
    if (cutter->doubtful_count <= EXHAUSTIVE_EVENTS)
        try_every_subset(cutter);
    else
        try_some_subsets(cutter);
    for (size_t round = 0; round < TEARINGS; round++)
        try_tearing(cutter);
}

static bool covers(const struct event *sync, const struct event *event, bool just_before)
{
    if (sync->kind == EVENT_SYNC_WRITE)
        return just_before;
    if (event->kind == EVENT_NAMES)
        return event->entries[0].folder == sync->inode || event->entries[1].folder == sync->inode;
    return event->inode == sync->inode &&
           (sync->kind == EVENT_SYNC || event->kind != EVENT_METADATA);
}

static void apply_sync(struct cutter *cutter, const struct event *sync)
{
    size_t left = 0;
    for (size_t i = 0; i < cutter->doubtful_count; i++) {
        size_t index = cutter->doubtful[i];
        cutter->fates[index] = FATE_KEPT;
        if (!covers(sync, event_at(cutter, index), index + 1 == cutter->position))
            cutter->doubtful[left++] = index;
    }
    cutter->doubtful_count = left;
}

static bool is_ever_synced(const struct cutter *cutter, const struct inode *inode)
{
    for (size_t i = cutter->position; i < cutter->cuts->recording->events.count; i++)
        if (event_at(cutter, i)->kind >= EVENT_SYNC && event_at(cutter, i)->inode == inode)
            return true;
    return false;
}

size_t cuts_run(const struct cuts *cuts)
{
    const struct recording *recording = cuts->recording;
    size_t count = recording->events.count;
    struct cutter cutter = {.cuts = cuts};
    cutter.fates = arena_alloc(&cutter.arena, count * sizeof *cutter.fates);
    cutter.doubtful = arena_alloc(&cutter.arena, count * sizeof *cutter.doubtful);
    assert_true(cutter.fates && cutter.doubtful);

    for (; cutter.position < count && !cutter.stopped; cutter.position++) {
        const struct event *event = event_at(&cutter, cutter.position);
        cutter.reported.ended = event->reported;
        cutter.reported.flushed = event->flushed;
        if (cutter.position < recording->settled) {
            cutter.fates[cutter.position] = FATE_KEPT;
        } else if (event->kind == EVENT_WRITE && !is_ever_synced(&cutter, event->inode)) {
            list_add(&cutter.unheeded, &cutter.arena, &cutter.fates[cutter.position]);
        } else if (event->kind < EVENT_SYNC) {
            cutter.doubtful[cutter.doubtful_count++] = cutter.position;
        } else if (!cuts->ignores || !cuts->ignores(cuts->context, event->site)) {
            if (cutter.position >= cuts->first_event)
                cut_here(&cutter);
            apply_sync(&cutter, event);
        }
    }
    cutter.reported.ended = recording->reported;
    cutter.reported.flushed = recording->flushed;
    cut_here(&cutter);
    arena_release(&cutter.arena);
    return cutter.distinct;
}
