/* Joins a controller's keys to its prober, which is made when first needed. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "moonloop/json_members.h"

static ml_call *send(void *data, const ml_http_request *request, ml_reply_fn done, void *done_data)
{
    ml_effects *effects = ((ml_controller *)data)->effects;
    return effects->http(effects, request, done, done_data);
}

/* Undoes ml_key_full_name. The caller frees `reconciler`. */
static const char *split_name(const char *name, char **reconciler)
{
    size_t len = strcspn(name, "\n");
    *reconciler = ml_strndup(name, len);
    return name + len + 1;
}

static void passed(void *data, const char *name)
{
    char *reconciler;
    const char *key = split_name(name, &reconciler);
    ml_controller_wake(data, reconciler, key, &(ml_cause){.what = "its probes passed"});
    free(reconciler);
}

static void describe(void *data, const char *name, ml_buf *fields)
{
    char *reconciler;
    ml_buf object = {0};
    ml_key_describe(split_name(name, &reconciler), &object);
    ml_member_string(fields, "controller", ((ml_controller *)data)->name);
    ml_member_string(fields, "reconciler", reconciler);
    ml_member_string(fields, "object", object.len ? object.data : NULL);
    ml_buf_free(&object);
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
                                           &(ml_prober_hooks){send, passed, describe, controller});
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
