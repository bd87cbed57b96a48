#include "script.h"

#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "core.h"

#define SOURCES "ml.sources"
#define RUN "ml.run"
#define MODULES "ml.modules"

typedef struct {
    ml_program program;
    ml_state *state;
} script;

typedef struct {
    ml_call call;
    ml_pass *pass;
    ml_task *task;
    ml_usage usage;
} run;

static lua_State *lua_of(const ml_program *program)
{
    return ml_state_lua(((const script *)program)->state);
}

static void cancel_run(ml_call *call)
{
    ml_task_cancel(((run *)call)->task);
    free(call);
}

/* The Lua half returns an ml_outcome, a message, an ml_level, `overran` and `outage`. */
static void run_done(void *data, lua_State *thread, const char *error)
{
    run ended = *(run *)data;
    free(data);
    ml_pass_result result = {ML_PASS_ERROR, error, ML_ERROR, .overran = true};
    if (!error)
        result = (ml_pass_result){(ml_outcome)lua_tointeger(thread, 1), lua_tostring(thread, 2),
                                  (ml_level)lua_tointeger(thread, 3), lua_toboolean(thread, 4),
                                  .outage = lua_toboolean(thread, 5)};
    result.cpu = ended.usage.cpu;
    result.allocated = ended.usage.allocated;
    ml_pass_finish(ended.pass, &result);
}

static ml_call *start(ml_program *program, ml_pass *pass)
{
    lua_State *L = lua_of(program);
    run *started = ML_NEW(run);
    *started = (run){.call = {cancel_run}, .pass = pass};
    lua_getfield(L, LUA_REGISTRYINDEX, RUN);
    started->task =
        ml_task_spawn(L, 0, &(ml_task_options){run_done, started, pass, &started->usage});
    return &started->call;
}

static void destroy(ml_program *program)
{
    ml_state_free(((script *)program)->state);
    free(program);
}

ml_program *ml_script_new(ml_engine *engine, ml_clock *clock, const ml_limits *limits)
{
    script *self = ML_NEW(script);
    self->program = (ml_program){
        .start = start, .destroy = destroy, .refs = 1, .engine = ml_engine_hold(engine)};
    self->state = ml_state_new(engine ? ml_engine_clock(engine) : clock, limits);
    ml_state_preload(self->state, "moonloop.internal.core", ml_lua_open_core);
    lua_State *L = lua_of(&self->program);
    lua_newtable(L);
    lua_setfield(L, LUA_REGISTRYINDEX, SOURCES);
    lua_newtable(L);
    lua_setfield(L, LUA_REGISTRYINDEX, MODULES);
    return &self->program;
}

void ml_script_add_source(ml_program *program, const char *module, const char *path,
                          const char *text, size_t len)
{
    lua_State *L = lua_of(program);
    lua_getfield(L, LUA_REGISTRYINDEX, SOURCES);
    lua_newtable(L);
    ml_lua_set_string(L, "path", path);
    lua_pushlstring(L, text, len);
    lua_setfield(L, -2, "text");
    lua_setfield(L, -2, module);
    lua_pop(L, 1);
}

typedef struct {
    ml_buf *out;
    bool ended, failed;
} loading;

static void load_done(void *data, lua_State *thread, const char *error)
{
    loading *job = data;
    job->ended = true;
    job->failed = error != NULL;
    ml_buf_puts(job->out, error ? error : lua_tostring(thread, 1));
    if (error)
        return;
    lua_settop(thread, 2);
    lua_setfield(thread, LUA_REGISTRYINDEX, RUN);
}

int ml_script_load(ml_program *program, const char *input, ml_buf *out)
{
    lua_State *L = lua_of(program);
    loading job = {.out = out};
    ml_lua_load_builtin(L, "scripts/moonloop/internal/boot.lua");
    lua_getfield(L, LUA_REGISTRYINDEX, SOURCES);
    lua_getfield(L, LUA_REGISTRYINDEX, MODULES);
    lua_pushstring(L, input);
    ml_task *task = ml_task_spawn(L, 3, &(ml_task_options){.done = load_done, .data = &job});
    ml_task_run_now(task);
    if (!job.ended) {
        ml_task_cancel(task);
        ml_buf_puts(out, "a script may not wait while it is loading");
    }
    return job.ended && !job.failed ? 0 : -1;
}

void ml_script_each_module(const ml_program *program, void (*visit)(void *data, const char *module),
                           void *data)
{
    lua_State *L = lua_of(program);
    lua_getfield(L, LUA_REGISTRYINDEX, MODULES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        visit(data, lua_tostring(L, -2));
    lua_pop(L, 1);
}

size_t ml_script_memory(const ml_program *program)
{
    return ml_state_memory(((const script *)program)->state);
}
