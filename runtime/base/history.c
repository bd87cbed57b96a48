#include "moonloop/history.h"

#include <stdlib.h>
#include <string.h>

#include "moonloop/alloc.h"
#include "moonloop/list.h"
#include "moonloop/map.h"

/* Roughly what the allocator and the map add to a name. */
#define OVERHEAD 192

struct ml_history {
    ml_map names;
    ml_list by_age;
    size_t bytes, max_bytes;
};

typedef struct {
    ml_list link;
    const char *name;
    size_t added;
    char *records[ML_HISTORY_DEPTH];
} timeline;

ml_history *ml_history_new(size_t max_bytes)
{
    ml_history *history = ML_NEW(ml_history);
    history->max_bytes = max_bytes;
    ml_list_init(&history->by_age);
    return history;
}

static void replace(ml_history *history, char **slot, const char *record)
{
    history->bytes += (record ? strlen(record) : 0) - (*slot ? strlen(*slot) : 0);
    free(*slot);
    *slot = ml_strdup(record);
}

static void forget(ml_history *history, timeline *old)
{
    for (size_t i = 0; i < ML_HISTORY_DEPTH; i++)
        replace(history, &old->records[i], NULL);
    history->bytes -= OVERHEAD + strlen(old->name);
    ml_list_remove(&old->link);
    free(ml_map_remove(&history->names, old->name));
}

void ml_history_free(ml_history *history)
{
    if (!history)
        return;
    ML_LIST_EACH (&history->by_age, link)
        forget(history, (timeline *)link);
    free(history);
}

void ml_history_add(ml_history *history, const char *name, const char *record)
{
    timeline *line = ml_map_get(&history->names, name);
    if (line) {
        ml_list_remove(&line->link);
    } else {
        line = ML_NEW(timeline);
        line->name = ml_map_put(&history->names, name, line);
        history->bytes += OVERHEAD + strlen(name);
    }
    ml_list_append(&history->by_age, &line->link);
    replace(history, &line->records[line->added++ % ML_HISTORY_DEPTH], record);
    ML_LIST_EACH (&history->by_age, link) {
        if (history->bytes <= history->max_bytes)
            break;
        forget(history, (timeline *)link);
    }
}

void ml_history_each(const ml_history *history,
                     void (*visit)(void *data, const char *name, const char *record), void *data)
{
    ML_LIST_EACH (&history->by_age, link) {
        const timeline *line = (const timeline *)link;
        for (size_t i = 0; i < ML_HISTORY_DEPTH; i++) {
            const char *record = line->records[(line->added + i) % ML_HISTORY_DEPTH];
            if (record)
                visit(data, line->name, record);
        }
    }
}
