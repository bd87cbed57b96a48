#include "moonloop/engine/key.h"

#include <math.h>
#include <stdlib.h>

#include "moonloop/engine/requests.h"

#define MIN_RETRY 1.0
/* A pass that collects many facts debounces the next by some twenty times what that took. */
#define MANY_FACTS 100
#define DEBOUNCE_PER_FACT 20e-6

/* How its last pass went. */
typedef enum { UNPROVEN, SUCCEEDED, SUCCEEDED_BEFORE_SWAP } standing;

struct ml_key {
    ml_actor actor;
    ml_item item;
    ml_object *last; /* as last seen in scope; it keeps its uid until a pass has seen that go */
    ml_run *pass;
    ml_trouble *trouble;
    const char *cause; /* the first thing to wake it since its last pass began */
    standing standing;
    bool owns_cause, unswept, knock_on;
    bool incomplete; /* its last pass may have put something off until the facts are all in */
    bool news;       /* something other than an echo has woken it since its last pass began */
    bool changed;    /* someone else has changed its object since it was renewed */
    bool canary;     /* its last pass was the canary's */
    bool dropped;    /* a swap took it out of scope, and it goes when its pass ends */
};

static ml_keys *keys_of(const ml_key *key)
{
    return (ml_keys *)key->actor.group;
}

ml_key *ml_key_for(ml_keys *keys, const char *name, ml_object *object)
{
    ml_key *key = ml_map_get(&keys->group.actors, name);
    if (!key) {
        key = ml_map_add(&keys->group.actors, name, sizeof *key, &name);
        ml_item_init(&key->item, keys->queue);
        ml_world_join(keys->world, &key->actor, &keys->group, name);
    }
    key->dropped = false;
    if (object && (!key->last || ml_object_same_uid(key->last, object)))
        ml_object_assign(&key->last, object);
    return key;
}

static void forget_cause(ml_key *key)
{
    if (key->owns_cause)
        free((char *)key->cause);
    key->cause = NULL;
    key->owns_cause = false;
}

static void set_unswept(ml_key *key, bool unswept)
{
    keys_of(key)->unswept += (size_t)unswept - key->unswept;
    key->unswept = unswept;
}

static void set_knock_on(ml_key *key, bool knock_on)
{
    keys_of(key)->knock_ons += (size_t)knock_on - key->knock_on;
    key->knock_on = knock_on;
}

void ml_key_free(ml_key *key)
{
    set_knock_on(key, false);
    set_unswept(key, false);
    ml_run_cancel(key->pass);
    key->pass = NULL;
    ml_world_leave(keys_of(key)->world, &key->actor);
    ml_queue_remove(&key->item);
    ml_trouble_clear(&key->trouble);
    ml_object_release(key->last);
    forget_cause(key);
    free(ml_map_remove(&key->actor.group->actors, key->actor.name));
}

ml_item *ml_key_item(ml_key *key)
{
    return &key->item;
}

const ml_trouble *ml_key_trouble(const ml_key *key)
{
    return key->trouble;
}

ml_run *ml_key_run(ml_item *item)
{
    return ML_CONTAINER(item, ml_key, item)->pass;
}

bool ml_key_parked(ml_item *item)
{
    const ml_key *key = ML_CONTAINER(item, ml_key, item);
    return key->unswept && ml_run_parked(key->pass) && !ml_run_record(key->pass)->superseded;
}

static ml_found find_in_scope(const ml_key *key, const ml_reconciler_spec *spec)
{
    ml_found found = spec && spec->view ? ml_view_get(spec->view, key->actor.name) : (ml_found){0};
    return ml_reconciler_covers(spec, key->actor.name, found.object) ? found : (ml_found){0};
}

static void judge(ml_key *key, ml_record *record)
{
    bool failed = ml_record_failed(record);
    if (record->outage)
        return;
    record->regression = failed && record->level == ML_ERROR && !record->superseded &&
                         key->standing == SUCCEEDED_BEFORE_SWAP;
    key->standing = failed ? UNPROVEN : record->superseded ? SUCCEEDED_BEFORE_SWAP : SUCCEEDED;
}

/* A topic keeps its key until a pass has seen, for certain, that it has no facts. */
static bool topic_has_gone(const ml_key *key, const ml_reconciler_spec *spec,
                           const ml_record *record)
{
    if (!spec->topics || record->outcome == ML_RUN_ERROR || record->incomplete)
        return false;
    char *topic = ml_format("%s%s", spec->topics, key->actor.name + 1);
    size_t count = ml_facts_count(ml_world_of(keys_of(key)->world)->facts, topic);
    free(topic);
    return count == 0;
}

static void schedule(ml_key *key, const ml_reconciler_spec *spec, ml_record *record)
{
    ml_item *item = &key->item;
    ml_queue_hold(item, key->news ? 0 : record->backoff);
    if (record->collected > MANY_FACTS)
        ml_queue_debounce(item, (double)record->collected * DEBOUNCE_PER_FACT);
    if (record->outcome != ML_RUN_ERROR) {
        ml_queue_add_after(item, record->requeue);
        ml_queue_done(item, spec->every, record->outage);
        return;
    }
    ml_queue_failed(item, isfinite(record->retry) ? record->retry : 0);
    /* Its requeue stands, but must not turn a failure into a busy loop. */
    double soonest = fmin(MIN_RETRY, ml_queue_next_run(item));
    ml_queue_add_after(item, fmax(fmin(record->requeue, record->retry), soonest));
    record->retry = ml_queue_next_run(item);
}

static void on_end(void *data, const ml_run *run, ml_record *record)
{
    ml_key *key = data;
    const ml_run_spec *pass = ml_run_of(run);
    const ml_reconciler_spec *spec = ml_program_reconciler(pass->program, pass->entry);
    key->pass = NULL;
    set_unswept(key, key->unswept && record->superseded);
    key->incomplete = record->incomplete;
    judge(key, record);
    ml_trouble_end_pass(&key->trouble, &keys_of(key)->troubles, run);

    /* The object that the pass saw leave has been dealt with. */
    if (record->outcome != ML_RUN_ERROR && spec->departures_only && !key->item.dirty)
        ml_object_assign(&key->last, NULL);
    else if (record->outcome != ML_RUN_ERROR && pass->last_seen)
        ml_object_assign(&key->last, pass->current.object);
    bool gone = (pass->view ? !key->last : topic_has_gone(key, spec, record)) && !key->item.dirty &&
                !isfinite(record->requeue);
    /* One that is still being finalized after leaving must be offered again. */
    if (!key->last && isfinite(record->requeue))
        ml_object_assign(&key->last, pass->last_seen);

    record->gone = gone || key->dropped;
    schedule(key, spec, record);
    keys_of(key)->passed(keys_of(key), record);
    if (gone || key->dropped)
        ml_key_free(key);
}

/* An object that has gone stays with the scripts that had it. */
static const ml_reconciler_spec *pick_scripts(ml_key *key, ml_found *current)
{
    const ml_keys *keys = keys_of(key);
    ml_found found = find_in_scope(key, keys->canary_spec);
    if (current->object || !keys->canary_spec)
        key->canary = found.object && ml_selector_matches(keys->canary.selector,
                                                          ml_object_meta(found.object, "labels"));
    if (key->canary && current->object)
        *current = found;
    return key->canary ? keys->canary_spec : keys->spec;
}

void ml_key_start(ml_item *item)
{
    ml_key *key = ML_CONTAINER(item, ml_key, item);
    const ml_keys *keys = keys_of(key);
    ml_found current = find_in_scope(key, keys->spec);
    bool left = key->last && (!current.object || !ml_object_same_uid(key->last, current.object));
    if (!left)
        ml_object_assign(&key->last, current.object);
    const ml_reconciler_spec *spec = pick_scripts(key, &current);
    ml_run_spec pass = {
        .world = keys->world,
        .program = key->canary ? keys->canary.program : keys->program,
        .entry = spec->name,
        .actor = &key->actor,
        .timeout = spec->timeout,
        .leader = spec->leader,
        .view = spec->view,
        .current = current,
        .last_seen = left ? key->last : NULL,
        .failures = item->failures,
        .ended = on_end,
        .data = key,
    };
    const char *timer = item->failures ? "a retry" : "a requeue or resync came due";
    key->pass = ml_run_start(&pass, key->cause ? key->cause : timer);
    ml_record *record = ml_run_record(key->pass);
    record->canary = key->canary;
    record->echo = key->actor.echo = !key->news;
    record->gone = left;
    record->knock_on = key->knock_on;
    set_knock_on(key, false);
    record->changed = key->changed || left ||
                      (current.object && ml_object_meta(current.object, "deletionTimestamp").p);
    key->actor.changed = record->changed;
    ml_trouble_begin_pass(&key->trouble, &keys_of(key)->troubles, key->pass);
    key->news = false;
    forget_cause(key);
}

void ml_key_wake(ml_actor *actor, ml_cause *cause)
{
    ml_key *key = (ml_key *)actor;
    if (cause->change && !cause->unconditional &&
        (cause->change->author == actor->id ||
         (key->pass && ml_request_may_explain(key->pass, cause))))
        return;
    ml_trace_wake(ml_world_of(keys_of(key)->world)->tracer, &actor->next_trace, cause->kind,
                  cause->change);
    if (!key->cause) {
        const char *text = ml_cause_describe(cause);
        key->owns_cause = text != cause->what;
        key->cause = key->owns_cause ? ml_strdup(text) : text;
    }
    if (!cause->echo) {
        key->news = true;
        ml_queue_hold(&key->item, 0);
    }
    set_knock_on(key, key->knock_on || key->incomplete || cause->knock_on);
    key->changed |= cause->from_outside;
    const ml_view *view = keys_of(key)->spec ? keys_of(key)->spec->view : NULL;
    key->changed |= view && cause->change && !cause->change->author &&
                    strcmp(cause->change->key, actor->name) == 0 &&
                    strcmp(cause->kind, view->kind) == 0;
    /* The leader deals with that change, or made it, so it must not lift the brake of the next. */
    key->changed &= !keys_of(key)->standing_by;
    ml_queue_add(&key->item);
    if (key->pass)
        ml_run_interrupt(key->pass);
}

void ml_key_renew(ml_key *key, const char *cause)
{
    ml_world_set_reported(keys_of(key)->world, &key->actor, false);
    key->standing = key->standing == UNPROVEN ? UNPROVEN : SUCCEEDED_BEFORE_SWAP;
    /* A change that no pass has dealt with yet is still a change to the new scripts. */
    key->changed = key->changed && (key->owns_cause || key->pass);
    key->cause = key->cause ? key->cause : cause;
    key->news = true;
    key->actor.changed = false;
    set_unswept(key, true);
    ml_queue_hold(&key->item, 0);
    ml_queue_add_routine(&key->item);
}

/* Narrowing releases nothing: only an object that left the old scope by itself keeps its key. */
void ml_key_rescope(ml_key *key, const ml_reconciler_spec *next)
{
    key->dropped = !next || (next->view && !find_in_scope(key, next).object &&
                             (key->dropped || find_in_scope(key, keys_of(key)->spec).object));
    if (key->dropped && !key->pass)
        ml_key_free(key);
}
