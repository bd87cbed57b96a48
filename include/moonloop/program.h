/* One version of a controller's scripts: what it watches, its reconcilers, and how to run them. */
#ifndef MOONLOOP_PROGRAM_H
#define MOONLOOP_PROGRAM_H

#include "moonloop/queue.h"
#include "moonloop/selector.h"
#include "moonloop/view.h"

struct ml_pass;
typedef struct ml_program ml_program;

typedef struct {
    char *name;
    char *label;         /* in metrics; NULL for none */
    const ml_view *view; /* NULL for a singleton */
    ml_map namespaces;   /* empty for all */
    ml_map names;        /* empty for all */
    char *labels;        /* the selector's text */
    ml_selector *selector;
    ml_queue_options queue;
    double every, timeout;
    bool leader;
    bool departures_only; /* an object has a key only from its leaving to the pass that sees that */
    bool manual; /* runs only when the host asks, also while draining, and is never retried */
} ml_reconciler_spec;

/* Embed it in the thing that runs the scripts, and set the two functions. */
struct ml_program {
    /* Must lead to ml_pass_finish, later, unless the returned call is cancelled. */
    ml_call *(*start)(ml_program *program, struct ml_pass *pass);
    void (*destroy)(ml_program *program);
    unsigned refs;
    ml_engine *engine; /* held; NULL for scripts that are only checked */
    ml_map views;      /* by kind */
    ml_reconciler_spec *reconcilers;
    size_t count;
};

/* Starts its watches. `plan` is JSON, as ml.internal.Plan describes it. */
int ml_program_open(ml_program *program, ml_json plan, ml_error *error);
ml_program *ml_program_hold(ml_program *program);
void ml_program_release(ml_program *program);

bool ml_reconciler_covers(const ml_reconciler_spec *spec, const char *key, const ml_object *object);
/* Whether both are sure to cover the same objects, of the same caches. Either may be NULL. */
bool ml_reconciler_same_scope(const ml_reconciler_spec *a, const ml_reconciler_spec *b);

#endif
