#include "engine/http/cancel.h"

#include "journal/base/error.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

struct subtx_cancel {
    atomic_bool requested;
    int fd;
};

enum subtx_status subtx_cancel_new(struct subtx_cancel **cancel, struct subtx_error *err)
{
    AUTO_CLOSE int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return error_io(err, -errno, "create", "an event descriptor");
    struct subtx_cancel *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    atomic_init(&made->requested, false);
    made->fd = take_fd(&fd);
    *cancel = made;
    return SUBTX_OK;
}

void subtx_cancel_free(struct subtx_cancel *cancel)
{
    if (!cancel)
        return;
    close(cancel->fd);
    free(cancel);
}

void subtx_cancel_request(struct subtx_cancel *cancel)
{
    int interrupted_errno = errno;
    atomic_store(&cancel->requested, true);
    (void)eventfd_write(cancel->fd, 1); /* fails only when it is readable already */
    errno = interrupted_errno;
}

void cancel_withdraw(struct subtx_cancel *cancel)
{
    eventfd_t count = 0;
    atomic_store(&cancel->requested, false);
    (void)eventfd_read(cancel->fd, &count); /* fails only when it was not requested */
}

bool subtx_cancel_requested(const struct subtx_cancel *cancel)
{
    return cancel && atomic_load(&cancel->requested);
}

int subtx_cancel_fd(const struct subtx_cancel *cancel)
{
    return cancel ? cancel->fd : -1;
}
