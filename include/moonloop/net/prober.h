/*
 * Asks each of a key's targets over HTTP until all have passed. A request is JSON, with the fields
 * of `ml.Probe` in scripts/moonloop/types.lua.
 */
#ifndef MOONLOOP_PROBER_H
#define MOONLOOP_PROBER_H

#include "moonloop/base/json.h"
#include "moonloop/net/http.h"

typedef struct ml_prober ml_prober;

typedef struct {
    ml_call *(*send)(void *data, const ml_http_request *request, ml_reply_fn done, void *done_data);
    /* Once, when the last target of `key` passes; never from inside ml_prober_probe. */
    void (*passed)(void *data, const char *key);
    /* A target of a request with `patience` keeps failing. It must not call the prober. */
    void (*failing)(void *data, const char *key);
    /* Adds members that say whose `key` is to the open JSON object of a log record. If it is
     * NULL, nothing is logged. */
    void (*describe)(void *data, const char *key, ml_buf *fields);
    void *data;
} ml_prober_hooks;

/* `hooks` is copied, and `clock` must outlive it. Freeing cancels its calls, and accepts NULL. */
ml_prober *ml_prober_new(ml_clock *clock, const ml_prober_hooks *hooks);
void ml_prober_free(ml_prober *prober);

/*
 * Sets `ready` to whether all targets have passed. Another version starts over; the same version
 * with other targets keeps the passes so far. A bad request changes nothing.
 */
int ml_prober_probe(ml_prober *prober, const char *key, ml_json request, bool *ready,
                    ml_error *error);
/* The version that `key` last asked for, borrowed until it next asks; NULL if it is unknown. */
const char *ml_prober_state(const ml_prober *prober, const char *key, bool *ready);
/*
 * Appends a JSON list of the `target` and `error` of each target that keeps failing, in a request
 * with `patience`; nothing if there is none.
 */
void ml_prober_failures(const ml_prober *prober, const char *key, ml_buf *out);
/* Stops and forgets `key`. */
void ml_prober_cancel(ml_prober *prober, const char *key);
/* Every waiting target at this address counts as passed, under every key. */
void ml_prober_excuse(ml_prober *prober, const char *ip);

#endif
