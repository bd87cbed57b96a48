/* What the files that make up the module host.native share. */
#ifndef MOONLOOP_LUA_HOST_PRIVATE_H
#define MOONLOOP_LUA_HOST_PRIVATE_H

#include <uv.h>

#include "moonloop/lua_table.h"
#include "moonloop/lua_task.h"
#include "moonloop/program.h"

uv_loop_t *ml_host_loop(lua_State *L);

/* A queue of texts from C, or from other tasks, to a task of the host. */
typedef struct ml_mailbox ml_mailbox;

/* The mailbox at `index`, with a reference that the caller must release. */
ml_mailbox *ml_mailbox_hold(lua_State *L, int index);
void ml_mailbox_release(ml_mailbox *mailbox);
void ml_mailbox_put(ml_mailbox *mailbox, const char *text);

/* Each adds its functions to the table on top. */
void ml_host_add_mailbox(lua_State *L);
void ml_host_add_system(lua_State *L);
void ml_host_add_files(lua_State *L);
void ml_host_add_admin(lua_State *L);
void ml_host_add_inquiry(lua_State *L);
void ml_host_add_engine(lua_State *L);
void ml_host_add_script(lua_State *L);

ml_engine *ml_host_check_engine(lua_State *L, int index);
ml_program *ml_host_check_program(lua_State *L, int index);
/* Pushes a host.WatchState. */
void ml_host_push_view_state(lua_State *L, const ml_view *view);

/* Methods of an engine, from other files. */
int ml_host_engine_controller(lua_State *L);
int ml_host_engine_watch(lua_State *L);
int ml_host_engine_elect(lua_State *L);
extern const luaL_Reg ml_host_simulation_methods[];

#endif
