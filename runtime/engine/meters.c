/* A reconciler's metrics, under controller-runtime's names so that existing dashboards work. */
#include <math.h>
#include <stdlib.h>

#include "internal.h"
#include "moonloop/metrics.h"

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

struct ml_meters {
    const ml_reconciler *reconciler;
    ml_timer refresh;
    ml_metric *metrics[METRICS];
};

static void refresh(void *data)
{
    ml_meters *meters = data;
    ml_queue_counts counts = ml_queue_count(meters->reconciler->queue);
    double now = ml_clock_now(meters->refresh.clock);
    double sum = 0;
    double longest = 0;
    ML_LIST_EACH (&meters->reconciler->passes, link) {
        sum += now - ((const ml_pass *)link)->started;
        longest = fmax(longest, now - ((const ml_pass *)link)->started);
    }
    ml_metric_set(meters->metrics[DEPTH], (double)counts.ready);
    ml_metric_set(meters->metrics[ACTIVE], (double)counts.running);
    ml_metric_set(meters->metrics[UNFINISHED], sum);
    ml_metric_set(meters->metrics[LONGEST], longest);
    if (counts.running && !ml_timer_active(&meters->refresh))
        ml_timer_start(&meters->refresh, REFRESH);
}

ml_meters *ml_meters_new(const ml_reconciler *reconciler)
{
    ml_meters *meters = ML_NEW(ml_meters);
    const char *label = reconciler->spec->label;
    meters->reconciler = reconciler;
    ml_timer_init(&meters->refresh, ml_engine_clock(reconciler->controller->engine), refresh,
                  meters);
    for (int i = 0; i < METRICS; i++) {
        const char *labels[] = {"controller", label, NULL, NULL, NULL};
        if (families[i].result || i >= DEPTH) {
            labels[2] = families[i].result ? "result" : "name";
            labels[3] = families[i].result ? families[i].result : label;
        }
        meters->metrics[i] =
            ml_metric_get(families[i].type, families[i].name, families[i].help, labels);
    }
    ml_metric_set(meters->metrics[CONCURRENCY], reconciler->spec->queue.concurrency);
    refresh(meters);
    return meters;
}

void ml_meters_free(ml_meters *meters)
{
    if (!meters)
        return;
    for (int i = 0; i < METRICS; i++)
        if (families[i].type == ML_GAUGE)
            ml_metric_set(meters->metrics[i], 0);
    ml_timer_stop(&meters->refresh);
    free(meters);
}

void ml_meters_queued(ml_meters *meters)
{
    if (!meters)
        return;
    ml_metric_add(meters->metrics[ADDS], 1);
    ml_metric_set(meters->metrics[DEPTH], (double)ml_queue_count(meters->reconciler->queue).ready);
}

void ml_meters_started(ml_meters *meters, double waited)
{
    if (!meters)
        return;
    ml_metric_observe(meters->metrics[QUEUE_TIME], waited);
    refresh(meters);
}

static int result_of(const ml_pass *pass, const ml_pass_result *result)
{
    if (result->outcome == ML_PASS_ERROR || result->outcome == ML_PASS_TERMINAL)
        return ERROR;
    if (!isfinite(pass->requeue))
        return SUCCESS;
    return pass->requeue > 0 ? REQUEUE_AFTER : REQUEUE;
}

void ml_meters_finished(ml_meters *meters, const ml_pass *pass, const ml_pass_result *result)
{
    if (!meters)
        return;
    double took = ml_clock_now(meters->refresh.clock) - pass->started;
    int outcome = result_of(pass, result);
    bool terminal = result->outcome == ML_PASS_TERMINAL;
    ml_metric_add(meters->metrics[outcome], 1);
    ml_metric_add(meters->metrics[ERRORS], outcome == ERROR);
    ml_metric_add(meters->metrics[TERMINAL], terminal);
    ml_metric_add(meters->metrics[PANICS], result->overran);
    ml_metric_add(meters->metrics[RETRIES], outcome != SUCCESS && !terminal);
    ml_metric_add(meters->metrics[CPU], result->cpu);
    ml_metric_add(meters->metrics[ALLOCATED], (double)result->allocated);
    ml_metric_observe(meters->metrics[TIME], took);
    ml_metric_observe(meters->metrics[WORK_TIME], took);
    refresh(meters);
}
