/* Requests to the API server, and Events. */
#include "common.h"
#include "core.h"

static int l_request(lua_State *L)
{
    ml_pass_request request = {
        .api = ml_lua_check_request(L, 1),
        .view = ml_lua_string_field(L, 1, "view"),
        .target = ml_lua_string_field(L, 1, "target"),
        .uid = ml_lua_string_field(L, 1, "uid"),
        .own = ml_lua_boolean_field(L, 1, "own"),
        .lean = ml_lua_boolean_field(L, 1, "lean"),
        .base = ml_lua_string_field(L, 1, "base"),
    };
    ml_pass *pass = ml_core_pass(L);
    ml_task *task = ml_task_check(L);
    return ml_task_wait(task, ml_pass_send(pass, &request, ml_lua_wake_with_reply, task));
}

static int l_event(lua_State *L)
{
    ml_event event = ml_lua_check_event(L, 1);
    ml_pass_event(ml_core_pass(L), &event);
    return 0;
}

void ml_core_add_requests(lua_State *L)
{
    static const luaL_Reg functions[] = {{"request", l_request}, {"event", l_event}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
