/* What Lua's `io` lacks: folders, and notice of changes in them. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host.h"
#include "moonloop/alloc.h"

#define FOLDER_WATCH "folder watch"

typedef struct {
    uv_fs_event_t handle;
    ml_mailbox *mailbox;
} folder_watch;

static int refuse_path(lua_State *L, const char *path, const char *cause)
{
    return ml_lua_refuse(L, lua_pushfstring(L, "%s: %s", path, cause));
}

static int l_realpath(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return refuse_path(L, path, strerror(errno));
    lua_pushstring(L, resolved);
    return 1;
}

static int l_scandir(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    DIR *folder = opendir(path);
    if (!folder)
        return refuse_path(L, path, strerror(errno));
    lua_newtable(L);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            lua_pushstring(L, entry->d_name);
            lua_rawseti(L, -2, ++count);
        }
    }
    closedir(folder);
    return 1;
}

static int l_mkdir(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    if (mkdir(path, 0777) < 0 && errno != EEXIST)
        return refuse_path(L, path, strerror(errno));
    lua_pushboolean(L, true);
    return 1;
}

static void on_change(uv_fs_event_t *handle, const char *name, int events, int status)
{
    (void)events;
    (void)status;
    ml_mailbox_put(((folder_watch *)handle)->mailbox, name ? name : "");
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static int l_watch_close(lua_State *L)
{
    folder_watch *watch = ml_lua_take_handle(L, FOLDER_WATCH);
    if (watch) {
        ml_mailbox_release(watch->mailbox);
        uv_close((uv_handle_t *)&watch->handle, free_handle);
    }
    return 0;
}

static int l_watch_folder(lua_State *L)
{
    static const luaL_Reg methods[] = {{"close", l_watch_close}, {NULL, NULL}};
    const char *path = luaL_checkstring(L, 1);
    void **slot = ml_lua_new_handle(L, FOLDER_WATCH, methods);
    ml_mailbox *mailbox = ml_mailbox_hold(L, 2);
    folder_watch *watch = *slot = ML_NEW(folder_watch);
    watch->mailbox = mailbox;
    uv_fs_event_init(ml_host_loop(L), &watch->handle);
    int rc = uv_fs_event_start(&watch->handle, on_change, path, 0);
    return rc < 0 ? refuse_path(L, path, uv_strerror(rc)) : 1;
}

void ml_host_add_files(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"realpath", l_realpath},         {"scandir", l_scandir}, {"mkdir", l_mkdir},
        {"watch_folder", l_watch_folder}, {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
