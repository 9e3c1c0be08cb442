#include "journal/git/checkout.h"

#include "journal/base/path.h"
#include "journal/git/reftable.h"
#include "journal/os/file.h"

#include <limits.h>
#include <string.h>

#define SYMBOLIC "ref: "
#define BRANCHES "refs/heads/"

enum {
    LONGEST_CHAIN = 5, /* of symbolic references, as in git */
};

static const char *read_text(struct arena *arena, const char *folder, const char *name)
{
    return file_read(arena, arena_format(arena, "%s/%s", folder, name), 0).data;
}

static const char *first_line(struct arena *arena, const char *text)
{
    return text ? arena_bytes(arena, (struct bytes){text, strcspn(text, "\r\n")}) : NULL;
}

static const char *find_packed(struct arena *arena, const char *folder, const char *name)
{
    AUTO(arena_release) struct arena scratch = {0};
    const char *packed = read_text(&scratch, folder, "packed-refs");
    const char *suffix = arena_format(&scratch, " %s\n", name);
    arena->failed |= scratch.failed;
    const char *end = packed && suffix ? strstr(packed, suffix) : NULL;
    if (!end)
        return NULL;
    const char *start = end;
    while (start > packed && start[-1] != '\n')
        start--;
    return arena_bytes(arena, (struct bytes){start, (size_t)(end - start)});
}

/* An object's id, or SYMBOLIC and a name. NULL if there is no such reference. */
static const char *read_reference(struct arena *arena, const struct repository *repository,
                                  const char *name)
{
    const char *folder =
        text_starts_with(name, "refs/") ? repository->common_folder : repository->git_folder;
    const char *value = reftable_find(arena, folder, name);
    if (!value)
        value = first_line(arena, read_text(arena, folder, name));
    return value ? value : find_packed(arena, folder, name);
}

static void read_head(struct arena *arena, struct checkout *checkout)
{
    const struct repository *repository = &checkout->repository;
    const char *value = read_reference(arena, repository, "HEAD");
    checkout->detached = !text_starts_with(value, SYMBOLIC);
    for (int i = 0; i < LONGEST_CHAIN && text_starts_with(value, SYMBOLIC); i++) {
        checkout->branch = value + strlen(SYMBOLIC);
        value = read_reference(arena, repository, checkout->branch);
    }
    if (value && value[strspn(value, "0123456789abcdef")] == '\0')
        checkout->commit = value;

    static const char *const rebases[] = {"rebase-merge/head-name", "rebase-apply/head-name"};
    for (size_t i = 0; checkout->detached && i < COUNT_OF(rebases); i++) {
        const char *name = first_line(arena, read_text(arena, repository->git_folder, rebases[i]));
        if (text_starts_with(name, BRANCHES))
            checkout->branch = name;
    }
}

/* "/" as `top` is written "". */
static const char *prefix_of(struct arena *arena, const char *root, size_t top_size)
{
    const char *below = root + top_size + strspn(root + top_size, "/");
    const char *prefix = *below ? arena_format(arena, "%s/", below) : NULL;
    return prefix ? prefix : "";
}

static void find_upwards(struct arena *arena, const char *root, struct checkout *checkout)
{
    checkout->repository = repository_around(arena, root);
    if (checkout->repository.git_folder)
        checkout->prefix = prefix_of(arena, root, strlen(checkout->repository.top));
}

/* A hook of another repository may have left GIT_DIR set, so alone it does not outrank `.git`. */
static void find_by_variables(struct arena *arena, const char *root, struct checkout *checkout)
{
    const char *named = getenv("GIT_DIR");
    const char *work_tree = getenv("GIT_WORK_TREE");
    char folder[PATH_MAX];
    char top[PATH_MAX];
    if (!named || (!work_tree && checkout->repository.git_folder) || !realpath(named, folder) ||
        !realpath(work_tree ? work_tree : ".", top) || !path_within(root, top))
        return;
    struct repository repository = repository_at(arena, arena_text(arena, folder), NULL);
    if (!repository.git_folder)
        return;
    checkout->repository = repository;
    checkout->git_folder = repository.git_folder;
    checkout->prefix = prefix_of(arena, root, strlen(top));
}

struct checkout checkout_read(struct arena *arena, const char *root, const struct checkout *earlier)
{
    struct checkout checkout = {
        .known = true, .branch = "", .commit = "", .git_folder = "", .prefix = ""};
    bool has_earlier = earlier && earlier->known;
    if (has_earlier && earlier->git_folder[0]) {
        checkout.repository = repository_at(arena, earlier->git_folder, NULL);
        checkout.git_folder = earlier->git_folder;
        checkout.prefix = earlier->prefix;
    }
    if (!checkout.repository.git_folder)
        find_upwards(arena, root, &checkout);
    if (!has_earlier)
        find_by_variables(arena, root, &checkout);
    if (checkout.repository.git_folder)
        read_head(arena, &checkout);
    return checkout;
}

static bool was_renamed(struct arena *arena, const struct checkout *then,
                        const struct checkout *now)
{
    if (read_reference(arena, &now->repository, then->branch))
        return false;
    if (strcmp(then->commit, now->commit) == 0)
        return true;
    const char *name = arena_format(arena, "logs/%s", now->branch);
    const char *log = name ? read_text(arena, now->repository.common_folder, name) : NULL;
    const char *entry = arena_format(arena, "\tBranch: renamed %s to ", then->branch);
    return log && entry && strstr(log, entry);
}

/* Whether HEAD's log leads from `then` to here with no checkout. Lines are "OLD NEW WHO\tWHY". */
static bool has_only_moved_on(struct arena *arena, const struct checkout *then,
                              const struct checkout *now)
{
    const char *log = read_text(arena, now->repository.git_folder, "logs/HEAD");
    const char *arrival = arena_format(arena, " %s ", then->commit);
    const char *last = NULL;
    for (const char *at = log; at && arrival && (at = strstr(at, arrival)); at++)
        last = at;
    const char *since = last ? strchr(last, '\n') : NULL;
    return since && since[1] != '\0' && !strstr(since, "\tcheckout: ");
}

static bool has_repository(const struct checkout *checkout)
{
    return checkout->known && (checkout->branch[0] || checkout->commit[0]);
}

bool checkout_is_elsewhere(struct arena *arena, const struct checkout *then,
                           const struct checkout *now)
{
    if (!has_repository(then) || !has_repository(now))
        return false;
    if (now->detached && !then->detached)
        return true;
    if (then->branch[0] && now->branch[0])
        return strcmp(then->branch, now->branch) != 0 && !was_renamed(arena, then, now);
    if (then->branch[0] || now->branch[0])
        return true;
    return strcmp(then->commit, now->commit) != 0 && !has_only_moved_on(arena, then, now);
}

const char *checkout_describe(struct arena *arena, const struct checkout *checkout)
{
    const char *name = checkout->branch;
    name += text_starts_with(name, BRANCHES) ? strlen(BRANCHES) : 0;
    const char *text = !name[0]             ? arena_format(arena, "commit %.7s", checkout->commit)
                       : checkout->detached ? arena_format(arena, "a rebase of %.300s", name)
                                            : arena_format(arena, "branch %.300s", name);
    return text ? text : "a branch";
}
