#include "moonloop/lua_modules.h"

#include "lib.h"

int luaopen_cjson(lua_State *L);

static const luaL_Reg modules[] = {
    {"cjson", luaopen_cjson},
    {"moonloop.base64", ml_lib_open_base64},
    {"moonloop.hash", ml_lib_open_hash},
    {"moonloop.json", ml_lib_open_json},
    {"moonloop.metrics", ml_lib_open_metrics},
    {"moonloop.url", ml_lib_open_url},
    {"moonloop.x509", ml_lib_open_x509},
    {"moonloop.internal.selector", ml_lib_open_selector},
    {"moonloop.internal.time", ml_lib_open_time},
    {"moonloop.internal.xml", ml_lib_open_xml},
    {"moonloop.internal.yaml", ml_lib_open_yaml},
    {NULL, NULL},
};

void ml_lua_preload_modules(lua_State *L)
{
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "preload");
    luaL_setfuncs(L, modules, 0);
    lua_pop(L, 2);
}
