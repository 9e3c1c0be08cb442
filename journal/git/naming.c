#include "journal/git/naming.h"

#include "journal/git/libgit2.h"
#include "journal/git/repository.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

enum subtx_status naming_find(const char *folder, enum naming *naming, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct repository repository = repository_around(&arena, folder);
    const char *format = NULL;
    TRY(repository_read_setting(&repository, &arena, "extensions.objectformat", &format, err));
    *naming = format && strcmp(format, "sha256") == 0 ? NAMING_SHA256 : NAMING_SHA1;
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

/* libgit2 offers this only in experimental builds. */
static void name_by_sha256(struct bytes content, struct object_name *name)
{
    char header[32];
    int size = snprintf(header, sizeof header, "blob %zu", content.size);
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const unsigned char *)header, (size_t)size + 1);
    crypto_hash_sha256_update(&state, (const unsigned char *)content.data, content.size);
    crypto_hash_sha256_final(&state, digest);
    sodium_bin2hex(name->text, sizeof name->text, digest, sizeof digest);
}

static enum subtx_status name_by_sha1(struct bytes content, struct object_name *name,
                                      struct subtx_error *err)
{
    AUTO(libgit2_close) struct libgit2 git = {0};
    TRY(libgit2_open(&git, err));
    git_oid oid;
    if (git.git_odb_hash(&oid, content.data ? content.data : "", content.size, GIT_OBJECT_BLOB) < 0)
        return libgit2_error(&git, "hash a file", err);
    git.git_oid_tostr(name->text, sizeof name->text, &oid);
    return SUBTX_OK;
}

enum subtx_status naming_name(enum naming naming, const struct bytes *content,
                              struct object_name *name, struct subtx_error *err)
{
    if (!content)
        snprintf(name->text, sizeof name->text, "%0*d",
                 naming == NAMING_SHA256 ? SHA256_DIGITS : SHA1_DIGITS, 0);
    else if (naming == NAMING_SHA256)
        name_by_sha256(*content, name);
    else
        return name_by_sha1(*content, name, err);
    return SUBTX_OK;
}
