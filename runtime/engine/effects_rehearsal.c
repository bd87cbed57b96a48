#include <stdlib.h>
#include <strings.h>

#include "moonloop/alloc.h"
#include "moonloop/effects.h"

typedef struct {
    ml_effects effects;
    ml_clock *clock;
    ml_effects *inner;
} rehearsal;

typedef struct {
    ml_call call;
    ml_timer timer;
    ml_reply_fn done;
    void *data;
} refusal;

static bool method_writes(const char *method)
{
    return method && strcasecmp(method, "GET") != 0 && strcasecmp(method, "HEAD") != 0;
}

bool ml_request_writes(const ml_api_request *request)
{
    return method_writes(request->method);
}

bool ml_http_writes(const ml_http_request *request)
{
    return !request->readonly && method_writes(request->method);
}

static void cancel_refusal(ml_call *call)
{
    ml_timer_stop(&((refusal *)call)->timer);
    free(call);
}

static void refuse(void *data)
{
    refusal due = *(refusal *)data;
    free(data);
    due.done(due.data, &(ml_reply){.reason = "HeldBack", .message = "not sent in a dry run"});
}

static ml_call *hold_back(const rehearsal *self, ml_reply_fn done, void *data)
{
    refusal *held = ML_NEW(refusal);
    *held = (refusal){.call = {cancel_refusal}, .done = done, .data = data};
    ml_timer_init(&held->timer, self->clock, refuse, held);
    ml_timer_start(&held->timer, 0);
    return &held->call;
}

static ml_call *watch(ml_effects *effects, const ml_watch_spec *spec, const ml_watch_sink *sink,
                      void *data)
{
    ml_effects *inner = ((rehearsal *)effects)->inner;
    return inner->watch(inner, spec, sink, data);
}

static ml_call *request(ml_effects *effects, const ml_api_request *sent, ml_reply_fn done,
                        void *data)
{
    rehearsal *self = (rehearsal *)effects;
    return ml_request_writes(sent) ? hold_back(self, done, data)
                                   : self->inner->request(self->inner, sent, done, data);
}

static ml_call *http(ml_effects *effects, const ml_http_request *sent, ml_reply_fn done, void *data)
{
    rehearsal *self = (rehearsal *)effects;
    return ml_http_writes(sent) || sent->probe ? hold_back(self, done, data)
                                               : self->inner->http(self->inner, sent, done, data);
}

static void event(ml_effects *effects, const ml_event *sent)
{
    (void)effects;
    (void)sent;
}

static size_t unsent_events(ml_effects *effects)
{
    (void)effects;
    return 0;
}

static void close_rehearsal(ml_effects *effects)
{
    free(effects);
}

ml_effects *ml_effects_rehearsal(ml_clock *clock, ml_effects *inner)
{
    rehearsal *self = ML_NEW(rehearsal);
    *self =
        (rehearsal){{watch, request, http, event, unsent_events, close_rehearsal}, clock, inner};
    return &self->effects;
}
