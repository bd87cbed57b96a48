/*
 * The cycle is: look the kind up, list, stream, stream again. A failure goes back as far as it
 * must. Any call to the sink may cancel the watch, so it comes last, or through `still_wanted`.
 */
#include "moonloop/watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/collection.h"
#include "moonloop/jitter.h"
#include "moonloop/log.h"

#define FIRST_BACKOFF 0.8
#define MAX_BACKOFF 30.0
#define MAX_CHEAP_BACKOFF 6.4 /* for tries that cost the server next to nothing */
#define BACKOFF_RESET 120.0
#define LOOKUP_INTERVAL 10.0
#define STREAM_INTERVAL 1.0

typedef enum { LOOK_UP, LIST, STREAM } watch_stage;

typedef struct {
    ml_call call;
    ml_api *api;
    ml_discovery *discovery;
    const ml_watch_sink *sink;
    void *data;
    bool delivering, cancelled;

    char *namespace, *name;
    bool optional;
    char **kinds; /* one for each version, best first */
    size_t kind_count;

    size_t in_use; /* index in `kinds`; kind_count while there is none */
    char *api_version;
    bool namespaced;
    bool listed_absent;
    bool doubted; /* its path gave 404, and has not worked since */
    size_t asking;
    ml_call *lookup;
    ml_timer next_lookup;

    ml_collection collection;
    ml_call *reading;
    ml_timer retry;
    watch_stage retry_stage;
    double backoff, failed_at, streamed_at;
    bool unreachable; /* the last failure had no answer */
    bool stream_works;
    bool has_listed, interrupted;

    bool troubled;
    int trouble_code;
    watch_stage trouble_stage;
} kind_watch;

static void cancel(ml_call *call);
static void look_up(void *data);

static double now(const kind_watch *watch)
{
    return ml_clock_now(watch->collection.clock);
}

static void set_interrupted(kind_watch *watch, bool interrupted)
{
    ml_api_count_interrupted(watch->api, interrupted - watch->interrupted);
    watch->interrupted = interrupted;
}

/* Calls `tell`, and says whether the watch has outlived that. */
static bool still_wanted(kind_watch *watch, void (*tell)(kind_watch *watch))
{
    watch->delivering = true;
    tell(watch);
    watch->delivering = false;
    if (!watch->cancelled)
        return true;
    cancel(&watch->call);
    return false;
}

static void tell_list_begin(kind_watch *watch)
{
    watch->sink->list_begin(watch->data, watch->api_version, watch->namespaced);
}

static void tell_recovered(kind_watch *watch)
{
    if (!watch->troubled)
        return;
    watch->troubled = false;
    ml_log(ML_INFO, "the watch of %s works again", watch->collection.title);
    watch->sink->trouble(watch->data, 0, NULL);
}

static void tell_trouble(kind_watch *watch, watch_stage stage, int code, const char *cause)
{
    ml_error error;
    ml_fail(&error, "cannot %s %s: %s", stage == LIST ? "list" : "watch", watch->collection.title,
            cause);
    bool known = watch->troubled && watch->trouble_code == code;
    ml_log(known ? ML_DEBUG : ML_WARN, "%s", error.message);
    watch->troubled = true;
    watch->trouble_code = code;
    watch->trouble_stage = stage;
    watch->sink->trouble(watch->data, code, error.message);
}

static void retry_in(kind_watch *watch, watch_stage stage, double delay)
{
    watch->retry_stage = stage;
    ml_timer_start(&watch->retry, delay);
}

static void back_off(kind_watch *watch, watch_stage stage, double most, double asked)
{
    if (now(watch) - watch->failed_at >= BACKOFF_RESET)
        watch->backoff = 0;
    watch->failed_at = now(watch);
    watch->backoff = fmin(most, fmax(FIRST_BACKOFF, watch->backoff * 2));
    retry_in(watch, stage, fmax(ml_jitter(watch->backoff, 1), fmin(asked, MAX_BACKOFF)));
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

static void fail(kind_watch *watch, watch_stage stage, const ml_status *failure)
{
    int code = failure->code;
    bool unanswered = code == 0, refused = code == 401 || code == 403;
    watch_stage next = stage == STREAM && !unanswered && code != 429 ? LIST : stage;
    /* What the life of a healthy cluster brings is not reported, unless it keeps coming. */
    bool routine = failure->stale_version || (stage == STREAM && unanswered && watch->stream_works);
    if (code == 404 && stage != LOOK_UP) {
        ml_discovery_forget(watch->discovery, watch->kinds[watch->in_use]);
        drop_kind(watch);
        next = LOOK_UP;
        routine = !watch->doubted;
        watch->doubted = true;
    }
    /* A server that has just come back often asks for a new list, which should not wait. */
    if (watch->unreachable && !unanswered)
        watch->backoff = 0;
    watch->unreachable = unanswered;
    /* One that lacks permission may never be back, and must not hold up other controllers. */
    set_interrupted(watch, watch->has_listed && code != 403);
    bool cheap = unanswered || code == 404 || (refused && stage != STREAM);
    back_off(watch, next, cheap ? MAX_CHEAP_BACKOFF : MAX_BACKOFF, failure->retry_after);
    if (routine && watch->backoff < MAX_BACKOFF)
        ml_log(ML_DEBUG, "restarting the watch of %s: %s", watch->collection.title,
               failure->error.message);
    else
        tell_trouble(watch, stage, code, failure->error.message);
}

static void on_working(void *data)
{
    kind_watch *watch = data;
    watch->stream_works = true;
    watch->doubted = false;
    set_interrupted(watch, false);
    tell_recovered(watch);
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
    watch->has_listed = true;
    set_interrupted(watch, false);
    /* Being allowed to list says nothing about being allowed to watch. */
    if (watch->trouble_stage != STREAM && !still_wanted(watch, tell_recovered))
        return;
    start_stream(watch, false);
    watch->sink->list_end(watch->data, watch->collection.version.data);
}

static void start_list(kind_watch *watch)
{
    static const ml_list_sink sink = {on_item, on_list_end};
    watch->listed_absent = false;
    if (still_wanted(watch, tell_list_begin))
        watch->reading = ml_collection_list(&watch->collection, &sink, watch);
}

static void on_retry(void *data)
{
    kind_watch *watch = data;
    if (watch->retry_stage == LOOK_UP)
        look_up(watch);
    else if (watch->retry_stage == LIST || watch->collection.missed)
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

static void do_without_kind(kind_watch *watch)
{
    look_up_later(watch);
    watch->backoff = 0;
    watch->doubted = false;
    set_interrupted(watch, false);
    if (!watch->optional) {
        tell_trouble(watch, LOOK_UP, 404, "the server does not serve this kind");
        return;
    }
    if (!still_wanted(watch, tell_recovered) || watch->listed_absent)
        return;
    watch->listed_absent = true;
    ml_log(ML_INFO, "%s is not served, and counts as empty until it is", watch->collection.title);
    if (still_wanted(watch, tell_list_begin))
        watch->sink->list_end(watch->data, "");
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
        do_without_kind(watch);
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
    set_interrupted(watch, false);
    watch->cancelled = true;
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
