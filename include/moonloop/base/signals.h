/*
 * A thread inherits its maker's mask. Start it between these two, so that signals keep reaching
 * only the threads that expect them.
 */
#ifndef MOONLOOP_SIGNALS_H
#define MOONLOOP_SIGNALS_H

#include <signal.h>

/* Blocks all on this thread, and returns the mask that it had. */
static inline sigset_t ml_signals_block(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

static inline void ml_signals_restore(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

#endif
