#include "journal/model/state.h"

const struct version version_absent = {.state.kind = KIND_ABSENT};
const struct version version_new_folder = {
    .state = {.kind = KIND_DIRECTORY, .mode = 0777, .metadata = METADATA_INHERITED}};

bool state_same_content(const struct state *a, const struct state *b)
{
    return a->kind == b->kind && a->size == b->size && hash_equal(&a->content, &b->content);
}

bool state_equal(const struct state *a, const struct state *b)
{
    return state_same_content(a, b) && a->mode == b->mode && a->owner == b->owner &&
           a->group == b->group && a->metadata == b->metadata &&
           hash_equal(&a->attributes, &b->attributes);
}

bool state_has_content(const struct state *state)
{
    return state->kind == KIND_FILE || state->kind == KIND_LINK;
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
    if (a->inode == 0 || a->inode != b->inode)
        return false;
    if (a->handle != 0 && b->handle != 0)
        return a->handle == b->handle;
    if (a->birth_ns == 0 || b->birth_ns == 0 || (a->provisional && b->provisional))
        return true;
    return a->birth_ns == b->birth_ns;
}
