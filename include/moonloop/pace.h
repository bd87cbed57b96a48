/*
 * How long the loop may let events gather before it looks at them. Waking for each one costs more
 * than handling it, since the CPU's caches have gone cold. It waits only while writes overlap and
 * take much longer than they can: the server has a queue then, so it does not run out of work.
 */
#ifndef MOONLOOP_PACE_H
#define MOONLOOP_PACE_H

#define ML_PACE_MAX 0.02

/* `{0}` has seen no reply. All times are in seconds. */
typedef struct {
    double last_reply;
    double log_latency; /* a mean of logarithms, which a few slow replies hardly move */
    double quickest;    /* it grows with time, so that it is forgotten */
    double load;        /* how many writes are under way, on average */
} ml_pace;

void ml_pace_note_reply(ml_pace *pace, double now, double latency);
/* From 0 to ML_PACE_MAX. */
double ml_pace_wait(const ml_pace *pace, double now);

#endif
