#include "journal/records/pages.h"

#include "journal/os/os.h"
#include "journal/records/key.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

/* LMDB's layout, which its header does not publish. Numbers are in the machine's own form. */

enum {
    META_PAGES = 2,
    PAGE_MIN_BYTES = 512,
    PAGE_MAX_BYTES = 32768,
    FILE_VERSION = 1,
    DEPTH_LIMIT = 32,
    PAGE_BRANCH = 0x01,
    PAGE_LEAF = 0x02,
    PAGE_OVERFLOW = 0x04,
    NODE_OVERFLOWS = 0x01,
    TREE_NUMBER_KEYS = 0x08,
    TREE_KIND_FLAGS = 0x7e, /* the free tree keeps the environment's flags in its other bits */
};

#define NO_PAGE SIZE_MAX
#define MAGIC 0xbeefc0deU

struct page_header {
    size_t number;
    uint16_t unused;
    uint16_t flags;
    union {
        struct {
            uint16_t offsets_end; /* each node's offset follows the header */
            uint16_t nodes_start; /* the nodes fill the rest of the page */
        };
        uint32_t overflow_pages;
    };
};

struct tree_header {
    uint32_t page_bytes; /* in the free tree only */
    uint16_t flags;
    uint16_t depth;
    size_t counts[4];
    size_t root;
};

struct meta_page {
    struct page_header header;
    uint32_t magic;
    uint32_t version;
    size_t map[2];
    struct tree_header free; /* a commit's number -> a count, and the pages that it freed */
    struct tree_header records;
    size_t last_page;
    size_t commit;
};

/* The key follows. In a leaf, so does the value, or the number of its first overflow page. */
struct node_header {
    uint32_t size; /* of the value; in a branch, this and `flags` are the child's number */
    uint16_t flags;
    uint16_t key_bytes;
};

enum {
    SOME_PAGES = 128,
};

struct walk {
    int fd;
    const char *path;
    struct meta_page meta;
    size_t page_bytes;
    size_t present;        /* pages in the file */
    size_t missing;        /* pages past its end that are not known to be free */
    unsigned char *taken;  /* a bit for each present page */
    size_t budget;         /* pages still to be read */
    uint64_t punch_before; /* holes are made of what earlier commits freed */
    bool in_free_tree;
    struct key previous;
    bool after_separator; /* so the next key may equal `previous` */
};

#define REQUIRE(walk, condition, err)                                                       \
    do {                                                                                    \
        if (!(condition))                                                                   \
            return database_damaged((walk)->path, "data.mdb is cut short or garbled", err); \
    } while (0)

static void walk_release(struct walk *walk)
{
    free(walk->taken);
}

static size_t word_at(const char *data)
{
    size_t word = 0;
    memcpy(&word, data, sizeof word);
    return word;
}

static enum subtx_status read_from(const struct walk *walk, size_t page, void *data, size_t size,
                                   struct subtx_error *err)
{
    ssize_t got = os_read_at(walk->fd, data, size, (uint64_t)page * walk->page_bytes);
    if (got < 0)
        return error_io(err, (int)got, "read the store", walk->path);
    REQUIRE(walk, (size_t)got == size, err);
    return SUBTX_OK;
}

/* False if any of them is out of range, or has been taken before. */
static bool take_pages(struct walk *walk, size_t first, size_t count)
{
    if (first < META_PAGES || first >= walk->present || count > walk->present - first)
        return false;
    for (size_t page = first; page < first + count; page++) {
        unsigned char bit = (unsigned char)(1U << page % CHAR_BIT);
        if (page > walk->meta.last_page || (walk->taken[page / CHAR_BIT] & bit))
            return false;
        walk->taken[page / CHAR_BIT] |= bit;
    }
    return true;
}

/* The pages are listed in descending order. One that gets no hole simply waits to be reused. */
static void punch_listed(const struct walk *walk, const char *list)
{
    for (size_t at = word_at(list); at > 0;) {
        size_t first = word_at(list + at * sizeof at);
        size_t length = 0;
        for (; at > 0 && word_at(list + at * sizeof at) == first + length; at--)
            length++;
        if (os_punch_hole(walk->fd, first * walk->page_bytes, length * walk->page_bytes) < 0)
            return;
    }
}

/* A page that was freed before it was ever written may lie past the end of the file. */
static bool take_free_list(struct walk *walk, const char *list, size_t size)
{
    if (size < sizeof(size_t) || word_at(list) >= size / sizeof(size_t))
        return false;
    size_t above = walk->meta.last_page + 1;
    for (size_t i = 1; i <= word_at(list); i++) {
        size_t page = word_at(list + i * sizeof page);
        if (page >= above || (page < walk->present && !take_pages(walk, page, 1)))
            return false;
        walk->missing -= page >= walk->present;
        above = page;
    }
    uint64_t freed_by = 0;
    memcpy(&freed_by, walk->previous.data, sizeof freed_by);
    if (be64toh(freed_by) < walk->punch_before)
        punch_listed(walk, list);
    return true;
}

static bool take_key(struct walk *walk, struct bytes found, bool separator)
{
    uint64_t ordered = 0;
    if (found.size == 0 || found.size > KEY_MAX_BYTES)
        return false;
    if (walk->in_free_tree) {
        if (found.size != sizeof(size_t) || word_at(found.data) - 1 >= walk->meta.commit)
            return false;
        ordered = htobe64(word_at(found.data));
        found = (struct bytes){(const char *)&ordered, sizeof ordered};
    }

    int order = key_compare(found, &walk->previous);
    bool follows = order > 0 || (order == 0 && walk->after_separator);
    walk->previous.size = 0;
    key_add(&walk->previous, found);
    walk->after_separator = separator;
    return follows;
}

static enum subtx_status check_overflow(struct walk *walk, size_t first, size_t value_bytes,
                                        struct subtx_error *err)
{
    struct page_header header;
    REQUIRE(walk, first < walk->present, err);
    TRY(read_from(walk, first, &header, sizeof header, err));
    walk->budget -= walk->budget > 0;
    REQUIRE(walk,
            header.number == first && header.flags == PAGE_OVERFLOW &&
                sizeof header + (uint64_t)value_bytes <=
                    (uint64_t)header.overflow_pages * walk->page_bytes &&
                take_pages(walk, first, header.overflow_pages),
            err);
    if (!walk->in_free_tree)
        return SUBTX_OK;

    AUTO_FREE char *pages = malloc(sizeof header + value_bytes);
    if (!pages)
        return error_memory(err);
    TRY(read_from(walk, first, pages, sizeof header + value_bytes, err));
    REQUIRE(walk, take_free_list(walk, pages + sizeof header, value_bytes), err);
    return SUBTX_OK;
}

static size_t node_offset(const char *page, size_t index)
{
    uint16_t offset = 0;
    memcpy(&offset, page + sizeof(struct page_header) + index * sizeof offset, sizeof offset);
    return offset;
}

static size_t node_count(const struct page_header *header)
{
    return (header->offsets_end - sizeof *header) / sizeof(uint16_t);
}

/* Whether the nodes fill the end of the page exactly, with an offset for each. */
static bool nodes_fit(const char *page, const struct page_header *header, size_t page_bytes)
{
    if (header->offsets_end <= sizeof *header || header->offsets_end % 2 != 0 ||
        header->offsets_end > header->nodes_start || header->nodes_start > page_bytes)
        return false;
    unsigned char starts[PAGE_MAX_BYTES / CHAR_BIT];
    memset(starts, 0, page_bytes / CHAR_BIT);
    struct node_header node;
    for (size_t i = 0; i < node_count(header); i++) {
        size_t at = node_offset(page, i);
        if (at > page_bytes - sizeof node)
            return false;
        starts[at / CHAR_BIT] |= (unsigned char)(1U << at % CHAR_BIT);
    }

    size_t count = 0;
    uint64_t at = header->nodes_start;
    for (; at < page_bytes && (starts[at / CHAR_BIT] & (1U << at % CHAR_BIT)); count++) {
        memcpy(&node, page + at, sizeof node);
        at += sizeof node + node.key_bytes;
        if (header->flags == PAGE_LEAF)
            at += node.flags == NODE_OVERFLOWS ? sizeof(size_t) : node.size;
        at += at % 2;
    }
    return at == page_bytes && count == node_count(header);
}

static enum subtx_status check_value(struct walk *walk, const struct node_header *node,
                                     const char *value, struct subtx_error *err)
{
    if (node->flags == NODE_OVERFLOWS)
        return check_overflow(walk, word_at(value), node->size, err);
    REQUIRE(walk, node->flags == 0, err);
    REQUIRE(walk, !walk->in_free_tree || take_free_list(walk, value, node->size), err);
    return SUBTX_OK;
}

/* `height` is 1 for a leaf. */
static enum subtx_status check_page(struct walk *walk, size_t number, unsigned height,
                                    struct subtx_error *err)
{
    REQUIRE(walk, take_pages(walk, number, 1), err);
    AUTO_FREE char *page = malloc(walk->page_bytes);
    if (!page)
        return error_memory(err);
    TRY(read_from(walk, number, page, walk->page_bytes, err));
    walk->budget--;
    struct page_header header;
    memcpy(&header, page, sizeof header);
    bool leaf = height == 1;
    REQUIRE(walk,
            header.number == number && header.flags == (leaf ? PAGE_LEAF : PAGE_BRANCH) &&
                nodes_fit(page, &header, walk->page_bytes),
            err);

    for (size_t i = 0; i < node_count(&header) && walk->budget > 0; i++) {
        struct node_header node;
        memcpy(&node, page + node_offset(page, i), sizeof node);
        struct bytes key = {page + node_offset(page, i) + sizeof node, node.key_bytes};
        /* A branch's first key means nothing. */
        REQUIRE(walk, (!leaf && i == 0) || take_key(walk, key, !leaf), err);
        if (leaf)
            TRY(check_value(walk, &node, key.data + key.size, err));
        else
            TRY(check_page(walk, (size_t)((uint64_t)node.flags << 32 | node.size), height - 1,
                           err));
    }
    return SUBTX_OK;
}

static enum subtx_status check_tree(struct walk *walk, const struct tree_header *tree,
                                    size_t budget, struct subtx_error *err)
{
    walk->in_free_tree = tree == &walk->meta.free;
    walk->budget = budget;
    walk->previous.size = 0;
    REQUIRE(walk,
            walk->in_free_tree ? (tree->flags & TREE_KIND_FLAGS) == TREE_NUMBER_KEYS
                               : tree->flags == 0,
            err);
    REQUIRE(walk, tree->depth < DEPTH_LIMIT && (tree->depth == 0) == (tree->root == NO_PAGE), err);
    return tree->depth == 0 ? SUBTX_OK : check_page(walk, tree->root, tree->depth, err);
}

/* The two meta pages take turns. */
static enum subtx_status read_meta(struct walk *walk, uint64_t commit, struct subtx_error *err)
{
    struct meta_page metas[META_PAGES];
    TRY(read_from(walk, 0, &metas[0], sizeof *metas, err));
    size_t size = walk->page_bytes = metas[0].free.page_bytes;
    REQUIRE(walk, size >= PAGE_MIN_BYTES && size <= PAGE_MAX_BYTES && (size & (size - 1)) == 0,
            err);
    TRY(read_from(walk, 1, &metas[1], sizeof *metas, err));
    REQUIRE(walk, metas[1].free.page_bytes == size, err);
    walk->meta = metas[commit % META_PAGES];
    return SUBTX_OK;
}

static enum subtx_status refuse_other_line(const char *path, struct subtx_error *err)
{
    return error_set(
        err, SUBTX_UNSUPPORTED, "other_lmdb",
        "the store %s was written with another line of LMDB, such as 1.0, and this "
        "build reads that of 0.9; use the build that wrote it, or move the store aside",
        path);
}

enum subtx_status pages_check_start(int fd, const char *path, struct subtx_error *err)
{
    struct walk walk = {.fd = fd, .path = path};
    struct meta_page metas[META_PAGES];
    TRY(read_from(&walk, 0, &metas[0], sizeof *metas, err));
    /* In LMDB 1.0, a page's header also holds a commit's number. */
    uint32_t later_magic = 0;
    memcpy(&later_magic, (const char *)&metas[0].magic + sizeof metas->commit, sizeof later_magic);
    if (metas[0].magic != MAGIC && later_magic == MAGIC)
        return refuse_other_line(path, err);

    TRY(read_meta(&walk, 0, err));
    TRY(read_from(&walk, 1, &metas[1], sizeof *metas, err));
    /* Damage would hardly change both alike. */
    REQUIRE(&walk, metas[0].version == metas[1].version, err);
    bool other = metas[0].magic == MAGIC && metas[0].version != FILE_VERSION;
    return other ? refuse_other_line(path, err) : SUBTX_OK;
}

static enum subtx_status check_free_tree(struct walk *walk, uint64_t commit,
                                         struct subtx_error *err)
{
    TRY(read_meta(walk, commit, err));
    REQUIRE(walk, walk->meta.commit == commit && walk->meta.last_page != NO_PAGE, err);

    struct os_info info;
    int rc = os_stat(walk->fd, "", &info);
    if (rc < 0)
        return error_io(err, rc, "examine the store", walk->path);
    walk->present = (size_t)(info.size / walk->page_bytes);
    if (walk->present <= walk->meta.last_page)
        walk->missing = walk->meta.last_page + 1 - walk->present;
    walk->taken = calloc(walk->present / CHAR_BIT + 1, 1);
    if (!walk->taken)
        return error_memory(err);

    TRY(check_tree(walk, &walk->meta.free, SIZE_MAX, err));
    REQUIRE(walk, walk->missing == 0, err);
    return SUBTX_OK;
}

enum subtx_status pages_check(int fd, const char *path, uint64_t commit, enum pages_extent extent,
                              struct subtx_error *err)
{
    AUTO(walk_release) struct walk walk = {.fd = fd, .path = path};
    TRY(check_free_tree(&walk, commit, err));
    return check_tree(&walk, &walk.meta.records, extent == PAGES_ALL ? SIZE_MAX : SOME_PAGES, err);
}

enum subtx_status pages_punch_free(int fd, const char *path, uint64_t commit, uint64_t oldest,
                                   struct subtx_error *err)
{
    AUTO(walk_release) struct walk walk = {.fd = fd, .path = path, .punch_before = oldest};
    return check_free_tree(&walk, commit, err);
}
