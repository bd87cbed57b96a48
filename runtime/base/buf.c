#include "moonloop/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ml_buf_reserve(ml_buf *buf, size_t extra)
{
    size_t need = buf->len + extra + 1;
    if (buf->data && need <= buf->cap)
        return;
    size_t grown = buf->cap ? buf->cap * 2 : 64;
    buf->cap = need > grown ? need : grown;
    buf->data = ml_realloc(buf->data, buf->cap);
    buf->data[buf->len] = '\0';
}

void ml_buf_add(ml_buf *buf, const void *data, size_t len)
{
    ml_buf_reserve(buf, len);
    if (len)
        memcpy(buf->data + buf->len, data, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void ml_buf_putc(ml_buf *buf, char c)
{
    ml_buf_add(buf, &c, 1);
}

void ml_buf_puts(ml_buf *buf, const char *text)
{
    ml_buf_add(buf, text, strlen(text));
}

void ml_buf_printf(ml_buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len < 0)
        return;
    ml_buf_reserve(buf, (size_t)len);
    va_start(args, format);
    vsnprintf(buf->data + buf->len, (size_t)len + 1, format, args);
    va_end(args);
    buf->len += (size_t)len;
}

void ml_buf_truncate(ml_buf *buf, size_t len)
{
    if (len < buf->len) {
        buf->len = len;
        buf->data[len] = '\0';
    }
}

const char *ml_buf_text(const ml_buf *buf)
{
    return buf->data ? buf->data : "";
}

char *ml_buf_take(ml_buf *buf)
{
    char *text = buf->data ? buf->data : ml_strdup("");
    *buf = (ml_buf){0};
    return text;
}

void ml_buf_free(ml_buf *buf)
{
    free(buf->data);
    *buf = (ml_buf){0};
}
