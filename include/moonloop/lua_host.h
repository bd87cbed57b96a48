/* The trusted Lua state, which runs the commands. runtime/host/native.lua lists its bindings. */
#ifndef MOONLOOP_LUA_HOST_H
#define MOONLOOP_LUA_HOST_H

#include "moonloop/lua_state.h"

/* Runs the built-in Lua file `path` with the arguments, and returns the exit code it gives. */
int ml_host_main(const char *path, int argc, char **argv);

#endif
