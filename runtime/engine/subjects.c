/* Reads and changes, in the tracker's terms. Both sides are here so that they name things alike. */
#include <string.h>

#include "internal.h"

typedef enum {
    OBJECT = 'o',
    KIND = 'k',
    INDEXED = 'i',
    SERVED = 's',
    TOPIC = 't',
    TOPIC_SIZE = 'n',
    COMPLETE = 'c',
} subject_type;

/* Valid until the next call. `second` and `third` may be NULL. */
static const char *subject(ml_controller *controller, subject_type type, const char *first,
                           const char *second, const char *third)
{
    ml_buf *out = &controller->scratch;
    const char *parts[] = {first, second, third};
    ml_buf_truncate(out, 0);
    ml_buf_putc(out, (char)type);
    for (size_t i = 0; i < ML_COUNT(parts) && parts[i]; i++) {
        ml_buf_puts(out, parts[i]);
        ml_buf_putc(out, '\1');
    }
    return out->data;
}

static void track(ml_pass *pass, const char *name, ml_filter *filter)
{
    if (!pass->controller->options.rehearsal)
        ml_tracker_add(pass->controller->tracker, &pass->key->reader, name, filter);
}

static void notify(ml_controller *controller, subject_type type, const char *name, const char *what)
{
    ml_tracker_notify(controller->tracker, subject(controller, type, name, NULL, NULL), NULL,
                      &(ml_cause){.what = what, .kind = name});
}

const ml_view *ml_pass_view(const ml_pass *pass, const char *kind)
{
    return ml_map_get(&pass->program->views, kind);
}

int ml_pass_get(ml_pass *pass, const ml_read *read, const char *key, ml_found *found,
                ml_filter **filter, ml_error *error)
{
    if (ml_filter_get(pass->controller->tracker, &read->filter, filter, error) < 0)
        return -1;
    if (read->track)
        track(pass, subject(pass->controller, OBJECT, read->view->kind, key, NULL), *filter);
    *found = ml_view_get(read->view, key);
    return 0;
}

typedef struct {
    const ml_filter *filter;
    ml_snapshot *snapshot;
} listing;

static void add_match(void *data, ml_found found)
{
    const listing *job = data;
    if (ml_filter_matches(job->filter, found.object))
        ml_snapshot_add(job->snapshot, found);
}

/* A label, or else the namespace, serves as an index where the script names none. */
int ml_pass_list(ml_pass *pass, const ml_read *read, ml_snapshot *snapshot, ml_filter **filter,
                 ml_error *error)
{
    if (ml_filter_get(pass->controller->tracker, &read->filter, filter, error) < 0)
        return -1;
    const char *paths = read->index;
    const char *value = read->value;
    const char *label;
    ml_buf label_path = {0};
    if (!paths && ml_filter_equality(*filter, &label, &value)) {
        ml_buf_printf(&label_path, "metadata.labels[\"%s\"]", label);
        paths = label_path.data;
    } else if (!paths && read->filter.namespace) {
        paths = "metadata.namespace";
        value = read->filter.namespace;
    }
    int rc =
        ml_view_each(read->view, paths, value, add_match, &(listing){*filter, snapshot}, error);
    ml_snapshot_sort(snapshot);
    if (rc == 0 && read->track)
        track(pass,
              subject(pass->controller, paths ? INDEXED : KIND, read->view->kind, paths, value),
              *filter);
    ml_buf_free(&label_path);
    return rc;
}

typedef struct {
    ml_controller *controller;
    ml_cause *cause;
    const char *paths;
} index_notice;

static void notify_value(void *data, const char *value, const ml_object *before,
                         const ml_object *after)
{
    const index_notice *job = data;
    ml_tracker_notify(job->controller->tracker,
                      subject(job->controller, INDEXED, job->cause->kind, job->paths, value),
                      &(ml_difference){before, after, job->cause->change->opaque}, job->cause);
}

void ml_subjects_object_changed(ml_controller *controller, const ml_cache *cache, ml_cause *cause)
{
    const ml_change *change = cause->change;
    ml_difference difference = {change->before, change->after, change->opaque};
    ml_tracker_notify(controller->tracker,
                      subject(controller, OBJECT, cause->kind, change->key, NULL), &difference,
                      cause);
    ml_tracker_notify(controller->tracker, subject(controller, KIND, cause->kind, NULL, NULL),
                      &difference, cause);
    ML_MAP_EACH (ml_cache_indexes(cache), node)
        ml_index_compare(ml_map_value(node), change->before, change->after, notify_value,
                         &(index_notice){controller, cause, ml_map_key(node)});
}

void ml_pass_track_served(ml_pass *pass, const ml_view *view)
{
    track(pass, subject(pass->controller, SERVED, view->kind, NULL, NULL), NULL);
}

void ml_subjects_served_changed(ml_controller *controller, const char *kind)
{
    notify(controller, SERVED, kind, "a change in the served version of ");
}

void ml_pass_publish(ml_pass *pass, const char *topic, const char *value)
{
    ml_controller *controller = pass->controller;
    controller->publishing = pass->key;
    ml_facts_publish(controller->facts, &pass->key->publisher, topic, value);
    controller->publishing = NULL;
}

void ml_pass_keep(ml_pass *pass, const char *topic)
{
    ml_facts_keep(&pass->key->publisher, topic);
}

ml_facts *ml_pass_read_topic(ml_pass *pass, const char *topic, bool values, bool tracked)
{
    if (tracked)
        track(pass, subject(pass->controller, values ? TOPIC : TOPIC_SIZE, topic, NULL, NULL),
              NULL);
    return pass->controller->facts;
}

void ml_subjects_topic_changed(void *controller, const char *topic, bool resized)
{
    notify(controller, TOPIC, topic, "a change in the facts on ");
    if (resized)
        notify(controller, TOPIC_SIZE, topic, "a change in the number of facts on ");
}

void ml_pass_reported(ml_pass *pass, bool final)
{
    if (final)
        ml_facts_withdraw_aged(pass->controller->facts, &pass->key->publisher);
    if (pass->generation == pass->controller->generation)
        ml_key_set_reported(pass->key, true);
}

/* Old scripts cannot tell what the facts of new ones mean, so to them no set is complete. */
bool ml_pass_complete(ml_pass *pass, const char *name, bool tracked)
{
    const ml_reconciler *reconciler = ml_reconciler_find(pass->controller, name);
    if (pass->generation != pass->controller->generation || !reconciler)
        return false;
    if (tracked && reconciler->unreported)
        track(pass, subject(pass->controller, COMPLETE, name, NULL, NULL), NULL);
    return reconciler->unreported == 0;
}

void ml_subjects_completed(const ml_reconciler *reconciler)
{
    notify(reconciler->controller, COMPLETE, reconciler->name, "the last report from ");
}
