/* Requests to the API server, and Events. */
#include "moonloop/engine/requests.h"
#include "moonloop/engine/approvals.h"

#include <stdio.h>
#include <stdlib.h>

#include "bindings.h"
#include "moonloop/lua/common.h"

#define MAX_SERVER 2048

static void wake_with_reply(void *task, const ml_reply *reply)
{
    lua_State *L = ml_task_wake(task);
    ml_lua_push_reply(L, reply);
    lua_pushboolean(L, reply->reason && strcmp(reply->reason, "HeldBack") == 0);
}

static int l_request(lua_State *L)
{
    ml_request request = {
        .api = ml_lua_check_request(L, 1),
        .view = ml_lua_string_field(L, 1, "view"),
        .target = ml_lua_string_field(L, 1, "target"),
        .uid = ml_lua_string_field(L, 1, "uid"),
        .lean = ml_lua_boolean_field(L, 1, "lean"),
        .unverifiable = ml_lua_boolean_field(L, 1, "unverifiable"),
        .base = ml_lua_string_field(L, 1, "base"),
    };
    request.api.readonly = ml_lua_boolean_field(L, 1, "readonly");
    request.api.impatient = ml_lua_boolean_field(L, 1, "impatient");
    request.api.kubeconfig = ml_lua_string_field(L, 1, "kubeconfig");
    request.api.cluster = ml_lua_string_field(L, 1, "cluster");
    ml_run *run = ml_sandbox_run(L);
    ml_task *task = ml_task_check(L);
    char *origin = ml_sandbox_origin(L, run, 0);
    request.api.origin = origin;
    ml_call *call = ml_request_send(run, &request, wake_with_reply, task);
    free(origin);
    return ml_task_wait(task, call);
}

static int l_server_of(lua_State *L)
{
    size_t len;
    const char *text = luaL_checklstring(L, 1, &len);
    ml_kubeconfig *config;
    ml_error error;
    if (ml_kubeconfig_parse(text, len, &config, &error) < 0)
        return ml_lua_refuse(L, error.message);
    /* Copied, since a push may raise. */
    char server[MAX_SERVER + 1];
    snprintf(server, sizeof server, "%s", ml_kubeconfig_server(config));
    ml_kubeconfig_free(config);
    lua_pushstring(L, server);
    return 1;
}

static int l_pace(lua_State *L)
{
    const ml_run_spec *run = ml_sandbox_spec(L);
    ml_restlessness found = ml_world_pace(run->world, run->actor, ml_run_record(ml_sandbox_run(L)),
                                          luaL_checkstring(L, 1));
    lua_pushboolean(L, found.backoff > 0 && found.again);
    lua_pushboolean(L, found.first);
    lua_pushstring(L, found.first ? found.other : NULL);
    return 3;
}

static void wake_with_answer(void *task, const char *refusal)
{
    lua_pushstring(ml_task_wake(task), refusal);
}

static int l_approve(lua_State *L)
{
    const char *what = luaL_checkstring(L, 1);
    unsigned count = (unsigned)luaL_checkinteger(L, 2);
    const char *uid = luaL_optstring(L, 3, NULL);
    ml_task *task = ml_task_check(L);
    ml_call *wait = ml_approval_ask(ml_sandbox_run(L), what, count, uid, wake_with_answer, task);
    return wait ? ml_task_wait(task, wait) : 0;
}

static int l_outage(lua_State *L)
{
    ml_run_record(ml_sandbox_run(L))->outage = true;
    return 0;
}

static int l_event(lua_State *L)
{
    lua_pushboolean(L, ml_world_event(ml_sandbox_spec(L)->world, ml_lua_check_event(L, 1),
                                      ml_run_gate(ml_sandbox_run(L))));
    return 1;
}

const luaL_Reg ml_sandbox_requests[] = {{"request", l_request},
                                        {"pace", l_pace},
                                        {"approve", l_approve},
                                        {"outage", l_outage},
                                        {"event", l_event},
                                        {"server_of", l_server_of},
                                        {NULL, NULL}};
