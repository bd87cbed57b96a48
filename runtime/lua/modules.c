#include "moonloop/lua_modules.h"

#include <lauxlib.h>

int luaopen_cjson(lua_State *L);

static const luaL_Reg modules[] = {
    {"cjson", luaopen_cjson},
    {NULL, NULL},
};

void ml_lua_preload_modules(lua_State *L)
{
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "preload");
    luaL_setfuncs(L, modules, 0);
    lua_pop(L, 2);
}
