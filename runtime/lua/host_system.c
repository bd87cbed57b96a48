/* The process: its signals, terminal, log, health and metrics. */
#include <stdlib.h>
#include <unistd.h>

#include "host.h"
#include "moonloop/health.h"
#include "moonloop/log.h"
#include "moonloop/redact.h"

#define SIGNAL "signal"

typedef struct {
    uv_signal_t handle;
    ml_mailbox *mailbox;
} signal_watch;

static void on_signal(uv_signal_t *handle, int number)
{
    ml_mailbox_put(((signal_watch *)handle)->mailbox, number == SIGINT ? "SIGINT" : "SIGTERM");
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static int l_signal_close(lua_State *L)
{
    signal_watch *watch = ml_lua_take_handle(L, SIGNAL);
    if (watch) {
        ml_mailbox_release(watch->mailbox);
        uv_close((uv_handle_t *)&watch->handle, free_handle);
    }
    return 0;
}

static int l_signal(lua_State *L)
{
    static const luaL_Reg methods[] = {{"close", l_signal_close}, {NULL, NULL}};
    static const char *const names[] = {"SIGINT", "SIGTERM", NULL};
    int number = luaL_checkoption(L, 1, NULL, names) == 0 ? SIGINT : SIGTERM;
    void **slot = ml_lua_new_handle(L, SIGNAL, methods);
    ml_mailbox *mailbox = ml_mailbox_hold(L, 2);
    signal_watch *watch = *slot = ML_NEW(signal_watch);
    watch->mailbox = mailbox;
    uv_signal_init(ml_host_loop(L), &watch->handle);
    uv_signal_start(&watch->handle, on_signal, number);
    return 1;
}

static int l_monotonic(lua_State *L)
{
    lua_pushnumber(L, ml_monotonic());
    return 1;
}

static int l_hostname(lua_State *L)
{
    char name[UV_MAXHOSTNAMESIZE];
    size_t len = sizeof name;
    lua_pushstring(L, uv_os_gethostname(name, &len) == 0 ? name : "localhost");
    return 1;
}

static int l_random(lua_State *L)
{
    char bytes[16];
    int rc = uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL);
    if (rc < 0)
        return luaL_error(L, "no random bytes: %s", uv_strerror(rc));
    lua_pushlstring(L, bytes, sizeof bytes);
    return 1;
}

static int l_isatty(lua_State *L)
{
    lua_pushboolean(L, isatty(luaL_checkint(L, 1)));
    return 1;
}

static int l_configure_log(lua_State *L)
{
    static const char *const levels[] = {"debug", "info", "warn", "error", NULL};
    ml_log_configure((ml_level)luaL_checkoption(L, 1, NULL, levels), lua_toboolean(L, 2));
    return 0;
}

static int l_redact(lua_State *L)
{
    size_t len;
    const char *text = luaL_checklstring(L, 1, &len);
    ml_buf out = {0};
    ml_redact(text, len, &out);
    lua_pushlstring(L, ml_buf_text(&out), out.len);
    ml_buf_free(&out);
    return 1;
}

static int l_set_health(lua_State *L)
{
    static const char *const kinds[] = {"live", "ready", NULL};
    ml_health_set((ml_health_kind)luaL_checkoption(L, 1, NULL, kinds), luaL_checkstring(L, 2),
                  luaL_optstring(L, 3, NULL));
    return 0;
}

void ml_host_add_system(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"signal", l_signal}, {"monotonic", l_monotonic},   {"hostname", l_hostname},
        {"random", l_random}, {"isatty", l_isatty},         {"configure_log", l_configure_log},
        {"redact", l_redact}, {"set_health", l_set_health}, {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
