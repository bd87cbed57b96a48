/*
 * The one account of a run: its cause, its steps, its outcome and its cost. Logs, metrics,
 * `explain`, `diff`, verdicts and the lists of a spec are views of it.
 */
#ifndef MOONLOOP_RECORD_H
#define MOONLOOP_RECORD_H

#include <stdint.h>

#include "moonloop/base/log.h"

typedef enum {
    ML_RUN_OK,
    ML_RUN_ERROR,
    ML_RUN_TERMINAL,     /* an error that is not retried */
    ML_RUN_INCONCLUSIVE, /* it needed something that its world held back */
} ml_outcome;

/* One thing that a run did, as supervisor.Step describes it. Any text may be NULL. */
typedef struct {
    const char *type, *verb, *kind, *namespace, *name, *result;
    const char *details; /* a JSON object; the only part that may hold values, and not just names */
    unsigned deletes;
} ml_step;

/* It owns its texts. */
typedef struct {
    char *name, *cause, *error, *traceback;
    uint64_t id;
    ml_outcome outcome;
    ml_level level; /* at which to log the error */
    /* supervisor.Record says what these mean. */
    bool overran, outage, superseded, regression, canary, incomplete, changed, echo, gone;
    bool handler, knock_on;
    bool used_facts, used_store; /* the script did; the runtime's own books there do not count */
    unsigned omitted;            /* steps that did not fit */
    double started;              /* Unix time */
    double took, cpu;
    double requeue;   /* the delay that it asked for; INFINITY for none */
    double retry;     /* the delay that its error asked for, then the one it got; or INFINITY */
    double backoff;   /* that its writes to a restless object call for */
    size_t collected; /* facts */
    size_t allocated; /* by this run */
    size_t memory;    /* that its scripts held at the end */
    ml_buf steps;
} ml_record;

/* "RECONCILER\nKEY", for the caller to free. */
char *ml_record_name(const char *reconciler, const char *key);
ml_record *ml_record_new(const char *reconciler, const char *key, const char *cause,
                         double started);
void ml_record_free(ml_record *record);
bool ml_record_failed(const ml_record *record);
/* An error as it may be kept and shown: redacted, and cut to 1 KiB. The caller frees it. */
char *ml_record_safe_error(const char *error);
/* Copies the step. Past 2 KiB of them it is only counted, unless it is `vital`. */
void ml_record_add(ml_record *record, const ml_step *step, bool vital);

/* Each appends JSON, as supervisor.Step and supervisor.Record describe it. */
void ml_step_encode(const ml_step *step, ml_buf *out);
void ml_record_encode(const ml_record *record, const char *controller, ml_buf *out);
/* Opens that object, with what is known from the run's start. */
void ml_record_begin(const ml_record *record, const char *controller, ml_buf *out);
/* Adds `controller`, `reconciler` and `object` to an open JSON object, given a record's name. */
void ml_record_identify(const char *name, const char *controller, ml_buf *out);
void ml_record_log_failure(const ml_record *record, const char *controller);

#endif
