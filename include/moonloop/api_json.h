/* Writing the members of the small objects that the runtime itself sends to the API server. */
#ifndef MOONLOOP_API_JSON_H
#define MOONLOOP_API_JSON_H

#include "moonloop/json.h"

/* Appends `"key":` to an open object, after a comma unless it is the first. */
void ml_member_key(ml_buf *out, const char *key);
/* Appends nothing if `text` is NULL. */
void ml_member_string(ml_buf *out, const char *key, const char *text);
/* Unix time `wall` as a Time, or as a MicroTime, which must have exactly six more digits. */
void ml_member_time(ml_buf *out, const char *key, double wall, bool micro);

#endif
