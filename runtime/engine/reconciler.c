/* A reconciler's keys: one for each object in its scope. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* How many keys are made in one turn, which then takes a few milliseconds. */
#define INTAKE 2048

static void continue_intake(void *data);

static void start_item(void *data, ml_item *item)
{
    (void)data;
    ml_pass_start(ML_CONTAINER(item, ml_key, item));
}

static void count_queued(void *data)
{
    ml_meters_queued(((ml_reconciler *)data)->meters);
}

ml_reconciler *ml_reconciler_new(ml_controller *controller, const ml_reconciler_spec *spec)
{
    ml_reconciler *reconciler = ML_NEW(ml_reconciler);
    reconciler->controller = controller;
    reconciler->name = ml_strdup(spec->name);
    reconciler->kind = ml_strdup(spec->view ? spec->view->kind : "");
    reconciler->queue = ml_queue_new(ml_engine_clock(controller->engine),
                                     &(ml_queue_hooks){start_item, count_queued, reconciler});
    ml_timer_init(&reconciler->intake, ml_engine_clock(controller->engine), continue_intake,
                  reconciler);
    ml_list_init(&reconciler->link);
    ml_list_init(&reconciler->passes);
    return reconciler;
}

void ml_reconciler_free(ml_reconciler *reconciler)
{
    ML_MAP_EACH (&reconciler->keys, node)
        ml_key_free(ml_map_value(node));
    ml_list_remove(&reconciler->link);
    ml_timer_stop(&reconciler->intake);
    free(reconciler->cursor.key);
    ml_meters_free(reconciler->meters);
    ml_queue_free(reconciler->queue);
    free(reconciler->name);
    free(reconciler->kind);
    free(reconciler);
}

ml_reconciler *ml_reconciler_find(const ml_controller *controller, const char *name)
{
    ML_LIST_EACH (&controller->reconcilers, link) {
        ml_reconciler *each = (ml_reconciler *)link;
        if (each->spec && strcmp(each->name, name) == 0)
            return each;
    }
    return NULL;
}

static ml_key *key_for(ml_reconciler *reconciler, const char *name)
{
    static uint64_t last_id;
    ml_key *key = ml_map_get(&reconciler->keys, name);
    if (key)
        return key;
    key = ml_map_add(&reconciler->keys, name, sizeof *key, &name);
    key->reconciler = reconciler;
    key->name = name;
    key->id = ++last_id;
    ml_item_init(&key->item, reconciler->queue);
    reconciler->unreported++;
    return key;
}

void ml_key_free(ml_key *key)
{
    ml_reconciler *reconciler = key->reconciler;
    ml_controller *controller = reconciler->controller;
    if (key->pass)
        ml_pass_abandon(key->pass);
    ml_tracker_clear(controller->tracker, &key->reader);
    ml_queue_remove(&key->item);
    ml_key_cancel_probe(key);
    ml_facts_age(&key->publisher);
    ml_facts_withdraw_aged(controller->facts, &key->publisher);
    ml_key_set_reported(key, true);
    ml_object_release(key->last);
    ml_key_forget_cause(key);
    free(ml_map_remove(&reconciler->keys, key->name));
}

static void count_report(ml_reconciler *reconciler)
{
    if (--reconciler->unreported == 0)
        ml_subjects_completed(reconciler);
}

void ml_key_set_reported(ml_key *key, bool reported)
{
    if (key->reported == reported)
        return;
    key->reported = reported;
    if (!reported)
        key->reconciler->unreported++;
    else
        count_report(key->reconciler);
}

static ml_found find_in_scope(const ml_reconciler_spec *spec, const char *name)
{
    ml_found found = spec && spec->view ? ml_view_get(spec->view, name) : (ml_found){0};
    return found.object && ml_reconciler_covers(spec, name, found.object) ? found : (ml_found){0};
}

ml_found ml_key_current(const ml_key *key)
{
    return find_in_scope(key->reconciler->spec, key->name);
}

char *ml_key_full_name(const ml_key *key)
{
    return ml_format("%s\n%s", key->reconciler->name, key->name);
}

void ml_key_wake(ml_key *key, ml_cause *cause)
{
    if (cause->change && !cause->unconditional &&
        (cause->change->author == key->id || (key->pass && ml_pass_defers(key->pass, cause))))
        return;
    ml_key_note_cause(key, cause);
    if (key->reconciler->controller->options.rehearsal)
        ml_queue_add_now(&key->item);
    else
        ml_queue_add(&key->item);
    if (key->pass)
        ml_pass_interrupt(key->pass);
}

static ml_key *remember(ml_reconciler *reconciler, const char *name, ml_object *object)
{
    ml_key *key = key_for(reconciler, name);
    key->dropped = false;
    if (!key->last || ml_object_same_uid(key->last, object))
        ml_object_assign(&key->last, object);
    return key;
}

void ml_reconciler_notice(ml_reconciler *reconciler, ml_cause *cause)
{
    const ml_change *change = cause->change;
    bool was = ml_reconciler_covers(reconciler->spec, change->key, change->before);
    bool is = ml_reconciler_covers(reconciler->spec, change->key, change->after);
    if (reconciler->spec->departures_only && (is || !was))
        return;
    ml_key *key = ml_map_get(&reconciler->keys, change->key);
    bool known = key != NULL;
    if (reconciler->spec->departures_only)
        key = remember(reconciler, change->key, change->before);
    else if (is)
        key = remember(reconciler, change->key, change->after);
    /* Coming and going must run the key even when its own write caused them. */
    cause->unconditional = !(known && was && is);
    if (key && (was || is))
        ml_key_wake(key, cause);
    cause->unconditional = false;
}

/* Narrowing releases nothing: only an object that left the old scope by itself keeps its key. */
static void drop_uncovered(ml_reconciler *reconciler, const ml_reconciler_spec *spec)
{
    ML_MAP_EACH (&reconciler->keys, node) {
        ml_key *key = ml_map_value(node);
        if (spec && (!spec->view || find_in_scope(spec, key->name).object ||
                     (!key->dropped && !ml_key_current(key).object))) {
            key->dropped = false;
        } else if (key->pass) {
            key->dropped = true;
        } else {
            ml_key_free(key);
        }
    }
}

/* What new scripts mean for a key. */
static void begin(ml_key *key)
{
    const ml_reconciler *reconciler = key->reconciler;
    const ml_controller *controller = reconciler->controller;
    if (controller->options.rehearsal) {
        ml_sample_inherit(key);
    } else if (!reconciler->spec->manual) {
        ml_key_set_reported(key, false);
        ml_key_note_cause(
            key, &(ml_cause){.what = controller->generation == 1 ? "the start" : "a reload"});
        ml_queue_add_now(&key->item);
    }
}

void ml_reconciler_take_in(ml_reconciler *reconciler, ml_found found)
{
    if (!ml_reconciler_covers(reconciler->spec, found.key, found.object))
        return;
    size_t known = ml_map_count(&reconciler->keys);
    ml_key *key = remember(reconciler, found.key, found.object);
    if (ml_map_count(&reconciler->keys) > known)
        begin(key);
}

static void take_in(void *reconciler, ml_found found)
{
    ml_reconciler_take_in(reconciler, found);
}

static void continue_intake(void *data)
{
    ml_reconciler *reconciler = data;
    /* The host picks the keys to run in a manual one, and so needs them all at once. */
    size_t limit = reconciler->spec->manual ? SIZE_MAX : INTAKE;
    if (ml_view_walk(reconciler->spec->view, &reconciler->cursor, limit, take_in, reconciler))
        ml_timer_start(&reconciler->intake, 0);
    else
        count_report(reconciler);
}

static void stop_intake(ml_reconciler *reconciler)
{
    reconciler->unreported -= ml_timer_active(&reconciler->intake);
    ml_timer_stop(&reconciler->intake);
    free(reconciler->cursor.key);
    reconciler->cursor = (ml_view_cursor){0};
}

void ml_reconciler_adopt(ml_reconciler *reconciler, const ml_reconciler_spec *spec)
{
    const ml_controller_options *options = &reconciler->controller->options;
    /* Most edits keep the scope, and then the swap need not look at a single object. */
    bool rescoped = !ml_reconciler_same_scope(reconciler->spec, spec);
    if (rescoped) {
        drop_uncovered(reconciler, spec);
        stop_intake(reconciler);
    }
    reconciler->spec = spec;
    ml_meters_free(reconciler->meters);
    reconciler->meters = spec && !options->traced && spec->label ? ml_meters_new(reconciler) : NULL;
    if (!spec)
        return;
    ml_queue_configure(reconciler->queue, &spec->queue);
    if (!spec->view)
        key_for(reconciler, "");
    ML_MAP_EACH (&reconciler->keys, node)
        begin(ml_map_value(node));
    if (!spec->view || !rescoped || spec->departures_only)
        return;
    if (options->rehearsal) {
        ml_sample_add_publishers(reconciler);
    } else {
        reconciler->unreported++;
        continue_intake(reconciler);
    }
}
