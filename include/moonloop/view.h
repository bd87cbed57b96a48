/* One kind as a controller sees it: the sum of the caches that its declarations ask for. */
#ifndef MOONLOOP_VIEW_H
#define MOONLOOP_VIEW_H

#include "moonloop/engine.h"

typedef struct {
    ml_engine *engine;
    char *kind;
    ml_cache **caches;
    size_t count;
} ml_view;

/* References to objects, by namespace and name. */
typedef struct {
    ml_found *items; /* their keys are not kept */
    size_t count, capacity;
} ml_snapshot;

/* `plan` is JSON, as ml.internal.ViewPlan describes it. */
int ml_view_open(ml_engine *engine, ml_json plan, ml_view **view, ml_error *error);
void ml_view_close(ml_view *view);

/* Listed once all its caches are; in trouble if any is. */
ml_cache_state ml_view_status(const ml_view *view);
/* The newest version that any of its caches has. */
ml_found ml_view_get(const ml_view *view, const char *key);
/* As ml_cache_each, visiting each object once. */
int ml_view_each(const ml_view *view, const char *paths, const char *value,
                 void (*visit)(void *data, ml_found found), void *data, ml_error *error);

/* Where a walk has come to. `{0}` is the start, and `key` is the holder's to free. */
typedef struct {
    size_t cache;
    char *key;
} ml_view_cursor;

/*
 * Visits up to `limit` more objects of each cache, and says whether any are left. The caches may
 * change between calls: an object that stays is visited at least once.
 */
bool ml_view_walk(const ml_view *view, ml_view_cursor *cursor, size_t limit,
                  void (*visit)(void *data, ml_found found), void *data);

void ml_snapshot_add(ml_snapshot *snapshot, ml_found found);
/* Call it once all are added, before the cache can change. */
void ml_snapshot_sort(ml_snapshot *snapshot);
void ml_snapshot_clear(ml_snapshot *snapshot);

#endif
