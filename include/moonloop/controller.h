/*
 * Everything about a controller that outlives its scripts: keys, queues, dependencies, facts, the
 * store, locks and probes.
 */
#ifndef MOONLOOP_CONTROLLER_H
#define MOONLOOP_CONTROLLER_H

#include "moonloop/history.h"
#include "moonloop/program.h"

typedef struct ml_controller ml_controller;

typedef struct {
    const char *name;
    bool dry_run;   /* writes are held back */
    bool rehearsal; /* also, a key runs only when ml_controller_enqueue says so */
    bool traced;    /* every pass is reported, and none is logged or measured */
    /* In a rehearsal, whose store, facts and probes to start from. It is only read. */
    ml_controller *base;
    /* Gets JSON, as host.Report describes it: traced passes, and those that a reload broke. */
    void (*report)(void *data, const char *json);
    void (*closed)(void *data); /* there will be no more reports */
    void *data;
} ml_controller_options;

typedef struct {
    size_t keys;
    ml_queue_counts queue;
} ml_controller_counts;

ml_controller *ml_controller_new(ml_engine *engine, const ml_controller_options *options);
/* Ends its passes at once. */
void ml_controller_release(ml_controller *controller);

/*
 * Swaps `program` in, which must have listed, and queues every key. Passes under way finish on the
 * scripts that they began with, or are ended after `grace` seconds.
 */
void ml_controller_install(ml_controller *controller, ml_program *program, double grace);
/* Starts no more passes, and gives the running ones `grace` seconds. */
void ml_controller_drain(ml_controller *controller, double grace);

/* False if there is no such reconciler. An object that it does not have is ignored. */
bool ml_controller_enqueue(ml_controller *controller, const char *reconciler, const char *key);
/* In a rehearsal: makes keys for at most `limit` of a reconciler's objects, evenly spread, and
 * visits them. Returns how many objects it has. */
size_t ml_controller_sample(ml_controller *controller, const char *name, size_t limit,
                            void (*visit)(void *data, const char *key), void *data);
/* In a rehearsal: makes one key. False if the reconciler has no such object. */
bool ml_controller_pick(ml_controller *controller, const char *name, const char *key);
ml_controller_counts ml_controller_count(const ml_controller *controller);

/*
 * Its latest passes, under "RECONCILER\nKEY"; NULL in a rehearsal. Each line of a record starts
 * with a tag: c for the cause, e for the error, those given to ml_pass_trace, and last t, with the
 * Unix milliseconds of its start, the microseconds it took, and the number of lines left out.
 */
const ml_history *ml_controller_history(const ml_controller *controller);
/* False for an unknown key. Sets `wait` as ml_queue_next_run does, or to -1 while it runs. */
bool ml_controller_next_run(const ml_controller *controller, const char *reconciler,
                            const char *name, double *wait);

#endif
