#include "journal/tree/attributes.h"

#include "journal/base/codec.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

#define ACCESS_LIST "system.posix_acl_access"

/* The kernel makes the first two from the contents, and xfs shows root the access lists twice. */
static bool is_derived(const char *name)
{
    static const char *const derived[] = {"security.ima", "security.evm", "trusted.SGI_ACL_FILE",
                                          "trusted.SGI_ACL_DEFAULT"};
    for (size_t i = 0; i < COUNT_OF(derived); i++)
        if (strcmp(name, derived[i]) == 0)
            return true;
    return false;
}

static int list_names(int fd, struct arena *arena, struct list *names)
{
    AUTO(buffer_release) struct buffer all = {0};
    int rc = os_attribute_names(fd, &all);
    for (size_t at = 0; rc == 0 && at < all.size; at += strlen(all.data + at) + 1) {
        const char *name = all.data + at;
        if (!is_derived(name))
            list_add(names, arena, arena_text(arena, name));
    }
    list_sort_unique(names);
    return arena->failed ? -ENOMEM : rc;
}

int attributes_read(int fd, struct buffer *attributes)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer value = {0};
    struct list names = {0};
    int rc = list_names(fd, &arena, &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        buffer_resize(&value, 0);
        rc = os_attribute_get(fd, names.items[i], &value);
        if (rc == 0) {
            encode_text(attributes, names.items[i]);
            encode_bytes(attributes, buffer_bytes(&value));
        } else if (rc == -ENODATA) {
            rc = 0;
        }
    }
    return attributes->failed ? -ENOMEM : rc;
}

static int set_unless_same(int fd, const char *name, struct bytes value)
{
    /* Setting a security label needs a permission, even to the value that it has. */
    AUTO(buffer_release) struct buffer present = {0};
    if (os_attribute_get(fd, name, &present) == 0 && bytes_equal(buffer_bytes(&present), value))
        return 0;
    return os_attribute_set(fd, name, value);
}

int attributes_apply(int fd, struct bytes attributes)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list inherited = {0};
    int rc = list_names(fd, &arena, &inherited);
    for (size_t i = 0; rc == 0 && i < inherited.count; i++)
        if (!text_starts_with(inherited.items[i], "security."))
            rc = os_attribute_remove(fd, inherited.items[i]);

    /* The access list goes last: it may take away the write permission that the others need. */
    struct bytes access_list = {0};
    struct decoder decoder = {.rest = attributes};
    while (rc == 0 && decoder.rest.size > 0) {
        const char *name = decode_text(&decoder, &arena);
        struct bytes value = decode_bytes(&decoder);
        if (decoder.failed || arena.failed)
            return arena.failed ? -ENOMEM : -EINVAL;
        if (strcmp(name, ACCESS_LIST) == 0)
            access_list = value;
        else
            rc = set_unless_same(fd, name, value);
    }
    return rc == 0 && access_list.data ? os_attribute_set(fd, ACCESS_LIST, access_list) : rc;
}

bool attributes_may_apply(struct bytes attributes)
{
    struct decoder decoder = {.rest = attributes};
    while (decoder.rest.size > 0 && !decoder.failed && os_user() != 0) {
        struct bytes name = decode_bytes(&decoder);
        decode_bytes(&decoder);
        if (bytes_start_with(name, bytes_of("security.")) &&
            !bytes_equal(name, bytes_of("security.selinux")))
            return false;
    }
    return true;
}
