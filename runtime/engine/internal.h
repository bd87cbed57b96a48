/* The inside of a controller, shared by the files that implement controller.h and pass.h. */
#ifndef MOONLOOP_ENGINE_INTERNAL_H
#define MOONLOOP_ENGINE_INTERNAL_H

#include "moonloop/pass.h"

typedef struct ml_meters ml_meters;

/* Outlives a swap, if the new scripts have one of the same name and kind. */
typedef struct {
    ml_list link;
    ml_controller *controller;
    char *name, *kind;
    const ml_reconciler_spec *spec; /* in the current program; NULL once that has none */
    ml_queue *queue;
    ml_map keys;
    size_t unreported; /* keys, and one more while `intake` is active */
    ml_timer intake;   /* active while objects in scope still lack their keys */
    ml_view_cursor cursor;
    ml_list passes; /* oldest first */
    ml_meters *meters;
} ml_reconciler;

/* One object, or the singleton, under one reconciler. */
typedef struct {
    ml_item item;
    ml_reconciler *reconciler;
    const char *name;
    uint64_t id;
    ml_reader reader;
    ml_publisher publisher;
    ml_object *last; /* as last seen in scope; it keeps its uid until a pass has seen that go */
    ml_pass *pass;
    const char *cause;     /* the first thing to wake it since its last pass began */
    unsigned succeeded_in; /* the generation of its last pass, if that succeeded */
    bool owns_cause, reported, ours;
    bool dropped; /* a swap took it out of scope, and it goes when its pass ends */
} ml_key;

struct ml_controller {
    ml_leader_observer observer;
    unsigned refs;
    ml_engine *engine;
    ml_effects *effects;
    ml_controller_options options;
    char *name;
    ml_program *program;
    unsigned generation;
    bool draining;
    ml_list reconcilers, listeners;
    ml_tracker *tracker;
    ml_facts *facts;
    const ml_key *publishing; /* whose fact is changing, which must not wake it */
    ml_store *store;
    ml_map locks;
    ml_prober *prober;
    ml_history *history;
    ml_buf scratch; /* for subjects */
};

struct ml_pass {
    ml_list link;
    ml_key *key;
    ml_controller *controller;
    ml_program *program;
    unsigned generation;
    ml_pass_input input;
    ml_call *script;
    ml_timer deadline;
    double started, requeue;
    bool interrupted, halted;
    ml_list holds, writes;
    ml_buf notes, trace;
    unsigned untraced;
};

/* Why a key is being woken. */
typedef struct {
    const char *kind;
    const ml_change *change; /* to an object of that kind */
    bool unconditional;      /* it wakes the key even if that made the change */
    const char *what;        /* without a change: a constant text, which `kind` follows if set */
    ml_buf text;             /* the change in words, once needed; the cause's maker frees it */
} ml_cause;

/* reconciler.c */
ml_reconciler *ml_reconciler_new(ml_controller *controller, const ml_reconciler_spec *spec);
void ml_reconciler_free(ml_reconciler *reconciler);
ml_reconciler *ml_reconciler_find(const ml_controller *controller, const char *name);
/* Moves it to `spec`, or retires it if that is NULL. The old program must still be open. */
void ml_reconciler_adopt(ml_reconciler *reconciler, const ml_reconciler_spec *spec);
void ml_reconciler_notice(ml_reconciler *reconciler, ml_cause *cause);
/* Gives the object a key, if it is in scope. */
void ml_reconciler_take_in(ml_reconciler *reconciler, ml_found found);
ml_found ml_key_current(const ml_key *key);
/* "RECONCILER\nKEY", for the caller to free. */
char *ml_key_full_name(const ml_key *key);
void ml_key_wake(ml_key *key, ml_cause *cause);
void ml_key_set_reported(ml_key *key, bool reported);
void ml_key_free(ml_key *key);

/* sample.c: until a rehearsal runs a key, that stands as it does in the running controller. */
void ml_sample_inherit(ml_key *key);
/* Makes the keys that have facts to inherit, since any pass may read those. */
void ml_sample_add_publishers(ml_reconciler *reconciler);

/* pass.c */
void ml_pass_start(ml_key *key);
void ml_pass_interrupt(ml_pass *pass);
/* Interrupts it, and ends it after `grace` seconds at the latest. */
void ml_pass_hurry(ml_pass *pass, double grace);
/* Ends it with no outcome. The key must be freed next. */
void ml_pass_abandon(ml_pass *pass);

/* pass_effects.c: whether a write under way may be this change, and so will judge it later. */
bool ml_pass_defers(ml_pass *pass, const ml_cause *cause);

/* subjects.c: the tracker's names for things, and telling their readers. */
void ml_subjects_object_changed(ml_controller *controller, const ml_cache *cache, ml_cause *cause);
void ml_subjects_served_changed(ml_controller *controller, const char *kind);
void ml_subjects_topic_changed(void *controller, const char *topic, bool resized);
void ml_subjects_completed(const ml_reconciler *reconciler);

/* controller.c: as ml_controller_enqueue, saying why. */
bool ml_controller_wake(ml_controller *controller, const char *reconciler, const char *key,
                        ml_cause *cause);

/* trace.c */
void ml_key_note_cause(ml_key *key, ml_cause *cause);
void ml_key_forget_cause(ml_key *key);
void ml_trace_begin(ml_pass *pass);
void ml_trace_end(ml_pass *pass, const ml_pass_result *result);

/* probes.c */
void ml_key_cancel_probe(const ml_key *key);

/* meters.c: a reconciler's metrics. All accept NULL. */
ml_meters *ml_meters_new(const ml_reconciler *reconciler);
void ml_meters_free(ml_meters *meters);
void ml_meters_queued(ml_meters *meters);
void ml_meters_started(ml_meters *meters, double waited);
void ml_meters_finished(ml_meters *meters, const ml_pass *pass, const ml_pass_result *result);

#endif
