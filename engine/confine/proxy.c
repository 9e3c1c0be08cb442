#include "engine/confine/proxy.h"

#include "engine/confine/process/trap.h"
#include "engine/proxy/exchange.h"
#include "journal/os/clock.h"
#include "journal/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
    CONNECTIONS_MAX = 256, /* at once; further ones wait */
    NOTES_MAX = 20,
    STACK_BYTES = 512 << 10,
    RETRY_MS = 50,
};

/* The process's descriptors. The first three are /dev/null. */
enum {
    DOOR_FD = 3,
    NOTES_FD,
    FD_COUNT,
};

struct service {
    struct exchange_terms terms;
    sem_t places;
    pthread_mutex_t lock; /* of what follows */
    struct arena arena;
    struct list notes;
};

struct job {
    struct service *service;
    int fd;
};

static void note(void *context, const char *line)
{
    struct service *service = context;
    pthread_mutex_lock(&service->lock);
    if (service->notes.count <= NOTES_MAX && !list_has(&service->notes, line) &&
        list_add(&service->notes, &service->arena, arena_text(&service->arena, line)))
        dprintf(NOTES_FD, "%s\n",
                service->notes.count <= NOTES_MAX
                    ? line
                    : "further attempts that --allow-host did not get through are not listed");
    pthread_mutex_unlock(&service->lock);
}

/* Takes `fd`, and gives the thread a job to free. */
static bool start_thread(void *(*work)(void *), struct service *service, int fd)
{
    struct job *job = malloc(sizeof *job);
    pthread_t thread;
    if (job)
        *job = (struct job){service, fd};
    if (job && pthread_create(&thread, NULL, work, job) == 0)
        return pthread_detach(thread) == 0;
    free(job);
    close(fd);
    return false;
}

static void *serve(void *context)
{
    AUTO_FREE struct job *job = context;
    exchange_serve(&job->service->terms, job->fd);
    sem_post(&job->service->places);
    return NULL;
}

static void start_serving(struct service *service, int fd)
{
    while (sem_wait(&service->places) != 0)
        continue;
    if (!start_thread(serve, service, fd))
        sem_post(&service->places);
}

static void *accept_all(void *context)
{
    AUTO_FREE struct job *job = context;
    for (;;) {
        int fd = accept4(job->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
            start_serving(job->service, fd);
        else
            clock_sleep_ms(RETRY_MS);
    }
    return NULL;
}

static _Noreturn void proxy_main(const struct list *rules, pid_t parent)
{
    struct service service = {{*rules, note, &service}, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_attr_t small;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        sem_init(&service.places, 0, CONNECTIONS_MAX) != 0 || pthread_attr_init(&small) != 0 ||
        pthread_attr_setstacksize(&small, STACK_BYTES) != 0 ||
        pthread_setattr_default_np(&small) != 0)
        _exit(EXIT_FAILURE);
    for (;;) {
        int fd = trap_take_fd(DOOR_FD);
        int listens = 0;
        if (fd < 0)
            clock_sleep_ms(RETRY_MS); /* it may be out of descriptors */
        else if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens,
                            &(socklen_t){sizeof listens}) == 0 &&
                 listens)
            start_thread(accept_all, &service, fd);
        else
            start_serving(&service, fd);
    }
}

enum subtx_status proxy_start(struct proxy *proxy, const struct list *rules,
                              struct subtx_error *err)
{
    if (rules->count == 0)
        return SUBTX_OK;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_io(err, -errno, "start", "the proxy");
    proxy->door_fd = ends[0];
    AUTO_CLOSE int door_fd = ends[1];
    if (fcntl(proxy->door_fd, F_SETFL, O_NONBLOCK) != 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_io(err, -errno, "start", "the proxy");
    proxy->notes_fd = ends[0];
    AUTO_CLOSE int notes_fd = ends[1];
    pid_t parent = getpid();
    proxy->process = process_fork((const int[]){-1, -1, -1, door_fd, notes_fd}, FD_COUNT);
    if (proxy->process == 0)
        proxy_main(rules, parent);
    return proxy->process < 0 ? error_io(err, proxy->process, "start", "the proxy") : SUBTX_OK;
}

void proxy_take_notes(struct proxy *proxy, struct buffer *lines)
{
    char part[4096];
    for (ssize_t size;
         proxy->notes_fd >= 0 && (size = read(proxy->notes_fd, part, sizeof part)) > 0;)
        buffer_append(lines, part, (size_t)size);
}

void proxy_stop(struct proxy *proxy)
{
    if (proxy->process > 0) {
        kill(proxy->process, SIGKILL);
        process_wait(proxy->process);
    }
    proxy->process = 0;
    drop_fd(&proxy->door_fd);
    drop_fd(&proxy->notes_fd);
}
