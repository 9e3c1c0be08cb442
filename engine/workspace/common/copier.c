#include "engine/workspace/common/copier.h"

#include "engine/workspace/common/layer.h"
#include "engine/workspace/common/source.h"
#include "journal/base/limits.h"
#include "journal/base/path.h"

#include <errno.h>

enum subtx_status copier_judge(int rc, const char *path, struct subtx_error *err)
{
    return rc < 0 ? error_io(err, rc, "make the sandbox's copy of", *path ? path : "the project")
                  : SUBTX_OK;
}

enum subtx_status copier_step(struct copier *copier, struct subtx_error *err)
{
    struct copy_hooks hooks = copier->hooks;
    return hooks.step ? hooks.step(hooks.context, copier->done, err) : SUBTX_OK;
}

static enum subtx_status copy_bytes(struct copier *copier, const char *path, int from_fd, int to_fd,
                                    uint64_t size, struct subtx_error *err)
{
    if (layer_clone(from_fd, to_fd)) {
        copier->done.bytes += size;
        return SUBTX_OK;
    }
    for (off_t offset = 0;;) {
        ssize_t copied = layer_copy_more(from_fd, to_fd, &offset);
        if (copied <= 0)
            return copier_judge((int)copied, path, err);
        copier->done.bytes += (uint64_t)copied;
        if ((uint64_t)offset >= size)
            return SUBTX_OK; /* if it has grown, its ctime will say so */
        TRY(copier_step(copier, err));
    }
}

static int copy_cleaned(const struct copier *copier, int from_fd, int to_fd)
{
    AUTO(buffer_release) struct buffer settings = {0};
    AUTO(buffer_release) struct buffer cleaned = {0};
    int rc = os_read_all(from_fd, JOURNAL_TEXT_LIMIT_BYTES, &settings);
    if (rc < 0)
        return rc == -EFBIG ? 0 : rc;
    copier->hooks.clean(copier->hooks.context, buffer_text(&settings), &cleaned);
    return cleaned.failed ? -ENOMEM : os_write_all(to_fd, buffer_bytes(&cleaned));
}

static enum subtx_status copy_file(struct copier *copier, struct copy_order order,
                                   struct subtx_error *err)
{
    const char *name = path_name(order.path);
    AUTO_CLOSE int from_fd = -1;
    if (order.original->drafted)
        TRY(draft_view_open(copier->view, order.path, &from_fd, err));
    else if (order.from_fd < 0)
        from_fd = source_open((struct source){.view = copier->view}, order.path);
    else
        from_fd = os_open(order.from_fd, name, O_RDONLY | O_NONBLOCK, 0);
    struct os_info opened;
    int rc = from_fd < 0 ? from_fd : os_stat(from_fd, "", &opened);
    if (os_is_missing(rc) || rc == -EACCES || rc == -EPERM)
        return SUBTX_OK;
    if (rc < 0 || !S_ISREG(opened.mode))
        return copier_judge(rc, order.path, err);

    copier->had_writer = !order.original->drafted && os_has_writer(from_fd);
    AUTO_CLOSE int fd = os_open(order.to_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    TRY(copier_judge(fd, order.path, err));
    TRY(order.is_cleaned ? copier_judge(copy_cleaned(copier, from_fd, fd), order.path, err)
                         : copy_bytes(copier, order.path, from_fd, fd, opened.size, err));
    const struct os_info *info = &order.original->info;
    /* Not the original's owner: root's command has no capability to write another's file. */
    rc = layer_dress(fd, order.is_cleaned ? 0444 : info->mode, geteuid(), getegid());
    return copier_judge(rc, order.path, err);
}

static int copy_link(const struct copier *copier, struct copy_order order)
{
    AUTO(buffer_release) struct buffer text = {0};
    int rc = source_read_link((struct source){.view = copier->view}, order.path, &text);
    if (rc < 0)
        return !order.original->drafted && (os_is_missing(rc) || rc == -EINVAL) ? 0 : rc;
    links_to_mirror(copier->ends, order.path, &text);
    return text.failed ? -ENOMEM : os_make_link(order.to_fd, path_name(order.path), text.data);
}

enum subtx_status copier_copy(struct copier *copier, struct copy_order order,
                              struct subtx_error *err)
{
    const struct os_info *info = &order.original->info;
    copier->had_writer = false;
    TRY(S_ISLNK(info->mode) ? copier_judge(copy_link(copier, order), order.path, err)
                            : copy_file(copier, order, err));
    os_touch(order.to_fd, path_name(order.path), info->modified_ns);
    copier->done.files++;
    return SUBTX_OK;
}
