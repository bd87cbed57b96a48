/* What outlives a pass and a reload: facts and the store. Values cross as JSON. */
#include <math.h>
#include <string.h>

#include "core.h"
#include "moonloop/lua_modules.h"

static const char *encode_argument(lua_State *L, int index)
{
    if (lua_isnoneornil(L, index))
        return NULL;
    ml_lua_encode_json(L, index);
    return lua_tostring(L, -1);
}

static void push_text(lua_State *L, const char *text)
{
    ml_lua_push_json(L, (ml_json){text, strlen(text)});
}

static int l_publish(lua_State *L)
{
    const char *topic = luaL_checkstring(L, 1);
    ml_pass_publish(ml_core_pass(L), topic, encode_argument(L, 2));
    return 0;
}

static int l_keep(lua_State *L)
{
    ml_pass_keep(ml_core_pass(L), luaL_optstring(L, 1, NULL));
    return 0;
}

static int l_reported(lua_State *L)
{
    ml_pass_reported(ml_core_pass(L), lua_toboolean(L, 1));
    return 0;
}

typedef struct {
    lua_State *L;
    int count;
} collection;

static void append_fact(void *data, const char *value)
{
    collection *list = data;
    push_text(list->L, value);
    lua_rawseti(list->L, -2, ++list->count);
}

static int l_collect(lua_State *L)
{
    const char *topic = luaL_checkstring(L, 1);
    ml_facts *facts = ml_pass_read_topic(ml_core_pass(L), topic, true, lua_toboolean(L, 2));
    lua_createtable(L, (int)ml_facts_count(facts, topic), 0);
    ml_facts_each(facts, topic, append_fact, &(collection){L, 0});
    return 1;
}

static int l_count(lua_State *L)
{
    const char *topic = luaL_checkstring(L, 1);
    const ml_facts *facts = ml_pass_read_topic(ml_core_pass(L), topic, false, lua_toboolean(L, 2));
    lua_pushinteger(L, (lua_Integer)ml_facts_count(facts, topic));
    return 1;
}

static int l_complete(lua_State *L)
{
    const char *reconciler = luaL_checkstring(L, 1);
    lua_pushboolean(L, ml_pass_complete(ml_core_pass(L), reconciler, lua_toboolean(L, 2)));
    return 1;
}

static int l_store_get(lua_State *L)
{
    const char *text = ml_store_get(ml_pass_store(ml_core_pass(L)), luaL_checkstring(L, 1));
    if (text)
        push_text(L, text);
    else
        lua_pushnil(L);
    return 1;
}

static int l_store_set(lua_State *L)
{
    ml_store *store = ml_pass_store(ml_core_pass(L));
    const char *key = luaL_checkstring(L, 1);
    double ttl = luaL_optnumber(L, 3, INFINITY);
    const char *text = encode_argument(L, 2);
    const char *old = ml_store_get(store, key);
    size_t limit = ml_state_limits(ml_state_of(L))->memory;
    if (text && limit && ml_store_bytes(store) + strlen(text) > limit + (old ? strlen(old) : 0))
        return luaL_error(L, "the store is full: it may hold as much as the memory limit");
    ml_store_set(store, key, text, ttl);
    return 0;
}

void ml_core_add_memory(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"publish", l_publish},     {"keep", l_keep},           {"reported", l_reported},
        {"collect", l_collect},     {"count", l_count},         {"complete", l_complete},
        {"store_get", l_store_get}, {"store_set", l_store_set}, {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
