/* The library's own threads. */
#ifndef PLAIT_IO_THREAD_H
#define PLAIT_IO_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Signals are the program's business, so the thread takes none. Gives 0 or an errno. */
static inline int thread_start(const char *name, void *(*run)(void *), void *argument,
                               pthread_t *out)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(out, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_setname_np(*out, name);
    return error;
}

#endif
