/* The host's handle on a controller. */
#include "host.h"
#include "moonloop/controller.h"

#define CONTROLLER "controller"

static ml_controller *check_controller(lua_State *L)
{
    return ml_lua_check_handle(L, 1, CONTROLLER);
}

static int l_close(lua_State *L)
{
    ml_controller_release(ml_lua_take_handle(L, CONTROLLER));
    return 0;
}

static int l_install(lua_State *L)
{
    ml_controller_install(check_controller(L), ml_host_check_program(L, 2), luaL_checknumber(L, 3));
    return 0;
}

static int l_drain(lua_State *L)
{
    ml_controller_drain(check_controller(L), luaL_checknumber(L, 2));
    return 0;
}

static int l_enqueue(lua_State *L)
{
    lua_pushboolean(L, ml_controller_enqueue(check_controller(L), luaL_checkstring(L, 2),
                                             luaL_optstring(L, 3, "")));
    return 1;
}

static void append_key(void *data, const char *key)
{
    lua_State *L = data;
    lua_pushstring(L, key);
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

static int l_sample(lua_State *L)
{
    ml_controller *controller = check_controller(L);
    const char *reconciler = luaL_checkstring(L, 2);
    size_t limit = lua_isnoneornil(L, 3) ? SIZE_MAX : (size_t)luaL_checkinteger(L, 3);
    lua_newtable(L);
    size_t total = ml_controller_sample(controller, reconciler, limit, append_key, L);
    lua_pushinteger(L, (lua_Integer)total);
    return 2;
}

static int l_pick(lua_State *L)
{
    lua_pushboolean(
        L, ml_controller_pick(check_controller(L), luaL_checkstring(L, 2), luaL_checkstring(L, 3)));
    return 1;
}

static int l_counts(lua_State *L)
{
    ml_controller_counts counts = ml_controller_count(check_controller(L));
    lua_newtable(L);
    ml_lua_set_number(L, "keys", (double)counts.keys);
    ml_lua_set_number(L, "ready", (double)counts.queue.ready);
    ml_lua_set_number(L, "running", (double)counts.queue.running);
    ml_lua_set_number(L, "debouncing", (double)counts.queue.debouncing);
    return 1;
}

static void append_record(void *data, const char *name, const char *record)
{
    append_key(data, name);
    append_key(data, record);
}

static int l_history(lua_State *L)
{
    const ml_history *history = ml_controller_history(check_controller(L));
    lua_newtable(L);
    if (history)
        ml_history_each(history, append_record, L);
    return 1;
}

static int l_next_run(lua_State *L)
{
    double wait;
    if (!ml_controller_next_run(check_controller(L), luaL_checkstring(L, 2), luaL_checkstring(L, 3),
                                &wait))
        return 0;
    lua_pushnumber(L, wait);
    return 1;
}

static void report(void *mailbox, const char *json)
{
    ml_mailbox_put(mailbox, json);
}

static void closed(void *mailbox)
{
    ml_mailbox_release(mailbox);
}

int ml_host_engine_controller(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"install", l_install}, {"drain", l_drain},       {"enqueue", l_enqueue},
        {"sample", l_sample},   {"pick", l_pick},         {"counts", l_counts},
        {"history", l_history}, {"next_run", l_next_run}, {"close", l_close},
        {NULL, NULL},
    };
    ml_engine *engine = ml_host_check_engine(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 3);
    lua_getfield(L, 2, "base");
    ml_controller_options options = {
        .name = ml_lua_required_field(L, 2, "name"),
        .dry_run = ml_lua_boolean_field(L, 2, "dry_run"),
        .rehearsal = ml_lua_boolean_field(L, 2, "rehearsal"),
        .traced = ml_lua_boolean_field(L, 2, "traced"),
        .base = lua_isnil(L, 4) ? NULL : ml_lua_check_handle(L, 4, CONTROLLER),
        .report = report,
        .closed = closed,
    };
    void **slot = ml_lua_new_handle(L, CONTROLLER, methods);
    options.data = ml_mailbox_hold(L, 3);
    *slot = ml_controller_new(engine, &options);
    return 1;
}
