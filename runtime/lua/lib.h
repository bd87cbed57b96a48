/* What the C halves of the script libraries (lib_*.c) share. Every function here may raise. */
#ifndef MOONLOOP_LUA_LIB_H
#define MOONLOOP_LUA_LIB_H

#include <lauxlib.h>

#include "moonloop/lua_modules.h"

/* Metatables, by their names in the registry. */
#define ML_LIB_ARRAY "ml.json.array"
#define ML_LIB_ORDERED "ml.json.ordered"
#define ML_LIB_NUMBER "ml.json.number" /* a userdata that holds a JSON number's text */

typedef struct {
    bool html;
    int indent;
} ml_lib_json_style;

/* Pushes a userdata that owns an empty buffer, so that a raised error leaks nothing. */
ml_buf *ml_lib_push_buffer(lua_State *L);
/* The same for less: one empty buffer that all share. No Lua may run while it is in use. */
ml_buf *ml_lib_scratch(void);
/* Pushes its text. */
void ml_lib_push_scratch(lua_State *L);
/* Pushes nil and an ml.Error, and returns 2. */
int ml_lib_fail(lua_State *L, const char *reason, const char *message);
/* A boolean in the optional table of options at `index`. */
bool ml_lib_flag(lua_State *L, int index, const char *name, bool fallback);

/* Pushes one of the metatables above. */
void ml_lib_push_json_metatable(lua_State *L, const char *name);
void ml_lib_encode_json(lua_State *L, int index, ml_lib_json_style style);
/* Returns to Lua the JSON that `convert` makes of the first argument, decoded; or nil, err. */
int ml_lib_decode_with(lua_State *L, int (*convert)(const char *, size_t, ml_buf *, ml_error *));

int ml_lib_open_base64(lua_State *L);
int ml_lib_open_hash(lua_State *L);
int ml_lib_open_json(lua_State *L);
int ml_lib_open_metrics(lua_State *L);
int ml_lib_open_selector(lua_State *L);
int ml_lib_open_time(lua_State *L);
int ml_lib_open_url(lua_State *L);
int ml_lib_open_x509(lua_State *L);
int ml_lib_open_xml(lua_State *L);
int ml_lib_open_yaml(lua_State *L);

#endif
