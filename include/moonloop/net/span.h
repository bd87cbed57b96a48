/* One OpenTelemetry span. If it has ended and is sampled, it is exported when last released. */
#ifndef MOONLOOP_SPAN_H
#define MOONLOOP_SPAN_H

#include "moonloop/net/otlp.h"

typedef struct ml_span ml_span;

/* What names a span to others: the value of W3C's `traceparent` header. */
typedef struct {
    char traceparent[sizeof "00---01" + 32 + 16];
} ml_span_context;

/* Starts a trace, which is sampled with that probability. `otlp` must outlive its spans. */
ml_span *ml_span_new(ml_otlp *otlp, double probability);
/* For a call that `parent` makes. */
ml_span *ml_span_new_call(const ml_span *parent);
ml_span *ml_span_hold(ml_span *span);
/* Accepts NULL. */
void ml_span_release(ml_span *span);

const ml_span_context *ml_span_identify(const ml_span *span);
/* Each sets an attribute. Texts are copied, redacted and cut, and a NULL one is left out. */
void ml_span_set_text(ml_span *span, const char *key, const char *text);
void ml_span_set_integer(ml_span *span, const char *key, long long value);
/* For what ml_redact_exempt calls public: it stays whole, and an empty one is left out too. */
void ml_span_set_name(ml_span *span, const char *key, const char *name);
/* Ignores a repeat. Past 32 links they are only counted. It may come after the end. */
void ml_span_link(ml_span *span, const ml_span_context *other);
/* Times are Unix times. `error` is NULL unless it failed. */
void ml_span_end(ml_span *span, const char *name, double started, double ended, const char *error);

#endif
