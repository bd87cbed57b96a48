/* What the files that make up the sandbox's module moonloop.internal.core share. */
#ifndef MOONLOOP_LUA_CORE_H
#define MOONLOOP_LUA_CORE_H

#include "moonloop/lua_table.h"
#include "moonloop/lua_task.h"
#include "moonloop/pass.h"

int ml_lua_open_core(lua_State *L);

/* The pass that is running; raises outside one. */
ml_pass *ml_core_pass(lua_State *L);
/* Pushes the key for the namespace at `index` and the name after it; "" without a name. */
const char *ml_core_push_key(lua_State *L, int index);

/* Each adds its functions to the table on top. */
void ml_core_add_reads(lua_State *L);
void ml_core_add_requests(lua_State *L);
void ml_core_add_http(lua_State *L);
void ml_core_add_memory(lua_State *L);

#endif
