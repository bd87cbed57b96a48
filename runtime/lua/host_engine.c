/* The host's handle on a cluster, real or simulated. */
#include "common.h"
#include "host.h"

#define ENGINE "engine"

ml_engine *ml_host_check_engine(lua_State *L, int index)
{
    return ml_lua_check_handle(L, index, ENGINE);
}

static ml_effects *effects_of(lua_State *L)
{
    return ml_engine_effects(ml_host_check_engine(L, 1), false);
}

static int l_close(lua_State *L)
{
    ml_engine_release(ml_lua_take_handle(L, ENGINE));
    return 0;
}

static int l_request(lua_State *L)
{
    ml_effects *effects = effects_of(L);
    ml_api_request request = ml_lua_check_request(L, 2);
    if (ml_lua_boolean_field(L, 2, "leader"))
        request.gate = ml_engine_gate(ml_host_check_engine(L, 1));
    ml_task *task = ml_task_check(L);
    return ml_task_wait(task, effects->request(effects, &request, ml_lua_wake_with_reply, task));
}

static int l_event(lua_State *L)
{
    ml_event event = ml_lua_check_event(L, 2);
    effects_of(L)->event(effects_of(L), &event);
    return 0;
}

static int l_unsent_events(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)effects_of(L)->unsent_events(effects_of(L)));
    return 1;
}

static int l_set_leader(lua_State *L)
{
    ml_engine_set_leader(ml_host_check_engine(L, 1), lua_toboolean(L, 2));
    return 0;
}

static int l_leads(lua_State *L)
{
    lua_pushboolean(L, ml_engine_leads(ml_host_check_engine(L, 1)));
    return 1;
}

static int l_home(lua_State *L)
{
    const ml_kubeconfig *config = ml_engine_config(ml_host_check_engine(L, 1));
    luaL_argcheck(L, config, 1, "it is simulated");
    lua_pushstring(L, ml_kubeconfig_namespace(config));
    lua_pushstring(L, ml_kubeconfig_server(config));
    return 2;
}

static void **new_engine(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"request", l_request},
        {"event", l_event},
        {"unsent_events", l_unsent_events},
        {"set_leader", l_set_leader},
        {"leads", l_leads},
        {"home", l_home},
        {"controller", ml_host_engine_controller},
        {"watch", ml_host_engine_watch},
        {"elect", ml_host_engine_elect},
        {"close", l_close},
        {NULL, NULL},
    };
    return ml_lua_new_handle(L, ENGINE, methods);
}

static int l_connect(lua_State *L)
{
    const char *file = luaL_optstring(L, 1, NULL);
    const char *context = luaL_optstring(L, 2, NULL);
    void **slot = new_engine(L);
    ml_kubeconfig *config;
    ml_error error;
    if (ml_kubeconfig_load(file, context, &config, &error) < 0)
        return ml_lua_refuse(L, error.message);
    *slot = ml_engine_new_live(ml_host_loop(L), ml_state_clock(ml_state_of(L)), config);
    return 1;
}

static int l_simulate(lua_State *L)
{
    double wall = luaL_checknumber(L, 1);
    *new_engine(L) = ml_engine_new_simulated(wall);
    lua_getmetatable(L, -1);
    luaL_setfuncs(L, ml_host_simulation_methods, 0);
    lua_pop(L, 1);
    return 1;
}

void ml_host_add_engine(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"connect", l_connect}, {"simulate", l_simulate}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
