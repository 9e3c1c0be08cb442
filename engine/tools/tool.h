/* tool.h: the terms that the file tools share with their callers. */
#ifndef ENGINE_TOOLS_TOOL_H
#define ENGINE_TOOLS_TOOL_H

#include <stdbool.h>

enum {
    TOOL_RESULT_LIMIT_BYTES = 64 << 10,
    TOOL_RESULT_SPARE_BYTES = 256, /* that the file tools leave, for a caller's own remark */
};

struct tool_info {
    const char *name;
    const char *description; /* for a model */
    bool changes;            /* false if it only looks */
};

enum tool_need {
    TOOL_NEEDS_READ,
    TOOL_NEEDS_WRITE,  /* of what `path` leads to, through links */
    TOOL_NEEDS_DELETE, /* of `path` itself, with all under it */
    TOOL_NEEDS_MOVE,   /* of `path` itself, to `destination` */
};

enum toolbox_mode {
    TOOLBOX_IMMEDIATE, /* each change is durable when its call returns */
    TOOLBOX_BATCH,     /* changes are queued, and the caller flushes the transaction */
};

/* A model may replace only what it has read to the end, or has the hash of (code "unread"). */
enum toolbox_caller {
    TOOLBOX_PERSON,
    TOOLBOX_MODEL,
};

struct toolbox_options {
    enum toolbox_mode mode;
    enum toolbox_caller caller;
    bool (*cancelled)(void *context); /* polled in long reads and walks; may be NULL */
    void *context;
};

#endif
