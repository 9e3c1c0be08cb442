/*
 * programs.h: the policy for what PATH and toolchain variables lead to in personal folders.
 *
 * A program comes with the libraries beside it, but not with all its folder's neighbours:
 * ~/dotfiles/bin on PATH does not bring ~/dotfiles. Nothing in the project is followed, since a
 * command could have put it there.
 *
 * A `bin` folder brings the `lib`, `include` and `share` beside it, and what its links and `#!`
 * lines name. Any other folder brings only its programs, and so does ~/bin, with the shared
 * libraries in ~/lib.
 */
#ifndef ENGINE_CONFINE_POLICY_PROGRAMS_H
#define ENGINE_CONFINE_POLICY_PROGRAMS_H

#include "engine/confine/policy/reach.h"

/* The variables that it follows, parted by spaces. */
extern const char programs_variables[];

void programs_add(struct reach *reach);

#endif
