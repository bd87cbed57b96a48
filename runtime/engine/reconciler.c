#include "moonloop/engine/reconciler.h"

#include <math.h>
#include <stdlib.h>

#include "moonloop/base/jitter.h"
#include "moonloop/engine/reconciler_metrics.h"

/* How many keys are made in one turn, which then takes a few milliseconds. */
#define INTAKE 2048

struct ml_reconciler {
    ml_keys keys;
    ml_reconciler_options options;
    ml_reconciler_metrics *metrics;
    bool has_all_keys;
    ml_timer intake; /* active while objects in scope still lack their keys */
    ml_view_cursor cursor;
    ml_actor absent; /* stands for those, so that their facts are known to be missing */
    const char *cause;
};

static void start_pass(void *data, ml_item *item, double waited)
{
    ml_reconciler_metrics_started(((ml_reconciler *)data)->metrics, waited);
    ml_key_start(item);
}

static void count_queued(void *data)
{
    ml_reconciler_metrics_queued(((ml_reconciler *)data)->metrics);
}

static void passed(ml_keys *keys, ml_record *record)
{
    const ml_reconciler *self = (ml_reconciler *)keys;
    ml_reconciler_metrics_passed(self->metrics, record);
    self->options.passed(self->options.data, record);
}

static void take_in(void *data, ml_found found)
{
    ml_reconciler *self = data;
    size_t known = ml_map_count(&self->keys.group.actors);
    if (!ml_reconciler_covers(self->keys.spec, found.key, found.object))
        return;
    ml_key *key = ml_key_for(&self->keys, found.key, found.object);
    if (ml_map_count(&self->keys.group.actors) > known)
        ml_key_renew(key, self->cause);
}

static void continue_intake(void *data)
{
    ml_reconciler *self = data;
    bool more = ml_view_walk(self->keys.spec->view, &self->cursor, INTAKE, take_in, self);
    if (more)
        ml_timer_start(&self->intake, 0);
    ml_world_set_reported(self->keys.world, &self->absent, !more);
}

static ml_actor *add_topic(ml_group *group, const char *name)
{
    return (ml_actor *)ml_key_for((ml_keys *)group, name, NULL);
}

ml_reconciler *ml_reconciler_new(const char *name, const ml_reconciler_options *options)
{
    ml_reconciler *self = ML_NEW(ml_reconciler);
    ml_clock *clock = ml_engine_clock(ml_world_of(options->world)->engine);
    self->options = *options;
    self->keys = (ml_keys){
        .group = {.name = ml_strdup(name), .wake = ml_key_wake, .add = add_topic},
        .world = options->world,
        .queue = ml_queue_new(clock, &(ml_queue_hooks){start_pass, count_queued, self}),
        .troubles.warns = options->measured,
        .passed = passed,
    };
    if (options->measured)
        self->keys.troubles.failing =
            ml_metric_get(ML_GAUGE, "moonloop_failing_objects", "Keys whose last pass failed.",
                          (const char *[]){"controller", ml_world_of(options->world)->name, NULL});
    self->absent = (ml_actor){.group = &self->keys.group, .reported = true};
    ml_queue_pause(self->keys.queue, true);
    ml_timer_init(&self->intake, clock, continue_intake, self);
    return self;
}

void ml_reconciler_free(ml_reconciler *reconciler)
{
    ml_world_close_group(reconciler->keys.world, &reconciler->keys.group);
    ML_MAP_EACH (&reconciler->keys.group.actors, node)
        ml_key_free(ml_map_value(node));
    ml_reconciler_adopt(reconciler, NULL, (ml_canary){0}, NULL);
    ml_queue_free(reconciler->keys.queue);
    free((char *)reconciler->keys.group.name);
    free(reconciler);
}

/* Any pass may read facts, so those who have some in the base need their keys from the start. */
static void inherit_publishers(ml_keys *keys)
{
    const ml_group *base = ml_world_base_group(keys->world, keys->group.name);
    if (!base)
        return;
    ML_MAP_EACH (&base->actors, node) {
        const ml_actor *original = ml_map_value(node);
        ml_found found = original->publisher.facts ? ml_view_get(keys->spec->view, original->name)
                                                   : (ml_found){0};
        if (ml_reconciler_covers(keys->spec, original->name, found.object))
            ml_key_for(keys, found.key, found.object);
    }
}

void ml_reconciler_adopt(ml_reconciler *reconciler, ml_program *program, ml_canary canary,
                         const ml_reconciler_spec *spec)
{
    ml_keys *keys = &reconciler->keys;
    ml_world_close_group(keys->world, &keys->group);
    keys->group.topics = spec ? spec->topics : NULL;
    /* Most edits keep the scope, and then the swap need not look at a single object. */
    if (!ml_reconciler_same_scope(keys->spec, spec)) {
        ML_MAP_EACH (&keys->group.actors, node)
            ml_key_rescope(ml_map_value(node), spec);
        ml_timer_stop(&reconciler->intake);
        free(reconciler->cursor.key);
        reconciler->cursor = (ml_view_cursor){0};
        reconciler->has_all_keys = false;
    }
    keys->program = program;
    keys->spec = spec;
    keys->canary = canary;
    const ml_reconciler_spec *twin =
        spec ? ml_program_reconciler(canary.program, spec->name) : NULL;
    keys->canary_spec = twin && twin->view && strcmp(twin->id, spec->id) == 0 ? twin : NULL;
    ml_reconciler_metrics_free(reconciler->metrics);
    reconciler->metrics = NULL;
    if (!spec)
        return;
    ml_world_open_group(keys->world, &keys->group);
    ml_queue_configure(keys->queue, &spec->queue);
    if (reconciler->options.measured && spec->label)
        reconciler->metrics =
            ml_reconciler_metrics_new(spec, keys->queue, reconciler->intake.clock);
    if (spec->topics)
        ml_world_add_topics(keys->world, &keys->group);
    else if (!spec->view)
        ml_key_for(keys, "", NULL);
    else if (!spec->departures_only)
        inherit_publishers(keys);
}

void ml_reconciler_sweep(ml_reconciler *reconciler, const char *cause)
{
    const ml_reconciler_spec *spec = reconciler->keys.spec;
    reconciler->cause = cause;
    ML_MAP_EACH (&reconciler->keys.group.actors, node)
        ml_key_renew(ml_map_value(node), cause);
    if (!spec->view || spec->departures_only)
        ml_world_set_reported(reconciler->keys.world, &reconciler->absent, true);
    else if (!reconciler->has_all_keys)
        continue_intake(reconciler);
    reconciler->has_all_keys = true;
}

void ml_reconciler_notice(ml_reconciler *reconciler, const ml_view *view, ml_cause *cause)
{
    ml_keys *keys = &reconciler->keys;
    const ml_change *change = cause->change;
    bool canary = keys->canary_spec && keys->canary_spec->view == view;
    if (!canary && (!keys->spec || keys->spec->view != view))
        return;
    ml_actor *key = ml_map_get(&keys->group.actors, change->key);
    /* The canary may keep fields that the other scripts do not. */
    if (canary && key)
        ml_key_wake(key, cause);
    if (canary)
        return;
    bool was = ml_reconciler_covers(keys->spec, change->key, change->before);
    bool is = ml_reconciler_covers(keys->spec, change->key, change->after);
    if (keys->spec->departures_only ? is || !was : !is && !was)
        return;
    bool known = key != NULL;
    if (is || keys->spec->departures_only)
        key = (ml_actor *)ml_key_for(keys, change->key, is ? change->after : change->before);
    if (key && !known)
        ml_world_set_reported(keys->world, key, false);
    /* Coming and going must run the key even when its own write caused them. */
    cause->unconditional = !(known && was && is);
    if (key)
        ml_key_wake(key, cause);
    cause->unconditional = false;
}

void ml_reconciler_admit(ml_reconciler *reconciler, bool open, bool leads)
{
    const ml_reconciler_spec *spec = reconciler->keys.spec;
    reconciler->keys.standing_by = spec && spec->leader && !leads;
    ml_queue_pause(reconciler->keys.queue, !open || !spec || reconciler->keys.standing_by);
}

void ml_reconciler_hurry(ml_reconciler *reconciler, double grace, bool superseded)
{
    ML_LIST_EACH (ml_queue_running(reconciler->keys.queue), item)
        ml_run_hurry(ml_key_run((ml_item *)item), grace, superseded);
}

void ml_reconciler_count(const ml_reconciler *reconciler, ml_key_counts *sum)
{
    ml_queue_counts own = ml_queue_count(reconciler->keys.queue);
    sum->queue.ready += own.ready + ml_timer_active(&reconciler->intake);
    sum->queue.running += own.running;
    sum->queue.debouncing += own.debouncing;
    sum->keys += ml_map_count(&reconciler->keys.group.actors);
    sum->unswept += reconciler->keys.unswept + ml_timer_active(&reconciler->intake);
    sum->knock_ons += reconciler->keys.knock_ons;
    ML_LIST_EACH (ml_queue_running(reconciler->keys.queue), item) {
        const ml_run *pass = ml_key_run((ml_item *)item);
        sum->unswept -= ml_key_parked((ml_item *)item);
        sum->knock_ons += pass && ml_run_record(pass)->knock_on && !ml_run_parked(pass);
    }
}

const ml_keys *ml_reconciler_keys(const ml_reconciler *reconciler)
{
    return &reconciler->keys;
}

bool ml_reconciler_run(ml_reconciler *reconciler, const char *key)
{
    const ml_reconciler_spec *spec = reconciler->keys.spec;
    ml_object *object = spec->view ? ml_view_get(spec->view, key).object : NULL;
    if (spec->view ? spec->departures_only || !ml_reconciler_covers(spec, key, object)
                   : !*key != !spec->topics)
        return false;
    ml_key *wanted = ml_key_for(&reconciler->keys, key, object);
    ml_key_renew(wanted, "the supervisor");
    ml_queue_start(ml_key_item(wanted));
    return true;
}

typedef struct {
    const ml_reconciler_spec *spec;
    const ml_selector *among;
    ml_snapshot objects;
} scope;

static void add_if_covered(void *data, ml_found found)
{
    scope *self = data;
    if (ml_reconciler_covers(self->spec, found.key, found.object) &&
        (!self->among || ml_selector_matches(self->among, ml_object_meta(found.object, "labels"))))
        ml_snapshot_add(&self->objects, found);
}

size_t ml_reconciler_sample(const ml_reconciler *reconciler, size_t limit, const ml_selector *among,
                            void (*visit)(void *data, const char *key), void *data)
{
    scope covered = {.spec = reconciler->keys.spec, .among = among};
    if (!covered.spec->view && !among)
        ML_MAP_EACH (&reconciler->keys.group.actors, node)
            ml_snapshot_add(&covered.objects, (ml_found){.key = ml_map_key(node)});
    if (covered.spec->view && !covered.spec->departures_only)
        ml_view_each(covered.spec->view, NULL, NULL, NULL, add_if_covered, &covered, NULL);
    size_t total = covered.objects.count;
    size_t count = limit < total ? limit : total;
    for (size_t i = 0; i < count; i++) {
        size_t from = i * total / count;
        size_t width = (i + 1) * total / count - from;
        size_t offset = (size_t)(ml_jitter(1, (double)width) - 1);
        visit(data, covered.objects.items[from + offset % width].key);
    }
    ml_snapshot_clear(&covered.objects);
    return total;
}

bool ml_reconciler_parked(const ml_reconciler *reconciler, const char *key)
{
    ml_key *found = ml_map_get(&reconciler->keys.group.actors, key);
    return found && ml_key_item(found)->running && ml_run_parked(ml_key_run(ml_key_item(found)));
}
