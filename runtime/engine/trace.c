/* Why each pass ran and what it did, kept for `moonloop explain`. It holds names, never values. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define MAX_TRACE 2048
#define MAX_ERROR 1024

static void describe_change(const ml_cause *cause, ml_buf *out)
{
    const ml_change *change = cause->change;
    ml_buf_printf(out, "%s ", cause->kind);
    ml_key_describe(change->key, out);
    if (!change->before || !change->after) {
        ml_buf_puts(out, change->after ? " appeared" : " went");
        return;
    }
    ml_buf_puts(out, " changed: ");
    size_t len = out->len;
    ml_object_differences(change->before, change->after, out);
    if (out->len == len)
        ml_buf_truncate(out, len - strlen(": "));
}

void ml_key_note_cause(ml_key *key, ml_cause *cause)
{
    if (key->cause)
        return;
    /* One change may wake many keys, so it is described once. */
    if (cause->change && cause->text.len == 0)
        describe_change(cause, &cause->text);
    if (cause->change)
        key->cause = ml_strdup(cause->text.data);
    else if (cause->kind)
        key->cause = ml_format("%s%s", cause->what, cause->kind);
    else
        key->cause = cause->what;
    key->owns_cause = key->cause != cause->what;
}

void ml_key_forget_cause(ml_key *key)
{
    if (key->owns_cause)
        free((char *)key->cause);
    key->cause = NULL;
    key->owns_cause = false;
}

static void add_line(ml_buf *out, char tag, const char *text, size_t limit)
{
    size_t start = out->len + 1;
    ml_buf_putc(out, tag);
    ml_buf_add(out, text, strnlen(text, limit));
    for (size_t at = start; at < out->len; at++)
        if ((unsigned char)out->data[at] < ' ')
            out->data[at] = ' ';
    ml_buf_putc(out, '\n');
}

void ml_trace_begin(ml_pass *pass)
{
    ml_key *key = pass->key;
    const char *timer = key->item.failures ? "a retry" : "a requeue or resync came due";
    add_line(&pass->trace, 'c', key->cause ? key->cause : timer, MAX_ERROR);
    ml_key_forget_cause(key);
}

void ml_pass_trace(ml_pass *pass, char tag, const char *text)
{
    /* Reads are many and writes matter more, so reads may fill only half. */
    if (pass->trace.len < (tag == 'r' ? MAX_TRACE / 2 : MAX_TRACE))
        add_line(&pass->trace, tag, text, MAX_ERROR / 2);
    else
        pass->untraced++;
}

void ml_trace_end(ml_pass *pass, const ml_pass_result *result)
{
    ml_controller *controller = pass->controller;
    if (!controller->history)
        return;
    const ml_clock *clock = ml_engine_clock(controller->engine);
    double took = ml_clock_now(clock) - pass->started;
    if (result->error)
        add_line(&pass->trace, 'e', result->error, MAX_ERROR);
    ml_buf_printf(&pass->trace, "t%lld %lld %u\n", (long long)((ml_clock_wall(clock) - took) * 1e3),
                  (long long)(took * 1e6), pass->untraced);
    char *name = ml_key_full_name(pass->key);
    ml_history_add(controller->history, name, pass->trace.data);
    free(name);
}

const ml_history *ml_controller_history(const ml_controller *controller)
{
    return controller->history;
}

bool ml_controller_next_run(const ml_controller *controller, const char *reconciler,
                            const char *name, double *wait)
{
    const ml_reconciler *owner = ml_reconciler_find(controller, reconciler);
    const ml_key *key = owner ? ml_map_get(&owner->keys, name) : NULL;
    if (key)
        *wait = key->pass ? -1 : ml_queue_next_run(&key->item);
    return key != NULL;
}
