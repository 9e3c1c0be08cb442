#include "journal/os/stops.h"

struct stops stops_defer(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGTTIN);
    sigaddset(&signals, SIGTTOU);
    struct stops deferred;
    pthread_sigmask(SIG_BLOCK, &signals, &deferred.mask_before);
    return deferred;
}

void stops_allow(const struct stops *deferred)
{
    pthread_sigmask(SIG_SETMASK, &deferred->mask_before, NULL);
}
