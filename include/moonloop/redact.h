/* The one place that knows which texts must never be shown. Safe on any thread. */
#ifndef MOONLOOP_REDACT_H
#define MOONLOOP_REDACT_H

#include "moonloop/buf.h"

#define ML_REDACT_MIN_LENGTH 6 /* anything shorter would blot out ordinary text */
#define ML_REDACT_MAX_SECRETS 16384

/* Remembers a secret. Memory is bounded: the one least recently added is forgotten first. */
void ml_redact_add(const char *secret, size_t len);
/* Appends `text` with each known secret replaced by "[redacted]". */
void ml_redact(const char *text, size_t len, ml_buf *out);

#endif
