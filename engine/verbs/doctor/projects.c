/* projects.c: the check of the config's `projects`. */
#include "engine/request/projects.h"
#include "engine/json/print.h"
#include "engine/verbs/doctor/checkup.h"
#include "journal/base/path.h"

#include <string.h>

static void show_defaults(struct checkup *checkup, const struct config *config)
{
    AUTO(buffer_release) struct buffer lines = {0};
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, config->json) {
        const char *key = member->string;
        if (strcmp(key, "projects") == 0 || cJSON_IsNull(member))
            continue;
        buffer_printf(&lines, "%s%s: ", lines.size > 0 ? "\n" : "", key);
        /* An address can hold a password or a token. */
        if (strcmp(key, "base_url") == 0 || strcmp(key, "channels") == 0)
            buffer_append_text(&lines, "set");
        else
            json_print(&lines, member);
    }
    if (lines.size == 0 && !config->entry)
        return;
    const char *message =
        config->entry ? arena_format(&checkup->arena, "of the project `%s`, over the file's own",
                                     config->entry->string)
                      : "the file's own; `projects` has no entry for this project";
    checkup_add(checkup, (struct finding){"defaults", SEVERITY_OK, message,
                                          arena_buffer(&checkup->arena, &lines)});
}

void checkup_projects(struct checkup *checkup, const struct config *config, const char *root)
{
    struct arena *arena = &checkup->arena;
    show_defaults(checkup, config);
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(config->file, "projects")) {
        const char *folder = projects_folder(arena, entry->string);
        struct finding finding = {"projects", SEVERITY_WARNING, NULL, NULL};
        if (!folder) {
            finding.message = arena_format(arena, "the folder `%s` is gone", entry->string);
            finding.advice =
                "Rename its entry in the config if the project has moved, or remove it.";
        } else if (!config->entry && (path_within(folder, root) || path_within(root, folder))) {
            finding.message =
                arena_format(arena, "the entry `%s` does not apply here", entry->string);
            finding.advice =
                "An entry must name the project's root exactly; --root chooses another root.";
        }
        if (finding.message)
            checkup_add(checkup, finding);
    }
}
