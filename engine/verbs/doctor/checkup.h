/* checkup.h: the checks behind `subtx doctor`. Each adds its findings, and none can fail. */
#ifndef ENGINE_VERBS_DOCTOR_CHECKUP_H
#define ENGINE_VERBS_DOCTOR_CHECKUP_H

#include "engine/request/config.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* some feature is unavailable, or something deserves a look */
    SEVERITY_PROBLEM, /* work would be refused */
    SEVERITY_DAMAGE,
};

struct finding {
    const char *subject;
    enum severity severity;
    const char *message;
    const char *advice; /* lines, or NULL */
};

/* Zero is empty. Check the arena for failure at the end. */
struct checkup {
    struct arena arena;
    struct list findings;
    const char *store; /* its path, once that is known */
};

void checkup_release(struct checkup *checkup);
/* `message` and `advice` must last as long as the checkup. */
void checkup_add(struct checkup *checkup, struct finding finding);
/* The error's message, as a finding. */
void checkup_add_error(struct checkup *checkup, const char *subject, enum severity severity,
                       const struct subtx_error *error);

/* Creates no store. */
void checkup_store(struct checkup *checkup, const char *root);
/* Tries what the journal needs in a temporary folder in the project, and removes that. */
void checkup_project_disk(struct checkup *checkup, const char *root);
/* Call these after checkup_store(). An annex that does not exist gets no finding. */
void checkup_annexes(struct checkup *checkup);
void checkup_store_disk(struct checkup *checkup);
/* `setting` is the config's `sandbox`, or NULL. */
void checkup_sandbox(struct checkup *checkup, const char *root, const char *setting);
/* The defaults that are in force, and the entries of `projects` that seem to miss their mark. */
void checkup_projects(struct checkup *checkup, const struct config *config, const char *root);
/* Uses no network, and shows no key or address. */
void checkup_provider(struct checkup *checkup, const struct request *settings);
/* For each installed agent: whether it is set up, and whether its events arrive. */
void checkup_agents(struct checkup *checkup);

#endif
