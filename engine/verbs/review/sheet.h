/*
 * sheet.h: the questions of a review and their answers. It does no input or output.
 *
 * Each item of the work is cut into pieces, the least that can be answered alone: a move, a mode,
 * or one old line with the line that replaces it. A hunk is a run of pieces with one answer, and
 * is named by the index of its first piece. Nothing here is decoded, so what the answers choose is
 * made of the two versions' own bytes.
 */
#ifndef ENGINE_VERBS_REVIEW_SHEET_H
#define ENGINE_VERBS_REVIEW_SHEET_H

#include "engine/text/lines.h"
#include "journal/interface/parts.h"

#define NO_HUNK SIZE_MAX

enum {
    CONTEXT_LINES = 3,
};

enum decision {
    UNDECIDED,
    ACCEPTED,
    REJECTED,
    DECISION_KINDS,
};

enum piece_kind {
    PIECE_MOVE,
    PIECE_MODE,
    PIECE_MARK, /* UTF-8's byte-order mark comes or goes */
    PIECE_LINES,
    PIECE_WHOLE, /* all the contents: no mixture of the two versions would make sense */
};

enum side {
    BEFORE,
    AFTER,
};

struct piece {
    enum piece_kind kind;
    enum decision decision;
    bool starts_hunk;
    size_t file;
    uint32_t first[2]; /* lines, by side */
    uint32_t end[2];
};

struct file_text {
    struct bytes mark;  /* of the byte order */
    size_t unit;        /* bytes in a code unit */
    struct lines lines; /* after the mark; each ends with a whole LF, except perhaps the last */
};

enum file_form {
    FORM_TEXT,
    FORM_BINARY,
    FORM_TOO_LARGE,
};

struct sheet_file {
    const struct item *item;
    enum file_form form;
    struct file_text text[2]; /* by side; without lines unless it is edited text */
    size_t added;             /* lines */
    size_t removed;
    size_t first_piece;
    size_t end_piece;
};

/* Zero is empty. The files are in the order of the items. */
struct sheet {
    struct arena arena;
    struct list files;  /* struct sheet_file */
    struct list pieces; /* struct piece */
};

void sheet_release(struct sheet *sheet);
/* Borrows `item`. `contents` are by side, as parts_read() gives them, or NULL if too large. */
MUST_CHECK enum subtx_status sheet_add(struct sheet *sheet, const struct item *item,
                                       const struct bytes *contents, struct subtx_error *err);

static inline struct piece *sheet_piece(const struct sheet *sheet, size_t index)
{
    return sheet->pieces.items[index];
}

static inline const struct sheet_file *sheet_file_of(const struct sheet *sheet, size_t piece)
{
    return sheet->files.items[sheet_piece(sheet, piece)->file];
}

/* Whether the line lacks its LF. */
bool file_text_is_unended(const struct file_text *text, uint32_t line);

/* The piece after a hunk's last, which starts the next hunk or is the count of all. */
size_t sheet_hunk_end(const struct sheet *sheet, size_t hunk);
/* The hunk that ends at `piece`, which is not 0. */
size_t sheet_hunk_before(const struct sheet *sheet, size_t piece);
/* The first undecided hunk from `piece` on, or NO_HUNK. */
size_t sheet_find_undecided(const struct sheet *sheet, size_t piece);
/* The first hunk from `piece` on, and then from the start, with `bytes` in a changed line. */
size_t sheet_search(const struct sheet *sheet, size_t piece, struct bytes bytes);

struct hunk_counts {
    size_t of[DECISION_KINDS];
    size_t all;
};

/* These three take the pieces from `first` up to `end`. */
struct hunk_counts sheet_count(const struct sheet *sheet, size_t first, size_t end);
void sheet_decide(struct sheet *sheet, size_t first, size_t end, enum decision decision);
void sheet_decide_undecided(struct sheet *sheet, size_t first, size_t end, enum decision decision);

/* Whether no unchanged line lies between this piece and the one before it, in the same hunk. */
bool sheet_piece_touches(const struct sheet *sheet, size_t piece);
/*
 * Splits a hunk at its unchanged lines or, if it has none, line by line. The new hunks are
 * undecided. Returns how many there are, and changes nothing if that is 1.
 */
size_t sheet_split(struct sheet *sheet, size_t hunk);

/* Fills the picks of `selection`, in `arena`, with what is accepted, and says what becomes of the
 * rest. */
MUST_CHECK enum subtx_status sheet_select(const struct sheet *sheet, struct arena *arena,
                                          struct selection *selection, struct subtx_error *err);

#endif
