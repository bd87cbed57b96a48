#include "moonloop/lua_host.h"

#include <stdio.h>
#include <stdlib.h>

#include "common.h"
#include "host.h"
#include "moonloop/embedded.h"
#include "moonloop/list.h"

#define HOST "ml.Host"

typedef struct {
    uv_loop_t loop;
    ml_state *state;
    ml_list jobs;
    bool finished;
    int exit_code;
} host;

typedef struct {
    ml_list link;
    host *host;
    ml_task *task;
    bool main;
} job;

static host *host_of(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, HOST);
    host *self = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return self;
}

uv_loop_t *ml_host_loop(lua_State *L)
{
    return &host_of(L)->loop;
}

/* The host's code is ours, so an error that escapes any of its tasks is a bug, and fatal. */
static void job_done(void *data, lua_State *thread, const char *error)
{
    job *ended = data;
    host *self = ended->host;
    if (error) {
        lua_State *L = ml_state_lua(self->state);
        luaL_traceback(L, thread, error, 0);
        fprintf(stderr, "moonloop: internal error: %s\n", lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    if ((error || ended->main) && !self->finished) {
        self->finished = true;
        self->exit_code = error ? 1 : (int)lua_tointeger(thread, 1);
        uv_stop(&self->loop);
    }
    ml_list_remove(&ended->link);
    free(ended);
}

static job *start_job(lua_State *L, int nargs)
{
    job *started = ML_NEW(job);
    started->host = host_of(L);
    started->task = ml_task_spawn(L, nargs, &(ml_task_options){.done = job_done, .data = started});
    ml_list_append(&started->host->jobs, &started->link);
    return started;
}

static int l_spawn(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    start_job(L, lua_gettop(L) - 1);
    return 0;
}

static int l_builtin_paths(lua_State *L)
{
    lua_createtable(L, (int)ml_embedded_count, 0);
    for (size_t i = 0; i < ml_embedded_count; i++) {
        lua_pushstring(L, ml_embedded_files[i].path);
        lua_rawseti(L, -2, (int)i + 1);
    }
    return 1;
}

static int l_keep_compiled(lua_State *L)
{
    (void)L;
    ml_lua_keep_compiled();
    return 0;
}

static int open_native(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"spawn", l_spawn},
        {"builtin_paths", l_builtin_paths},
        {"keep_compiled", l_keep_compiled},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    ml_lua_set_string(L, "version", MOONLOOP_VERSION);
    ml_lua_add_common(L);
    ml_host_add_mailbox(L);
    ml_host_add_system(L);
    ml_host_add_files(L);
    ml_host_add_admin(L);
    ml_host_add_inquiry(L);
    ml_host_add_engine(L);
    ml_host_add_script(L);
    return 1;
}

int ml_host_main(const char *path, int argc, char **argv)
{
    host self = {.exit_code = 1};
    ml_list_init(&self.jobs);
    int rc = uv_loop_init(&self.loop);
    if (rc < 0) {
        fprintf(stderr, "moonloop: cannot start the event loop: %s\n", uv_strerror(rc));
        return 1;
    }
    ml_clock *clock = ml_clock_new(&self.loop);
    self.state = ml_state_new(clock, &(ml_limits){0});
    ml_state_preload(self.state, "host.native", open_native);

    lua_State *L = ml_state_lua(self.state);
    lua_pushlightuserdata(L, &self);
    lua_setfield(L, LUA_REGISTRYINDEX, HOST);
    ml_lua_load_builtin(L, path);
    lua_createtable(L, argc, 0);
    for (int i = 0; i < argc; i++) {
        lua_pushstring(L, argv[i]);
        lua_rawseti(L, -2, i);
    }
    start_job(L, 1)->main = true;

    uv_run(&self.loop, UV_RUN_DEFAULT);
    if (!self.finished)
        fputs("moonloop: stopped while waiting for something that can no longer happen\n", stderr);

    ML_LIST_EACH (&self.jobs, link) {
        job *left = ML_CONTAINER(link, job, link);
        ml_task_cancel(left->task);
        free(left);
    }
    ml_state_free(self.state);
    ml_clock_close(clock);
    uv_run(&self.loop, UV_RUN_DEFAULT);
    uv_loop_close(&self.loop);
    return self.exit_code;
}
