/* moonloop.internal.native.xml, the C half of moonloop.xml */
#include "support.h"

#include "moonloop/base/xml.h"

static int l_decode(lua_State *L)
{
    return ml_module_decode_with(L, ml_xml_to_json);
}

int ml_module_open_xml(lua_State *L)
{
    static const luaL_Reg functions[] = {{"decode", l_decode}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
