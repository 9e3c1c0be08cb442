/* screen.h: what a review shows. It only fills pages, and it alone decodes the files' text. */
#ifndef ENGINE_VERBS_REVIEW_SCREEN_H
#define ENGINE_VERBS_REVIEW_SCREEN_H

#include "engine/verbs/review/page.h"
#include "engine/verbs/review/sheet.h"

/* The work under review. */
struct subject {
    const char *id;
    const char *task;
    struct list messages; /* with which it was sent back before */
    const cJSON *result;
    struct list verify; /* its commands */
    bool can_send_back; /* a model is set */
};

enum file_order {
    BY_NUMBER,
    BY_ANSWER, /* the accepted first, so that a long list ends with what will not land */
};

/* The task, the reply and the verify result. */
void screen_subject(struct page *page, const struct subject *subject);
/* The numbered files, with their counts and their answers so far. */
void screen_files(struct page *page, const struct sheet *sheet, enum file_order order);
void screen_hunk(struct page *page, const struct sheet *sheet, size_t hunk);
/* What confirming these answers would do. */
void screen_summary(struct page *page, const struct sheet *sheet, const struct subject *subject);

#endif
