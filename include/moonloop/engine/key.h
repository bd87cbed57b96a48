/* One object or topic, or the singleton, under one reconciler. A pass is a run for a key. */
#ifndef MOONLOOP_KEY_H
#define MOONLOOP_KEY_H

#include "moonloop/engine/trouble.h"

typedef struct ml_key ml_key;

/* What the keys of one reconciler share. Its owner fills it in. */
typedef struct ml_keys {
    ml_group group; /* its actors are the keys, and `wake` is ml_key_wake */
    ml_world *world;
    ml_queue *queue; /* its items are the keys, and it calls ml_key_start */
    ml_program *program;
    const ml_reconciler_spec *spec; /* NULL once the program has none */
    ml_canary canary;
    const ml_reconciler_spec *canary_spec; /* NULL if the canary has no such reconciler */
    ml_troubles troubles;
    bool standing_by; /* another replica runs them */
    size_t unswept;   /* keys that have not finished a pass since they were renewed */
    size_t knock_ons; /* keys whose next pass will be one: see supervisor.Run */
    void (*passed)(struct ml_keys *keys, ml_record *record); /* takes the record */
} ml_keys;

/* Finds or makes it, and remembers its object, which may be NULL. It goes after that does. */
ml_key *ml_key_for(ml_keys *keys, const char *name, ml_object *object);
/* Cancels its pass. */
void ml_key_free(ml_key *key);
ml_item *ml_key_item(ml_key *key);
/* NULL while it has none. */
const ml_trouble *ml_key_trouble(const ml_key *key);
/* The pass of an item that is running. */
ml_run *ml_key_run(ml_item *item);
/* Whether it counts in `unswept` only because its pass is parked. */
bool ml_key_parked(ml_item *item);

void ml_key_start(ml_item *item);
void ml_key_wake(ml_actor *actor, ml_cause *cause);
/* Queues it for scripts that have not seen it: its facts are not theirs yet. */
void ml_key_renew(ml_key *key, const char *cause);
/* Frees it, once its pass has ended, if `next` drops it from the scope. `next` may be NULL. */
void ml_key_rescope(ml_key *key, const ml_reconciler_spec *next);

#endif
