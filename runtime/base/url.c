#include "moonloop/url.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool is_plain(unsigned char c, const char *keep)
{
    return (c < 0x80 && isalnum(c)) || (c && (strchr("-._~", c) || strchr(keep, c)));
}

void ml_url_escape(ml_buf *out, const char *text, size_t len, const char *keep)
{
    static const char digits[] = "0123456789ABCDEF";
    ml_buf_reserve(out, len);
    for (size_t i = 0; i < len; i++) {
        unsigned char c = (unsigned char)text[i];
        if (is_plain(c, keep))
            ml_buf_putc(out, (char)c);
        else
            ml_buf_add(out, (char[]){'%', digits[c >> 4], digits[c & 0xF]}, 3);
    }
}
