/* Times as Kubernetes writes them. */
#ifndef MOONLOOP_RFC3339_H
#define MOONLOOP_RFC3339_H

#include <stddef.h>

/* Unix seconds, with any fraction; NAN unless the whole text is a time that exists. */
double ml_rfc3339_parse(const char *text, size_t len);

#endif
