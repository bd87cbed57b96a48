/* moonloop.base64 */
#include <ctype.h>
#include <openssl/evp.h>

#include "lib.h"

#define MAX_SIZE (1 << 30) /* OpenSSL counts in ints */

static const unsigned char *check_input(lua_State *L, size_t *len)
{
    const char *text = luaL_checklstring(L, 1, len);
    luaL_argcheck(L, *len <= MAX_SIZE, 1, "longer than 1 GiB");
    return (const unsigned char *)text;
}

static int l_encode(lua_State *L)
{
    size_t len;
    const unsigned char *bytes = check_input(L, &len);
    bool url = ml_lib_flag(L, 2, "url", false), padding = ml_lib_flag(L, 2, "padding", true);
    unsigned char *text = lua_newuserdata(L, (len + 2) / 3 * 4 + 1);
    size_t size = (size_t)EVP_EncodeBlock(text, bytes, (int)len);
    for (size_t i = 0; url && i < size; i++)
        text[i] = text[i] == '+' ? '-' : text[i] == '/' ? '_' : text[i];
    while (!padding && size && text[size - 1] == '=')
        size--;
    lua_pushlstring(L, (const char *)text, size);
    return 1;
}

static int l_decode(lua_State *L)
{
    size_t len;
    const unsigned char *text = check_input(L, &len);

    /* OpenSSL wants whole groups in the standard alphabet, and takes '=' anywhere for a zero. */
    unsigned char *digits = lua_newuserdata(L, len + 3);
    size_t count = 0, padding = 0;
    for (size_t i = 0; i < len; i++) {
        unsigned char c = text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i];
        if (c == '=')
            padding++;
        else if (!padding && c < 0x80 && (isalnum(c) || c == '+' || c == '/'))
            digits[count++] = c;
        else if (c != '\n' && c != '\r')
            return ml_lib_fail(L, "Invalid",
                               lua_pushfstring(L, "invalid base64 at byte %d", (int)i + 1));
    }
    size_t missing = (4 - count % 4) % 4;
    if (missing == 3 || (padding && padding != missing))
        return ml_lib_fail(L, "Invalid", "invalid base64: wrong length or padding");
    for (size_t i = 0; i < missing; i++)
        digits[count++] = '=';

    unsigned char *bytes = lua_newuserdata(L, count / 4 * 3 + 1);
    EVP_DecodeBlock(bytes, digits, (int)count);
    lua_pushlstring(L, (const char *)bytes, count / 4 * 3 - missing);
    return 1;
}

int ml_lib_open_base64(lua_State *L)
{
    static const luaL_Reg functions[] = {{"encode", l_encode}, {"decode", l_decode}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
