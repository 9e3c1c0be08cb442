/*
 * summary.h: the JSON documents in words, for people.
 *
 * They are made from the JSON, so a stored result reads like a fresh one. Names are quoted where
 * they need it, but other text is as it came: escape it before it reaches a terminal.
 */
#ifndef ENGINE_REQUEST_SUMMARY_H
#define ENGINE_REQUEST_SUMMARY_H

#include "engine/json/json.h"

/* The reply, or what the calls of an apply found. */
void summary_reply(const cJSON *result, struct buffer *text);
/* Such as "rolled back (step_cap)", with no line break. */
void summary_outcome(const cJSON *result, struct buffer *text);
/* Such as "2 written, 1 moved", with no line break. */
void summary_counts(const cJSON *result, struct buffer *text);
/* Such as " (3 steps, 5120 tokens, 4.2 s)"; nothing unless a model was used. */
void summary_cost(const cJSON *result, struct buffer *text);
/* The paths, the notes and the command to type next. It leaves the error to the caller. */
void summary_details(const cJSON *result, struct buffer *text);
/* Every path of the work, whatever became of it, and the notes. */
void summary_all_paths(const cJSON *result, struct buffer *text);
/* A time of a document, in local time. */
void summary_time(const cJSON *object, const char *key, struct buffer *text);

void summary_status(const cJSON *status, struct buffer *text);
/* Nothing if no dead transaction was found. */
void summary_recovery(const cJSON *recovery, bool dry_run, struct buffer *text);

#endif
