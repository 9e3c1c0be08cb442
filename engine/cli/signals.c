#include "engine/cli/signals.h"

#include "engine/request/result.h"
#include "journal/records/database.h"

#include <signal.h>
#include <string.h>

enum {
    FAULT_STACK_BYTES = 128 << 10,
};

static const int fault_signals[] = {SIGBUS, SIGSEGV, SIGABRT, SIGFPE};
static struct sigaction earlier_actions[COUNT_OF(fault_signals)];
static const bool *wants_json;
static struct subtx_cancel *process_cancel;

static void say(int fd, const char *text, size_t size)
{
    if (write(fd, text, size) < 0)
        _exit(EXIT_UNRECOVERED);
}

/* Nothing may be allocated here, so awkward bytes of the path are replaced and not escaped. */
static void report_damage(const char *store)
{
    int fd = *wants_json ? STDOUT_FILENO : STDERR_FILENO;
    const char *start = *wants_json
                            ? "{\"error\":{\"code\":\"damaged_store\",\"message\":\"the store "
                            : "subtx: the store ";
    const char *end = *wants_json ? "\"}}\n" : "\n";
    static const char advice[] =
        " is damaged, or its disk failed; run `subtx doctor` to see how to set it aside";
    say(fd, start, strlen(start));
    for (const char *at = store; *at; at++)
        say(fd, *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "?" : at, 1);
    say(fd, advice, strlen(advice));
    say(fd, end, strlen(end));
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    const char *store = database_in_use();
    if (store) {
        report_damage(store);
        _exit(EXIT_UNRECOVERED);
    }
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &earlier_actions[i], NULL);
    /* A real fault happens again on return, with its address intact for a debugger. */
    if (info->si_code <= 0)
        (void)raise(number);
}

void signals_prepare(const bool *json)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); /* if a parent ignores it, no exit status could be collected */

    static char fault_stack[FAULT_STACK_BYTES];
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = fault_stack, .ss_size = sizeof fault_stack}, NULL);
    wants_json = json;
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &action, &earlier_actions[i]);
}

static void on_stop(int number)
{
    (void)number;
    subtx_cancel_request(process_cancel);
}

enum subtx_status signals_cancel(struct subtx_cancel **cancel, struct subtx_error *err)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
    if (!process_cancel)
        TRY(subtx_cancel_new(&process_cancel, err));
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction earlier;
        sigaction(stop_signals[i], NULL, &earlier);
        if (stop_signals[i] == SIGHUP && earlier.sa_handler == SIG_IGN)
            continue; /* nohup */
        sigaction(stop_signals[i], &(struct sigaction){.sa_handler = on_stop}, NULL);
        sigaddset(&handled, stop_signals[i]);
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    *cancel = process_cancel;
    return SUBTX_OK;
}
