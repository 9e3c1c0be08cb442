/*
 * recording.h: what traced processes did to the project and the store, as a disk would see it.
 *
 * A recording starts from the files as they are, all taken as durable. Each call adds events, which
 * are found by looking at the files after it. Timestamps are left out, and so is LMDB's lock table,
 * which is written through a mapping and rebuilt by the first process to open it.
 */
#ifndef TESTS_CRASH_RIG_RECORDING_H
#define TESTS_CRASH_RIG_RECORDING_H

#include "journal/base/map.h"
#include "journal/model/state.h"
#include "tests/crash/rig/scene.h"

struct metadata_copy {
    mode_t mode; /* with the type */
    uid_t owner;
    gid_t group;
    struct bytes attributes;
};

/* An inode, as it was when it was made or first seen. */
struct inode {
    size_t index;
    struct identity identity;
    struct metadata_copy metadata;
    struct bytes content; /* or a link's text; zeroes follow, up to `size` */
    uint64_t size;
};

/* A name in a folder. */
struct entry {
    const struct inode *folder;
    const char *name;
    const struct inode *inode; /* NULL if the name is vacant */
};

enum event_kind {
    EVENT_NAMES, /* sets one or two entries, atomically */
    EVENT_WRITE,
    EVENT_SIZE,
    EVENT_METADATA,
    EVENT_SYNC,
    EVENT_SYNC_DATA,
    EVENT_SYNC_WRITE, /* the end of a write under O_DSYNC, which is the event before it */
};

struct event {
    enum event_kind kind;
    size_t reported; /* the acts that had ended when the call was made */
    size_t flushed;  /* likewise; see struct progress */
    struct entry entries[2];
    const struct inode *inode; /* for a change of names, the one that lost its last, if any */
    uint64_t offset;           /* or the new size */
    struct bytes data;
    struct metadata_copy metadata;
    uintptr_t site; /* of a sync; see site.h */
};

struct recording {
    const struct scene *scene;
    struct arena arena;
    struct list inodes; /* the first is the fixture's base */
    struct map by_number;
    struct list events;
    size_t settled;  /* so many events only set up the files that were there at the start */
    size_t reported; /* the acts that had ended after the last call */
    size_t flushed;
    size_t mark; /* the first event after the script's mark; 0 if it has none */
};

void recording_start(struct recording *recording, const struct scene *scene, size_t reported);
void recording_release(struct recording *recording);

/* Records up to `count` calls, and stops before the next. False if the tracee ended first. */
bool recording_follow(struct recording *recording, struct tracee *tracee, size_t count);

#endif
