/* The process's Prometheus metrics. Safe on any thread. */
#ifndef MOONLOOP_METRICS_H
#define MOONLOOP_METRICS_H

#include "moonloop/buf.h"

typedef enum { ML_COUNTER, ML_GAUGE, ML_HISTOGRAM } ml_metric_type;
typedef struct ml_metric ml_metric;

/*
 * Finds or makes one series, which lives as long as the process. `labels` is name, value, ...,
 * NULL, or itself NULL. Returns NULL, which the updates accept, for a bad name, a clash of types or
 * too many series. Histograms have buckets that suit seconds.
 */
ml_metric *ml_metric_get(ml_metric_type type, const char *name, const char *help,
                         const char *const *labels);
void ml_metric_add(ml_metric *metric, double amount);
void ml_metric_set(ml_metric *metric, double value);
void ml_metric_observe(ml_metric *metric, double value);

/* Appends the text exposition format. */
void ml_metrics_render(ml_buf *out);

#endif
