/* The server behind --listen. */
#include "host.h"
#include "moonloop/admin.h"

#define ADMIN "admin server"

static int l_close(lua_State *L)
{
    ml_admin_free(ml_lua_take_handle(L, ADMIN));
    return 0;
}

static int l_listen(lua_State *L)
{
    static const luaL_Reg methods[] = {{"close", l_close}, {NULL, NULL}};
    const char *address = luaL_checkstring(L, 1);
    void **slot = ml_lua_new_handle(L, ADMIN, methods);
    ml_admin *admin;
    ml_error error;
    if (ml_admin_start(address, &admin, &error) < 0)
        return ml_lua_refuse(L, error.message);
    *slot = admin;
    lua_pushinteger(L, ml_admin_port(admin));
    return 2;
}

void ml_host_add_admin(lua_State *L)
{
    lua_pushcfunction(L, l_listen);
    lua_setfield(L, -2, "listen");
}
