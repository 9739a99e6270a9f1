/* The library's own threads. */
#ifndef PLAIT_IO_THREAD_H
#define PLAIT_IO_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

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

/* Between two looks of a spin. Where ranks outnumber cores, the one that is awaited needs this one.
 */
static inline void thread_relax(bool crowded)
{
    if (crowded) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
