/*
 * policy.h: deciding what a command can reach.
 *
 * One question decides most of it: can what the command reads leave the machine? If so, home
 * folders and the environment are allow-lists, and settings lose their credentials. If not, all
 * can be read but the usual places of credentials.
 */
#ifndef ENGINE_CONFINE_POLICY_POLICY_H
#define ENGINE_CONFINE_POLICY_POLICY_H

#include "engine/confine/policy/reach.h"
#include "journal/base/error.h"

/* Refuses what cannot be exposed or shared, as far as the policy is filled in. */
MUST_CHECK enum subtx_status policy_check(const struct policy *policy, struct subtx_error *err);

/* Fills `reach`, which is empty but for its arena. */
MUST_CHECK enum subtx_status policy_apply(const struct policy *policy, struct reach *reach,
                                          struct subtx_error *err);

#endif
