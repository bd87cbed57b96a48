/* Reading and writing the fields of tables that bindings exchange with Lua. All may raise. */
#ifndef MOONLOOP_LUA_TABLE_H
#define MOONLOOP_LUA_TABLE_H

#include <lauxlib.h>

#include "moonloop/base/call.h"

/* NULL when absent. The text lives as long as the table keeps it. `len` may be NULL. */
const char *ml_lua_lstring_field(lua_State *L, int table, const char *name, size_t *len);
const char *ml_lua_string_field(lua_State *L, int table, const char *name);
const char *ml_lua_required_field(lua_State *L, int table, const char *name);
double ml_lua_number_field(lua_State *L, int table, const char *name, double fallback);
bool ml_lua_boolean_field(lua_State *L, int table, const char *name);

/* These set a field of the table on top. A NULL string sets it to nil. */
void ml_lua_set_string(lua_State *L, const char *name, const char *value);
void ml_lua_set_number(lua_State *L, const char *name, double value);
void ml_lua_set_boolean(lua_State *L, const char *name, bool value);

/* Pushes status, body and headers; or nil, reason and message. */
void ml_lua_push_reply(lua_State *L, const ml_reply *reply);
/* Pushes nil and the message, and returns 2. */
int ml_lua_refuse(lua_State *L, const char *message);

/*
 * Pushes a userdata that holds one pointer, NULL so far, and returns its slot. `methods` has a
 * "close", which is also the finalizer.
 */
void **ml_lua_new_handle(lua_State *L, const char *type, const luaL_Reg *methods);
/* The pointer; raises once it is closed. */
void *ml_lua_check_handle(lua_State *L, int index, const char *type);
/* Takes the pointer out of argument 1, for "close". NULL if that was done before. */
void *ml_lua_take_handle(lua_State *L, const char *type);

#endif
