/* objects.h: reading a repository's objects. Only SHA-1 ones, since libgit2 knows no others. */
#ifndef JOURNAL_GIT_OBJECTS_H
#define JOURNAL_GIT_OBJECTS_H

#include "journal/base/buffer.h"
#include "journal/git/binary.h"

struct objects;

struct object_id {
    unsigned char bytes[SHA1_BYTES];
};

/* `folder` is git's `objects`. NULL if that, or libgit2, cannot be opened. */
struct objects *objects_open(const char *folder);
void objects_close(struct objects *objects);

/* Appends the contents, which were checked against the id. False if they cannot be had. */
MUST_CHECK bool objects_read(struct objects *objects, const struct object_id *id,
                             struct buffer *content);
bool objects_have(struct objects *objects, const struct object_id *id);
/* Whether a blob of exactly these bytes has that id. */
bool objects_is_id_of(const struct objects *objects, const struct object_id *id,
                      struct bytes content);

#endif
