/* reader.h: a file's view (engine/text/codec.h) line by line, in constant memory. */
#ifndef ENGINE_TOOLS_READER_H
#define ENGINE_TOOLS_READER_H

#include "engine/text/codec.h"
#include "engine/tools/call.h"

enum {
    READER_PIECE_BYTES = 256 << 10, /* a longer line comes in several pieces */
    READER_OVERLAP_BYTES = 4 << 10, /* which share this much, so that a match can span the cut */
};

/* Keep this on the stack, as its hasher must be. Zero is closed. */
struct reader {
    struct hasher hasher;
    struct tool_call *call;
    const struct opened_file *file;
    bool hashing; /* the caller may set this before opening */
    struct codec codec;
    struct tally tally;
    uint64_t offset; /* bytes read so far */
    bool exhausted;
    struct buffer raw; /* read, but not yet decoded */
    struct buffer view;
    size_t view_at;
    uint64_t line;   /* how many have started */
    uint64_t column; /* of `view_at` in its line */
};

struct piece {
    struct bytes text; /* without its LF; valid until the next piece. `data` is NULL at the end. */
    uint64_t line;     /* from 1 */
    uint64_t column;   /* bytes of the line before this piece */
    bool ends_line;
};

/* Reads enough to tell the encoding, or `codec.binary`. The file must outlive the reader. */
MUST_CHECK enum subtx_status reader_open(struct reader *reader, struct tool_call *call,
                                         const struct opened_file *file, struct subtx_error *err);
void reader_close(struct reader *reader);
/* Just after opening: whether that alone shows that no line has `ascii`, which is printable. */
bool reader_surely_lacks(const struct reader *reader, struct bytes ascii);
MUST_CHECK enum subtx_status reader_next(struct reader *reader, struct piece *piece,
                                         struct subtx_error *err);
/* Reads what is left without decoding it, and gives the hash of all that a hashing reader read. */
MUST_CHECK enum subtx_status reader_finish(struct reader *reader, struct hash *hash,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status reader_hash_file(struct tool_call *call,
                                              const struct opened_file *file, struct hash *hash,
                                              struct subtx_error *err);

/* Appends text of the view to a result, where a NUL, which would end it, becomes DEL. */
void reader_show(struct buffer *result, struct bytes text);

#endif
