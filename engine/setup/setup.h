/* setup.h: following an agent's recipe, or taking it back, one file at a time. */
#ifndef ENGINE_SETUP_SETUP_H
#define ENGINE_SETUP_SETUP_H

#include "engine/setup/recipe.h"

struct setup_options {
    bool removes;
    bool dry_run;
};

struct setup_file {
    const char *path;
    struct list changes; /* of struct setup_change */
    const char *error;   /* why it was left alone; or NULL */
};

/*
 * Adds a struct setup_file, in the recipe's arena, for each file that there is something to say
 * about. One that fails does not stop the others. Check the arena afterwards.
 */
void setup_follow(struct recipe *recipe, struct setup_options options, struct list *files);
/* How many changes are of that kind. PART_COUNT stands for any part. */
size_t setup_count(const struct list *files, enum setup_action action, enum setup_part part);

#endif
