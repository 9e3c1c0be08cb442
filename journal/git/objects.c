#include "journal/git/objects.h"

#include "journal/git/libgit2.h"

#include <string.h>

struct objects {
    struct libgit2 git;
    git_odb *database;
};

struct objects *objects_open(const char *folder)
{
    struct objects *objects = calloc(1, sizeof *objects);
    struct subtx_error ignored;
    if (objects && libgit2_open(&objects->git, &ignored) == SUBTX_OK &&
        objects->git.git_odb_open(&objects->database, folder) == 0)
        return objects;
    objects_close(objects);
    return NULL;
}

void objects_close(struct objects *objects)
{
    if (!objects)
        return;
    if (objects->database)
        objects->git.git_odb_free(objects->database);
    libgit2_close(&objects->git);
    free(objects);
}

static git_oid oid_of(const struct object_id *id)
{
    git_oid oid = {0};
    memcpy(oid.id, id->bytes, sizeof id->bytes);
    return oid;
}

bool objects_read(struct objects *objects, const struct object_id *id, struct buffer *content)
{
    const struct libgit2 *git = &objects->git;
    git_oid oid = oid_of(id);
    git_odb_object *object = NULL;
    if (git->git_odb_read(&object, objects->database, &oid) < 0)
        return false;
    buffer_append(content, git->git_odb_object_data(object), git->git_odb_object_size(object));
    git->git_odb_object_free(object);
    return !content->failed;
}

bool objects_have(struct objects *objects, const struct object_id *id)
{
    git_oid oid = oid_of(id);
    return objects->git.git_odb_exists(objects->database, &oid) == 1;
}

bool objects_is_id_of(const struct objects *objects, const struct object_id *id,
                      struct bytes content)
{
    git_oid oid;
    return objects->git.git_odb_hash(&oid, content.data ? content.data : "", content.size,
                                     GIT_OBJECT_BLOB) == 0 &&
           memcmp(oid.id, id->bytes, sizeof id->bytes) == 0;
}
