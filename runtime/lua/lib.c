#include "lib.h"

#define KEPT_SCRATCH (32 << 10)

static ml_buf scratch;

ml_buf *ml_lib_scratch(void)
{
    if (scratch.cap > KEPT_SCRATCH)
        ml_buf_free(&scratch);
    if (scratch.data)
        scratch.data[scratch.len = 0] = '\0';
    return &scratch;
}

void ml_lib_push_scratch(lua_State *L)
{
    lua_pushlstring(L, ml_buf_text(&scratch), scratch.len);
    ml_lib_scratch();
}

static int free_buffer(lua_State *L)
{
    ml_buf_free(lua_touserdata(L, 1));
    return 0;
}

ml_buf *ml_lib_push_buffer(lua_State *L)
{
    static const char name[] = "ml.lib.buffer";
    ml_buf *buffer = lua_newuserdata(L, sizeof *buffer);
    *buffer = (ml_buf){0};
    luaL_getmetatable(L, name);
    if (lua_isnil(L, -1)) {
        /* Registered only once complete, in case memory runs out halfway. */
        lua_pop(L, 1);
        lua_createtable(L, 0, 1);
        lua_pushcfunction(L, free_buffer);
        lua_setfield(L, -2, "__gc");
        lua_pushvalue(L, -1);
        lua_setfield(L, LUA_REGISTRYINDEX, name);
    }
    lua_setmetatable(L, -2);
    return buffer;
}

int ml_lib_fail(lua_State *L, const char *reason, const char *message)
{
    lua_pushnil(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "moonloop.internal.errors");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "new");
    lua_remove(L, -2);
    lua_pushstring(L, reason);
    lua_pushstring(L, message);
    lua_call(L, 2, 1);
    return 2;
}

bool ml_lib_flag(lua_State *L, int index, const char *name, bool fallback)
{
    if (lua_isnoneornil(L, index))
        return fallback;
    luaL_checktype(L, index, LUA_TTABLE);
    lua_getfield(L, index, name);
    bool flag = lua_isnil(L, -1) ? fallback : lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

int ml_lib_decode_with(lua_State *L, int (*convert)(const char *, size_t, ml_buf *, ml_error *))
{
    size_t len;
    const char *text = luaL_checklstring(L, 1, &len);
    ml_buf *json = ml_lib_push_buffer(L);
    ml_error error;
    int rc = convert(text, len, json, &error);
    if (rc == 0)
        ml_lua_push_json(L, (ml_json){json->data, json->len});
    ml_buf_free(json);
    return rc == 0 ? 1 : ml_lib_fail(L, "Invalid", error.message);
}
