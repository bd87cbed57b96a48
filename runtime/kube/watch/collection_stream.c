#include "moonloop/kube/collection.h"

#include <stdlib.h>
#include <string.h>

#include "moonloop/base/jitter.h"
#include "moonloop/kube/object.h"

#define MIN_SERVER_TIMEOUT 300.0
#define TIMEOUT_GRACE 30.0
#define SHORTEST_EMPTY_WATCH 1.0
#define SILENCE 2.0
#define CHECK_RETRY 10.0

typedef struct {
    ml_call call;
    ml_collection *collection;
    const ml_stream_sink *sink;
    void *data;
    ml_call *request, *check;
    ml_timer silence;
    ml_frame line;
    double opened_at;
    bool resumed, working;
    bool delivering, cancelled;
} event_stream;

static void stop(event_stream *stream)
{
    ml_call_cancel(&stream->request);
    ml_call_cancel(&stream->check);
    ml_timer_stop(&stream->silence);
    stream->cancelled = true;
}

static void cancel(ml_call *call)
{
    event_stream *stream = ML_CONTAINER(call, event_stream, call);
    stop(stream);
    if (stream->delivering)
        return;
    ml_buf_free(&stream->line.text);
    free(stream);
}

static void finish(event_stream *stream, const ml_status *failure)
{
    stream->sink->done(stream->data, failure);
    cancel(&stream->call);
}

static void report_working(event_stream *stream)
{
    if (stream->working)
        return;
    stream->working = true;
    ml_call_cancel(&stream->check);
    ml_timer_stop(&stream->silence);
    stream->sink->working(stream->data);
}

static int read_event(ml_json type, ml_json object, ml_watch_event *event, ml_error *error)
{
    if (ml_json_is(type, "BOOKMARK")) {
        *event = ML_WATCH_BOOKMARK;
        return ml_json_get(object, "metadata").p ? 0 : ml_fail(error, "it has no metadata");
    }
    if (ml_json_is(type, "ADDED") || ml_json_is(type, "MODIFIED"))
        *event = ML_WATCH_PUT;
    else if (ml_json_is(type, "DELETED"))
        *event = ML_WATCH_DELETE;
    else
        return ml_fail(error, "its event is of no known type");
    return ml_collection_check(object, error);
}

static void skip_line(event_stream *stream, const ml_error *why)
{
    stream->collection->missed = true;
    ml_collection_skip(stream->collection, &stream->line, why);
}

static void deliver_line(event_stream *stream)
{
    ml_json line;
    ml_error error;
    if (ml_frame_parse(&stream->line, &line, &error) < 0) {
        skip_line(stream, &error);
        return;
    }
    ml_json type = ml_json_get(line, "type"), object = ml_json_get(line, "object");
    ml_watch_event event = ML_WATCH_PUT;
    if (ml_json_is(type, "ERROR")) {
        ml_status failure = ml_status_of_object(object);
        stop(stream);
        stream->sink->done(stream->data, &failure);
    } else if (read_event(type, object, &event, &error) < 0) {
        skip_line(stream, &error);
    } else {
        ml_collection_advance(stream->collection, ml_json_get(object, "metadata"));
        stream->collection->count += ml_json_is(type, "ADDED") - (event == ML_WATCH_DELETE);
        report_working(stream);
        if (!stream->cancelled)
            stream->sink->event(stream->data, event, object);
    }
}

static void on_chunk(void *data, const ml_reply *chunk)
{
    event_stream *stream = data;
    stream->delivering = true;
    for (size_t used = 0; used < chunk->body_len && !stream->cancelled;) {
        const char *from = chunk->body + used;
        const char *newline = memchr(from, '\n', chunk->body_len - used);
        size_t len = newline ? (size_t)(newline - from) : chunk->body_len - used;
        ml_frame_add(&stream->line, from, len);
        if (!newline)
            break;
        used += len + 1;
        if (stream->line.text.len > 0 || stream->line.too_long)
            deliver_line(stream);
        ml_frame_reset(&stream->line);
    }
    stream->delivering = false;
    if (stream->cancelled)
        cancel(&stream->call);
}

static void on_end(void *data, const ml_reply *reply)
{
    event_stream *stream = data;
    stream->request = NULL;
    double lasted = ml_clock_now(stream->collection->clock) - stream->opened_at;
    if (reply->status != 200) {
        ml_status failure = ml_status_of_reply(reply);
        finish(stream, &failure);
    } else if (!stream->working && lasted < SHORTEST_EMPTY_WATCH) {
        finish(stream, &(ml_status){.code = 200, .error = {"the watch ended at once"}});
    } else {
        finish(stream, NULL);
    }
}

static bool is_integer(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

/* Versions of any other form have no order. */
static bool version_precedes(const char *a, const char *b)
{
    return is_integer(a) && is_integer(b) && ml_version_compare(a, b) < 0;
}

static void on_check(void *data, const ml_reply *reply)
{
    event_stream *stream = data;
    stream->check = NULL;
    ml_json metadata = ml_json_get(ml_reply_json(reply), "metadata");
    char *newest = ml_json_strdup(ml_json_get(metadata, "resourceVersion"));
    if (reply->status != 200 || !newest)
        ml_timer_start(&stream->silence, CHECK_RETRY);
    else if (version_precedes(newest, stream->collection->version.data))
        finish(stream, &(ml_status){.code = 504,
                                    .stale_version = true,
                                    .error = {"the server's resourceVersion went backwards"}});
    else
        report_working(stream);
    free(newest);
}

/*
 * A server that was restored from a backup accepts a version from its future, and says nothing.
 * Listing at our version would not tell: the server's cache of a quiet kind may lag behind it too.
 */
static void on_silence(void *data)
{
    event_stream *stream = data;
    if (!stream->resumed) {
        report_working(stream);
        return;
    }
    char *path = ml_format("%slimit=1", stream->collection->path.data);
    ml_client_request request = {
        .method = "GET",
        .path = path,
        .accept = ML_ACCEPT_METADATA("PartialObjectMetadataList"),
    };
    stream->check = ml_client_send(stream->collection->client, &request, on_check, stream);
    free(path);
}

ml_call *ml_collection_stream(ml_collection *collection, bool resumed, const ml_stream_sink *sink,
                              void *data)
{
    event_stream *stream = ML_NEW(event_stream);
    *stream = (event_stream){
        .call = {cancel},
        .collection = collection,
        .sink = sink,
        .data = data,
        .opened_at = ml_clock_now(collection->clock),
        .resumed = resumed,
    };
    ml_timer_init(&stream->silence, collection->clock, on_silence, stream);
    ml_timer_start(&stream->silence, SILENCE);

    int seconds = (int)ml_jitter(MIN_SERVER_TIMEOUT, 1);
    ml_buf path = {0};
    ml_buf_printf(&path,
                  "%s%swatch=true&allowWatchBookmarks=true&resourceVersion=", collection->path.data,
                  ml_buf_text(&collection->labels));
    ml_path_escape(&path, collection->version.data);
    ml_buf_printf(&path, "&timeoutSeconds=%d", seconds);
    ml_client_request request = {
        .method = "GET",
        .path = path.data,
        .accept = collection->metadata_only ? ML_ACCEPT_METADATA("PartialObjectMetadata") : NULL,
        .timeout = seconds + TIMEOUT_GRACE,
        .watch = true,
        .no_retry = true, /* every reconnection must pass the check above */
        .on_chunk = on_chunk,
    };
    stream->request = ml_client_send(collection->client, &request, on_end, stream);
    ml_buf_free(&path);
    return &stream->call;
}
