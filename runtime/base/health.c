#include "moonloop/health.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/map.h"
#include "moonloop/redact.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ml_map problems[ML_READY + 1]; /* for each kind, check to problem */
static atomic_bool is_stuck;

void ml_health_set(ml_health_kind kind, const char *check, const char *problem)
{
    pthread_mutex_lock(&lock);
    free(ml_map_remove(&problems[kind], check));
    if (problem)
        ml_map_put(&problems[kind], check, ml_strdup(problem));
    pthread_mutex_unlock(&lock);
}

void ml_health_set_stuck(bool stuck)
{
    is_stuck = stuck;
}

static void add_line(ml_buf *out, const char *check, const char *problem)
{
    size_t start = out->len;
    ml_buf_printf(out, "%s: ", check);
    ml_redact(problem, strlen(problem), out);
    for (size_t at = start; at < out->len; at++)
        if ((unsigned char)out->data[at] < ' ')
            out->data[at] = ' ';
    ml_buf_putc(out, '\n');
}

static void add_problems(ml_buf *out, ml_health_kind kind)
{
    ML_MAP_EACH (&problems[kind], node)
        add_line(out, ml_map_key(node), ml_map_value(node));
}

bool ml_health_report(ml_health_kind kind, ml_buf *out)
{
    size_t before = out->len;
    if (is_stuck)
        add_line(out, "loop", "a script is stuck and cannot be stopped");
    pthread_mutex_lock(&lock);
    add_problems(out, ML_LIVE);
    if (kind == ML_READY)
        add_problems(out, ML_READY);
    pthread_mutex_unlock(&lock);
    return out->len == before;
}
