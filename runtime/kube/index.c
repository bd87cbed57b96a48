#include "moonloop/index.h"

#include <stdlib.h>
#include <string.h>

#include "moonloop/map.h"

struct ml_index {
    ml_fields *paths;
    ml_map buckets;
};

typedef struct {
    size_t count, capacity;
    void **items;
} bucket;

static void free_bucket(void *value)
{
    bucket *found = value;
    free(found->items);
    free(found);
}

int ml_index_new(const char *paths, ml_index **index, ml_error *error)
{
    ml_fields *fields;
    if (ml_fields_parse(paths, &fields, error) < 0)
        return -1;
    *index = ML_NEW(ml_index);
    (*index)->paths = fields;
    return 0;
}

void ml_index_free(ml_index *index)
{
    if (!index)
        return;
    ml_map_clear(&index->buckets, free_bucket);
    ml_fields_free(index->paths);
    free(index);
}

/* A set of values is a run of texts, each with its NUL. */
static bool has(const char *values, size_t len, const char *value)
{
    for (size_t at = 0; at < len; at += strlen(values + at) + 1)
        if (strcmp(values + at, value) == 0)
            return true;
    return false;
}

static void gather(void *data, ml_json value)
{
    ml_buf *values = data;
    size_t start = values->len;
    if (!ml_json_text(value, values))
        return;
    const char *text = ml_buf_text(values) + start;
    if (strlen(text) != values->len - start || has(values->data, start, text))
        ml_buf_truncate(values, start);
    else
        ml_buf_putc(values, '\0');
}

void ml_index_compare(const ml_index *index, const ml_object *before, const ml_object *after,
                      ml_index_visit visit, void *data)
{
    ml_buf old = {0};
    ml_buf new = {0};
    if (before)
        ml_fields_each(index->paths, ml_object_json(before), gather, &old);
    if (after)
        ml_fields_each(index->paths, ml_object_json(after), gather, &new);
    for (size_t at = 0; at < old.len; at += strlen(old.data + at) + 1)
        visit(data, old.data + at, before, has(new.data, new.len, old.data + at) ? after : NULL);
    for (size_t at = 0; at < new.len; at += strlen(new.data + at) + 1)
        if (!has(old.data, old.len, new.data + at))
            visit(data, new.data + at, NULL, after);
    ml_buf_free(&old);
    ml_buf_free(&new);
}

typedef struct {
    ml_index *index;
    void *item;
} refiling;

static void refile(void *data, const char *value, const ml_object *before, const ml_object *after)
{
    const refiling *job = data;
    if (before && after)
        return;
    bucket *found = ml_map_get(&job->index->buckets, value);
    if (after) {
        if (!found) {
            found = ML_NEW(bucket);
            ml_map_put(&job->index->buckets, value, found);
        }
        if (found->count == found->capacity) {
            found->capacity = found->capacity ? found->capacity * 2 : 2;
            found->items = ml_realloc(found->items, found->capacity * sizeof(void *));
        }
        found->items[found->count++] = job->item;
        return;
    }
    size_t at = 0;
    while (found->items[at] != job->item)
        at++;
    found->items[at] = found->items[--found->count];
    if (found->count == 0)
        free_bucket(ml_map_remove(&job->index->buckets, value));
}

void ml_index_update(ml_index *index, void *item, const ml_object *before, const ml_object *after)
{
    ml_index_compare(index, before, after, refile, &(refiling){index, item});
}

void *const *ml_index_find(const ml_index *index, const char *value, size_t *count)
{
    const bucket *found = ml_map_get(&index->buckets, value);
    *count = found ? found->count : 0;
    return found ? found->items : NULL;
}
