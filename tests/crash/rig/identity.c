#include "tests/crash/rig/identity.h"

#include "tests/support/test.h"

int __real_tree_identify(const struct tree *tree, int dir_fd, const char *name,
                         const struct os_info *info, struct identity *identity);
int __wrap_tree_identify(const struct tree *tree, int dir_fd, const char *name,
                         const struct os_info *info, struct identity *identity);

static struct {
    struct identity copy;
    struct identity original;
} aliases[256];
static size_t alias_count;

int __wrap_tree_identify(const struct tree *tree, int dir_fd, const char *name,
                         const struct os_info *info, struct identity *identity)
{
    int rc = __real_tree_identify(tree, dir_fd, name, info, identity);
    for (size_t i = 0; rc == 0 && i < alias_count; i++)
        if (identity_equal(identity, &aliases[i].copy)) {
            *identity = aliases[i].original;
            break;
        }
    return rc;
}

struct identity identity_at(int dir_fd, const char *name)
{
    struct os_info info;
    struct identity identity;
    assert_true(os_stat(dir_fd, name, &info) == 0);
    assert_true(tree_identify(&(struct tree){0}, dir_fd, name, &info, &identity) == 0);
    return identity;
}

void identity_assign(const char *path, const struct identity *identity)
{
    assert_true(alias_count < COUNT_OF(aliases));
    aliases[alias_count].copy = identity_at(AT_FDCWD, path);
    aliases[alias_count++].original = *identity;
}

void identities_forget(void)
{
    alias_count = 0;
}
