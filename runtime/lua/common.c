#include "common.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "moonloop/alloc.h"
#include "moonloop/embedded.h"
#include "moonloop/log.h"
#include "moonloop/lua_table.h"
#include "moonloop/lua_task.h"
#include "moonloop/redact.h"

static const char *const levels[] = {"debug", "info", "warn", "error", NULL};

static int compare_path(const void *path, const void *file)
{
    return strcmp(path, ((const ml_embedded_file *)file)->path);
}

static const ml_embedded_file *find_builtin(const char *path)
{
    return bsearch(path, ml_embedded_files, ml_embedded_count, sizeof(ml_embedded_file),
                   compare_path);
}

/* NULL, or for each built-in file its bytecode, once it has been loaded. */
static ml_buf *compiled;

void ml_lua_keep_compiled(void)
{
    if (!compiled)
        compiled = ml_alloc(ml_embedded_count * sizeof *compiled);
}

static int add_bytecode(lua_State *L, const void *bytes, size_t len, void *buf)
{
    (void)L;
    ml_buf_add(buf, bytes, len);
    return 0;
}

/* Errors name a file by its path below scripts/ or runtime/, which is also where it ejects to. */
static void load_file(lua_State *L, const ml_embedded_file *file)
{
    const char *name = lua_pushfstring(L, "@%s", strchr(file->path, '/') + 1);
    ml_buf *kept = compiled ? &compiled[file - ml_embedded_files] : NULL;
    int rc = kept && kept->len
                 ? luaL_loadbufferx(L, kept->data, kept->len, name, "b")
                 : luaL_loadbufferx(L, file->start, (size_t)(file->end - file->start), name, "t");
    if (rc != 0)
        lua_error(L);
    if (kept && !kept->len && lua_dump(L, add_bytecode, kept) != 0)
        ml_buf_free(kept);
    lua_remove(L, -2);
}

void ml_lua_load_builtin(lua_State *L, const char *path)
{
    load_file(L, find_builtin(path));
}

static int l_load_builtin(lua_State *L)
{
    const ml_embedded_file *file = find_builtin(luaL_checkstring(L, 1));
    if (file)
        load_file(L, file);
    return file != NULL;
}

static int l_builtin(lua_State *L)
{
    const ml_embedded_file *file = find_builtin(luaL_checkstring(L, 1));
    if (file)
        lua_pushlstring(L, file->start, (size_t)(file->end - file->start));
    return file != NULL;
}

static int l_log(lua_State *L)
{
    ml_level level = (ml_level)luaL_checkoption(L, 1, NULL, levels);
    ml_json fields = {0};
    fields.p = luaL_optlstring(L, 3, NULL, &fields.len);
    ml_log_record(level, luaL_checkstring(L, 2), fields);
    return 0;
}

static int l_log_enabled(lua_State *L)
{
    lua_pushboolean(L, ml_log_enabled((ml_level)luaL_checkoption(L, 1, NULL, levels)));
    return 1;
}

static int l_add_secret(lua_State *L)
{
    size_t len;
    const char *secret = luaL_checklstring(L, 1, &len);
    ml_redact_add(secret, len);
    return 0;
}

static int l_sleep(lua_State *L)
{
    double seconds = luaL_checknumber(L, 1);
    return ml_task_sleep(ml_task_check(L), seconds);
}

static int l_stat(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    struct stat info;
    if (stat(path, &info) < 0)
        return ml_lua_refuse(L, lua_pushfstring(L, "%s: %s", path, strerror(errno)));
    lua_newtable(L);
    ml_lua_set_string(L, "type",
                      S_ISDIR(info.st_mode)   ? "folder"
                      : S_ISREG(info.st_mode) ? "file"
                                              : "other");
    ml_lua_set_number(L, "size", (double)info.st_size);
    return 1;
}

void ml_lua_add_common(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"builtin", l_builtin},
        {"load_builtin", l_load_builtin},
        {"log", l_log},
        {"log_enabled", l_log_enabled},
        {"add_secret", l_add_secret},
        {"stat", l_stat},
        {"sleep", l_sleep},
        {"parallel", ml_task_parallel},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}

ml_api_request ml_lua_check_request(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TTABLE);
    ml_api_request request = {
        .method = ml_lua_required_field(L, index, "method"),
        .kind = ml_lua_string_field(L, index, "kind"),
        .namespace = ml_lua_string_field(L, index, "namespace"),
        .name = ml_lua_string_field(L, index, "name"),
        .subresource = ml_lua_string_field(L, index, "subresource"),
        .query = ml_lua_string_field(L, index, "query"),
        .content_type = ml_lua_string_field(L, index, "content_type"),
        .path = ml_lua_string_field(L, index, "path"),
        .after_watches = ml_lua_boolean_field(L, index, "after_watches"),
    };
    request.body = ml_lua_lstring_field(L, index, "body", &request.body_len);
    luaL_argcheck(L, request.kind || request.path, index, "a request needs a kind or a path");
    return request;
}

ml_event ml_lua_check_event(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TTABLE);
    return (ml_event){
        .api_version = ml_lua_required_field(L, index, "api_version"),
        .kind = ml_lua_required_field(L, index, "kind"),
        .namespace = ml_lua_string_field(L, index, "namespace"),
        .name = ml_lua_required_field(L, index, "name"),
        .uid = ml_lua_string_field(L, index, "uid"),
        .type = ml_lua_required_field(L, index, "type"),
        .reason = ml_lua_required_field(L, index, "reason"),
        .message = ml_lua_required_field(L, index, "message"),
        .component = ml_lua_required_field(L, index, "component"),
    };
}

void ml_lua_wake_with_reply(void *task, const ml_reply *reply)
{
    ml_lua_push_reply(ml_task_wake(task), reply);
}
