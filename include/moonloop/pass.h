/* One run of one key, and all that it may do. Whatever it still holds is undone when it ends. */
#ifndef MOONLOOP_PASS_H
#define MOONLOOP_PASS_H

#include "moonloop/controller.h"
#include "moonloop/facts.h"
#include "moonloop/log.h"
#include "moonloop/prober.h"
#include "moonloop/store.h"
#include "moonloop/tracker.h"

typedef struct ml_pass ml_pass;

typedef struct {
    const ml_reconciler_spec *reconciler;
    const char *key;
    ml_found current;     /* the object, if it is in the reconciler's scope */
    ml_object *last_seen; /* the one that left that scope since the last pass, if any */
    unsigned failures;
    bool ours; /* as last set by ml_pass_set_ours */
} ml_pass_input;

typedef enum {
    ML_PASS_OK,
    ML_PASS_ERROR,
    ML_PASS_TERMINAL,     /* an error that is not retried */
    ML_PASS_INCONCLUSIVE, /* a held-back effect kept it from finishing */
} ml_outcome;

typedef struct {
    ml_outcome outcome;
    const char *error;
    ml_level level; /* at which to log the error */
    bool overran;   /* the CPU or memory limit ended it */
    bool outage;    /* the API server was away or busy, which says nothing of the scripts */
    double cpu;
    size_t allocated;
} ml_pass_result;

/* Something to undo when the pass ends. `release` must take it out of its list. */
typedef struct ml_hold {
    ml_list link;
    void (*release)(struct ml_hold *hold);
    /* If set: called when the key is woken, the scripts are swapped, or shutdown begins. */
    void (*interrupt)(struct ml_hold *hold);
} ml_hold;

const ml_pass_input *ml_pass_inputs(const ml_pass *pass);
void ml_pass_finish(ml_pass *pass, const ml_pass_result *result);
/* Ends the pass as inconclusive, soon. */
void ml_pass_halt(ml_pass *pass);
void ml_pass_hold(ml_pass *pass, ml_hold *hold);
bool ml_pass_interrupted(const ml_pass *pass);
void ml_pass_set_ours(ml_pass *pass, bool ours);
void ml_pass_requeue(ml_pass *pass, double delay);
bool ml_pass_enqueue(ml_pass *pass, const char *reconciler, const char *key);
/* Adds a JSON value to the pass's report. */
void ml_pass_note(ml_pass *pass, const char *json);
/* Adds a line to its record in the history: r for a read, w for a write, s for one skipped. */
void ml_pass_trace(ml_pass *pass, char tag, const char *text);

/* Reads. With `track`, a change to what was read runs the key again. */
typedef struct {
    const ml_view *view;
    ml_filter_spec filter;
    const char *index, *value; /* paths, and the value to find there; may be NULL */
    bool track;
} ml_read;

const ml_view *ml_pass_view(const ml_pass *pass, const char *kind);
/* Both give a filter, for its fields, which the caller releases. */
int ml_pass_get(ml_pass *pass, const ml_read *read, const char *key, ml_found *found,
                ml_filter **filter, ml_error *error);
int ml_pass_list(ml_pass *pass, const ml_read *read, ml_snapshot *snapshot, ml_filter **filter,
                 ml_error *error);
void ml_pass_track_served(ml_pass *pass, const ml_view *view);

/* Effects. */
typedef struct {
    ml_api_request api;
    const char *view;   /* the kind as declared, which may name another version */
    const char *target; /* the object's name, also when it is being created */
    const char *uid;    /* of the object to delete */
    /*
     * The write changes the version that the pass saw, so the version in the reply is its own work
     * and need not wake it; unless that version is `base`, which shows that nothing changed.
     */
    bool own;
    const char *base;
    bool lean; /* leave managedFields, often half of it, out of the reply to a watched kind */
} ml_pass_request;

ml_call *ml_pass_send(ml_pass *pass, const ml_pass_request *request, ml_reply_fn done, void *data);
ml_call *ml_pass_http(ml_pass *pass, const ml_http_request *request, ml_reply_fn done, void *data);
void ml_pass_event(ml_pass *pass, const ml_event *event);

/* Facts. A NULL value retracts; a NULL topic keeps all. */
void ml_pass_publish(ml_pass *pass, const char *topic, const char *value);
void ml_pass_keep(ml_pass *pass, const char *topic);
/* With `final`, what the pass has neither published nor kept is withdrawn now. */
void ml_pass_reported(ml_pass *pass, bool final);
/* Gives the facts to read a topic from. `tracked` follows its values, or only their number. */
ml_facts *ml_pass_read_topic(ml_pass *pass, const char *topic, bool values, bool tracked);
/* Whether all of that reconciler's keys have reported. If not, `tracked` wakes the key when they
 * have. */
bool ml_pass_complete(ml_pass *pass, const char *reconciler, bool tracked);

ml_store *ml_pass_store(const ml_pass *pass);

/* NULL if the lock is taken at once; else `granted` is called when it is. */
ml_call *ml_pass_lock(ml_pass *pass, const char *name, void (*granted)(void *data), void *data);
void ml_pass_unlock(ml_pass *pass, const char *name);

/* As ml_prober_probe; a missing request cancels. */
int ml_pass_probe(ml_pass *pass, ml_json request, bool *ready, ml_error *error);
const char *ml_pass_probing(const ml_pass *pass, bool *ready);
void ml_pass_excuse(ml_pass *pass, const char *ip);

#endif
