/* Cached objects, decoded into tables of the script's own. */
#include <stdlib.h>
#include <string.h>

#include "core.h"
#include "lib.h"

#define READING "reading"

/* The matches of a list, decoded one at a time. It is emptied when its pass ends. */
typedef struct {
    ml_hold hold;
    const ml_view *view;
    ml_snapshot snapshot;
    ml_filter *filter;
} reading;

static const ml_view *check_view(lua_State *L)
{
    const ml_view *view = ml_pass_view(ml_core_pass(L), luaL_checkstring(L, 1));
    luaL_argcheck(L, view, 1, "the kind is not watched");
    return view;
}

static void push_object(lua_State *L, const ml_view *view, const ml_object *object, ml_json text)
{
    ml_lua_push_json(L, text);
    const char *kind = strrchr(view->kind, '/');
    const char *api_version = ml_view_status(view).api_version;
    if (api_version)
        lua_pushstring(L, api_version);
    else
        lua_pushlstring(L, view->kind, (size_t)(kind - view->kind));
    lua_setfield(L, -2, "apiVersion");
    ml_lua_set_string(L, "kind", kind + 1);
    lua_getfield(L, -1, "metadata");
    ml_lua_set_string(L, "resourceVersion", ml_object_version(object));
    lua_pop(L, 1);
}

/* The result lasts until the next call: a buffer of the caller's would leak if decoding raised. */
static ml_json trim(const ml_fields *fields, ml_json text)
{
    static ml_buf trimmed;
    if (!fields)
        return text;
    ml_buf_truncate(&trimmed, 0);
    ml_fields_trim(fields, text, &trimmed);
    return (ml_json){trimmed.data, trimmed.len};
}

static int push_found(lua_State *L, const ml_view *view, ml_found found, ml_json text)
{
    if (view && found.object)
        push_object(L, view, found.object, text);
    else
        lua_pushnil(L);
    lua_pushboolean(L, found.partial);
    return 2;
}

static ml_json text_of(ml_found found, const ml_fields *fields)
{
    return found.object ? trim(fields, ml_object_json(found.object)) : (ml_json){0};
}

static int l_inputs(lua_State *L)
{
    const ml_pass_input *input = ml_pass_inputs(ml_core_pass(L));
    const ml_view *view = input->reconciler->view;
    ml_found last = {.object = input->last_seen};
    lua_pushstring(L, input->reconciler->name);
    lua_pushinteger(L, input->failures);
    lua_pushboolean(L, input->ours);
    push_found(L, view, input->current, text_of(input->current, NULL));
    push_found(L, view, last, text_of(last, NULL));
    return 7;
}

/* kind, namespace, name, track, fields, body */
static int l_get(lua_State *L)
{
    lua_settop(L, 6);
    ml_read read = {
        .view = check_view(L),
        .track = lua_toboolean(L, 4),
        .filter = {.fields = luaL_optstring(L, 5, NULL), .body = lua_toboolean(L, 6)},
    };
    ml_found found;
    ml_filter *filter;
    ml_error error;
    if (ml_pass_get(ml_core_pass(L), &read, ml_core_push_key(L, 2), &found, &filter, &error) < 0)
        return luaL_error(L, "%s", error.message);
    ml_json text = text_of(found, ml_filter_fields(filter));
    ml_filter_release(filter);
    return push_found(L, read.view, found, text);
}

/* These two take kind, namespace and name, and look at the object as it is cached now. */
static ml_object *check_cached(lua_State *L)
{
    const ml_view *view = check_view(L);
    return ml_view_get(view, ml_core_push_key(L, 2)).object;
}

static int l_managed(lua_State *L)
{
    const ml_object *object = check_cached(L);
    ml_lua_push_json(L, object ? ml_object_managed(object) : (ml_json){0});
    return 1;
}

static int l_vouched(lua_State *L)
{
    char digits[17] = {0};
    strncpy(digits, luaL_checkstring(L, 4), sizeof digits - 1);
    uint64_t token = strtoull(digits, NULL, 16);
    bool vouch = lua_toboolean(L, 5);
    ml_object *object = check_cached(L);
    if (object && vouch)
        ml_object_vouch(object, token);
    lua_pushboolean(L, object && ml_object_vouched(object, token));
    return 1;
}

static void let_go(ml_hold *hold)
{
    reading *self = (reading *)hold;
    ml_list_remove(&hold->link);
    ml_snapshot_clear(&self->snapshot);
    ml_filter_release(self->filter);
    self->filter = NULL;
}

static int l_reading_close(lua_State *L)
{
    reading *self = ml_lua_take_handle(L, READING);
    if (self)
        let_go(&self->hold);
    free(self);
    return 0;
}

static ml_found check_position(lua_State *L, const reading *self)
{
    size_t at = (size_t)luaL_checkinteger(L, 2);
    luaL_argcheck(L, at >= 1 && at <= self->snapshot.count, 2, "its pass has ended");
    return self->snapshot.items[at - 1];
}

static int l_reading_key(lua_State *L)
{
    /* The cache's own copy of the key goes with the object's entry. */
    ml_found found = check_position(L, ml_lua_check_handle(L, 1, READING));
    ml_object_key(found.object, ml_lib_scratch());
    ml_lib_push_scratch(L);
    return 1;
}

static int l_reading_at(lua_State *L)
{
    const reading *self = ml_lua_check_handle(L, 1, READING);
    ml_found found = check_position(L, self);
    return push_found(L, self->view, found, text_of(found, ml_filter_fields(self->filter)));
}

/* kind, namespace, labels, track, fields, body, index, value */
static int l_list(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"at", l_reading_at}, {"key", l_reading_key}, {"close", l_reading_close}, {NULL, NULL}};
    ml_read read = {
        .view = check_view(L),
        .filter = {luaL_optstring(L, 2, NULL), luaL_optstring(L, 3, NULL),
                   luaL_optstring(L, 5, NULL), lua_toboolean(L, 6)},
        .track = lua_toboolean(L, 4),
        .index = luaL_optstring(L, 7, NULL),
        .value = luaL_optstring(L, 8, NULL),
    };
    void **slot = ml_lua_new_handle(L, READING, methods);
    reading *self = *slot = ML_NEW(reading);
    *self = (reading){.hold.release = let_go, .view = read.view};
    ml_pass_hold(ml_core_pass(L), &self->hold);
    ml_error error;
    if (ml_pass_list(ml_core_pass(L), &read, &self->snapshot, &self->filter, &error) < 0)
        return luaL_error(L, "%s", error.message);
    lua_pushinteger(L, (lua_Integer)self->snapshot.count);
    return 2;
}

static int l_served(lua_State *L)
{
    const ml_view *view = check_view(L);
    if (lua_toboolean(L, 2))
        ml_pass_track_served(ml_core_pass(L), view);
    ml_cache_state state = ml_view_status(view);
    lua_pushstring(L, state.api_version);
    lua_pushboolean(L, state.namespaced);
    return 2;
}

static int l_trim(lua_State *L)
{
    ml_json text = {0};
    text.p = luaL_checklstring(L, 1, &text.len);
    ml_fields *fields;
    ml_error error;
    if (ml_json_parse(text.p, text.len, &text, &error) < 0 ||
        ml_fields_parse(luaL_checkstring(L, 2), &fields, &error) < 0)
        return ml_lua_refuse(L, error.message);
    text = trim(fields, text);
    ml_fields_free(fields);
    lua_pushlstring(L, text.p, text.len);
    return 1;
}

void ml_core_add_reads(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"inputs", l_inputs}, {"managed", l_managed}, {"vouched", l_vouched}, {"get", l_get},
        {"list", l_list},     {"served", l_served},   {"trim", l_trim},       {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
