#include "moonloop/engine/reconciler_metrics.h"

#include <math.h>
#include <stdlib.h>

#include "moonloop/base/metrics.h"

/* How often the gauges of running passes are brought up to date. */
#define REFRESH 5.0

enum {
    SUCCESS,
    ERROR,
    REQUEUE,
    REQUEUE_AFTER,
    ERRORS,
    TERMINAL,
    PANICS,
    TIME,
    ACTIVE,
    CONCURRENCY,
    CPU,
    ALLOCATED,
    DEPTH, /* from here on they are the queue's */
    ADDS,
    RETRIES,
    QUEUE_TIME,
    WORK_TIME,
    UNFINISHED,
    LONGEST,
    METRICS,
};

#define TOTAL "controller_runtime_reconcile_total", "Passes, by result."

static const struct {
    ml_metric_type type;
    const char *name, *help, *result;
} families[METRICS] = {
    [SUCCESS] = {ML_COUNTER, TOTAL, "success"},
    [ERROR] = {ML_COUNTER, TOTAL, "error"},
    [REQUEUE] = {ML_COUNTER, TOTAL, "requeue"},
    [REQUEUE_AFTER] = {ML_COUNTER, TOTAL, "requeue_after"},
    [ERRORS] = {ML_COUNTER, "controller_runtime_reconcile_errors_total", "Failed passes.", NULL},
    [TERMINAL] = {ML_COUNTER, "controller_runtime_terminal_reconcile_errors_total",
                  "Failed passes that are not retried.", NULL},
    [PANICS] = {ML_COUNTER, "controller_runtime_reconcile_panics_total",
                "Passes ended by the CPU or memory limit.", NULL},
    [TIME] = {ML_HISTOGRAM, "controller_runtime_reconcile_time_seconds", "Length of a pass.", NULL},
    [ACTIVE] = {ML_GAUGE, "controller_runtime_active_workers", "Passes under way.", NULL},
    [CONCURRENCY] = {ML_GAUGE, "controller_runtime_max_concurrent_reconciles",
                     "Passes allowed at once.", NULL},
    [CPU] = {ML_COUNTER, "moonloop_reconcile_cpu_seconds_total", "CPU time spent in scripts.",
             NULL},
    [ALLOCATED] = {ML_COUNTER, "moonloop_reconcile_allocated_bytes_total",
                   "Memory allocated by scripts.", NULL},
    [DEPTH] = {ML_GAUGE, "workqueue_depth", "Keys ready to run.", NULL},
    [ADDS] = {ML_COUNTER, "workqueue_adds_total", "Keys that became ready.", NULL},
    [RETRIES] = {ML_COUNTER, "workqueue_retries_total", "Retries and requeues.", NULL},
    [QUEUE_TIME] = {ML_HISTOGRAM, "workqueue_queue_duration_seconds", "Wait of a ready key.", NULL},
    [WORK_TIME] = {ML_HISTOGRAM, "workqueue_work_duration_seconds", "Length of a pass.", NULL},
    [UNFINISHED] = {ML_GAUGE, "workqueue_unfinished_work_seconds",
                    "Summed age of the passes under way.", NULL},
    [LONGEST] = {ML_GAUGE, "workqueue_longest_running_processor_seconds",
                 "Age of the oldest pass under way.", NULL},
};

struct ml_reconciler_metrics {
    const ml_queue *queue;
    double concurrency;
    ml_timer refresh;
    ml_metric *metrics[METRICS];
};

static void refresh(void *data)
{
    ml_reconciler_metrics *self = data;
    ml_queue_counts counts = ml_queue_count(self->queue);
    double now = ml_clock_now(self->refresh.clock);
    double sum = 0;
    double longest = 0;
    ML_LIST_EACH (ml_queue_running(self->queue), link) {
        sum += now - ((const ml_item *)link)->since;
        longest = fmax(longest, now - ((const ml_item *)link)->since);
    }
    ml_metric_set(self->metrics[DEPTH], (double)counts.ready);
    ml_metric_set(self->metrics[ACTIVE], (double)counts.running);
    ml_metric_set(self->metrics[UNFINISHED], sum);
    ml_metric_set(self->metrics[LONGEST], longest);
    if (counts.running && !ml_timer_active(&self->refresh))
        ml_timer_start(&self->refresh, REFRESH);
}

ml_reconciler_metrics *ml_reconciler_metrics_new(const ml_reconciler_spec *spec,
                                                 const ml_queue *queue, ml_clock *clock)
{
    ml_reconciler_metrics *self = ML_NEW(ml_reconciler_metrics);
    const char *label = spec->label;
    self->queue = queue;
    ml_timer_init(&self->refresh, clock, refresh, self);
    for (int i = 0; i < METRICS; i++) {
        const char *labels[] = {"controller", label, NULL, NULL, NULL};
        if (families[i].result || i >= DEPTH) {
            labels[2] = families[i].result ? "result" : "name";
            labels[3] = families[i].result ? families[i].result : label;
        }
        self->metrics[i] =
            ml_metric_get(families[i].type, families[i].name, families[i].help, labels);
    }
    /* Added, and later taken off, since a successor with its label comes before it goes. */
    self->concurrency = spec->queue.concurrency;
    ml_metric_add(self->metrics[CONCURRENCY], self->concurrency);
    refresh(self);
    return self;
}

void ml_reconciler_metrics_free(ml_reconciler_metrics *self)
{
    if (!self)
        return;
    ml_metric_add(self->metrics[CONCURRENCY], -self->concurrency);
    for (int i = 0; i < METRICS; i++)
        if (families[i].type == ML_GAUGE && i != CONCURRENCY)
            ml_metric_set(self->metrics[i], 0);
    ml_timer_stop(&self->refresh);
    free(self);
}

void ml_reconciler_metrics_queued(ml_reconciler_metrics *self)
{
    if (!self)
        return;
    ml_metric_add(self->metrics[ADDS], 1);
    ml_metric_set(self->metrics[DEPTH], (double)ml_queue_count(self->queue).ready);
}

void ml_reconciler_metrics_started(ml_reconciler_metrics *self, double waited)
{
    if (!self)
        return;
    ml_metric_observe(self->metrics[QUEUE_TIME], waited);
    refresh(self);
}

static int result_of(const ml_record *record)
{
    if (ml_record_failed(record))
        return ERROR;
    if (!isfinite(record->requeue))
        return SUCCESS;
    return record->requeue > 0 ? REQUEUE_AFTER : REQUEUE;
}

void ml_reconciler_metrics_passed(ml_reconciler_metrics *self, const ml_record *record)
{
    if (!self)
        return;
    int outcome = result_of(record);
    bool terminal = record->outcome == ML_RUN_TERMINAL;
    ml_metric_add(self->metrics[outcome], 1);
    ml_metric_add(self->metrics[ERRORS], outcome == ERROR);
    ml_metric_add(self->metrics[TERMINAL], terminal);
    ml_metric_add(self->metrics[PANICS], record->overran);
    ml_metric_add(self->metrics[RETRIES], outcome != SUCCESS && !terminal);
    ml_metric_add(self->metrics[CPU], record->cpu);
    ml_metric_add(self->metrics[ALLOCATED], (double)record->allocated);
    ml_metric_observe(self->metrics[TIME], record->took);
    ml_metric_observe(self->metrics[WORK_TIME], record->took);
    refresh(self);
}
