/* The bindings that steer a pass, and the module that holds them all. */
#include "core.h"

#include "common.h"

ml_pass *ml_core_pass(lua_State *L)
{
    ml_pass *pass = ml_task_context(L);
    if (!pass)
        luaL_error(L, "this works only during a reconcile");
    return pass;
}

const char *ml_core_push_key(lua_State *L, int index)
{
    if (lua_isnoneornil(L, index + 1))
        return lua_pushfstring(L, "");
    return lua_pushfstring(L, "%s %s", luaL_optstring(L, index, ""),
                           luaL_checkstring(L, index + 1));
}

static int l_set_ours(lua_State *L)
{
    ml_pass_set_ours(ml_core_pass(L), lua_toboolean(L, 1));
    return 0;
}

static int l_requeue(lua_State *L)
{
    ml_pass_requeue(ml_core_pass(L), luaL_checknumber(L, 1));
    return 0;
}

static int l_enqueue(lua_State *L)
{
    const char *key = ml_core_push_key(L, 2);
    lua_pushboolean(L, ml_pass_enqueue(ml_core_pass(L), luaL_checkstring(L, 1), key));
    return 1;
}

static int l_note(lua_State *L)
{
    ml_pass_note(ml_core_pass(L), luaL_checkstring(L, 1));
    return 0;
}

/* A tag, then words, of which nil ones are left out. Joining them here spares Lua the garbage. */
static int l_trace(lua_State *L)
{
    ml_pass *pass = ml_core_pass(L);
    char tag = *luaL_checkstring(L, 1);
    ml_buf line = {0};
    for (int i = 2; i <= lua_gettop(L); i++)
        if (lua_type(L, i) == LUA_TSTRING)
            ml_buf_puts(&line, lua_tostring(L, i));
    ml_pass_trace(pass, tag, ml_buf_text(&line));
    ml_buf_free(&line);
    return 0;
}

static void undo_nothing(ml_call *call)
{
    (void)call;
}

static int l_halt(lua_State *L)
{
    static ml_call never = {undo_nothing};
    ml_task *task = ml_task_check(L);
    ml_pass_halt(ml_core_pass(L));
    return ml_task_wait(task, &never);
}

static void lock_granted(void *task)
{
    ml_task_wake(task);
}

static int l_lock(lua_State *L)
{
    ml_task *task = ml_task_check(L);
    ml_call *wait = ml_pass_lock(ml_core_pass(L), luaL_checkstring(L, 1), lock_granted, task);
    return wait ? ml_task_wait(task, wait) : 0;
}

static int l_unlock(lua_State *L)
{
    ml_pass_unlock(ml_core_pass(L), luaL_checkstring(L, 1));
    return 0;
}

static int l_probe(lua_State *L)
{
    ml_json request = {0};
    request.p = luaL_optlstring(L, 1, NULL, &request.len);
    bool ready;
    ml_error error;
    if (ml_pass_probe(ml_core_pass(L), request, &ready, &error) < 0)
        return ml_lua_refuse(L, error.message);
    lua_pushboolean(L, ready);
    return 1;
}

static int l_probing(lua_State *L)
{
    bool ready;
    lua_pushstring(L, ml_pass_probing(ml_core_pass(L), &ready));
    lua_pushboolean(L, ready);
    return 2;
}

static int l_excuse(lua_State *L)
{
    ml_pass_excuse(ml_core_pass(L), luaL_checkstring(L, 1));
    return 0;
}

int ml_lua_open_core(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"set_ours", l_set_ours}, {"requeue", l_requeue}, {"enqueue", l_enqueue},
        {"note", l_note},         {"trace", l_trace},     {"halt", l_halt},
        {"lock", l_lock},         {"unlock", l_unlock},   {"probe", l_probe},
        {"probing", l_probing},   {"excuse", l_excuse},   {NULL, NULL},
    };
    luaL_newlib(L, functions);
    ml_lua_add_common(L);
    ml_core_add_reads(L);
    ml_core_add_requests(L);
    ml_core_add_http(L);
    ml_core_add_memory(L);
    return 1;
}
