/* state.h: what is at a path, and which file it is. */
#ifndef JOURNAL_MODEL_STATE_H
#define JOURNAL_MODEL_STATE_H

#include "journal/base/hash.h"

/* These values are stored. */
enum kind {
    KIND_ABSENT = 0,
    KIND_FILE = 1,
    KIND_LINK = 2,
    KIND_DIRECTORY = 3,
    KIND_OPAQUE = 4, /* special, unreadable or too large: it could not be put back */
};

/* Where a file or folder that is yet to be made gets its mode, owner and attributes. Stored. */
enum metadata {
    METADATA_EXACT,     /* from the state */
    METADATA_INHERITED, /* as open() or mkdir() gives them, from the state's mode */
    METADATA_MODE_ONLY, /* as inherited, but with exactly that mode */
};

/* Fields that a kind lacks are zero. */
struct state {
    enum kind kind;
    uint32_t mode; /* permission bits */
    uint32_t owner;
    uint32_t group;
    uint64_t size;
    struct hash content;    /* a file's bytes or a link's text */
    struct hash attributes; /* see attributes.h */
    enum metadata metadata; /* exact for all that was observed */
};

/*
 * Inode numbers are reused at once, so the kernel's file handle, or else the birth time, backs
 * them up. Device numbers change across reboots and take no part. Zero means unknown.
 */
struct identity {
    uint64_t inode;
    uint64_t handle; /* a digest */
    uint64_t birth_ns;
    bool provisional; /* on overlayfs, where a copy-up may yet change the birth time */
};

struct version {
    struct state state;
    struct identity identity;
};

extern const struct version version_absent;
extern const struct version version_new_folder;

bool state_equal(const struct state *a, const struct state *b);
/* Ignoring mode, owner and attributes. */
bool state_same_content(const struct state *a, const struct state *b);
/* A file or a link. */
bool state_has_content(const struct state *state);
/* False if either is unknown. */
bool identity_equal(const struct identity *a, const struct identity *b);

#endif
