/* A pass's requests, and how the reply to a write reaches the cache without waking the writer. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct {
    ml_call call;
    ml_list link; /* among the pass's writes, if it is one */
    ml_pass *pass;
    ml_call *sent;
    ml_reply_fn done;
    void *data;
    const ml_view *view; /* NULL if the kind is not watched */
    ml_buf key, uid;
    char *base;
    bool own, deletion, lean;
    /* A watch event that outran the reply: its version, or "" for a deletion. */
    char *overtaken_by;
} exchange;

static ml_gate gate_of(const ml_pass *pass)
{
    return pass->input.reconciler->leader ? ml_engine_gate(pass->controller->engine) : (ml_gate){0};
}

bool ml_pass_defers(ml_pass *pass, const ml_cause *cause)
{
    const ml_change *change = cause->change;
    if (!change->single)
        return false;
    const char *version = change->after ? ml_object_version(change->after) : "";
    ML_LIST_EACH (&pass->writes, link) {
        exchange *write = ML_CONTAINER(link, exchange, link);
        if (!write->own || strcmp(write->view->kind, cause->kind) != 0 ||
            strcmp(write->key.data, change->key) != 0)
            continue;
        if (!write->overtaken_by)
            write->overtaken_by = ml_strdup(version);
        return strcmp(write->overtaken_by, version) == 0;
    }
    return false;
}

/* `made` is the version that the write turned out to be, "" for a deletion, or NULL. */
static void conclude(exchange *self, const char *made)
{
    ml_list_remove(&self->link);
    if (self->overtaken_by && (!made || strcmp(self->overtaken_by, made) != 0))
        ml_key_wake(self->pass->key, &(ml_cause){.what = "another's change during its own write"});
    ml_buf_free(&self->key);
    ml_buf_free(&self->uid);
    free(self->base);
    free(self->overtaken_by);
    free(self);
}

static void cancel(ml_call *call)
{
    exchange *self = (exchange *)call;
    ml_call_cancel(&self->sent);
    conclude(self, NULL);
}

/* The reply to a write that ends an object's life still shows the object, or only a Status. */
static bool ends_life(const exchange *self, ml_json reply)
{
    ml_json metadata = ml_json_get(reply, "metadata");
    ml_json finalizer;
    ml_json_iter finalizers = ml_json_iterate(ml_json_get(metadata, "finalizers"));
    bool marked = ml_json_typeof(ml_json_get(metadata, "deletionTimestamp")) == ML_JSON_STRING;
    if (!marked)
        return self->deletion;
    return !ml_json_next(&finalizers, NULL, &finalizer) &&
           ml_json_number(ml_json_get(metadata, "deletionGracePeriodSeconds"), 0) == 0 &&
           strcmp(self->view->kind, "v1/Namespace") != 0;
}

/* Returns what `conclude` takes, for the caller to free. */
static char *overlay(const exchange *self, ml_json reply)
{
    ml_json metadata = ml_json_get(reply, "metadata");
    bool gone = ends_life(self, reply);
    char *made = gone ? ml_strdup("") : ml_json_strdup(ml_json_get(metadata, "resourceVersion"));
    bool own = self->own && made && !(self->base && strcmp(self->base, made) == 0);
    uint64_t author = own ? self->pass->key->id : 0;
    ml_json uid =
        self->uid.len ? (ml_json){self->uid.data, self->uid.len} : ml_json_get(metadata, "uid");
    for (size_t i = 0; i < self->view->count; i++) {
        if (gone)
            ml_cache_deleted(self->view->caches[i], self->key.data, uid, author);
        else
            ml_cache_wrote(self->view->caches[i], reply, author);
    }
    if (own)
        return made;
    free(made);
    return NULL;
}

static void cut_managed_fields(ml_json object, ml_buf *out)
{
    ml_json entries = ml_json_get(ml_json_get(object, "metadata"), "managedFields");
    if (!entries.p)
        return;
    const char *rest = entries.p + entries.len;
    ml_buf_add(out, object.p, (size_t)(entries.p - object.p));
    ml_buf_puts(out, "[]");
    ml_buf_add(out, rest, (size_t)(object.p + object.len - rest));
}

static void on_reply(void *data, const ml_reply *reply)
{
    exchange *self = data;
    ml_reply_fn done = self->done;
    void *done_data = self->data;
    char *made = NULL;
    ml_json body;
    ml_buf lean = {0};
    if (self->view && reply->status / 100 == 2 &&
        ml_json_parse(reply->body, reply->body_len, &body, NULL) == 0) {
        if (self->lean)
            cut_managed_fields(body, &lean);
        if (!ml_list_empty(&self->link))
            made = overlay(self, body);
        else
            for (size_t i = 0; i < self->view->count; i++)
                ml_cache_fetched(self->view->caches[i], body);
    }
    conclude(self, made);
    free(made);
    ml_reply shown = *reply;
    if (lean.len) {
        shown.body = lean.data;
        shown.body_len = lean.len;
    }
    done(done_data, &shown);
    ml_buf_free(&lean);
}

ml_call *ml_pass_send(ml_pass *pass, const ml_pass_request *request, ml_reply_fn done, void *data)
{
    ml_api_request api = request->api;
    exchange *self = ML_NEW(exchange);
    *self = (exchange){
        .call = {cancel},
        .pass = pass,
        .done = done,
        .data = data,
        .view = request->view && request->target ? ml_pass_view(pass, request->view) : NULL,
        .base = ml_strdup(request->base),
        .own = request->own,
        .lean = request->lean,
        .deletion = strcmp(api.method, "DELETE") == 0,
    };
    ml_list_init(&self->link);
    if (ml_request_writes(&api)) {
        api.gate = gate_of(pass);
        if (self->view) {
            ml_key_format(api.namespace, request->target, &self->key);
            ml_list_append(&pass->writes, &self->link);
        }
        if (request->uid)
            ml_json_quote(&self->uid, request->uid, strlen(request->uid));
    }
    ml_effects *effects = pass->controller->effects;
    self->sent = effects->request(effects, &api, on_reply, self);
    return &self->call;
}

ml_call *ml_pass_http(ml_pass *pass, const ml_http_request *request, ml_reply_fn done, void *data)
{
    ml_http_request sent = *request;
    if (ml_http_writes(&sent))
        sent.gate = gate_of(pass);
    return pass->controller->effects->http(pass->controller->effects, &sent, done, data);
}

void ml_pass_event(ml_pass *pass, const ml_event *event)
{
    ml_event sent = *event;
    sent.gate = gate_of(pass);
    pass->controller->effects->event(pass->controller->effects, &sent);
}
