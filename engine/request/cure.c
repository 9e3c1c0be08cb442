#include "engine/request/cure.h"

#include <stdio.h>
#include <string.h>

/* The transaction's id stands between the two parts, if there are two. */
static const char *const cures[][2] = {
    [CONDITION_NOT_IN_HISTORY] = {"; `subtx log` shows the history"},
    [CONDITION_NOT_ENDED] = {"; see `subtx status`"},
    [CONDITION_ROLLED_BACK] = {"; `subtx redo ", "` brings its work back"},
    [CONDITION_PARTLY_BACK] = {"; after `subtx recover`, `subtx redo ", "` brings all of it back"},
    [CONDITION_EDITED_SINCE] = {", or use `subtx diff ", "` to do it by hand"},
    [CONDITION_CHANGED_MEANWHILE] = {", or use --on-conflict accept if an editor formats on save"},
    [CONDITION_HOLDER_OPEN] = {"; wait for it to end (--wait-claims), or work on other paths"},
    [CONDITION_HOLDER_DEAD] = {"; run `subtx recover`"},
    [CONDITION_PATHS_HELD] = {"; run `subtx recover` to decide what becomes of it"},
    [CONDITION_COMMIT_IN_DOUBT] = {", then run `subtx recover` and `subtx log`"},
    [CONDITION_OTHER_ROOT] = {"; `subtx recover --choice keep` leaves the files as they are"},
    [CONDITION_STORE_IN_PROJECT] = {", or choose a narrower project with --root"},
    [CONDITION_STORE_DAMAGED] = {"; run `subtx doctor` to see how to set it aside"},
    [CONDITION_STORE_SUSPECT] = {"; if this goes on, run `subtx doctor`"},
    [CONDITION_WAITING] = {"; `subtx accept ", "` lands it, and `subtx reject` turns it down"},
    [CONDITION_INFERRED] = {"; look at `subtx diff ",
                            "`, and undo it with --inferred take or --inferred leave"},
    [CONDITION_NOT_CRASHED] = {"; if it was rolled back, `subtx redo ", "` brings its work back"},
};

struct subtx_error error_with_cure(const struct subtx_error *error)
{
    struct subtx_error cured = *error;
    if (error->condition == CONDITION_NONE || error->condition >= COUNT_OF(cures))
        return cured;
    const char *const *cure = cures[error->condition];
    size_t size = strlen(cured.message);
    snprintf(cured.message + size, sizeof cured.message - size, "%s%s%s", cure[0],
             cure[1] ? error->transaction : "", cure[1] ? cure[1] : "");
    cured.condition = CONDITION_NONE;
    return cured;
}
