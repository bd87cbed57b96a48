/* YAML read as kubectl reads it, and turned into JSON. */
#ifndef MOONLOOP_YAML_H
#define MOONLOOP_YAML_H

#include "moonloop/json.h"

/* Appends a JSON array with one item for each document that is not empty. */
int ml_yaml_to_json(const char *text, size_t len, ml_buf *out, ml_error *error);

#endif
