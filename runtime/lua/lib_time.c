/* moonloop.internal.time, the C half of moonloop.time */
#include <math.h>

#include "lib.h"
#include "moonloop/rfc3339.h"

static int l_parse(lua_State *L)
{
    size_t len;
    const char *text = luaL_checklstring(L, 1, &len);
    double seconds = ml_rfc3339_parse(text, len);
    lua_pushnumber(L, seconds);
    return !isnan(seconds);
}

int ml_lib_open_time(lua_State *L)
{
    static const luaL_Reg functions[] = {{"parse", l_parse}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
