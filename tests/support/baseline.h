/* baseline.h: updating the baseline of the fixture's project. Failures fail the test. */
#ifndef TESTS_SUPPORT_BASELINE_H
#define TESTS_SUPPORT_BASELINE_H

#include "journal/interface/baseline.h"

struct found_change {
    struct baseline_change change;
    struct recorded_change imported;
    const char *gap;
};

struct found {
    struct arena arena;
    struct list changes; /* struct found_change */
    bool is_new;
};

enum adoption {
    ADOPTED,
    NOT_ADOPTED, /* as when the process is killed before it saves */
};

extern const struct baseline_limits usual_limits;

/* Updates the baseline, and imports every change. */
struct found found_by_update(struct baseline_limits limits, enum adoption adoption);
void found_release(struct found *found);

/* `expected` has each change as "+made", "-deleted" or "~changed", with "?" after a gap. */
void assert_found(const struct found *found, const char *expected);
const struct found_change *change_at(const struct found *found, const char *path);
void assert_old(const struct found *found, const char *path, struct bytes content);

/* These update the baseline first. */
void assert_changes_within(struct baseline_limits limits, const char *expected);
void assert_changes(const char *expected);
void assert_gap(struct baseline_limits limits, const char *path, const char *cause);

#endif
