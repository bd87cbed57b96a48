#include "moonloop/view.h"

#include <stdlib.h>
#include <string.h>

static int open_cache(ml_view *view, ml_json plan, ml_json scope, ml_error *error)
{
    char *texts[] = {
        ml_json_strdup(ml_json_get(plan, "versions")),
        ml_json_strdup(ml_json_get(scope, "namespace")),
        ml_json_strdup(ml_json_get(scope, "name")),
        ml_json_strdup(ml_json_get(scope, "labels")),
        ml_json_strdup(ml_json_get(plan, "fields")),
        ml_json_strdup(ml_json_get(scope, "head_fields")),
        ml_json_strdup(ml_json_get(plan, "manager")),
    };
    ml_cache_spec spec = {
        .watch = {view->kind, texts[0], texts[1], texts[2], texts[3],
                  .metadata_only = texts[5] != NULL,
                  .optional = ml_json_true(ml_json_get(plan, "optional"))},
        .fields = texts[4],
        .head_fields = texts[5],
        .manager = texts[6],
    };
    view->caches = ml_realloc(view->caches, (view->count + 1) * sizeof(ml_cache *));
    int rc = ml_engine_open_cache(view->engine, &spec, &view->caches[view->count], error);
    view->count += rc == 0;
    for (size_t i = 0; i < ML_COUNT(texts); i++)
        free(texts[i]);
    return rc;
}

int ml_view_open(ml_engine *engine, ml_json plan, ml_view **view, ml_error *error)
{
    ml_view *made = ML_NEW(ml_view);
    made->engine = ml_engine_hold(engine);
    made->kind = ml_json_strdup(ml_json_get(plan, "kind"));
    int rc = made->kind ? 0 : ml_fail(error, "a watch needs a kind");
    ml_json scope;
    ml_json_iter scopes = ml_json_iterate(ml_json_get(plan, "scopes"));
    while (rc == 0 && ml_json_next(&scopes, NULL, &scope))
        rc = open_cache(made, plan, scope, error);
    if (rc < 0) {
        ml_view_close(made);
        return rc;
    }
    *view = made;
    return 0;
}

void ml_view_close(ml_view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->count; i++)
        ml_engine_close_cache(view->engine, view->caches[i]);
    ml_engine_release(view->engine);
    free(view->caches);
    free(view->kind);
    free(view);
}

ml_cache_state ml_view_status(const ml_view *view)
{
    ml_cache_state sum = {.listed = true};
    for (size_t i = 0; i < view->count; i++) {
        ml_cache_state each = ml_cache_status(view->caches[i]);
        sum.listed = sum.listed && each.listed;
        if (each.api_version) {
            sum.api_version = each.api_version;
            sum.namespaced = each.namespaced;
        }
        if (each.trouble) {
            sum.trouble = each.trouble;
            sum.trouble_status = each.trouble_status;
        }
    }
    return sum;
}

ml_found ml_view_get(const ml_view *view, const char *key)
{
    ml_found best = {0};
    for (size_t i = 0; i < view->count; i++) {
        ml_found each = ml_cache_get(view->caches[i], key);
        if (each.object && (!best.object || ml_version_compare(ml_object_version(each.object),
                                                               ml_object_version(best.object)) > 0))
            best = each;
    }
    return best;
}

typedef struct {
    const ml_view *view;
    void (*visit)(void *data, ml_found found);
    void *data;
} visitor;

static void visit_newest(void *data, ml_found found)
{
    const visitor *outer = data;
    if (outer->view->count == 1 || ml_view_get(outer->view, found.key).object == found.object)
        outer->visit(outer->data, found);
}

/* Which cache has the newest version may change between the calls of a walk. */
static void visit_as_newest(void *data, ml_found found)
{
    const visitor *outer = data;
    outer->visit(outer->data,
                 outer->view->count == 1 ? found : ml_view_get(outer->view, found.key));
}

int ml_view_each(const ml_view *view, const char *paths, const char *value,
                 void (*visit)(void *data, ml_found found), void *data, ml_error *error)
{
    visitor outer = {view, visit, data};
    for (size_t i = 0; i < view->count; i++)
        if (ml_cache_each(view->caches[i], paths, value, visit_newest, &outer, error) < 0)
            return -1;
    return 0;
}

bool ml_view_walk(const ml_view *view, ml_view_cursor *cursor, size_t limit,
                  void (*visit)(void *data, ml_found found), void *data)
{
    visitor outer = {view, visit, data};
    for (; cursor->cache < view->count; cursor->cache++) {
        char *from = cursor->key;
        cursor->key =
            ml_cache_walk(view->caches[cursor->cache], from, limit, visit_as_newest, &outer);
        free(from);
        if (cursor->key)
            return true;
    }
    return false;
}

void ml_snapshot_add(ml_snapshot *snapshot, ml_found found)
{
    if (snapshot->count == snapshot->capacity) {
        snapshot->capacity = snapshot->capacity ? snapshot->capacity * 2 : 8;
        snapshot->items = ml_realloc(snapshot->items, snapshot->capacity * sizeof(ml_found));
    }
    ml_object_hold(found.object);
    snapshot->items[snapshot->count++] = found;
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const ml_found *)a)->key, ((const ml_found *)b)->key);
}

void ml_snapshot_sort(ml_snapshot *snapshot)
{
    if (snapshot->count > 1)
        qsort(snapshot->items, snapshot->count, sizeof(ml_found), by_key);
}

void ml_snapshot_clear(ml_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        ml_object_release(snapshot->items[i].object);
    free(snapshot->items);
    *snapshot = (ml_snapshot){0};
}
