/* naming.h: the names that git gives to contents, which depend on the repository's hash. */
#ifndef JOURNAL_GIT_NAMING_H
#define JOURNAL_GIT_NAMING_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

enum naming {
    NAMING_SHA1,
    NAMING_SHA256,
};

/* That of the repository which holds the absolute `folder`; SHA-1 if there is none. */
MUST_CHECK enum subtx_status naming_find(const char *folder, enum naming *naming,
                                         struct subtx_error *err);

struct object_name {
    char text[65];
};

/* The name of a file with this content, or with NULL the one that stands for no file. */
MUST_CHECK enum subtx_status naming_name(enum naming naming, const struct bytes *content,
                                         struct object_name *name, struct subtx_error *err);

#endif
