#include "moonloop/engine/history.h"

#include <stdlib.h>

#include "moonloop/base/map.h"

#define DEPTH 4
/* Roughly what the allocator and a timeline add to a record. */
#define OVERHEAD 96

struct ml_history {
    ml_map timelines; /* the one longest idle comes first */
    size_t bytes, max_bytes;
};

typedef struct {
    size_t added;
    ml_record *records[DEPTH];
} timeline;

ml_history *ml_history_new(size_t max_bytes)
{
    ml_history *history = ML_NEW(ml_history);
    history->max_bytes = max_bytes;
    return history;
}

static size_t bytes_of(const ml_record *record)
{
    return !record ? 0
                   : OVERHEAD + sizeof *record + strlen(record->name) + strlen(record->cause) +
                         (record->error ? strlen(record->error) : 0) +
                         (record->traceback ? strlen(record->traceback) : 0) + record->steps.cap;
}

static void replace(ml_history *history, ml_record **slot, ml_record *record)
{
    history->bytes += bytes_of(record) - bytes_of(*slot);
    ml_record_free(*slot);
    *slot = record;
}

static void shrink(ml_history *history, size_t bytes)
{
    ML_MAP_EACH (&history->timelines, node) {
        if (history->bytes <= bytes)
            break;
        timeline *old = ml_map_remove(&history->timelines, ml_map_key(node));
        for (size_t i = 0; i < DEPTH; i++)
            replace(history, &old->records[i], NULL);
        free(old);
    }
}

void ml_history_free(ml_history *history)
{
    if (history)
        shrink(history, 0);
    free(history);
}

void ml_history_add(ml_history *history, ml_record *record)
{
    if (record->error) {
        char *safe = ml_record_safe_error(record->error);
        free(record->error);
        record->error = safe;
    }
    timeline *line = ml_map_remove(&history->timelines, record->name);
    line = line ? line : ML_NEW(timeline);
    ml_map_put(&history->timelines, record->name, line);
    replace(history, &line->records[line->added++ % DEPTH], record);
    shrink(history, history->max_bytes);
}

static bool mentions(const ml_record *record, const char *text)
{
    return strstr(record->name, text) ||
           memmem(ml_buf_text(&record->steps), record->steps.len, text, strlen(text));
}

void ml_history_encode(const ml_history *history, const char *mentioning, const char *controller,
                       ml_buf *out)
{
    const char *separator = "";
    ml_buf_putc(out, '[');
    ML_MAP_EACH (&history->timelines, node) {
        const timeline *line = ml_map_value(node);
        for (size_t i = line->added > DEPTH ? line->added - DEPTH : 0; i < line->added; i++) {
            if (!mentions(line->records[i % DEPTH], mentioning))
                continue;
            ml_buf_puts(out, separator);
            ml_record_encode(line->records[i % DEPTH], controller, out);
            separator = ",";
        }
    }
    ml_buf_putc(out, ']');
}
