#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct {
    ml_cache_listener listener;
    ml_list link;
    ml_controller *controller;
    const ml_view *view;
    const ml_cache *cache;
} subscription;

#define HISTORY_BYTES ((size_t)512 << 10)
#define RECONCILER(link) ((ml_reconciler *)(link))

static void wake_reader(ml_reader *reader, void *cause)
{
    ml_key *key = ML_CONTAINER(reader, ml_key, reader);
    if (key != key->reconciler->controller->publishing)
        ml_key_wake(key, cause);
}

static int by_name(const ml_publisher *a, const ml_publisher *b)
{
    const ml_key *one = ML_CONTAINER(a, ml_key, publisher);
    const ml_key *other = ML_CONTAINER(b, ml_key, publisher);
    int order = strcmp(one->reconciler->name, other->reconciler->name);
    return order ? order : strcmp(one->name, other->name);
}

static void update_pauses(ml_leader_observer *observer)
{
    ml_controller *controller = (ml_controller *)observer;
    bool leads = ml_engine_leads(controller->engine) || controller->options.dry_run;
    ML_LIST_EACH (&controller->reconcilers, link) {
        const ml_reconciler_spec *spec = RECONCILER(link)->spec;
        ml_queue_pause(RECONCILER(link)->queue, !spec || (spec->leader && !leads) ||
                                                    (controller->draining && !spec->manual));
    }
}

ml_controller *ml_controller_new(ml_engine *engine, const ml_controller_options *options)
{
    ml_controller *controller = ML_NEW(ml_controller);
    ml_controller *base = options->base;
    controller->refs = 1;
    controller->engine = ml_engine_hold(engine);
    controller->options = *options;
    controller->options.name = controller->name = ml_strdup(options->name);
    controller->options.dry_run |= options->rehearsal;
    controller->options.traced |= options->rehearsal;
    controller->effects = ml_engine_effects(engine, controller->options.dry_run);
    controller->tracker = ml_tracker_new(wake_reader);
    controller->facts = ml_facts_new(by_name, ml_subjects_topic_changed, controller);
    controller->store = ml_store_new(ml_engine_clock(engine), base ? base->store : NULL);
    controller->history = options->rehearsal ? NULL : ml_history_new(HISTORY_BYTES);
    if (base)
        base->refs++;
    ml_list_init(&controller->reconcilers);
    ml_list_init(&controller->listeners);
    controller->observer.changed = update_pauses;
    ml_engine_observe(engine, &controller->observer);
    return controller;
}

static void unsubscribe(ml_controller *controller)
{
    ML_LIST_EACH (&controller->listeners, link) {
        subscription *each = ML_CONTAINER(link, subscription, link);
        ml_list_remove(&each->listener.link);
        free(each);
    }
    ml_list_init(&controller->listeners);
}

static void destroy(ml_controller *controller)
{
    unsubscribe(controller);
    ml_list_remove(&controller->observer.link);
    ML_LIST_EACH (&controller->reconcilers, link)
        ml_reconciler_free(RECONCILER(link));
    ml_prober_free(controller->prober);
    ml_history_free(controller->history);
    ml_store_free(controller->store);
    ml_facts_free(controller->facts);
    ml_program_release(controller->program);
    ml_tracker_free(controller->tracker);
    ml_buf_free(&controller->scratch);
    if (controller->options.closed)
        controller->options.closed(controller->options.data);
    ml_engine_release(controller->engine);
    free(controller->name);
    free(controller);
}

void ml_controller_release(ml_controller *controller)
{
    while (controller && --controller->refs == 0) {
        ml_controller *base = controller->options.base;
        destroy(controller);
        controller = base;
    }
}

static void on_change(ml_cache_listener *listener, const ml_change *change)
{
    const subscription *self = (const subscription *)listener;
    ml_cause cause = {.kind = self->view->kind, .change = change};
    ML_LIST_EACH (&self->controller->reconcilers, link)
        if (RECONCILER(link)->spec && RECONCILER(link)->spec->view == self->view)
            ml_reconciler_notice(RECONCILER(link), &cause);
    ml_subjects_object_changed(self->controller, self->cache, &cause);
    ml_buf_free(&cause.text);
}

static void on_served(ml_cache_listener *listener)
{
    const subscription *self = (const subscription *)listener;
    ml_subjects_served_changed(self->controller, self->view->kind);
}

static void subscribe(ml_controller *controller, const ml_view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        subscription *added = ML_NEW(subscription);
        *added = (subscription){.listener = {.changed = on_change, .served = on_served},
                                .controller = controller,
                                .view = view,
                                .cache = view->caches[i]};
        ml_list_append(&controller->listeners, &added->link);
        ml_cache_listen(view->caches[i], &added->listener);
    }
}

static bool continues(const ml_reconciler *reconciler, const ml_reconciler_spec *spec)
{
    return strcmp(reconciler->name, spec->name) == 0 &&
           strcmp(reconciler->kind, spec->view ? spec->view->kind : "") == 0;
}

static void hurry_passes(const ml_controller *controller, double grace)
{
    ML_LIST_EACH (&controller->reconcilers, link)
        ML_LIST_EACH (&RECONCILER(link)->passes, pass)
            ml_pass_hurry((ml_pass *)pass, grace);
}

/* Takes the reconciler that `spec` continues out of `old`, or makes one. */
static ml_reconciler *successor(ml_controller *controller, ml_list *old,
                                const ml_reconciler_spec *spec)
{
    ML_LIST_EACH (old, link) {
        if (continues(RECONCILER(link), spec)) {
            ml_list_remove(link);
            return RECONCILER(link);
        }
    }
    return ml_reconciler_new(controller, spec);
}

void ml_controller_install(ml_controller *controller, ml_program *program, double grace)
{
    ml_program *previous = controller->program;
    hurry_passes(controller, grace);
    controller->program = ml_program_hold(program);
    controller->generation++;

    ml_list old;
    ml_list_init(&old);
    ML_LIST_EACH (&controller->reconcilers, link) {
        ml_list_remove(link);
        ml_list_append(&old, link);
    }
    for (size_t i = 0; i < program->count; i++) {
        ml_reconciler *next = successor(controller, &old, &program->reconcilers[i]);
        ml_list_append(&controller->reconcilers, &next->link);
        ml_reconciler_adopt(next, &program->reconcilers[i]);
    }
    /* One that is no longer declared lingers until a swap finds that its passes have ended. */
    ML_LIST_EACH (&old, link) {
        ml_list_remove(link);
        ml_list_append(&controller->reconcilers, link);
        ml_reconciler_adopt(RECONCILER(link), NULL);
        if (ml_list_empty(&RECONCILER(link)->passes))
            ml_reconciler_free(RECONCILER(link));
    }

    unsubscribe(controller);
    if (!controller->options.rehearsal) {
        ML_MAP_EACH (&program->views, node)
            subscribe(controller, ml_map_value(node));
    }
    update_pauses(&controller->observer);
    ml_program_release(previous);
}

void ml_controller_drain(ml_controller *controller, double grace)
{
    controller->draining = true;
    update_pauses(&controller->observer);
    hurry_passes(controller, grace);
}

bool ml_controller_wake(ml_controller *controller, const char *reconciler, const char *key,
                        ml_cause *cause)
{
    const ml_reconciler *found = ml_reconciler_find(controller, reconciler);
    ml_key *woken = found ? ml_map_get(&found->keys, key) : NULL;
    if (woken)
        ml_key_wake(woken, cause);
    return found != NULL;
}

bool ml_controller_enqueue(ml_controller *controller, const char *reconciler, const char *key)
{
    return ml_controller_wake(controller, reconciler, key, &(ml_cause){.what = "the host"});
}

ml_controller_counts ml_controller_count(const ml_controller *controller)
{
    ml_controller_counts sum = {0};
    ML_LIST_EACH (&controller->reconcilers, link) {
        ml_queue_counts each = ml_queue_count(RECONCILER(link)->queue);
        sum.keys += ml_map_count(&RECONCILER(link)->keys);
        sum.queue.ready += each.ready + ml_timer_active(&RECONCILER(link)->intake);
        sum.queue.running += each.running;
        sum.queue.debouncing += each.debouncing;
    }
    return sum;
}
