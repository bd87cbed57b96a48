#include "moonloop/engine/trouble.h"

#include <math.h>
#include <stdlib.h>

#include "moonloop/base/jitter.h"
#include "moonloop/base/rfc3339.h"

/* How long passes may fail, and our finalizer may hold a deletion, before there is an Event. */
#define FAILING_PATIENCE 5.0
#define FINALIZER_PATIENCE 30.0
/* The server forgets an Event after an hour. */
#define REPEAT 600.0
#define REPEAT_CHANGED 30.0
/* When thousands of objects fail, their warnings must leave room for the scripts' own Events. */
#define MAX_PENDING 16

/* The Event that is due, with copies of what a reload would free. */
typedef struct ml_warning {
    ml_timer timer;
    ml_world *world;
    ml_gate gate;
    char *api_version, *kind, *finalizer, *message;
    double held_since, sent_at;
    bool changed; /* since it was sent */
} warning;

static void free_warning(ml_trouble *trouble)
{
    warning *self = trouble->warning;
    if (!self)
        return;
    ml_timer_stop(&self->timer);
    free(self->api_version);
    free(self->kind);
    free(self->finalizer);
    free(self->message);
    free(self);
    trouble->warning = NULL;
}

static void send_warning(void *data)
{
    const ml_trouble *trouble = data;
    warning *self = trouble->warning;
    ml_events *events = ml_engine_backend(ml_world_of(self->world)->engine)->events;
    if (ml_events_pending_warnings(events) >= MAX_PENDING) {
        ml_timer_start(&self->timer, ml_jitter(1, REPEAT_CHANGED));
        return;
    }
    char *namespace = ml_json_strdup(ml_object_meta(trouble->object, "namespace"));
    char *name = ml_json_strdup(ml_object_meta(trouble->object, "name"));
    char *uid = ml_json_strdup(ml_object_meta(trouble->object, "uid"));
    /* A component of its own, so that it does not use up the scripts' ration of Events. */
    ml_event event = {self->api_version,
                      self->kind,
                      namespace,
                      name,
                      uid,
                      "Warning",
                      self->finalizer ? "FinalizerStuck" : "ReconcileFailed",
                      self->message,
                      .component = "moonloop"};
    ml_world_event(self->world, event, self->gate);
    free(namespace);
    free(name);
    free(uid);
    self->sent_at = ml_clock_wall(self->timer.clock);
    self->changed = false;
    ml_timer_start(&self->timer, REPEAT);
}

/* Our finalizer, if it is among those that hold the object. */
static const char *holding_finalizer(const ml_trouble *trouble, const ml_run_spec *pass)
{
    const char *ours = ml_program_reconciler(pass->program, pass->entry)->finalizer;
    if (!ours || !isfinite(trouble->deleted_at))
        return NULL;
    ml_json item;
    ml_json_iter it = ml_json_iterate(ml_object_meta(trouble->object, "finalizers"));
    while (ml_json_next(&it, NULL, &item))
        if (ml_json_is(item, ours))
            return ours;
    return NULL;
}

static warning *new_warning(ml_trouble *trouble, const ml_run_spec *pass, const char *finalizer)
{
    ml_clock *clock = ml_engine_clock(ml_world_of(pass->world)->engine);
    warning *self = ML_NEW(warning);
    *self = (warning){
        .world = pass->world,
        .api_version = ml_strdup(ml_view_status(pass->view).api_version),
        .kind = ml_strdup(strrchr(pass->view->kind, '/') + 1),
        .finalizer = ml_strdup(finalizer),
        .held_since = finalizer ? fmax(ml_clock_wall(clock), trouble->deleted_at) : INFINITY,
        .sent_at = -INFINITY,
    };
    ml_timer_init(&self->timer, clock, send_warning, trouble);
    return self;
}

static void plan_warning(ml_trouble *trouble, const ml_run *run)
{
    const ml_run_spec *pass = ml_run_of(run);
    const char *finalizer = holding_finalizer(trouble, pass);
    bool keeps_failing = trouble->failures > 1 || trouble->terminal;
    bool wanted = trouble->all->warns && trouble->object && (finalizer || keeps_failing) &&
                  ml_view_status(pass->view).api_version;
    if (!wanted || (trouble->warning && !finalizer != !trouble->warning->finalizer))
        free_warning(trouble);
    if (!wanted)
        return;
    if (!trouble->warning)
        trouble->warning = new_warning(trouble, pass, finalizer);

    warning *self = trouble->warning;
    /* The latest pass's, since that of one which a rollback ended never opens. */
    self->gate = ml_run_gate(run);
    const char *controller = ml_world_of(pass->world)->name;
    char *message =
        finalizer ? ml_format("%s: the finalizer %s holds the deletion: %s", controller, finalizer,
                              trouble->error ? trouble->error : "it has not finished")
                  : ml_format("%s: %s", controller, trouble->error);
    self->changed |= !self->message || strcmp(message, self->message) != 0;
    free(self->message);
    self->message = message;
    double due = fmin(keeps_failing ? trouble->failing_since + FAILING_PATIENCE : INFINITY,
                      self->held_since + FINALIZER_PATIENCE);
    due = fmax(due, self->sent_at + (self->changed ? REPEAT_CHANGED : REPEAT));
    ml_timer_start(&self->timer, fmax(0, due - ml_clock_wall(self->timer.clock)));
}

static double deletion_time(const ml_object *object)
{
    ml_json at = object ? ml_object_meta(object, "deletionTimestamp") : (ml_json){0};
    if (ml_json_typeof(at) != ML_JSON_STRING)
        return INFINITY;
    ml_json first;
    ml_json_iter finalizers = ml_json_iterate(ml_object_meta(object, "finalizers"));
    double time = ml_rfc3339_parse(at.p + 1, at.len - 2);
    return ml_json_next(&finalizers, NULL, &first) && !isnan(time) ? time : INFINITY;
}

static void set_error(ml_trouble *trouble, const char *error)
{
    ml_metric_add(trouble->all->failing, (error != NULL) - (trouble->error != NULL));
    free(trouble->error);
    trouble->error = error ? ml_record_safe_error(error) : NULL;
    trouble->failures = error ? trouble->failures + 1 : 0;
}

/* An object that takes another's name starts afresh. */
static ml_trouble *trouble_for(ml_trouble **trouble, ml_troubles *all, ml_object *object)
{
    if (*trouble && (*trouble)->object && object && !ml_object_same_uid((*trouble)->object, object))
        ml_trouble_clear(trouble);
    if (!*trouble) {
        *trouble = ML_NEW(ml_trouble);
        **trouble = (ml_trouble){all, .failing_since = INFINITY, .probing_since = INFINITY};
    }
    ml_object_assign(&(*trouble)->object, object);
    (*trouble)->deleted_at = deletion_time(object);
    return *trouble;
}

/* A deletion counts from the start of a pass, since `finalize` may hang. */
void ml_trouble_begin_pass(ml_trouble **trouble, ml_troubles *all, const ml_run *pass)
{
    ml_object *object = ml_run_of(pass)->current.object;
    if (*trouble || (ml_run_record(pass)->changed && isfinite(deletion_time(object))))
        plan_warning(trouble_for(trouble, all, object), pass);
}

void ml_trouble_end_pass(ml_trouble **trouble, ml_troubles *all, const ml_run *pass)
{
    const ml_run_spec *spec = ml_run_of(pass);
    const ml_record *record = ml_run_record(pass);
    bool failed = ml_record_failed(record), passed;
    bool probing = ml_world_probing(spec->world, spec->actor, &passed, NULL) && !passed;
    if (!*trouble && !failed && !probing)
        return;
    /* Its own writes, such as the removal of a finalizer, start no pass that would see them. */
    ml_object *object = spec->view ? ml_view_get(spec->view, spec->actor->name).object : NULL;
    ml_trouble *self = trouble_for(trouble, all, object);
    double now = record->started + record->took;
    set_error(self, !failed ? NULL : record->error ? record->error : "");
    self->terminal = record->outcome == ML_RUN_TERMINAL;
    self->failing_since = failed ? fmin(self->failing_since, now) : INFINITY;
    self->probing_since = probing ? fmin(self->probing_since, now) : INFINITY;
    if (failed || probing || isfinite(self->deleted_at))
        plan_warning(self, pass);
    else
        ml_trouble_clear(trouble);
}

void ml_trouble_clear(ml_trouble **trouble)
{
    if (!*trouble)
        return;
    free_warning(*trouble);
    set_error(*trouble, NULL);
    ml_object_release((*trouble)->object);
    free(*trouble);
    *trouble = NULL;
}
