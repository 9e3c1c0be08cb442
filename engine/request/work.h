/* work.h: a request in its open transaction: what every kind of work draws on, and accounts to. */
#ifndef ENGINE_REQUEST_WORK_H
#define ENGINE_REQUEST_WORK_H

#include "engine/agent/child.h"
#include "engine/confine/process/command.h"
#include "engine/request/request.h"
#include "engine/request/result.h"
#include "engine/secrets/redactor.h"
#include "journal/interface/former.h"

#include <subtx/recover.h>

enum progress_stage {
    PROGRESS_PREPARING, /* the calls of an apply */
    PROGRESS_CHANGING,  /* steps, as in subtx_transaction_options */
    PROGRESS_ROLLING_BACK,
};

/* How a front takes part. Everything is optional, and must outlive the runner. */
struct run_hooks {
    const struct subtx_cancel *cancel;
    /* Asks the questions of start-up recovery. By default held paths are deferred. */
    const struct subtx_recover_options *recovery;
    /* A teammate's conversation, to be continued. By default a run has a new child. */
    struct subtx_child *child;
    /* Of the command of an `exec`. By default it has no input. */
    enum attachment attachment;

    /* Start-up recovery has run, perhaps with nothing to do. */
    void (*recovered)(void *context, const struct subtx_recovery *recovery);
    /* Asks a person about these inferred paths of the work. By default its undo is refused. */
    enum subtx_inferred (*ask_inferred)(void *context, const struct subtx_report *work,
                                        struct subtx_list paths);
    /* The transaction is open, durably. */
    void (*opened)(void *context, const char *id);
    /* One JSON object without a line break: see events.h. */
    void (*event)(void *context, struct bytes json);
    /* As in subtx_task. */
    const char *(*inbox)(void *context, bool finishing);
    /* What the command of an `exec` writes to its descriptor `fd`, 1 or 2. */
    void (*output)(void *context, int fd, struct bytes text);
    bool stores_output; /* so secrets are blanked in what `output` gets */
    /* How far long work has come. */
    void (*progress)(void *context, enum progress_stage stage, size_t done, size_t total);
    void *context;
};

struct work {
    const struct request *request; /* the one being served now */
    struct request inherited;      /* a shallow copy, for a redo that keeps a model's guard */
    struct request stored;         /* owned: from the terms that another process stored */
    struct former former;          /* the work that it resumes */
    struct run_hooks hooks;
    struct subtx_journal *journal;
    struct subtx_transaction *transaction;
    struct subtx_provider *provider; /* NULL unless it was opened for this work */
    struct budget budget;
    struct account account;
    struct redactor redactor;           /* for the trail */
    struct command_record last_command; /* until the trail has it; without its output */
    struct list doubts;                 /* struct scope_doubt, in the account's arena */
    bool rolling_back;
    bool accepts_part; /* of a draft, which keeps all its work unless this commits */
    const struct selection *accepts_within; /* that part's `within`, or NULL */
    int events_fd;                          /* or -1 */
};

/* Rolls back first if the transaction has not ended. */
void work_release(struct work *work);
/* Whether to stop now, by cancellation or for lack of time. It takes the work. */
bool work_interrupted(void *work);
/* Whether it will wait for review instead of landing. Work that changed nothing does not. */
bool work_is_to_wait(const struct work *work);
/* Stores what another process needs to go on with it: the request, as JSON. */
MUST_CHECK enum subtx_status work_set_terms(struct work *work, struct subtx_error *err);
/* Serves that request from now on, as one with no work of its own, in the project as it is now. */
MUST_CHECK enum subtx_status work_adopt_terms(struct work *work, struct subtx_error *err);
/* Attaches the account as it stands, for the record of the outcome. */
MUST_CHECK enum subtx_status work_attach(struct work *work, struct subtx_error *err);

#endif
