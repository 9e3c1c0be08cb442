/*
 * entries.h: bringing the text of one of an agent's files in line with what subtx wants in it.
 *
 * An entry is ours if the receipt knows it as it is now, and only then is it updated or removed.
 * One that a person wrote or has edited stays, and no second one is put beside it.
 */
#ifndef ENGINE_SETUP_ENTRIES_H
#define ENGINE_SETUP_ENTRIES_H

#include "engine/json/value.h"
#include "engine/setup/receipt.h"

enum setup_part {
    PART_HOOKS,
    PART_SERVER,
    PART_SKILL,
    PART_COUNT,
};

enum setup_action {
    ACTION_ADD,
    ACTION_UPDATE,
    ACTION_REMOVE,
    ACTION_KEEP, /* a person's own */
    ACTION_COUNT,
};

struct setup_change {
    enum setup_action action;
    enum setup_part part;
    const char *event; /* of a hook; else NULL */
};

enum wanted_form {
    FORM_JSON,
    FORM_TOML,  /* `text` is the server's table */
    FORM_WHOLE, /* `text` is all of the file */
};

struct wanted {
    const char *path;
    const char *other_path; /* that the agent reads as well; or NULL */
    enum wanted_form form;
    enum setup_part part; /* if it has only one */
    const char *text;
    bool is_locked; /* the agent makes the folder PATH.lock while it writes */
    /* For JSON. Each may be NULL. */
    const cJSON *hooks; /* for each event, one group with one handler */
    const char *servers_key;
    const cJSON *server;
    const char *schema; /* for a new file, where the agent would add it otherwise */
};

/* One pass over one file. */
struct revision {
    const char *agent;
    const struct wanted *wanted;
    const struct dotfile *file;
    const char *name; /* of the file, for the receipt */
    bool removes;
    struct receipt *receipt;

    struct buffer
        text; /* the result, which the caller releases. Empty means that no file is needed. */
    struct list changes; /* in the receipt's arena */
};

/* Touches no file. SUBTX_INVALID if the text is malformed, or has no place for an entry. */
MUST_CHECK enum subtx_status entries_revise(struct revision *revision, struct subtx_error *err);

#endif
