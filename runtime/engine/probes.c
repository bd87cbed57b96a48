/* Joins a controller's keys to its prober, which is made when first needed. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static ml_call *send(void *data, const ml_http_request *request, ml_reply_fn done, void *done_data)
{
    ml_effects *effects = ((ml_controller *)data)->effects;
    return effects->http(effects, request, done, done_data);
}

static void passed(void *data, const char *name)
{
    size_t len = strcspn(name, "\n");
    char *reconciler = ml_strndup(name, len);
    ml_controller_wake(data, reconciler, name + len + 1, &(ml_cause){.what = "its probes passed"});
    free(reconciler);
}

void ml_key_cancel_probe(const ml_key *key)
{
    ml_prober *prober = key->reconciler->controller->prober;
    if (!prober)
        return;
    char *name = ml_key_full_name(key);
    ml_prober_cancel(prober, name);
    free(name);
}

int ml_pass_probe(ml_pass *pass, ml_json request, bool *ready, ml_error *error)
{
    ml_controller *controller = pass->controller;
    *ready = false;
    if (!request.p) {
        ml_key_cancel_probe(pass->key);
        return 0;
    }
    if (!controller->prober)
        controller->prober = ml_prober_new(ml_engine_clock(controller->engine),
                                           &(ml_prober_hooks){send, passed, controller});
    char *name = ml_key_full_name(pass->key);
    int rc = ml_prober_probe(controller->prober, name, request, ready, error);
    /* A dry run has the request checked, but starts nothing. */
    if (controller->options.dry_run)
        ml_prober_cancel(controller->prober, name);
    free(name);
    return rc;
}

const char *ml_pass_probing(const ml_pass *pass, bool *ready)
{
    const ml_controller *base = pass->controller->options.base;
    const ml_prober *prober = base ? base->prober : pass->controller->prober;
    *ready = false;
    if (!prober)
        return NULL;
    char *name = ml_key_full_name(pass->key);
    const char *version = ml_prober_state(prober, name, ready);
    free(name);
    return version;
}

void ml_pass_excuse(ml_pass *pass, const char *ip)
{
    if (pass->controller->prober)
        ml_prober_excuse(pass->controller->prober, ip);
}
