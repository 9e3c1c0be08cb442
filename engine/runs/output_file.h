/* output_file.h: a run's output file. A failure to write it never harms the work. */
#ifndef ENGINE_RUNS_OUTPUT_FILE_H
#define ENGINE_RUNS_OUTPUT_FILE_H

#include "engine/json/json.h"

struct output_file {
    int fd;
    uint64_t size;
    bool full;
};

/* Past 64 MiB, one notice takes the place of all the rest. */
void output_file_append(struct output_file *output, struct bytes text);
/* "[LABEL] TEXT" and a line break. */
void output_file_note(struct output_file *output, const char *label, const char *text);
/* What a child said and called. */
void output_file_event(struct output_file *output, const cJSON *event);
/* The reply and the outcome of a result, or the error of a refusal. NULL gives nothing. */
void output_file_result(struct output_file *output, const cJSON *result);

#endif
