#include <stdlib.h>

#include "moonloop/alloc.h"
#include "moonloop/effects.h"

/* Enough for any sensible fan-out, and below what servers allow one client. */
#define MAX_HOST_CONNECTIONS 64

typedef struct {
    ml_effects effects;
    ml_client *client;
    ml_api *api;
    ml_events *events;
    ml_http *http;
} live;

static ml_call *watch(ml_effects *effects, const ml_watch_spec *spec, const ml_watch_sink *sink,
                      void *data)
{
    return ml_watch_start(((live *)effects)->api, spec, sink, data);
}

static ml_call *request(ml_effects *effects, const ml_api_request *sent, ml_reply_fn done,
                        void *data)
{
    return ml_api_send(((live *)effects)->api, sent, done, data);
}

static ml_call *http(ml_effects *effects, const ml_http_request *sent, ml_reply_fn done, void *data)
{
    return ml_http_send(((live *)effects)->http, sent, done, data);
}

static void event(ml_effects *effects, const ml_event *sent)
{
    ml_events_record(((live *)effects)->events, sent);
}

static size_t unsent_events(ml_effects *effects)
{
    return ml_events_pending(((live *)effects)->events);
}

static void close_live(ml_effects *effects)
{
    live *self = (live *)effects;
    ml_events_free(self->events);
    ml_api_free(self->api);
    ml_client_close(self->client);
    ml_http_close(self->http);
    free(self);
}

ml_effects *ml_effects_live(struct uv_loop_s *loop, ml_clock *clock, const ml_kubeconfig *config)
{
    live *self = ML_NEW(live);
    self->effects = (ml_effects){watch, request, http, event, unsent_events, close_live};
    self->client = ml_client_new(loop, clock, config);
    self->api = ml_api_new(clock, self->client);
    self->events = ml_events_new(clock, self->client);
    self->http =
        ml_http_new(loop, clock, &(ml_http_options){.max_host_connections = MAX_HOST_CONNECTIONS});
    return &self->effects;
}
