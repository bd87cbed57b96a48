/* Time and timers, real or simulated, in seconds. A clock is for one thread, and never sleeps. */
#ifndef MOONLOOP_CLOCK_H
#define MOONLOOP_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct uv_loop_s;
typedef struct ml_clock ml_clock;

/* Embed it in its owner, and stop it before freeing the owner. */
typedef struct {
    ml_clock *clock;
    void (*fire)(void *data);
    void *data;
    double due;
    uint64_t order;
    uint32_t slot; /* position in the heap, from 1; 0 when stopped */
    bool sleep;    /* set it after starting: a script is sleeping until it fires */
    bool urgent;   /* set it before starting: with no delay, it goes ahead of those that are due */
} ml_timer;

/* Fires timers from `loop`, which gets a turn after every 5 ms of them. */
ml_clock *ml_clock_new(struct uv_loop_s *loop);
/* Stands at Unix time `wall` until advanced. Only ml_clock_step fires its timers. */
ml_clock *ml_clock_new_simulated(double wall);
/* Active timers never fire. A real clock is freed by the next turn of its loop. Accepts NULL. */
void ml_clock_close(ml_clock *clock);

bool ml_clock_simulated(const ml_clock *clock);
/* Real clocks only. */
struct uv_loop_s *ml_clock_loop(const ml_clock *clock);
/* Monotonic. */
double ml_clock_now(const ml_clock *clock);
/* Unix time. */
double ml_clock_wall(const ml_clock *clock);
/* Fires the earliest timer if it is due, and says whether it was. */
bool ml_clock_step(ml_clock *clock);
/* The time until the earliest timer; INFINITY without one. */
double ml_clock_until_next(const ml_clock *clock);
/* How many active timers are sleeps, which specs let pass. */
size_t ml_clock_sleepers(const ml_clock *clock);
/* Simulated clocks only. Fires nothing. */
void ml_clock_advance(ml_clock *clock, double seconds);

/* One of the machine's clocks, as clock_gettime names them, on any thread. */
double ml_machine_time(clockid_t id);
/* The machine's monotonic time, on any thread. It also counts time spent suspended. */
double ml_monotonic(void);

void ml_timer_init(ml_timer *timer, ml_clock *clock, void (*fire)(void *data), void *data);
/* Fires once, never from inside this call. Equal times fire in the order started. */
void ml_timer_start(ml_timer *timer, double delay);
void ml_timer_stop(ml_timer *timer);
bool ml_timer_active(const ml_timer *timer);

#endif
