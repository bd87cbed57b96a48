/* Percent-encoding, as in RFC 3986. */
#ifndef MOONLOOP_URL_H
#define MOONLOOP_URL_H

#include "moonloop/buf.h"

/* Escapes every byte but letters, digits, those of "-._~" and those of `keep`. */
void ml_url_escape(ml_buf *out, const char *text, size_t len, const char *keep);

#endif
