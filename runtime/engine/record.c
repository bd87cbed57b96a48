#include "moonloop/engine/record.h"

#include <math.h>
#include <stdlib.h>

#include "moonloop/base/json_members.h"
#include "moonloop/base/redact.h"
#include "moonloop/kube/object.h"

#define MAX_STEPS 2048
#define MAX_ERROR 1024

/* Most records are never looked at, so a step is kept as its count and a run of texts. */
#define TEXTS(step)                                                                                \
    {                                                                                              \
        &(step)->type, &(step)->verb, &(step)->kind, &(step)->namespace, &(step)->name,            \
            &(step)->result, &(step)->details                                                      \
    }

char *ml_record_name(const char *reconciler, const char *key)
{
    char *name = ml_alloc(strlen(reconciler) + strlen(key) + 2);
    stpcpy(stpcpy(stpcpy(name, reconciler), "\n"), key);
    return name;
}

ml_record *ml_record_new(const char *reconciler, const char *key, const char *cause, double started)
{
    static uint64_t last_id;
    ml_record *record = ML_NEW(ml_record);
    record->id = ++last_id;
    record->name = ml_record_name(reconciler, key);
    record->cause = ml_strdup(cause);
    record->started = started;
    record->requeue = record->retry = INFINITY;
    return record;
}

void ml_record_free(ml_record *record)
{
    if (!record)
        return;
    free(record->name);
    free(record->cause);
    free(record->error);
    free(record->traceback);
    ml_buf_free(&record->steps);
    free(record);
}

bool ml_record_failed(const ml_record *record)
{
    return record->outcome == ML_RUN_ERROR || record->outcome == ML_RUN_TERMINAL;
}

char *ml_record_safe_error(const char *error)
{
    /* Redacted first, so that the cut leaves no half of a secret. */
    ml_buf text = {0};
    ml_redact(error, strlen(error), &text);
    char *safe = ml_strndup(ml_buf_text(&text), strnlen(ml_buf_text(&text), MAX_ERROR));
    ml_buf_free(&text);
    return safe;
}

void ml_record_add(ml_record *record, const ml_step *step, bool vital)
{
    /* Reads are many and writes matter more, so reads may fill only half. */
    if (!vital && record->steps.len >= (strcmp(step->type, "read") ? MAX_STEPS : MAX_STEPS / 2)) {
        record->omitted++;
        return;
    }
    const char *const *texts[] = TEXTS(step);
    ml_buf_add(&record->steps, &step->deletes, sizeof step->deletes);
    for (size_t i = 0; i < ML_COUNT(texts); i++) {
        ml_buf_puts(&record->steps, *texts[i] ? *texts[i] : "");
        ml_buf_putc(&record->steps, '\0');
    }
}

static const char *unpack(const char *at, ml_step *step)
{
    const char **texts[] = TEXTS(step);
    memcpy(&step->deletes, at, sizeof step->deletes);
    at += sizeof step->deletes;
    for (size_t i = 0; i < ML_COUNT(texts); i++, at += strlen(at) + 1)
        *texts[i] = *at ? at : NULL;
    return at;
}

void ml_step_encode(const ml_step *step, ml_buf *out)
{
    static const char *const names[] = {"type", "verb", "kind", "namespace", "name", "result"};
    const char *const *texts[] = TEXTS(step);
    ml_buf_putc(out, '{');
    for (size_t i = 0; i < ML_COUNT(names); i++)
        ml_member_string(out, names[i], *texts[i]);
    ml_member_number(out, "deletes", step->deletes);
    ml_buf_puts(out, step->details ? ",\"details\":" : "");
    ml_buf_puts(out, step->details ? step->details : "");
    ml_buf_putc(out, '}');
}

void ml_record_identify(const char *name, const char *controller, ml_buf *out)
{
    char *reconciler = ml_strndup(name, strcspn(name, "\n"));
    ml_buf object = {0};
    ml_key_describe(strchr(name, '\n') + 1, &object);
    ml_member_string(out, "controller", controller);
    ml_member_string(out, "reconciler", reconciler);
    ml_member_string(out, "object", object.len ? object.data : NULL);
    ml_buf_free(&object);
    free(reconciler);
}

void ml_record_begin(const ml_record *record, const char *controller, ml_buf *out)
{
    ml_buf_putc(out, '{');
    ml_record_identify(record->name, controller, out);
    ml_member_string(out, "key", strchr(record->name, '\n') + 1);
    ml_member_number(out, "id", (double)record->id);
    ml_member_flag(out, "superseded", record->superseded);
    ml_member_flag(out, "canary", record->canary);
    ml_member_flag(out, "changed", record->changed);
    ml_member_flag(out, "gone", record->gone);
    ml_member_flag(out, "echo", record->echo);
    ml_member_flag(out, "knock_on", record->knock_on);
    ml_member_flag(out, "handler", record->handler);
}

void ml_record_encode(const ml_record *record, const char *controller, ml_buf *out)
{
    static const char *const outcomes[] = {"ok", "error", "terminal", "inconclusive"};
    ml_record_begin(record, controller, out);
    ml_member_string(out, "cause", record->cause);
    ml_member_string(out, "outcome", outcomes[record->outcome]);
    ml_member_string(out, "error", record->error);
    ml_member_string(out, "traceback", record->traceback);
    ml_member_flag(out, "expected", ml_record_failed(record) && record->level < ML_ERROR);
    ml_member_flag(out, "overran", record->overran);
    ml_member_flag(out, "regression", record->regression);
    ml_member_flag(out, "outage", record->outage);
    ml_member_flag(out, "incomplete", record->incomplete);
    ml_member_flag(out, "used_facts", record->used_facts);
    ml_member_flag(out, "used_store", record->used_store);
    ml_member_number(out, "requeue", record->requeue);
    ml_member_number(out, "started", record->started);
    ml_member_number(out, "took", record->took);
    ml_member_number(out, "omitted", record->omitted);
    ml_buf_puts(out, ",\"steps\":[");
    for (size_t at = 0; at < record->steps.len;) {
        ml_step step;
        ml_buf_puts(out, at ? "," : "");
        at = (size_t)(unpack(record->steps.data + at, &step) - record->steps.data);
        ml_step_encode(&step, out);
    }
    ml_buf_puts(out, "]}");
}

void ml_record_log_failure(const ml_record *record, const char *controller)
{
    ml_buf fields = {0};
    ml_buf_putc(&fields, '{');
    ml_record_identify(record->name, controller, &fields);
    ml_member_string(&fields, "error", record->error);
    ml_member_number(&fields, "retry_in", round(record->retry * 1000) / 1000);
    ml_member_string(&fields, "traceback", record->traceback);
    ml_buf_putc(&fields, '}');
    ml_log_record(record->level, record->handler ? "a handler failed" : "reconcile failed",
                  (ml_json){fields.data, fields.len});
    ml_buf_free(&fields);
}
