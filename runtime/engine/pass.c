/* The life of a pass: its start, its deadline, and what its outcome means for its key. */
#include <math.h>
#include <stdlib.h>

#include "internal.h"
#include "moonloop/json_members.h"

static void end(ml_pass *pass)
{
    ml_call_cancel(&pass->script);
    ml_timer_stop(&pass->deadline);
    while (!ml_list_empty(&pass->holds))
        ((ml_hold *)pass->holds.next)->release((ml_hold *)pass->holds.next);
    ml_list_remove(&pass->link);
    pass->key->pass = NULL;
}

static void dispose(ml_pass *pass)
{
    ml_object_release(pass->input.current.object);
    ml_object_release(pass->input.last_seen);
    ml_program_release(pass->program);
    ml_buf_free(&pass->notes);
    ml_buf_free(&pass->trace);
    free(pass);
}

static double elapsed(const ml_pass *pass)
{
    return ml_clock_now(pass->deadline.clock) - pass->started;
}

static void on_deadline(void *data)
{
    ml_pass *pass = data;
    const char *why = "its timeout";
    if (pass->generation != pass->controller->generation)
        why = "a reload, which it held up";
    else if (pass->controller->draining)
        why = "shutdown, which it held up";
    char *error = ml_format("Timeout: the pass was ended after %.3g s by %s", elapsed(pass), why);
    ml_call_cancel(&pass->script);
    ml_pass_finish(pass, pass->halted ? &(ml_pass_result){.outcome = ML_PASS_INCONCLUSIVE}
                                      : &(ml_pass_result){ML_PASS_ERROR, error, .level = ML_ERROR});
    free(error);
}

void ml_pass_start(ml_key *key)
{
    ml_reconciler *reconciler = key->reconciler;
    ml_controller *controller = reconciler->controller;
    ml_clock *clock = ml_engine_clock(controller->engine);
    ml_found current = ml_key_current(key);
    bool left = key->last && (!current.object || !ml_object_same_uid(key->last, current.object));
    if (!left)
        ml_object_assign(&key->last, current.object);
    ml_object_hold(current.object);

    ml_pass *pass = key->pass = ML_NEW(ml_pass);
    *pass = (ml_pass){
        .key = key,
        .controller = controller,
        .program = ml_program_hold(controller->program),
        .generation = controller->generation,
        .input = {reconciler->spec, key->name, current, left ? ml_object_hold(key->last) : NULL,
                  key->item.failures, key->ours},
        .started = ml_clock_now(clock),
        .requeue = INFINITY,
    };
    ml_list_append(&reconciler->passes, &pass->link);
    ml_list_init(&pass->holds);
    ml_list_init(&pass->writes);
    ml_timer_init(&pass->deadline, clock, on_deadline, pass);
    ml_timer_start(&pass->deadline, reconciler->spec->timeout);

    ml_trace_begin(pass);
    ml_tracker_clear(controller->tracker, &key->reader);
    ml_facts_age(&key->publisher);
    if (controller->options.rehearsal)
        ml_key_set_reported(key, false);
    ml_meters_started(reconciler->meters, pass->started - key->item.queued_at);
    pass->script = pass->program->start(pass->program, pass);
}

static bool failed(const ml_pass_result *result)
{
    return result->outcome == ML_PASS_ERROR || result->outcome == ML_PASS_TERMINAL;
}

static void describe(const ml_pass *pass, const ml_pass_result *result, ml_buf *out)
{
    ml_buf object = {0};
    ml_key_describe(pass->key->name, &object);
    ml_buf_putc(out, '{');
    ml_member_string(out, "controller", pass->controller->name);
    ml_member_string(out, "reconciler", pass->key->reconciler->name);
    ml_member_string(out, "object", object.len ? object.data : NULL);
    ml_member_string(out, "error", result->error);
    ml_buf_free(&object);
}

static void log_failure(const ml_pass *pass, const ml_pass_result *result)
{
    ml_buf fields = {0};
    describe(pass, result, &fields);
    if (result->outcome == ML_PASS_ERROR)
        ml_member_number(&fields, "retry_in",
                         round(ml_queue_next_run(&pass->key->item) * 1000) / 1000);
    ml_buf_putc(&fields, '}');
    ml_log_record(result->level, "reconcile failed", (ml_json){fields.data, fields.len});
    ml_buf_free(&fields);
}

static void report(const ml_pass *pass, const ml_pass_result *result, bool regression)
{
    static const char *const outcomes[] = {"ok", "error", "terminal", "inconclusive"};
    const ml_controller_options *options = &pass->controller->options;
    ml_buf out = {0};
    describe(pass, result, &out);
    ml_member_string(&out, "key", pass->key->name);
    ml_member_string(&out, "outcome", outcomes[result->outcome]);
    ml_member_flag(&out, "expected", failed(result) && result->level < ML_ERROR);
    ml_member_flag(&out, "overran", result->overran);
    ml_member_flag(&out, "regression", regression);
    ml_member_key(&out, "notes");
    ml_buf_printf(&out, "[%s]}", ml_buf_text(&pass->notes));
    options->report(options->data, out.data);
    ml_buf_free(&out);
}

static void schedule(const ml_pass *pass, const ml_pass_result *result)
{
    ml_item *item = &pass->key->item;
    if (pass->controller->options.rehearsal || pass->input.reconciler->manual) {
        ml_queue_done(item, INFINITY);
    } else if (result->outcome == ML_PASS_ERROR) {
        ml_queue_failed(item);
    } else {
        ml_queue_add_after(item, pass->requeue);
        ml_queue_done(item, pass->input.reconciler->every);
    }
}

/* The object that the pass saw leave has been dealt with. */
static void move_on(ml_key *key, const ml_pass *pass)
{
    if (pass->input.reconciler->departures_only && !key->item.dirty)
        ml_object_assign(&key->last, NULL);
    else if (pass->input.last_seen)
        ml_object_assign(&key->last, pass->input.current.object);
}

void ml_pass_finish(ml_pass *pass, const ml_pass_result *result)
{
    ml_key *key = pass->key;
    ml_controller *controller = pass->controller;
    bool regression = failed(result) && !result->outage && result->level == ML_ERROR &&
                      key->succeeded_in && key->succeeded_in != pass->generation;
    pass->script = NULL;
    end(pass);

    if (result->outcome == ML_PASS_OK)
        ml_facts_withdraw_aged(controller->facts, &key->publisher);
    if (!failed(result) && pass->generation == controller->generation)
        ml_key_set_reported(key, true);
    if (result->outcome != ML_PASS_ERROR)
        move_on(key, pass);
    if (!result->outage)
        key->succeeded_in = failed(result) ? 0 : pass->generation;
    bool gone =
        pass->input.reconciler->view && !key->last && !key->item.dirty && !isfinite(pass->requeue);
    /* An object that is still being finalized after leaving must be offered again. */
    if (!key->last && isfinite(pass->requeue))
        ml_object_assign(&key->last, pass->input.last_seen);
    schedule(pass, result);

    ml_trace_end(pass, result);
    ml_meters_finished(key->reconciler->meters, pass, result);
    if (failed(result) && !controller->options.traced)
        log_failure(pass, result);
    if (controller->options.report && (controller->options.traced || regression))
        report(pass, result, regression);
    if (gone || key->dropped)
        ml_key_free(key);
    dispose(pass);
}

void ml_pass_abandon(ml_pass *pass)
{
    end(pass);
    dispose(pass);
}

void ml_pass_halt(ml_pass *pass)
{
    pass->halted = true;
    ml_timer_start(&pass->deadline, 0);
}

void ml_pass_interrupt(ml_pass *pass)
{
    pass->interrupted = true;
    ML_LIST_EACH (&pass->holds, link)
        if (((ml_hold *)link)->interrupt)
            ((ml_hold *)link)->interrupt((ml_hold *)link);
}

void ml_pass_hurry(ml_pass *pass, double grace)
{
    if (pass->deadline.due > ml_clock_now(pass->deadline.clock) + grace)
        ml_timer_start(&pass->deadline, grace);
    ml_pass_interrupt(pass);
}

const ml_pass_input *ml_pass_inputs(const ml_pass *pass)
{
    return &pass->input;
}

void ml_pass_hold(ml_pass *pass, ml_hold *hold)
{
    ml_list_append(&pass->holds, &hold->link);
}

bool ml_pass_interrupted(const ml_pass *pass)
{
    return pass->interrupted;
}

void ml_pass_set_ours(ml_pass *pass, bool ours)
{
    pass->key->ours = ours;
}

void ml_pass_requeue(ml_pass *pass, double delay)
{
    pass->requeue = fmin(pass->requeue, delay);
}

bool ml_pass_enqueue(ml_pass *pass, const char *reconciler, const char *key)
{
    if (pass->controller->options.rehearsal)
        return ml_reconciler_find(pass->controller, reconciler) != NULL;
    ml_cause cause = {.what = "ctx:enqueue in ", .kind = pass->key->reconciler->name};
    return ml_controller_wake(pass->controller, reconciler, key, &cause);
}

void ml_pass_note(ml_pass *pass, const char *json)
{
    ml_buf_puts(&pass->notes, pass->notes.len ? "," : "");
    ml_buf_puts(&pass->notes, json);
}

ml_store *ml_pass_store(const ml_pass *pass)
{
    return pass->controller->store;
}
