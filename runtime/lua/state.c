#include "moonloop/lua/state.h"

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <stdlib.h>

#include "moonloop/base/alloc.h"
#include "moonloop/lua/coverage.h"
#include "moonloop/lua/modules.h"
#include "moonloop/lua/watchdog.h"

#define SMALL_HEAP ((size_t)2 << 20)

struct ml_state {
    lua_State *L;
    ml_clock *clock;
    ml_limits limits;
    lua_Alloc allocate; /* LuaJIT's own, whose arena goes back to the system with the state */
    void *arena;
    size_t used, allocated;
    bool exhausted;
    void *owner;
};

static void *allocate(void *data, void *memory, size_t old_size, size_t size)
{
    ml_state *state = data;
    size_t limit = state->limits.memory;
    if (size > old_size) {
        if (limit && state->owner && state->used + (size - old_size) > limit) {
            state->exhausted = true;
            return NULL;
        }
        state->allocated += size - old_size;
    }
    void *moved = state->allocate(state->arena, memory, old_size, size);
    if (moved || size == 0)
        state->used += size - old_size;
    return moved;
}

static int l_now(lua_State *L)
{
    lua_pushnumber(L, ml_clock_wall(ml_state_of(L)->clock));
    return 1;
}

static int open_clock(lua_State *L)
{
    static const luaL_Reg functions[] = {{"now", l_now}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

ml_state *ml_state_new(ml_clock *clock, const ml_limits *limits)
{
    ml_state *state = ML_NEW(ml_state);
    lua_State *L = luaL_newstate();
    if (!L)
        abort();
    *state = (ml_state){.L = L, .clock = clock, .limits = *limits};
    state->used = (size_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024 + (size_t)lua_gc(L, LUA_GCCOUNTB, 0);
    state->allocate = lua_getallocf(L, &state->arena);
    lua_setallocf(L, allocate, state);

    luaL_openlibs(L);
    if (!limits->jit)
        luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    lua_gc(L, LUA_GCSETSTEPMUL, 400);
    ml_lua_preload_modules(L);
    ml_state_preload(state, "moonloop.internal.native.clock", open_clock);
    ml_coverage_attach(L);
    return state;
}

void ml_state_free(ml_state *state)
{
    if (!state)
        return;
    /* lua_close frees the arena only if it finds its own allocator. */
    lua_setallocf(state->L, state->allocate, state->arena);
    lua_close(state->L);
    free(state);
}

ml_state *ml_state_of(lua_State *L)
{
    void *state;
    lua_getallocf(L, &state);
    return state;
}

lua_State *ml_state_lua(const ml_state *state)
{
    return state->L;
}

ml_clock *ml_state_clock(const ml_state *state)
{
    return state->clock;
}

const ml_limits *ml_state_limits(const ml_state *state)
{
    return &state->limits;
}

size_t ml_state_memory(const ml_state *state)
{
    return state->used;
}

void ml_state_preload(ml_state *state, const char *module, lua_CFunction open)
{
    lua_getfield(state->L, LUA_REGISTRYINDEX, "_PRELOAD");
    lua_pushcfunction(state->L, open);
    lua_setfield(state->L, -2, module);
    lua_pop(state->L, 1);
}

/*
 * LuaJIT has no emergency collection, so garbage counts against the limit and must stay a small
 * share of a large heap. A small heap gets more room, or it would be marked over and over.
 */
static void pace_collector(const ml_state *state)
{
    size_t room = state->limits.memory ? state->limits.memory / 16 : SMALL_HEAP;
    bool small = state->used < (room < SMALL_HEAP ? room : SMALL_HEAP);
    lua_gc(state->L, LUA_GCSETPAUSE, small ? 200 : 150);
}

int ml_state_resume(ml_state *state, lua_State *thread, int nargs, void *owner, ml_usage *usage)
{
    if (state->exhausted) {
        state->exhausted = false;
        lua_gc(state->L, LUA_GCCOLLECT, 0);
    }
    pace_collector(state);
    size_t allocated = state->allocated;
    double started = usage ? ml_machine_time(CLOCK_THREAD_CPUTIME_ID) : 0;
    bool guarded = state->limits.cpu > 0;

    state->owner = owner;
    if (guarded)
        ml_watchdog_guard(state->L, state->limits.cpu);
    int status = lua_resume(thread, nargs);
    if (guarded && ml_watchdog_release() && status != 0)
        status = ML_LUA_RUNAWAY;
    state->owner = NULL;

    if (usage) {
        usage->cpu += ml_machine_time(CLOCK_THREAD_CPUTIME_ID) - started;
        usage->allocated += state->allocated - allocated;
    }
    return status;
}

void *ml_state_owner(const ml_state *state)
{
    return state->owner;
}
