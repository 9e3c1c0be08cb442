/*
 * Any bytes as each kind of stored record: what decodes encodes to a record that means the same,
 * none means the same when it is cut short, and no step names a path outside the project.
 */
#include "fuzz/support/fuzz.h"

#include "journal/model/manifest.h"
#include "journal/store/schema.h"
#include "journal/transaction/report.h"

typedef bool recode_function(struct bytes record, struct arena *arena, struct buffer *output);

static bool recode_header(struct bytes record, struct arena *arena, struct buffer *output)
{
    struct header header;
    if (!header_decode(record, arena, &header))
        return false;
    /* It becomes part of file names. */
    assert_null(strchr(header.nonce, '/'));
    header_encode(output, &header);
    return true;
}

static void check_inside(const char *path, struct arena *arena)
{
    const char *framed = arena_format(arena, "/%s/", path);
    assert_true(!strstr(framed, "//") && !strstr(framed, "/../"));
}

static bool recode_step(struct bytes record, struct arena *arena, struct buffer *output)
{
    struct step steps[] = {{.index = 0}, {.index = 1}};
    void *items[] = {&steps[0], &steps[1]};
    struct step step;
    if (!step_decode(record, &(struct list){items, 2, 2}, arena, &step))
        return false;
    check_inside(step.path, arena);
    if (step.destination)
        check_inside(step.destination, arena);
    step_encode(output, &step);
    return true;
}

static bool recode_report(struct bytes record, struct arena *arena, struct buffer *output)
{
    const struct subtx_report *report = report_decode(record, arena);
    if (report)
        report_encode(output, report);
    return report != NULL;
}

static bool recode_manifest_entry(struct bytes record, struct arena *arena, struct buffer *output)
{
    struct decoder decoder = {.rest = record};
    struct manifest_entry entry;
    if (!manifest_next(&decoder, arena, &entry) || !decode_finished(&decoder))
        return false;
    manifest_add(output, entry);
    return true;
}

void fuzz_one(struct bytes input)
{
    static recode_function *const kinds[] = {recode_header, recode_step, recode_report,
                                             recode_manifest_entry};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO(arena_release) struct arena arena = {0};
        AUTO(buffer_release) struct buffer once = {0};
        AUTO(buffer_release) struct buffer twice = {0};
        if (!kinds[i](input, &arena, &once))
            continue;
        assert_true(once.size <= input.size);
        assert_true(kinds[i](buffer_bytes(&once), &arena, &twice));
        assert_bytes(buffer_bytes(&twice), buffer_bytes(&once));
        /* It may still be a record, with one field less of its tail. */
        buffer_resize(&twice, 0);
        if (kinds[i]((struct bytes){once.data, once.size - 1}, &arena, &twice))
            assert_true(twice.size < once.size);
    }
}
