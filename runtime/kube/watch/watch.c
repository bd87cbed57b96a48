/*
 * The cycle is: look the kind up, list, stream, stream again. A failure goes back as far as it
 * must. Any call to the sink may cancel the watch, so it comes last, or through `survives`.
 */
#include "moonloop/kube/watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/base/jitter.h"
#include "moonloop/base/log.h"
#include "moonloop/kube/collection.h"

#define FIRST_BACKOFF 0.8
#define MAX_BACKOFF 30.0
#define MAX_CHEAP_BACKOFF 6.4 /* for tries that cost the server next to nothing */
#define BACKOFF_RESET 120.0
#define LOOKUP_INTERVAL 10.0
#define STREAM_INTERVAL 1.0

typedef enum { LOOK_UP, LIST, STREAM } watch_step;

typedef struct {
    ml_call call;
    ml_api *api;
    ml_discovery *discovery;
    const ml_watch_sink *sink;
    void *data;
    bool delivering, cancelled;

    char *namespace, *name;
    bool optional, if_permitted;
    char **kinds; /* one for each version, best first */
    size_t kind_count;

    size_t in_use; /* index in `kinds`; kind_count while there is none */
    char *api_version;
    bool namespaced;
    bool listed_absent;
    bool forbidden;      /* it counts as absent for want of a right */
    bool withdrawn;      /* it is not served, but had objects when last we saw it */
    bool path_not_found; /* its path gave 404, and has not worked since */
    size_t asking;
    ml_call *lookup;
    ml_timer next_lookup;

    ml_collection collection;
    ml_call *reading;
    ml_timer retry;
    watch_step retry_step;
    double backoff, failed_at, streamed_at;
    bool unreachable; /* the last failure had no answer */
    bool stream_works;
    bool has_listed, interrupted;

    bool troubled;
    int trouble_code;
    watch_step trouble_step;
} kind_watch;

static void cancel(ml_call *call);
static void look_up(void *data);

static double now(const kind_watch *watch)
{
    return ml_clock_now(watch->collection.clock);
}

static void set_interrupted(kind_watch *watch, bool interrupted)
{
    if (interrupted == watch->interrupted)
        return;
    ml_api_count_interrupted(watch->api, interrupted ? 1 : -1);
    watch->interrupted = interrupted;
    if (watch->sink->interrupted && !watch->cancelled)
        watch->sink->interrupted(watch->data, interrupted);
}

/* Calls `notify`, and says whether the watch has outlived that. */
static bool survives(kind_watch *watch, void (*notify)(kind_watch *watch))
{
    watch->delivering = true;
    notify(watch);
    watch->delivering = false;
    if (!watch->cancelled)
        return true;
    cancel(&watch->call);
    return false;
}

static void notify_list_begin(kind_watch *watch)
{
    watch->sink->list_begin(watch->data, watch->api_version, watch->namespaced);
}

static void notify_untroubled(kind_watch *watch)
{
    if (!watch->troubled)
        return;
    watch->troubled = false;
    watch->sink->trouble(watch->data, 0, NULL);
}

static void notify_recovered(kind_watch *watch)
{
    if (watch->troubled)
        ml_log(ML_INFO, "the watch of %s works again", watch->collection.title);
    notify_untroubled(watch);
}

static void notify_trouble(kind_watch *watch, watch_step step, int code, const char *cause)
{
    ml_error error;
    ml_fail(&error, "cannot %s %s: %s", step == LIST ? "list" : "watch", watch->collection.title,
            cause);
    bool known = watch->troubled && watch->trouble_code == code;
    ml_log(known ? ML_DEBUG : ML_WARN, "%s", error.message);
    watch->troubled = true;
    watch->trouble_code = code;
    watch->trouble_step = step;
    watch->sink->trouble(watch->data, code, error.message);
}

static void retry_in(kind_watch *watch, watch_step step, double delay)
{
    watch->retry_step = step;
    ml_timer_start(&watch->retry, delay);
}

static void back_off(kind_watch *watch, watch_step step, double most, double asked)
{
    if (now(watch) - watch->failed_at >= BACKOFF_RESET)
        watch->backoff = 0;
    watch->failed_at = now(watch);
    watch->backoff = fmin(most, fmax(FIRST_BACKOFF, watch->backoff * 2));
    retry_in(watch, step, fmax(ml_jitter(watch->backoff, 1), fmin(asked, MAX_BACKOFF)));
}

static void drop_kind(kind_watch *watch)
{
    ml_call_cancel(&watch->lookup);
    ml_timer_stop(&watch->next_lookup);
    ml_call_cancel(&watch->reading);
    ml_timer_stop(&watch->retry);
    free(watch->api_version);
    watch->api_version = NULL;
    watch->namespaced = false;
    watch->in_use = watch->kind_count;
}

static void notify_absent(kind_watch *watch)
{
    watch->sink->list_begin(watch->data, NULL, false);
    if (!watch->cancelled)
        watch->sink->list_end(watch->data, "");
}

static void wait_for_right(kind_watch *watch, watch_step step, const ml_status *refusal)
{
    back_off(watch, step, MAX_CHEAP_BACKOFF, refusal->retry_after);
    if (!survives(watch, notify_untroubled) || watch->forbidden)
        return;
    watch->forbidden = true;
    ml_log(ML_WARN, "%s counts as absent until it may be listed: %s", watch->collection.title,
           refusal->error.message);
    survives(watch, notify_absent);
}

static void fail(kind_watch *watch, watch_step step, const ml_status *failure)
{
    int code = failure->code;
    if (code == 403 && watch->if_permitted && !watch->has_listed) {
        wait_for_right(watch, step, failure);
        return;
    }
    bool unanswered = code == 0, refused = code == 401 || code == 403;
    watch_step next = step == STREAM && !unanswered && code != 429 ? LIST : step;
    /* What the life of a healthy cluster brings is not reported, unless it keeps coming. */
    bool routine = failure->stale_version || (step == STREAM && unanswered && watch->stream_works);
    if (code == 404 && step != LOOK_UP) {
        ml_discovery_forget(watch->discovery, watch->kinds[watch->in_use]);
        drop_kind(watch);
        /* Deleting a CRD deletes its objects first, which a watch with no gap would have seen. */
        watch->withdrawn |= step == STREAM && !watch->interrupted && watch->collection.count > 0;
        next = LOOK_UP;
        routine = !watch->path_not_found;
        watch->path_not_found = true;
    }
    /* A server that has just come back often asks for a new list, which should not wait. */
    if (watch->unreachable && !unanswered)
        watch->backoff = 0;
    watch->unreachable = unanswered;
    /* One that lacks permission may never be back, and must not hold up a new leader. */
    set_interrupted(watch, watch->has_listed && code != 403);
    bool cheap = unanswered || code == 404 || (refused && step != STREAM);
    back_off(watch, next, cheap ? MAX_CHEAP_BACKOFF : MAX_BACKOFF, failure->retry_after);
    if (routine && watch->backoff < MAX_BACKOFF)
        ml_log(ML_DEBUG, "restarting the watch of %s: %s", watch->collection.title,
               failure->error.message);
    else
        notify_trouble(watch, step, code, failure->error.message);
}

static void on_working(void *data)
{
    kind_watch *watch = data;
    watch->stream_works = true;
    watch->path_not_found = false;
    set_interrupted(watch, false);
    notify_recovered(watch);
}

static void on_event(void *data, ml_watch_event event, ml_json object)
{
    kind_watch *watch = data;
    watch->sink->event(watch->data, event, object);
}

static void on_stream_end(void *data, const ml_status *failure)
{
    kind_watch *watch = data;
    watch->reading = NULL;
    if (failure)
        fail(watch, STREAM, failure);
    else if (watch->collection.missed)
        back_off(watch, LIST, MAX_BACKOFF, 0);
    else
        retry_in(watch, STREAM, watch->streamed_at + STREAM_INTERVAL - now(watch));
}

static void start_stream(kind_watch *watch, bool resumed)
{
    static const ml_stream_sink sink = {on_working, on_event, on_stream_end};
    watch->stream_works = false;
    watch->streamed_at = now(watch);
    watch->reading = ml_collection_stream(&watch->collection, resumed, &sink, watch);
}

static void on_item(void *data, ml_json object)
{
    kind_watch *watch = data;
    watch->sink->list_item(watch->data, object);
}

static void on_list_end(void *data, const ml_status *failure)
{
    kind_watch *watch = data;
    watch->reading = NULL;
    if (failure) {
        fail(watch, LIST, failure);
        return;
    }
    if (watch->forbidden)
        ml_log(ML_INFO, "%s may now be listed", watch->collection.title);
    watch->forbidden = false;
    watch->has_listed = true;
    watch->withdrawn = false;
    set_interrupted(watch, false);
    /* Being allowed to list says nothing about being allowed to watch. */
    if (watch->trouble_step != STREAM && !survives(watch, notify_recovered))
        return;
    start_stream(watch, false);
    watch->sink->list_end(watch->data, watch->collection.version.data);
}

static void start_list(kind_watch *watch)
{
    static const ml_list_sink sink = {on_item, on_list_end};
    watch->listed_absent = false;
    if (survives(watch, notify_list_begin))
        watch->reading = ml_collection_list(&watch->collection, &sink, watch);
}

static void on_retry(void *data)
{
    kind_watch *watch = data;
    if (watch->retry_step == LOOK_UP)
        look_up(watch);
    else if (watch->retry_step == LIST || watch->collection.missed)
        start_list(watch);
    else
        start_stream(watch, true);
}

/* All watches ask at the same instants, and so share their requests. */
static void look_up_later(kind_watch *watch)
{
    ml_timer_start(&watch->next_lookup, LOOKUP_INTERVAL - fmod(now(watch), LOOKUP_INTERVAL));
}

static int build_path(kind_watch *watch, const ml_resource *resource, ml_error *error)
{
    ml_buf *path = &watch->collection.path;
    ml_buf_truncate(path, 0);
    if (ml_path_build(path, resource, watch->namespace, NULL, NULL, error) < 0)
        return -1;
    ml_buf_putc(path, '?');
    if (watch->name) {
        ml_buf_puts(path, "fieldSelector=metadata.name%3D");
        for (const char *c = watch->name; *c; c++) {
            const char escaped[] = {'\\', *c, '\0'};
            ml_path_escape(path, strchr("\\,=", *c) ? escaped : escaped + 1);
        }
        ml_buf_putc(path, '&');
    }
    return 0;
}

static void use_kind(kind_watch *watch, const ml_resource *resource)
{
    drop_kind(watch);
    ml_status failure = {0};
    if (build_path(watch, resource, &failure.error) < 0) {
        fail(watch, LOOK_UP, &failure);
        return;
    }
    watch->in_use = watch->asking;
    watch->api_version = ml_strdup(resource->api_version);
    watch->namespaced = resource->namespaced;
    if (watch->in_use > 0)
        look_up_later(watch);
    start_list(watch);
}

static void wait_for_kind(kind_watch *watch)
{
    look_up_later(watch);
    watch->backoff = 0;
    watch->path_not_found = false;
    set_interrupted(watch, false);
}

static void report_unserved(kind_watch *watch, const char *cause)
{
    wait_for_kind(watch);
    notify_trouble(watch, LOOK_UP, 404, cause);
}

static void list_as_empty(kind_watch *watch)
{
    wait_for_kind(watch);
    watch->withdrawn = false;
    if (!survives(watch, notify_recovered) || watch->listed_absent)
        return;
    watch->listed_absent = true;
    ml_log(ML_INFO, "%s is not served, and counts as empty until it is", watch->collection.title);
    survives(watch, notify_absent);
}

static void on_item_elsewhere(void *data, ml_json object)
{
    (void)object;
    kind_watch *watch = data;
    const char *path = watch->collection.path.data;
    ml_error cause;
    ml_fail(&cause, "this version is not served, but it has objects at %.*s",
            (int)strcspn(path, "?"), path);
    ml_call_cancel(&watch->reading);
    /* While a CRD moves between versions, discovery can show neither. */
    watch->withdrawn = true;
    report_unserved(watch, cause.message);
}

static void on_list_end_elsewhere(void *data, const ml_status *failure)
{
    kind_watch *watch = data;
    watch->reading = NULL;
    if (failure)
        fail(watch, LOOK_UP, failure);
    else
        list_as_empty(watch);
}

/* To count as empty while its objects exist would have scripts delete all that they made of them.
 */
static void on_other_version(void *data, const ml_resource *resource, const ml_reply *failure)
{
    static const ml_list_sink sink = {on_item_elsewhere, on_list_end_elsewhere};
    kind_watch *watch = data;
    watch->lookup = NULL;
    ml_status status = failure ? ml_status_of_reply(failure) : (ml_status){0};
    if (resource && build_path(watch, resource, &status.error) == 0)
        watch->reading = ml_collection_list(&watch->collection, &sink, watch);
    else if (resource || !ml_discovery_absent(failure))
        fail(watch, LOOK_UP, &status);
    else if (watch->withdrawn)
        report_unserved(watch, "no version is served any more, but its objects were not deleted");
    else
        list_as_empty(watch);
}

static void on_kind_absent(kind_watch *watch)
{
    if (!watch->optional)
        report_unserved(watch, "the server does not serve this kind");
    else if (watch->listed_absent)
        list_as_empty(watch);
    else
        watch->lookup = ml_discovery_find_any_version(watch->discovery, watch->collection.client,
                                                      watch->kinds[0], on_other_version, watch);
}

/*
 * Only versions better than the one in use are asked for. That one is given up when its own path
 * says so, since discovery can be incomplete on a server that is starting.
 */
static void on_lookup(void *data, const ml_resource *resource, const ml_reply *failure)
{
    kind_watch *watch = data;
    watch->lookup = NULL;
    if (resource) {
        use_kind(watch, resource);
    } else if (ml_discovery_absent(failure) && ++watch->asking < watch->in_use) {
        watch->lookup =
            ml_discovery_find(watch->discovery, watch->kinds[watch->asking], on_lookup, watch);
    } else if (watch->api_version) {
        look_up_later(watch);
    } else if (ml_discovery_absent(failure)) {
        on_kind_absent(watch);
    } else {
        ml_status status = ml_status_of_reply(failure);
        fail(watch, LOOK_UP, &status);
    }
}

static void look_up(void *data)
{
    kind_watch *watch = data;
    watch->asking = 0;
    watch->lookup = ml_discovery_find(watch->discovery, watch->kinds[0], on_lookup, watch);
}

static void cancel(ml_call *call)
{
    kind_watch *watch = ML_CONTAINER(call, kind_watch, call);
    drop_kind(watch);
    watch->cancelled = true;
    set_interrupted(watch, false);
    if (watch->delivering)
        return;
    for (size_t i = 0; i < watch->kind_count; i++)
        free(watch->kinds[i]);
    free(watch->kinds);
    free(watch->namespace);
    free(watch->name);
    free(watch->collection.title);
    ml_buf_free(&watch->collection.path);
    ml_buf_free(&watch->collection.labels);
    ml_buf_free(&watch->collection.version);
    free(watch);
}

static void add_kind(kind_watch *watch, char *kind)
{
    watch->kinds = ml_realloc(watch->kinds, (watch->kind_count + 1) * sizeof(char *));
    watch->kinds[watch->kind_count++] = kind;
}

static void add_kinds(kind_watch *watch, const char *kind, const char *versions)
{
    const char *first = strchr(kind, '/'), *name = strrchr(kind, '/');
    int group_len = first == name ? 0 : (int)(first - kind) + 1;
    for (const char *at = versions && name ? versions : ""; *(at += strspn(at, ", "));) {
        int len = (int)strcspn(at, ", ");
        add_kind(watch, ml_format("%.*s%.*s%s", group_len, kind, len, at, name));
        at += len;
    }
    if (watch->kind_count == 0)
        add_kind(watch, ml_strdup(kind));
}

static char *describe(const ml_watch_spec *spec)
{
    ml_buf title = {0};
    ml_buf_puts(&title, spec->kind);
    if (spec->name)
        ml_buf_printf(&title, " named %s", spec->name);
    if (spec->namespace)
        ml_buf_printf(&title, " in %s", spec->namespace);
    if (spec->labels && *spec->labels)
        ml_buf_printf(&title, " with labels %s", spec->labels);
    return ml_buf_take(&title);
}

ml_call *ml_watch_start(ml_api *api, const ml_watch_spec *spec, const ml_watch_sink *sink,
                        void *data)
{
    ml_clock *clock = ml_api_clock(api);
    kind_watch *watch = ML_NEW(kind_watch);
    *watch = (kind_watch){
        .call = {cancel},
        .api = api,
        .discovery = ml_api_discovery(api),
        .sink = sink,
        .data = data,
        .namespace = ml_strdup(spec->namespace),
        .name = ml_strdup(spec->name),
        .optional = spec->optional,
        .if_permitted = spec->if_permitted,
    };
    watch->collection = (ml_collection){
        .clock = clock,
        .client = ml_api_client(api),
        .title = describe(spec),
        .metadata_only = spec->metadata_only,
        .warned_at = -INFINITY,
    };
    if (spec->labels && *spec->labels) {
        ml_buf_puts(&watch->collection.labels, "labelSelector=");
        ml_path_escape(&watch->collection.labels, spec->labels);
        ml_buf_putc(&watch->collection.labels, '&');
    }
    add_kinds(watch, spec->kind, spec->versions);
    watch->in_use = watch->kind_count;
    ml_timer_init(&watch->retry, clock, on_retry, watch);
    ml_timer_init(&watch->next_lookup, clock, look_up, watch);
    look_up(watch);
    return &watch->call;
}
