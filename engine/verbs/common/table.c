#include "engine/verbs/common/table.h"

const struct verb *verb_at(size_t index)
{
    for (const struct verb *const *verb = verb_table; *verb; verb++) {
        if (index-- == 0)
            return *verb;
        for (const struct verb *const *sub = (*verb)->subcommands; sub && *sub; sub++)
            if (index-- == 0)
                return *sub;
    }
    return NULL;
}
