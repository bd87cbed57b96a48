#include "moonloop/queue.h"

#include <math.h>
#include <stdlib.h>

#include "moonloop/alloc.h"

#define RETRY_RATE 10.0
#define RETRY_BURST 100.0

struct ml_queue {
    ml_clock *clock;
    ml_queue_hooks hooks;
    ml_queue_options options;
    ml_queue_counts counts;
    ml_list ready;
    ml_timer pump; /* starts one item a turn, so that queues share the loop fairly */
    bool paused;
    double retry_tokens, retry_time;
};

static bool can_start(const ml_queue *queue)
{
    return !queue->paused && queue->counts.ready &&
           queue->counts.running < queue->options.concurrency;
}

static void prime(ml_queue *queue)
{
    if (can_start(queue) && !ml_timer_active(&queue->pump))
        ml_timer_start(&queue->pump, 0);
}

static void stop_waiting(ml_item *item)
{
    ml_timer_stop(&item->timer);
    item->queue->counts.debouncing -= item->debouncing;
    item->debouncing = false;
}

static void unqueue(ml_item *item)
{
    item->queue->counts.ready -= !ml_list_empty(&item->link);
    ml_list_remove(&item->link);
}

static void pump(void *data)
{
    ml_queue *queue = data;
    if (!can_start(queue))
        return;
    ml_item *item = ML_CONTAINER(queue->ready.next, ml_item, link);
    unqueue(item);
    item->running = true;
    queue->counts.running++;
    if (item->requested <= ml_clock_now(queue->clock) + 1e-6)
        item->requested = INFINITY;
    prime(queue);
    queue->hooks.start(queue->hooks.data, item);
}

ml_queue *ml_queue_new(ml_clock *clock, const ml_queue_hooks *hooks)
{
    ml_queue *queue = ML_NEW(ml_queue);
    queue->clock = clock;
    queue->hooks = *hooks;
    queue->retry_tokens = RETRY_BURST;
    queue->retry_time = ml_clock_now(clock);
    ml_list_init(&queue->ready);
    ml_timer_init(&queue->pump, clock, pump, queue);
    return queue;
}

void ml_queue_free(ml_queue *queue)
{
    if (queue)
        ml_timer_stop(&queue->pump);
    free(queue);
}

void ml_queue_configure(ml_queue *queue, const ml_queue_options *options)
{
    queue->options = *options;
    prime(queue);
}

void ml_queue_pause(ml_queue *queue, bool paused)
{
    queue->paused = paused;
    prime(queue);
}

ml_queue_counts ml_queue_count(const ml_queue *queue)
{
    return queue->counts;
}

static void on_due(void *item)
{
    ml_queue_add_now(item);
}

void ml_item_init(ml_item *item, ml_queue *queue)
{
    *item = (ml_item){.queue = queue, .requested = INFINITY};
    ml_list_init(&item->link);
    ml_timer_init(&item->timer, queue->clock, on_due, item);
}

static bool waiting(const ml_item *item)
{
    return !item->running && ml_list_empty(&item->link);
}

static void run_within(ml_item *item, double delay)
{
    if (waiting(item) && delay < ml_queue_next_run(item))
        ml_timer_start(&item->timer, delay);
}

void ml_queue_add_now(ml_item *item)
{
    ml_queue *queue = item->queue;
    item->dirty = item->running;
    if (!waiting(item))
        return;
    stop_waiting(item);
    ml_list_append(&queue->ready, &item->link);
    item->queued_at = ml_clock_now(queue->clock);
    queue->counts.ready++;
    queue->hooks.queued(queue->hooks.data);
    prime(queue);
}

void ml_queue_add(ml_item *item)
{
    ml_queue *queue = item->queue;
    if (queue->options.debounce <= 0 || !waiting(item)) {
        ml_queue_add_now(item);
    } else if (!item->debouncing) {
        item->debouncing = true;
        queue->counts.debouncing++;
        run_within(item, queue->options.debounce);
    }
}

void ml_queue_add_after(ml_item *item, double delay)
{
    item->requested = fmin(item->requested, ml_clock_now(item->queue->clock) + delay);
    run_within(item, delay);
}

static void end_run(ml_item *item, double delay)
{
    ml_queue *queue = item->queue;
    item->running = false;
    queue->counts.running--;
    run_within(item, fmin(delay, item->requested - ml_clock_now(queue->clock)));
    if (item->dirty) {
        item->dirty = false;
        ml_queue_add(item);
    }
    prime(queue);
}

void ml_queue_done(ml_item *item, double resync)
{
    item->failures = 0;
    end_run(item, resync);
}

/* The debt is capped, so that a flood of failures cannot postpone a retry past the maximum. */
static double reserve_retry(ml_queue *queue)
{
    double now = ml_clock_now(queue->clock);
    double tokens = fmin(RETRY_BURST, queue->retry_tokens + (now - queue->retry_time) * RETRY_RATE);
    queue->retry_tokens = fmax(tokens - 1, -queue->options.backoff_max * RETRY_RATE);
    queue->retry_time = now;
    return -queue->retry_tokens / RETRY_RATE;
}

void ml_queue_failed(ml_item *item)
{
    const ml_queue_options *options = &item->queue->options;
    double own =
        fmin(options->backoff_max, ldexp(options->backoff_base, (int)fmin(item->failures, 60)));
    item->failures++;
    end_run(item, fmax(own, reserve_retry(item->queue)));
}

double ml_queue_next_run(const ml_item *item)
{
    if (!ml_list_empty(&item->link))
        return 0;
    return ml_timer_active(&item->timer)
               ? fmax(0, item->timer.due - ml_clock_now(item->queue->clock))
               : INFINITY;
}

void ml_queue_remove(ml_item *item)
{
    stop_waiting(item);
    unqueue(item);
    item->queue->counts.running -= item->running;
    item->running = item->dirty = false;
    prime(item->queue);
}
