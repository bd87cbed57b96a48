#include "moonloop/base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <uv.h>

#include "moonloop/base/alloc.h"

#define SLICE 0.005
/* It is finite, so that urgent timers cannot keep the others waiting for ever. */
#define HEAD_START 2.0

struct ml_clock {
    ml_timer **heap; /* a binary heap, from index 1 */
    size_t count, capacity;
    uint64_t order;

    bool simulated;
    double now, epoch;

    /* Due timers run from `idle`: a libuv timer restarted at 0 would keep the loop from polling. */
    uv_idle_t idle;
    uv_timer_t alarm;
    bool firing, closed;
    int open_handles;
};

double ml_machine_time(clockid_t id)
{
    struct timespec time;
    clock_gettime(id, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double ml_monotonic(void)
{
    return ml_machine_time(CLOCK_BOOTTIME);
}

static bool earlier(const ml_timer *a, const ml_timer *b)
{
    return a->due < b->due || (a->due == b->due && a->order < b->order);
}

static void place(ml_clock *clock, ml_timer *timer, size_t slot)
{
    clock->heap[slot] = timer;
    timer->slot = (uint32_t)slot;
}

static void sift(ml_clock *clock, ml_timer *timer, size_t slot)
{
    for (; slot > 1 && earlier(timer, clock->heap[slot / 2]); slot /= 2)
        place(clock, clock->heap[slot / 2], slot);
    for (size_t child; (child = slot * 2) <= clock->count; slot = child) {
        if (child < clock->count && earlier(clock->heap[child + 1], clock->heap[child]))
            child++;
        if (!earlier(clock->heap[child], timer))
            break;
        place(clock, clock->heap[child], slot);
    }
    place(clock, timer, slot);
}

static void arm(ml_clock *clock);

static void on_idle(uv_idle_t *idle)
{
    ml_clock *clock = idle->data;
    double end = ml_monotonic() + SLICE;
    clock->firing = true;
    while (!clock->closed && ml_clock_step(clock) && ml_monotonic() < end)
        ;
    clock->firing = false;
    arm(clock);
}

static void on_alarm(uv_timer_t *alarm)
{
    arm(alarm->data);
}

static void arm(ml_clock *clock)
{
    if (clock->simulated || clock->firing || clock->closed)
        return;
    double wait = ml_clock_until_next(clock);
    if (wait <= 0) {
        uv_idle_start(&clock->idle, on_idle);
        return;
    }
    uv_idle_stop(&clock->idle);
    if (clock->count == 0) {
        uv_timer_stop(&clock->alarm);
        return;
    }
    uv_update_time(clock->alarm.loop);
    uv_timer_start(&clock->alarm, on_alarm, (uint64_t)ceil(fmin(wait, 86400) * 1000), 0);
}

ml_clock *ml_clock_new(uv_loop_t *loop)
{
    ml_clock *clock = ML_NEW(ml_clock);
    uv_idle_init(loop, &clock->idle);
    uv_timer_init(loop, &clock->alarm);
    clock->idle.data = clock->alarm.data = clock;
    clock->open_handles = 2;
    return clock;
}

ml_clock *ml_clock_new_simulated(double wall)
{
    ml_clock *clock = ML_NEW(ml_clock);
    clock->simulated = true;
    clock->epoch = wall;
    return clock;
}

static void release(ml_clock *clock)
{
    free(clock->heap);
    free(clock);
}

static void on_closed(uv_handle_t *handle)
{
    ml_clock *clock = handle->data;
    if (--clock->open_handles == 0)
        release(clock);
}

void ml_clock_close(ml_clock *clock)
{
    if (!clock)
        return;
    for (; clock->count; clock->count--)
        clock->heap[clock->count]->slot = 0;
    clock->closed = true;
    if (clock->simulated) {
        release(clock);
        return;
    }
    uv_close((uv_handle_t *)&clock->idle, on_closed);
    uv_close((uv_handle_t *)&clock->alarm, on_closed);
}

bool ml_clock_simulated(const ml_clock *clock)
{
    return clock->simulated;
}

uv_loop_t *ml_clock_loop(const ml_clock *clock)
{
    return clock->alarm.loop;
}

double ml_clock_now(const ml_clock *clock)
{
    return clock->simulated ? clock->now : ml_monotonic();
}

double ml_clock_wall(const ml_clock *clock)
{
    return clock->simulated ? clock->epoch + clock->now : ml_machine_time(CLOCK_REALTIME);
}

double ml_clock_until_next(const ml_clock *clock)
{
    return clock->count ? fmax(0, clock->heap[1]->due - ml_clock_now(clock)) : INFINITY;
}

bool ml_clock_step(ml_clock *clock)
{
    /* The margin absorbs the rounding of simulated time that is advanced in pieces. */
    if (ml_clock_until_next(clock) > 1e-9)
        return false;
    ml_timer *timer = clock->heap[1];
    ml_timer_stop(timer);
    timer->fire(timer->data);
    return true;
}

size_t ml_clock_sleepers(const ml_clock *clock)
{
    size_t count = 0;
    for (size_t slot = 1; slot <= clock->count; slot++)
        count += clock->heap[slot]->sleep;
    return count;
}

void ml_clock_advance(ml_clock *clock, double seconds)
{
    clock->now += seconds;
}

void ml_timer_init(ml_timer *timer, ml_clock *clock, void (*fire)(void *data), void *data)
{
    *timer = (ml_timer){.clock = clock, .fire = fire, .data = data};
}

void ml_timer_start(ml_timer *timer, double delay)
{
    ml_clock *clock = timer->clock;
    timer->due = ml_clock_now(clock) + (delay > 0 ? delay : timer->urgent ? -HEAD_START : 0);
    timer->order = clock->order++;
    timer->sleep = false;
    if (!timer->slot) {
        if (clock->count + 2 > clock->capacity) {
            clock->capacity = clock->capacity ? clock->capacity * 2 : 64;
            clock->heap = ml_realloc(clock->heap, clock->capacity * sizeof(ml_timer *));
        }
        timer->slot = (uint32_t)++clock->count;
    }
    sift(clock, timer, timer->slot);
    if (timer->slot == 1)
        arm(clock);
}

void ml_timer_stop(ml_timer *timer)
{
    if (!timer->slot)
        return;
    ml_clock *clock = timer->clock;
    ml_timer *last = clock->heap[clock->count--];
    if (last != timer)
        sift(clock, last, timer->slot);
    timer->slot = 0;
    /* With nothing to wait for, the clock must not keep the loop alive. */
    if (clock->count == 0)
        arm(clock);
}

bool ml_timer_active(const ml_timer *timer)
{
    return timer->slot != 0;
}
