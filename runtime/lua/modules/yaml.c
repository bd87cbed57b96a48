/* moonloop.internal.native.yaml, the C half of moonloop.yaml */
#include "support.h"

#include "moonloop/base/yaml.h"

static int l_decode(lua_State *L)
{
    return ml_module_decode_with(L, ml_yaml_to_json);
}

static int l_decode_strict(lua_State *L)
{
    return ml_module_decode_with(L, ml_yaml_to_json_strict);
}

int ml_module_open_yaml(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"decode", l_decode}, {"decode_strict", l_decode_strict}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
