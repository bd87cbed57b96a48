/* The keys of a rehearsal. It runs few objects, so it makes a key only where one is needed. */
#include "internal.h"

static const ml_reconciler *running(const ml_reconciler *rehearsed)
{
    const ml_controller *base = rehearsed->controller->options.base;
    return base ? ml_reconciler_find(base, rehearsed->name) : NULL;
}

void ml_sample_inherit(ml_key *key)
{
    const ml_reconciler *base = running(key->reconciler);
    const ml_key *original = base ? ml_map_get(&base->keys, key->name) : NULL;
    ml_key_set_reported(key, true);
    if (!original)
        return;
    key->ours = original->ours;
    ml_facts_copy(key->reconciler->controller->facts, &key->publisher, &original->publisher);
}

void ml_sample_add_publishers(ml_reconciler *reconciler)
{
    const ml_reconciler *base = running(reconciler);
    if (!base)
        return;
    ML_MAP_EACH (&base->keys, node) {
        const ml_key *original = ml_map_value(node);
        if (original->publisher.facts)
            ml_reconciler_take_in(reconciler, ml_view_get(reconciler->spec->view, original->name));
    }
}

static ml_reconciler *find_rehearsable(const ml_controller *controller, const char *name)
{
    ml_reconciler *reconciler = ml_reconciler_find(controller, name);
    return reconciler && !reconciler->spec->departures_only ? reconciler : NULL;
}

bool ml_controller_pick(ml_controller *controller, const char *name, const char *key)
{
    ml_reconciler *reconciler = find_rehearsable(controller, name);
    if (!reconciler)
        return false;
    if (!reconciler->spec->view)
        return *key == '\0';
    ml_found found = ml_view_get(reconciler->spec->view, key);
    ml_reconciler_take_in(reconciler, found);
    return ml_reconciler_covers(reconciler->spec, key, found.object);
}

typedef struct {
    const ml_reconciler_spec *spec;
    ml_snapshot objects;
} scope;

static void add_if_covered(void *data, ml_found found)
{
    scope *self = data;
    if (ml_reconciler_covers(self->spec, found.key, found.object))
        ml_snapshot_add(&self->objects, found);
}

size_t ml_controller_sample(ml_controller *controller, const char *name, size_t limit,
                            void (*visit)(void *data, const char *key), void *data)
{
    ml_reconciler *reconciler = find_rehearsable(controller, name);
    if (!reconciler)
        return 0;
    if (!reconciler->spec->view) {
        visit(data, "");
        return 1;
    }
    scope covered = {.spec = reconciler->spec};
    ml_view_each(covered.spec->view, NULL, NULL, add_if_covered, &covered, NULL);
    size_t total = covered.objects.count;
    size_t count = limit < total ? limit : total;
    for (size_t i = 0; i < count; i++) {
        ml_found picked = covered.objects.items[i * total / count];
        ml_reconciler_take_in(reconciler, picked);
        visit(data, picked.key);
    }
    ml_snapshot_clear(&covered.objects);
    return total;
}
