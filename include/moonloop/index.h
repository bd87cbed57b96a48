/* Finds items by the values that their objects have at some paths. */
#ifndef MOONLOOP_INDEX_H
#define MOONLOOP_INDEX_H

#include "moonloop/object.h"

typedef struct ml_index ml_index;

/* `paths` has one path on each line. */
int ml_index_new(const char *paths, ml_index **index, ml_error *error);
void ml_index_free(ml_index *index);

/* Refiles `item`, whose object was `before` and is `after`. Either may be NULL. */
void ml_index_update(ml_index *index, void *item, const ml_object *before, const ml_object *after);
/* In no order, and valid until the next update. */
void *const *ml_index_find(const ml_index *index, const char *value, size_t *count);

/* Visits each value that either object has, with NULL for the one that lacks it. */
typedef void (*ml_index_visit)(void *data, const char *value, const ml_object *before,
                               const ml_object *after);
void ml_index_compare(const ml_index *index, const ml_object *before, const ml_object *after,
                      ml_index_visit visit, void *data);

#endif
