#include "engine/hooks/subprocess.h"

#include "journal/os/clock.h"
#include "journal/os/os.h"
#include "journal/os/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

enum {
    CHUNK_BYTES = 64 << 10,
    ANSWER_MAX_BYTES = 1 << 20,
    EXIT_WITH_MESSAGE = 3,
};

bool subprocess_read(int fd, size_t limit, int64_t deadline_ms, struct buffer *text)
{
    for (char chunk[CHUNK_BYTES]; clock_left_ms(deadline_ms) > 0;) {
        if (poll(&(struct pollfd){fd, .events = POLLIN}, 1, clock_left_ms(deadline_ms)) <= 0)
            continue;
        ssize_t size = read(fd, chunk, sizeof chunk);
        if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN))
            return true;
        if (size > 0 && text->size <= limit)
            buffer_append(text, chunk, (size_t)size);
    }
    return false;
}

static int answer(subprocess_work *work, void *context)
{
    AUTO(buffer_release) struct buffer out = {0};
    struct subtx_error err;
    bool done = work(context, &out, &err) == SUBTX_OK;
    if (os_write_all(STDOUT_FILENO, done ? buffer_bytes(&out) : bytes_of(err.message)) < 0)
        return EXIT_FAILURE;
    return done ? EXIT_SUCCESS : EXIT_WITH_MESSAGE;
}

enum subtx_status subprocess_run(subprocess_work *work, void *context, int64_t deadline_ms,
                                 struct buffer *out, struct subtx_error *err)
{
    AUTO_CLOSE int fd = -1;
    pid_t process = process_fork_answering(&fd);
    if (process < 0)
        return error_io(err, process, "start", "a process");
    if (process == 0)
        _exit(answer(work, context));

    AUTO(buffer_release) struct buffer text = {0};
    bool is_late = !subprocess_read(fd, ANSWER_MAX_BYTES, deadline_ms, &text);
    if (is_late)
        kill(process, SIGKILL); /* not waited for, since it may be stuck in a file system */
    int status = is_late ? 0 : process_wait(process);
    if (is_late || status == 128 + SIGALRM)
        return error_set(err, SUBTX_TIMEOUT, "timeout",
                         "it took too long, and was given up; the store may be busy");
    if (status == EXIT_WITH_MESSAGE)
        return error_set(err, SUBTX_IO, "not_recorded", "%s", buffer_text(&text));
    if (status != EXIT_SUCCESS)
        return error_set(err, SUBTX_IO, "not_recorded",
                         "its process died with status %d; the store may be damaged", status);
    buffer_append(out, text.data, text.size);
    return SUBTX_OK;
}
